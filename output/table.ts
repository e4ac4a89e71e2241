import { type Paint, plain, type Style } from './colour.ts';
import { printable } from './text.ts';

export type Cell = string | { readonly text: string; readonly style: Style };

export interface TableOptions {
  readonly paint?: Paint;
  /** The terminal's width, to which the last column is cut. Default: nothing is cut. */
  readonly width?: number;
}

export const GAP = '   ';
const NARROWEST_LAST_COLUMN = 20;

/** Lines up columns as kubectl does. Cells may hold users' text. There is no final line break. */
export function table(
  header: readonly string[],
  rows: readonly (readonly Cell[])[],
  options: TableOptions = {},
): string {
  const { paint = plain, width = Number.POSITIVE_INFINITY } = options;
  const cells = [header.map((text): Cell => ({ text, style: 'bold' })), ...rows];
  const texts = cells.map((row) => row.map((cell) => printable(typeof cell === 'string' ? cell : cell.text)));
  const widths = header
    .slice(0, -1)
    .map((_, column) => texts.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0));
  const room = Math.max(
    NARROWEST_LAST_COLUMN,
    widths.reduce((left, used) => left - used - GAP.length, width),
  );

  const sized = (text: string, column: number): string => {
    const padded = widths[column];
    if (padded !== undefined) return text.padEnd(padded);
    return text.length > room ? `${text.slice(0, room - 1)}…` : text;
  };
  const line = (row: readonly Cell[], index: number): string =>
    row
      .map((cell, column) => {
        const text = sized(texts[index]?.[column] ?? '', column);
        return typeof cell === 'string' ? text : paint(cell.style, text);
      })
      .join(GAP)
      .trimEnd();
  return cells.map(line).join('\n');
}
