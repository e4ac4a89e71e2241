import type { Section } from '../concerns.ts';
import type { Report } from '../report.ts';
import { type Item, rowsOf } from '../sheets.ts';

type AnyItem = Item<Section>;

/**
 * Returns a function that narrows a report to the items with every word of a query. `team:NAME` matches one team. An item
 * is also found by what it concerns and does not show: the tier of its namespace, and the people who are known to be in its group.
 */
export function searcher(report: Report, sections: readonly Section[]): (query: string) => Report {
  const places = new Map(report.namespaces.map((place) => [place.name, place]));
  const byTeam = Map.groupBy(report.namespaces, ({ request }) => request.team);
  const people = [{ subject: { user: report.scope.user }, groups: report.scope.groups }, ...report.lockouts];
  const members = Map.groupBy(
    people.flatMap(({ subject, groups = [] }) => groups.map((group) => ({ group, user: subject.user }))),
    ({ group }) => group,
  );

  const namespacesOf = (item: AnyItem): (string | undefined)[] => {
    if ('from' in item) return [item.from.name, item.to.name];
    if (!('grants' in item)) return ['namespace' in item ? item.namespace : undefined];
    return (byTeam.get(item.team) ?? [])
      .filter(({ request }) => (item.request ?? request.name) === request.name)
      .map(({ name }) => name);
  };
  const describe = (section: Section, item: AnyItem): string => {
    const group = 'subject' in item ? item.subject?.group : 'about' in item && /^group (.*)/.exec(item.about)?.[1];
    const terms = [
      rowsOf(section, [item]).flat().join(' '),
      'level' in item && item.level,
      ...namespacesOf(item).flatMap((name) => [name, places.get(name ?? '')?.tier]),
      ...(members.get(group || '')?.map(({ user }) => user) ?? []),
      ...teamsOf(item).map((team) => `team:${team}`),
    ];
    return `${terms.filter(Boolean).join('\n')}\n`.toLowerCase();
  };
  // What is cluster-wide reaches every namespace, and so every tier.
  const everywhere = new Set(report.namespaces.flatMap(({ name, tier }) => [name, tier]));
  const isClusterWide = (item: AnyItem): boolean =>
    ('level' in item && item.origin !== 'kubernetes' && !item.namespace) ||
    ('concern' in item && !item.namespace && item.message.includes('cluster-wide'));

  const texts = new WeakMap<object, string>();
  return (query) => {
    const words = query.toLowerCase().match(/\S+/g) ?? [];
    if (words.length === 0) return report;
    const matches = (section: Section, item: AnyItem): boolean => {
      const text = texts.get(item) ?? describe(section, item);
      texts.set(item, text);
      const has = (word: string): boolean =>
        word.startsWith('team:') ? text.includes(`\n${word}\n`) || text.includes('\nteam:*\n') : text.includes(word);
      return words.every((word) => has(word) || (everywhere.has(word) && isClusterWide(item)));
    };
    const narrowed = sections.map((section) => {
      const items: readonly AnyItem[] = report[section];
      return [section, items.filter((item) => matches(section, item))];
    });
    return { ...report, ...Object.fromEntries(narrowed) };
  };
}

/** What is cluster-wide concerns every team. */
function teamsOf(item: AnyItem): (string | undefined)[] {
  if ('from' in item) return [item.from.team, item.to.team];
  if ('team' in item) return [item.team];
  if ('request' in item && typeof item.request === 'object') return [item.request.team];
  return 'namespace' in item ? [item.namespace] : ['*'];
}
