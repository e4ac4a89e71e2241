import type { CheckReport } from '../../check/examine.ts';
import type { Input } from '../../engine/rules/judge.ts';
import type { Diagnostic, Severity } from '../../manifests/diagnostic.ts';
import { placeOf } from '../../manifests/read.ts';
import type { Paint } from '../../output/colour.ts';
import { code, prose, withinComment } from '../../output/markdown.ts';
import { count, printable, printableLines, toJson } from '../../output/text.ts';

const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

const MISSING: Record<Input, string> = {
  team: 'the Team is not among the files',
  host: 'the request named by spec.environment is not among the files',
  record: "the namespace's record is in the cluster, where berth plan reads it",
};

function tally({ diagnostics }: CheckReport, severity: Severity): number {
  return diagnostics.filter((diagnostic) => diagnostic.severity === severity).length;
}

function summary(report: CheckReport): string {
  const found = (['error', 'warning'] as const).filter((severity) => tally(report, severity) > 0);
  const outcome = found.map((severity) => count(tally(report, severity), severity)).join(', ') || 'no problems';
  return `Checked ${count(report.objects, 'object')} in ${count(report.files, 'file')}: ${outcome}.`;
}

export function skippedLines({ skipped }: CheckReport): string[] {
  return [...Map.groupBy(skipped, ({ input }) => MISSING[input])].map(([why, rules]) => {
    const named = rules.map(({ rule, requests }) => `${rule} (${count(requests, 'request')})`);
    return `Skipped ${named.join(', ')}: ${why}.`;
  });
}

/** The first line has a compiler's format, which editors and CI problem matchers parse. */
export function diagnosticText(diagnostic: Diagnostic, paint: Paint): string {
  const { severity, rule, object, path, message, remedy } = diagnostic;
  const where = [object, path && !message.startsWith(path) && path].filter(Boolean).join(', ');
  return [
    `${paint('bold', printable(placeOf(diagnostic)))}: ${paint(COLOURS[severity], severity)}: ${printable(message)} ${paint('dim', `[${rule}]`)}`,
    ...(where ? [paint('dim', `    in ${printable(where)}`)] : []),
    ...(remedy ? [printableLines(remedy).replace(/^/gm, '    ')] : []),
    '',
  ].join('\n');
}

export function asText(report: CheckReport, paint: Paint): string {
  return [
    ...report.diagnostics.map((diagnostic) => diagnosticText(diagnostic, paint)),
    ...skippedLines(report).map((line) => paint('dim', line)),
    paint(tally(report, 'error') > 0 ? 'red' : 'green', summary(report)),
    '',
  ].join('\n');
}

export function asJson(report: CheckReport): string {
  const { diagnostics: findings, skipped, objects, files } = report;
  const [errors, warnings] = [tally(report, 'error'), tally(report, 'warning')];
  return toJson({ findings, skipped, summary: { objects, files, errors, warnings } });
}

export function asMarkdown(report: CheckReport): string {
  const order = Object.keys(COLOURS);
  const rows = report.diagnostics
    .toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity))
    .map((diagnostic) => {
      const { severity, rule, object, message, remedy = '' } = diagnostic;
      const where = [placeOf(diagnostic), ...(object ? [object] : [])].map(code).join('<br>');
      return `| ${severity} | ${where} | ${code(rule)} | ${prose(message)} | ${prose(remedy)} |`;
    });
  return withinComment([
    '### berth check',
    '',
    summary(report),
    ...skippedLines(report).flatMap((line) => ['', line]),
    ...(rows.length > 0 ? ['', '| | Where | Rule | Finding | Remedy |', '|---|---|---|---|---|', ...rows] : []),
  ]);
}
