import { CAUSES, HOLDINGS } from '../../apis/revocation.ts';
import type { Section } from '../concerns.ts';
import { columnsOf, type Item, isRoutine, rowsOf, SHEETS } from '../sheets.ts';
import { type Child, day, h, number, plural } from './dom.ts';
import { paged, type View } from './view.ts';

const FIRST_ROWS = 8;
const TIME = /^\d{4}-\d\d-\d\dT(\d\d:\d\d):\d\dZ$/;

/** Columns whose values come from a closed list, and how each value looks. */
const BADGES = ['Severity', 'Outcome', 'State', 'Origin', 'Hold', 'Readable', 'Change'];
const TONES = new Map([
  ...['Residual', 'deny', 'still'].map((word) => [word, 'high'] as const),
  ...['GroupsUnchecked', 'stalled', 'expiring', 'not Berth', 'one-sided', 'taken', 'other', 'containing'].map(
    (word) => [word, 'medium'] as const,
  ),
  ['Verified', 'good'],
  ['contained', 'good'],
]);

/** What the words of a table mean. Those that it uses are explained below it. */
const MEANINGS: Partial<Record<Section, Readonly<Record<string, string>>>> = {
  revocations: {
    Verified: 'the API server refused every check.',
    Residual: 'the subject still got in through another binding.',
    GroupsUnchecked: 'out by name, but may be in a group that still gets in.',
    Regranted: 'had been given the role again before it could be checked.',
    ...Object.fromEntries(Object.entries(CAUSES).map(([cause, meaning]) => [cause, `${meaning}.`])),
  },
  containment: {
    contained: 'nothing that they could have taken along works any more.',
    containing: 'Berth is at work.',
    open: 'it waits for a person.',
    ...Object.fromEntries(Object.entries(HOLDINGS).map(([holding, meaning]) => [holding, `${meaning}.`])),
  },
  network: { 'one-sided': 'one end allows it, and the end under “Closed at” does not, so no traffic passes.' },
  fields: {
    sealed: "Berth's, and any other change is taken back.",
    applied: "Berth's, and another's change is reported.",
    yielded: "Berth's until another manager sets it.",
    taken: 'yielded, and another manager has set it.',
    other: "never Berth's.",
  },
};
const EXPLAINED = ['Outcome', 'Cause', 'State', 'Could hold', 'Hold'];

function glossary<S extends Section>(section: S, columns: readonly string[], items: readonly Item<S>[]): Child {
  const meanings = Object.entries(MEANINGS[section] ?? {});
  const cells =
    meanings.length > 0
      ? rowsOf(section, items).flatMap((row) => row.filter((_, at) => EXPLAINED.includes(columns[at] ?? '')))
      : [];
  const used = new Set(cells.flatMap((text) => text.split(' ')));
  const entries = meanings
    .filter(([word]) => used.has(word))
    .map(([word, meaning]) => h('li', {}, h('strong', {}, word), `: ${meaning}`));
  return entries.length > 0 && h('ul', 'glossary', entries);
}

export function sheetTable<S extends Section>(view: View, section: S, items: readonly Item<S>[]): Child {
  const { title } = SHEETS[section];
  const columns = columnsOf(section, view.report);
  const body = h('tbody');
  const more = paged(view, body, items, FIRST_ROWS, (item) =>
    rowsOf(section, [item]).map((row) => {
      const cells = row.map((text, index) => {
        const column = columns[index] ?? '';
        if (column === 'Type') return undefined;
        const type = columns[index - 1] === 'Type' && h('span', 'aside', row[index - 1]);
        const routine = column === 'Fields' && isRoutine(row[columns.indexOf('Hold')]);
        return h(
          'td',
          { 'data-column': column },
          routine && !view.printing ? foldedFields(text) : cell(section, column, text),
          type,
        );
      });
      return h('tr', {}, cells);
    }),
  );
  const header = columns.map((column) => column !== 'Type' && h('th', { scope: 'col' }, column));
  const table = h('table', { class: 'sheet', 'aria-label': title }, h('thead', {}, h('tr', {}, header)), body);
  return h('div', 'card', h('div', 'scroll', table), more, glossary(section, columns, items));
}

/** A table behind a heading that opens it. It is drawn only when opened. */
export function foldedTable<S extends Section>(
  view: View,
  label: string,
  section: S,
  items: readonly Item<S>[],
  open = false,
): Child {
  const details = h('details', 'folded', h('summary', {}, label, h('span', 'tally', number(items.length))));
  const draw = (): void => {
    if (details.children.length === 1) details.append(h('div', {}, sheetTable(view, section, items)));
  };
  details.addEventListener('toggle', draw);
  details.open = open || view.printing || view.searching;
  if (details.open) draw();
  return items.length > 0 && details;
}

function cell(section: Section, column: string, text: string): Child {
  if (text === '') return h('span', 'blank', '–');
  if (BADGES.includes(column))
    return h('span', `badge ${(text === 'open' && section === 'containment' ? 'high' : TONES.get(text)) ?? ''}`, text);
  const [, clock] = TIME.exec(text) ?? [];
  return clock ? h('time', { datetime: text }, day(text), h('span', 'aside', `${clock} UTC`)) : text;
}

function foldedFields(paths: string): Child {
  return h('details', {}, h('summary', {}, plural(paths.split(' ').length, 'field')), paths);
}
