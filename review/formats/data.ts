import { stringify } from 'csv-stringify/sync';
import { printable } from '../../output/text.ts';
import { SECTIONS, type Section } from '../concerns.ts';
import type { Report } from '../report.ts';
import { columnsOf, rowsOf } from '../sheets.ts';

const OPTIONS = { quoted: true, quoted_empty: true, escape_formulas: true, record_delimiter: 'windows' } as const;

/** A spreadsheet may trim a cell, or split it at a semicolon, and would then find a formula at the start of one. */
const HIDDEN_FORMULA = /(^ +|;[ "]*)(?=[=+\-@])/g;
const inert = (cell: string): string => printable(cell).replace(HIDDEN_FORMULA, "$1'");

export function* toCsv(report: Report, section: Section = 'access'): Generator<string> {
  yield stringify([[...columnsOf(section, report)]], OPTIONS);
  for (const item of report[section]) {
    const rows = rowsOf(section, [item]).map((row) => row.map(inert));
    yield stringify(rows, OPTIONS);
  }
}

/** One item a line, so that no string grows with the fleet. The escapes that `printable` adds are valid JSON. */
export function* toJsonLines(report: Report, only?: Section): Generator<string> {
  const dropped: readonly string[] = only ? [...SECTIONS.filter((section) => section !== only), 'namespaces'] : [];
  const entries = Object.entries(report).filter(([key, value]) => value !== undefined && !dropped.includes(key));
  for (const [position, [key, value]] of entries.entries()) {
    yield `${position === 0 ? '{' : ','}\n  "${key}": `;
    if (!Array.isArray(value) || value.length === 0) yield printable(JSON.stringify(value));
    else {
      for (const [index, item] of value.entries()) yield `${index ? ',' : '['}\n    ${printable(JSON.stringify(item))}`;
      yield '\n  ]';
    }
  }
  yield '\n}\n';
}
