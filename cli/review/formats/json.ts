import { printable } from '../../output/text.ts';
import { SECTIONS, type Section } from '../concerns.ts';
import type { Report } from '../report.ts';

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
