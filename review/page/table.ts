import type { Section } from '../concerns.ts';
import { type Item, isRoutine, rowsOf, SHEETS } from '../sheets.ts';
import { type Child, day, h, number, plural } from './dom.ts';
import { paged, type View } from './view.ts';

const FIRST_ROWS = 8;
const TIME = /^\d{4}-\d\d-\d\dT(\d\d:\d\d):\d\dZ$/;

/** Columns whose values come from a closed list, and how each value looks. */
const BADGES = ['Severity', 'Outcome', 'State', 'Origin', 'Hold', 'Readable'];
const TONES = new Map([
  ...['Residual', 'deny', 'still'].map((word) => [word, 'high'] as const),
  ...['GroupsUnchecked', 'stalled', 'expiring', 'not Berth', 'one-sided', 'taken', 'other'].map(
    (word) => [word, 'medium'] as const,
  ),
  ['Verified', 'good'],
]);

export function sheetTable<S extends Section>(view: View, section: S, items: readonly Item<S>[]): Child {
  const { columns, title } = SHEETS[section];
  const body = h('tbody');
  const more = paged(view, body, items, FIRST_ROWS, (item) =>
    rowsOf(section, [item]).map((row) => {
      const cells = row.map((text, index) => {
        const column = columns[index] ?? '';
        if (column === 'Type') return undefined;
        const type = columns[index - 1] === 'Type' && h('span', 'aside', row[index - 1]);
        const routine = column === 'Fields' && isRoutine(row[columns.indexOf('Hold')]);
        return h('td', { 'data-column': column }, routine ? foldedFields(text) : cell(column, text), type);
      });
      return h('tr', {}, cells);
    }),
  );
  const header = columns.map((column) => column !== 'Type' && h('th', { scope: 'col' }, column));
  const table = h('table', { class: 'sheet', 'aria-label': title }, h('thead', {}, h('tr', {}, header)), body);
  return h('div', 'card', h('div', 'scroll', table), more);
}

/** A table behind a heading that opens it. It is drawn only when opened. */
export function foldedTable<S extends Section>(
  view: View,
  label: string,
  section: S,
  items: readonly Item<S>[],
): Child {
  const details = h('details', 'folded', h('summary', {}, label, h('span', 'tally', number(items.length))));
  const draw = (): void => {
    if (details.children.length === 1) details.append(h('div', {}, sheetTable(view, section, items)));
  };
  details.addEventListener('toggle', draw);
  details.open = view.printing || view.searching;
  if (details.open) draw();
  return items.length > 0 && details;
}

function cell(column: string, text: string): Child {
  if (text === '') return h('span', 'blank', '–');
  if (BADGES.includes(column)) return h('span', `badge ${TONES.get(text) ?? ''}`, text);
  const [, clock] = TIME.exec(text) ?? [];
  return clock ? h('time', { datetime: text }, day(text), h('span', 'aside', `${clock} UTC`)) : text;
}

function foldedFields(paths: string): Child {
  return h('details', {}, h('summary', {}, plural(paths.split(' ').length, 'field')), paths);
}
