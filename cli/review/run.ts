import { setTimeout as sleep } from 'node:timers/promises';
import { paintFor } from '../output/colour.ts';
import { UsageError } from '../output/errors.ts';
import { writeAll } from '../output/stream.ts';
import { count, printable } from '../output/text.ts';
import { ASK_FOR_REVIEWER, withSession } from '../session.ts';
import { toCsv } from './formats/csv.ts';
import { toHtml } from './formats/html.ts';
import { toJsonLines } from './formats/json.ts';
import { toPolicyReports } from './formats/policy-report.ts';
import { toTable } from './formats/table.ts';
import { buildReport } from './model/build.ts';
import { parseFailOn, parseScope, type ReviewOptions } from './options.ts';
import { Reader } from './read.ts';
import type { Report, Scope } from './report.ts';
import { sectionsOf } from './sheets.ts';
import type { Snapshot } from './snapshot.ts';

const SECOND_LOOK_MS = 2000;

export async function review(options: ReviewOptions): Promise<void> {
  const scope = parseScope(options, Date.now());
  const failOn = parseFailOn(options.failOn ?? [], scope);
  checkSection(options, scope);
  const report = await settledReport(options, scope);

  const failures = report.attention.filter(({ concern }) => failOn.has(concern));
  process.exitCode = failures.length > 0 ? 1 : 0;
  await writeAll(process.stdout, formatted(report, options));
  if (options.output === 'csv' || options.output === 'policyreport') {
    for (const note of report.notes) process.stderr.write(`Note: ${printable(note)}\n`);
  }
  if (failures.length === 0) return;
  const concerns = [...new Set(failures.map(({ concern }) => concern))].join(', ');
  process.stderr.write(`Failing on: ${concerns} (${count(failures.length, 'line')}).\n`);
}

function checkSection({ section, output }: ReviewOptions, scope: Scope): void {
  if (!section) return;
  if (output === 'html' || output === 'policyreport') throw new UsageError(`--section does not apply to -o ${output}.`);
  if (sectionsOf(scope).includes(section)) return;
  throw new UsageError(
    `--section ${section} ${section === 'secrets' ? 'needs' : 'does not go with'} --user or --group.`,
  );
}

/** Lists are not read at one instant, and Berth takes a moment to act. What looks overdue gets a second look. */
async function settledReport(options: ReviewOptions, scope: Scope): Promise<Report> {
  const first = buildReport(await read(options, scope), scope);
  if (!first.access.some(({ overdue }) => overdue)) return first;
  await sleep(SECOND_LOOK_MS);
  return buildReport(await read(options, scope), scope);
}

function read(options: ReviewOptions, scope: Scope): Promise<Snapshot> {
  const task = { name: 'review the cluster', ifForbidden: ASK_FOR_REVIEWER };
  return withSession(options, task, (session) => new Reader(session, Date.now()).read(scope));
}

function formatted(report: Report, { output, section }: ReviewOptions): Iterable<string> {
  switch (output) {
    case 'table':
    case 'text':
      return toTable(report, { paint: paintFor(process.stdout), width: process.stdout.columns }, section);
    case 'json':
      return toJsonLines(report, section);
    case 'csv':
      return toCsv(report, section);
    case 'policyreport':
      return toPolicyReports(report);
    case 'html':
      return [toHtml(report)];
  }
}
