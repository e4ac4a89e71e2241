import { stringify } from 'csv-stringify/sync';
import { printable } from '../../output/text.ts';
import type { Section } from '../concerns.ts';
import type { Report } from '../report.ts';
import { rowsOf, SHEETS } from '../sheets.ts';

const OPTIONS = { quoted: true, quoted_empty: true, escape_formulas: true, record_delimiter: 'windows' } as const;

/** A spreadsheet may trim a cell, or split it at a semicolon, and would then find a formula at the start of one. */
const HIDDEN_FORMULA = /(^ +|;[ "]*)(?=[=+\-@])/g;

export function* toCsv(report: Report, section: Section = 'access'): Generator<string> {
  yield stringify([[...SHEETS[section].columns]], OPTIONS);
  for (const item of report[section]) {
    const rows = rowsOf(section, [item]).map((row) =>
      row.map((cell) => printable(cell).replace(HIDDEN_FORMULA, "$1'")),
    );
    yield stringify(rows, OPTIONS);
  }
}
