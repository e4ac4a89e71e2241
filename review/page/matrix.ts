import { subjectKey, subjectParts } from '../../apis/subject.ts';
import { SEVERITIES } from '../concerns.ts';
import type { AccessLine, Place } from '../report.ts';
import { describeAbilities, describeSource, ORIGINS } from '../sheets.ts';
import { type Child, day, h, legend, plural } from './dom.ts';
import { worstByNamespace } from './summary.ts';
import { foldedTable } from './table.ts';
import { paged, searchLink, type View } from './view.ts';

const COLUMNS = 7;
const FIRST_BLOCKS = 4;
const FIRST_SUBJECTS = 12;
const TYPES = { user: 'user', group: 'group', serviceAccount: 'service account' } as const;

/** A fleet's access matrix is mostly empty, so it is drawn as blocks, each with a few namespaces of one team. */
interface Block {
  readonly team?: string;
  readonly note: string;
  readonly columns: readonly (readonly [namespace: string, lines: readonly AccessLine[]])[];
}

const NATURAL = new Intl.Collator('en', { numeric: true });

export function accessMatrix(view: View): Child {
  const { access, namespaces } = view.report;
  const places = new Map(namespaces.map((place) => [place.name, place]));
  const components = access.filter(({ origin }) => origin === 'kubernetes');
  const lines = access.filter(({ origin }) => origin !== 'kubernetes');
  const { local = [], global = [] } = Object.groupBy(lines, ({ namespace }) => (namespace ? 'local' : 'global'));
  const grid = h('div', 'blocks');
  const more = paged(view, grid, blocksOf(view, local), FIRST_BLOCKS, (block) => blockCard(view, block, places));
  return [
    legend({
      read: 'Reads',
      write: 'Changes things or reads Secrets',
      admin: 'Also binds roles',
      standing: 'Standing access',
      foreign: 'Not granted by Berth',
      overdue: 'Should have ended',
    }),
    grid,
    more,
    clusterWide(view, global),
    foldedTable(view, 'Every grant, with its dates and its source', 'access', lines),
    foldedTable(view, "Kubernetes' own components", 'access', components),
  ];
}

/** Blocks that contain something needing attention come first. */
function blocksOf({ report }: View, lines: readonly AccessLine[]): Block[] {
  const worst = worstByNamespace(report);
  const rank = ({ columns }: Block): number =>
    Math.min(...columns.map(([name]) => worst.get(name) ?? SEVERITIES.length));
  const blocks = [...Map.groupBy(lines, ({ team }) => team)].flatMap(([team, own]) => {
    const columns = [...Map.groupBy(own, ({ namespace = '' }) => namespace)].sort(([a], [b]) => NATURAL.compare(a, b));
    const parts = Math.ceil(columns.length / COLUMNS);
    const size = Math.ceil(columns.length / parts);
    const amount = plural(columns.length, 'namespace');
    return Array.from({ length: parts }, (_, part) => ({
      team,
      note: parts > 1 ? `${amount}, part ${part + 1} of ${parts}` : amount,
      columns: columns.slice(part * size, (part + 1) * size),
    }));
  });
  return blocks.sort((a, b) => rank(a) - rank(b));
}

function blockCard(view: View, { team, note, columns }: Block, places: Map<string, Place>): HTMLElement {
  const header = columns.map(([namespace]) => {
    const { request, tier, state } = places.get(namespace) ?? {};
    const [name, aside] = request?.kind === 'Team' ? ['Requests', "the team's own"] : [request?.name, tier];
    const link = searchLink(view, namespace, name ?? namespace);
    return h('th', { scope: 'col' }, link, h('span', 'aside', state === 'retained' ? state : aside));
  });
  const bySubject = Map.groupBy(
    columns.flatMap(([, lines]) => lines),
    ({ subject }) => subjectKey(subject),
  );
  // Rows with foreign or overdue access go first, so that paging does not hide them.
  const urgency = (lines: readonly AccessLine[]): number =>
    Number(bySubject.size > FIRST_SUBJECTS && lines.some(({ origin, overdue }) => origin === 'foreign' || overdue));
  const rows = [...bySubject].sort(([a, one], [b, other]) => urgency(other) - urgency(one) || NATURAL.compare(a, b));
  const body = h('tbody');
  const more = paged(view, body, rows, FIRST_SUBJECTS, ([, lines]) => {
    const cells = columns.map(([name]) =>
      h('td', { 'data-column': name }, lines.filter(({ namespace }) => namespace === name).map(grant)),
    );
    return h('tr', {}, h('th', { scope: 'row' }, lines[0] && subjectOf(view, lines[0])), cells);
  });
  const title = team ?? 'Other namespaces';
  const heading = h('h3', {}, team ? searchLink(view, `team:${team}`, title) : title);
  const head = h('thead', {}, h('tr', {}, h('td'), header));
  const table = h('table', { class: 'matrix', 'aria-label': `Access: ${title}` }, head, body);
  const caption = h('div', 'caption', heading, h('span', 'aside', note));
  const card = h('div', 'card block', caption, h('div', 'scroll', table), more);
  card.style.setProperty('--columns', String(columns.length));
  return card;
}

/** People come before service accounts, which most clusters have dozens of. */
function clusterWide(view: View, lines: readonly AccessLine[]): Child {
  const peopleFirst = lines.toSorted((a, b) => Number(!b.subject.serviceAccount) - Number(!a.subject.serviceAccount));
  const list = h('div', 'everywhere');
  const more = paged(view, list, peopleFirst, FIRST_SUBJECTS, (line) =>
    h('div', {}, grant(line), h('div', {}, subjectOf(view, line))),
  );
  const caption = h('div', 'caption', h('h3', {}, 'Cluster-wide'), h('span', 'aside', 'in every namespace'));
  return lines.length > 0 && h('div', 'card figure', caption, list, more);
}

function subjectOf(view: View, { subject }: AccessLine): Child {
  const [type, name] = subjectParts(subject);
  return [searchLink(view, name, name), h('span', 'aside', TYPES[type])];
}

function grant(line: AccessLine): HTMLElement {
  const { role, level, origin, since, until, overdue } = line;
  const title = [
    `Can: ${describeAbilities(line)}.`,
    `Through ${describeSource(line)}.`,
    since && `Since ${day(since)}.`,
    overdue && `Should have ended: ${overdue}.`,
  ];
  // Words as well as colours, for print and for those who do not see the difference.
  const marked = origin !== 'request' && origin !== 'owner' && ORIGINS[origin];
  const remark = overdue ? 'overdue' : marked || (until && `to ${day(until)}`);
  const style = `grant ${level} ${origin}${overdue ? ' overdue' : ''}`;
  const attributes = { class: style, title: title.filter(Boolean).join(' ') };
  return h('span', attributes, role, remark ? h('small', {}, remark) : undefined);
}
