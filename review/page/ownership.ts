import type { Hold } from '../report.ts';
import { isContested } from '../sheets.ts';
import { type Child, h, legend, number, plural } from './dom.ts';
import { foldedTable, sheetTable } from './table.ts';
import type { View } from './view.ts';

const HOLDS: Readonly<Record<Hold, string>> = {
  sealed: 'Sealed',
  applied: 'Applied',
  yielded: 'Yielded',
  taken: 'Yielded and taken',
  other: "Another manager's",
};

export function fieldOwnership(view: View): Child {
  const { fields } = view.report;
  const sets = fields.flatMap(({ managers }) => managers);
  const byHold = Map.groupBy(sets, ({ hold }) => hold);
  const shares = (Object.keys(HOLDS) as Hold[])
    .map((hold) => ({ hold, amount: (byHold.get(hold) ?? []).reduce((sum, { paths }) => sum + paths.length, 0) }))
    .filter(({ amount }) => amount > 0);
  const parts = shares.map(({ hold, amount }) => {
    const part = h('span', `swatch ${hold}`);
    part.style.flexGrow = String(amount);
    return part;
  });
  const key = legend(Object.fromEntries(shares.map(({ hold, amount }) => [hold, `${HOLDS[hold]}: ${number(amount)}`])));
  const caption = h('div', 'caption', h('h3', {}, `Who holds the fields of ${plural(fields.length, 'object')}`), key);
  const contested = fields.filter(isContested);
  const routine = fields.filter((object) => !isContested(object));
  return [
    h('div', 'card figure', caption, h('div', 'shares', parts)),
    contested.length > 0 && sheetTable(view, 'fields', contested),
    foldedTable(view, 'Objects that only Berth manages', 'fields', routine),
  ];
}
