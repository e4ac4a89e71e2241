import type { CheckResult, Diagnosis } from '../../doctor/diagnosis.ts';
import type { Paint } from '../../output/colour.ts';
import { count, printable, printableLines } from '../../output/text.ts';

const SHOWN_PER_CODE = 10;

export function formatReport(results: readonly CheckResult[], paint: Paint): string {
  const found = results.reduce((sum, { diagnoses }) => sum + diagnoses.length, 0);
  const skipped = results.filter((result) => result.skipped).length;
  const verdict = found > 0 ? `${count(found, 'problem')} found` : 'No problem found';
  const summary = skipped > 0 ? `${verdict}; ${count(skipped, 'check')} could not be made.` : `${verdict}.`;
  return `${[...results.flatMap((result) => section(result, paint)), '', summary].join('\n')}\n`;
}

function section({ cluster, diagnoses, skipped, ...result }: CheckResult, paint: Paint): string[] {
  const check = cluster ? `${printable(cluster)}: ${result.check}` : result.check;
  if (skipped) return [`${paint('yellow', 'skip')}  ${check}: ${printable(skipped)}`];
  if (diagnoses.length === 0) return [`${paint('green', 'ok  ')}  ${check}`];
  const lines = [...Map.groupBy(diagnoses, ({ code }) => code).values()].flatMap((group) => listing(group, paint));
  return [`${paint('red', 'FAIL')}  ${check}`, ...lines.map((line) => `      ${line}`)];
}

function listing(diagnoses: Diagnosis[], paint: Paint): string[] {
  const shown = diagnoses.slice(0, SHOWN_PER_CODE);
  const lines = shown.flatMap(({ subject, problem, fix }, index) => [
    `${paint('bold', printable(subject))}: ${printable(problem)}`,
    // A fix that several problems share is printed once, after the last of them.
    ...(shown[index + 1]?.fix === fix
      ? []
      : printableLines(fix)
          .split('\n')
          .map((line, row) => `  ${row === 0 ? 'Fix:' : '    '} ${line}`)),
  ]);
  const hidden = diagnoses.length - shown.length;
  return hidden > 0 ? [...lines, `${hidden} more like these; -o json lists them all.`] : lines;
}
