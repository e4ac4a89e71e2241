import { parseTime } from '../../apis/time.ts';
import type { Paint, Style } from '../../output/colour.ts';
import { type Cell, GAP, table } from '../../output/table.ts';
import { count, printable, wrap } from '../../output/text.ts';
import type { Section } from '../concerns.ts';
import type { ManagedObject, Report } from '../report.ts';
import { columnsOf, describeScope, type Item, isContested, isRoutine, rowsOf, SHEETS, sectionsOf } from '../sheets.ts';

const STYLES = new Map<string, Style>([
  ...['high', 'Residual', 'deny'].map((word) => [word, 'red'] as const),
  ...['medium', 'GroupsUnchecked', 'stalled', 'expiring', 'not Berth', 'containing'].map(
    (word) => [word, 'yellow'] as const,
  ),
  ['Verified', 'green'],
  ['contained', 'green'],
]);
const STYLED_COLUMNS = ['Severity', 'Outcome', 'State', 'Origin'];

/** The columns that the overview drops, in this order, to fit the terminal. */
const SPARE_COLUMNS = ['Granted', 'Type', 'Can', 'Field', 'Evidence', 'Fields'];

export interface TableStyle {
  readonly paint: Paint;
  /** The terminal's width. Default: unlimited. */
  readonly width?: number;
}

/** Prints every section without its routine rows, or with `only`, one section in full. */
export function* toTable(report: Report, { paint, width }: TableStyle, only?: Section): Generator<string> {
  const title = [`Review of ${report.cluster} at ${report.generatedAt}`, ...describeScope(report.scope)].join(', ');
  yield `${paint('bold', printable(title))}\n`;
  for (const section of only ? [only] : sectionsOf(report.scope)) {
    const { title, empty } = SHEETS[section];
    const columns = columnsOf(section, report);
    const { items, routine } = only ? { items: report[section], routine: '' } : withoutRoutine(report, section);
    const left = report[section].length - items.length;
    yield `\n${paint(['bold', 'underline'], title)}\n`;
    if (report[section].length === 0) yield `${empty}\n`;
    if (items.length > 0)
      yield `${laidOut(columns, rowsOf(section, items), { paint, width: only ? undefined : width })}\n`;
    if (left > 0)
      yield `${paint('dim', `Not shown: ${count(left, 'line')} for ${routine}. See --section ${section}.`)}\n`;
  }
  yield `\n${report.notes.map((note) => `${paint('dim', `Note: ${printable(note)}`)}\n`).join('')}`;
}

interface Column {
  readonly name: string;
  readonly index: number;
  /** Includes the gap after the column. */
  readonly width: number;
}

const widthOf = (columns: readonly Column[]): number => columns.reduce((sum, { width }) => sum + width, -GAP.length);

/** Columns that still do not fit once the spare ones are dropped are printed below their row, as `Name: value`. */
function laidOut(names: readonly string[], whole: string[][], { paint, width }: TableStyle): string {
  const rows = width ? whole.map((row) => row.map((text) => (parseTime(text) ? text.slice(0, 10) : text))) : whole;
  const fits = (columns: readonly Column[]): boolean => !width || widthOf(columns) <= width;
  const all = names.map((name, index) => {
    const widest = rows.reduce((most, row) => Math.max(most, row[index]?.length ?? 0), name.length);
    return { name, index, width: widest + GAP.length };
  });
  const kept = SPARE_COLUMNS.reduce(
    (left, spare) => (fits(left) ? left : left.filter(({ name }) => name !== spare)),
    all,
  );
  const beside = kept.filter((_, at) => at === 0 || fits(kept.slice(0, at + 1)));
  const header = beside.map(({ name }) => name.toUpperCase());
  const cells = rows.map((row) => beside.map(({ name, index }) => styled(row[index] ?? '', name)));
  const below = (row: readonly string[] = []): string[] => {
    const rest = kept.slice(beside.length).filter(({ index }) => row[index]);
    const text = printable(rest.map(({ name, index }) => `${name}: ${row[index]}`).join(GAP));
    return wrap(text, (width ?? 0) - GAP.length).map((line) => GAP + line);
  };
  const lines = table(header, cells, { paint }).split('\n');
  return lines.flatMap((line, at) => [line, ...below(rows[at - 1])]).join('\n');
}

function withoutRoutine(report: Report, section: Section): { items: readonly Item<Section>[]; routine: string } {
  if (section === 'fields')
    return { items: report.fields.filter(isContested).map(briefly), routine: 'what only Berth manages' };
  if (section !== 'access') return { items: report[section], routine: '' };
  return {
    items: report.access.filter(({ origin }) => origin !== 'kubernetes'),
    routine: "Kubernetes' own components",
  };
}

function briefly(object: ManagedObject): ManagedObject {
  const managers = object.managers.map((set) =>
    isRoutine(set.hold) ? { ...set, paths: [count(set.paths.length, 'field')] } : set,
  );
  return { ...object, managers };
}

function styled(text: string, column: string): Cell {
  const style = STYLED_COLUMNS.includes(column) && STYLES.get(text);
  return style ? { text, style } : text || '-';
}
