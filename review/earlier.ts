import { readFile } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isRecord } from '../apis/object.ts';
import { parseTime } from '../apis/time.ts';
import { systemCode } from '../kube/errors.ts';
import { UsageError } from '../output/errors.ts';
import { COMPARED, type Comparable } from './model/history.ts';
import type { Scope } from './report.ts';

/** Reads the report that `--against` names. One of another scope is refused: the difference would be no change. */
export async function readEarlier(path: string, scope: Scope): Promise<Comparable> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new UsageError(`Cannot read the report ${path} (${systemCode(error)}).`);
  });
  const report = parsed(legacyHookDecode(bytes));
  const isLine = (line: unknown): boolean => isRecord(line) && Object.values(line).length > 0;
  const whole = COMPARED.every((section) => Array.isArray(report?.[section]) && report[section].every(isLine));
  if (!report || !whole || !isRecord(report.scope) || parseTime(report.generatedAt) === undefined || report.scope.at) {
    throw new UsageError(`${path} is no whole report. Make one with berth review -o json, without --section or --at.`);
  }
  const other = (['team', 'request', 'user'] as const).find((filter) => report.scope[filter] !== scope[filter]);
  if (other)
    throw new UsageError(
      `${path} was made with ${report.scope[other] === undefined ? 'no' : 'another'} --${other}. Review the same scope.`,
    );
  return report;
}

function parsed(text: string): Comparable | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}
