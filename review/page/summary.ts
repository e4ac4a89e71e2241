import { subjectKey } from '../../apis/subject.ts';
import { clusterOf } from '../clusters.ts';
import { CONCERNS, SEVERITIES } from '../concerns.ts';
import type { Place, Report } from '../report.ts';
import { describeScope, sectionsOf } from '../sheets.ts';
import { type Child, day, h, legend, number, plural } from './dom.ts';
import { paged, searchLink, type View } from './view.ts';

const FIRST_ITEMS = { high: 5, medium: 2, low: 2 };
const FIRST_TEAMS = 120;
/** With no more namespaces than this, the matrix itself is the overview. */
const SMALL_FLEET = 24;

const pressingIn = ({ attention }: Report): number => attention.filter(({ severity }) => severity === 'high').length;

export function verdictOf(report: Report): string {
  const unread = report.clusters?.filter(({ error }) => error !== undefined).map(({ name }) => name) ?? [];
  if (unread.length > 0) return `Incomplete: ${unread.join(', ')} could not be read`;
  if (report.scope.at) return `Access on ${day(report.scope.at)}`;
  if (pressingIn(report) > 0) return `${plural(pressingIn(report), 'thing needs', 'things need')} action`;
  return report.attention.length > 0 ? 'Nothing is urgent' : 'Nothing needs attention';
}

export function factsOf({ cluster, generatedAt, scope }: Report): string[] {
  return [cluster, `${day(generatedAt)}, ${generatedAt.slice(11, 16)} UTC`, ...describeScope(scope)];
}

export function masthead(report: Report): HTMLElement {
  const { scope, attention, access, namespaces, revocations, secrets } = report;
  const pressing = pressingIn(report);
  const lesser = attention.length - pressing;
  const granted = access.filter(({ origin }) => origin !== 'kubernetes');
  const teams = namespaces.filter(({ request }) => request.kind === 'Team').length;
  const figures: [number, string][] = sectionsOf(scope).includes('secrets')
    ? [
        [granted.length, 'Ways in'],
        [secrets.reduce((sum, { names }) => sum + names.length, 0), 'Secrets'],
      ]
    : [
        [teams, 'Teams'],
        [namespaces.length - teams, 'Environments'],
        [new Set(granted.map(({ subject }) => subjectKey(subject))).size, 'Subjects'],
        [granted.length, 'Grants'],
      ];
  figures.push([revocations.length, 'Revocations']);
  const rest = lesser > 0 && h('span', 'rest', ` ${number(lesser)}${pressing > 0 ? ' more' : ''} to look at`);
  const facts = factsOf(report).map((fact) => h('span', {}, fact));
  const title = [
    h('p', 'eyebrow', 'Berth access review'),
    h('h1', {}, verdictOf(report), rest),
    h('p', 'facts', facts),
  ];
  const totals = figures.map(([amount, label]) => h('div', {}, h('dt', {}, label), h('dd', {}, number(amount))));
  return h('header', 'masthead', h('div', {}, title), h('dl', 'figures', totals));
}

export function attentionList(view: View): Child {
  const rows = [...Map.groupBy(view.report.attention, ({ concern }) => concern)].map(([concern, items]) => {
    const { severity, title, remedy } = CONCERNS[concern];
    const list = h('ul');
    const more = paged(view, list, items, FIRST_ITEMS[severity], (item) =>
      h('li', {}, h('strong', {}, [clusterOf(item), item.about].filter(Boolean).join(': ')), ' ', item.message),
    );
    const tally = h('span', `count ${severity}`, `${number(items.length)} ${severity}`);
    // Low-severity items start collapsed, so that they do not crowd out the others.
    if (severity === 'low' && !view.printing && !view.searching) {
      const summary = h('summary', {}, tally, h('h3', {}, title));
      return h('details', 'minor', summary, h('div', 'items', list, more, h('p', 'aside', remedy)));
    }
    const heading = h('div', {}, h('h3', {}, title), h('p', 'aside', remedy));
    return h('div', 'concern', tally, heading, h('div', 'items', list, more));
  });
  return h('div', 'card concerns', rows);
}

/** How pressing the worst thing about each namespace is, as a position in SEVERITIES. */
export function worstByNamespace({ attention, namespaces, containment }: Report): Map<string | undefined, number> {
  // A way in that is cluster-wide is a way into every namespace.
  const everywhere = attention.some(
    ({ concern, namespace }) => !namespace && ['access', 'lockout', 'escalation'].includes(concern),
  );
  const marks = [
    ...attention,
    ...(everywhere ? namespaces : []).map(({ name }) => ({ namespace: name, severity: 'high' }) as const),
    ...containment.flatMap(({ namespace, state }) =>
      state === 'contained' ? [] : ({ namespace, severity: 'medium' } as const),
    ),
  ].map(({ namespace, severity }) => [namespace, SEVERITIES.indexOf(severity)] as const);
  return new Map(marks.sort(([, one], [, other]) => other - one));
}

/** One square for each namespace, by team, coloured by the worst thing about it. */
export function fleetMap(view: View): Child {
  const { namespaces } = view.report;
  if (namespaces.length <= SMALL_FLEET || view.searching) return undefined;
  const worst = worstByNamespace(view.report);
  const rank = ({ name }: Place): number => worst.get(name) ?? SEVERITIES.length;
  const teams = [...Map.groupBy(namespaces, ({ request }) => request.team)];
  const grid = h('div', 'fleet');
  const more = paged(view, grid, teams, FIRST_TEAMS, ([team, places]) => {
    const squares = places
      .toSorted((a, b) => rank(a) - rank(b))
      .map((place) => h('i', { class: `swatch ${SEVERITIES[rank(place)] ?? 'clear'}`, title: place.name }));
    const picture = h('span', { class: 'squares', 'aria-hidden': 'true' }, squares);
    return searchLink(view, `team:${team}`, h('span', 'name', team), picture);
  });
  const key = legend({ high: 'High', medium: 'Medium', low: 'Low', clear: 'Clear' });
  return h('div', 'card figure', h('div', 'caption', h('h3', {}, 'Every namespace, by team'), key), grid, more);
}
