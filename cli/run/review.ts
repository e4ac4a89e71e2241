import { setTimeout as sleep } from 'node:timers/promises';
import { formatTime, parseDuration, parseTime } from '../../apis/time.ts';
import { paintFor } from '../../output/colour.ts';
import { UsageError } from '../../output/errors.ts';
import { writeAll } from '../../output/stream.ts';
import { count, printable } from '../../output/text.ts';
import { readAudit } from '../../review/audit-log.ts';
import { partOf } from '../../review/clusters.ts';
import { CONCERN_NAMES, CONCERNS, type Concern, SEVERITIES, type Section } from '../../review/concerns.ts';
import { readEarlier } from '../../review/earlier.ts';
import { toCsv, toJsonLines } from '../../review/formats/data.ts';
import { toHtml } from '../../review/formats/html.ts';
import { toPolicyReports } from '../../review/formats/policy-report.ts';
import { toTable } from '../../review/formats/table.ts';
import { buildReport } from '../../review/model/build.ts';
import { combinedReport } from '../../review/model/combine.ts';
import { Reader } from '../../review/read.ts';
import type { Report, Scope } from '../../review/report.ts';
import { sectionsOf } from '../../review/sheets.ts';
import { ASK_FOR_REVIEWER, anyUnread, type GlobalOptions, onEachCluster } from '../session.ts';

const SECOND_LOOK_MS = 2000;

export async function review(options: ReviewOptions): Promise<void> {
  const scope = parseScope(options, Date.now());
  const failOn = parseFailOn(options.failOn ?? [], scope);
  const { auditLog, against } = options;
  checkSection(options, { ...scope, against, audited: auditLog !== undefined });
  checkSources(options, scope);
  const earlier = against === undefined ? undefined : await readEarlier(against, scope);
  const audit = auditLog && (await readAudit(auditLog, scope.user ?? ''));
  const task = { name: 'review the cluster', ifForbidden: ASK_FOR_REVIEWER };
  const outcomes = await onEachCluster(options, task, (session, cluster) => {
    const before = earlier?.clusters && cluster ? partOf(earlier, cluster, true) : earlier;
    const { server } = session.client;
    if (before && before.cluster !== server)
      throw new UsageError(`${against} is a report of ${before.cluster}, and this is ${server}.`);
    return settledReport(async () =>
      buildReport(await new Reader(session, Date.now()).read(scope, audit), scope, before),
    );
  });
  const report = combinedReport(outcomes, scope, Date.now());
  const failures = report.attention.filter(({ concern }) => failOn.has(concern));
  process.exitCode = anyUnread(outcomes) ? 2 : Number(failures.length > 0);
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
  if (scope.at) throw new UsageError('--at shows only the section access.');
  const needs: Partial<Record<Section, string>> = {
    changes: '--against',
    activity: '--audit-log',
    secrets: '--user or --group',
  };
  throw new UsageError(
    `--section ${section} ${needs[section] ? `needs ${needs[section]}` : 'does not go with --user or --group'}.`,
  );
}

function checkSources(
  { auditLog, against, failOn, output, contexts = [] }: ReviewOptions,
  { user, at, since, until }: Scope,
): void {
  if (auditLog && contexts.length > 1)
    throw new UsageError('An audit log is of one cluster. Review that alone, or pass the groups with --group.');
  if (auditLog && user === undefined) throw new UsageError('--audit-log is read for one person. Add --user.');
  if (at && (auditLog ?? against ?? failOn ?? since ?? until ?? (output === 'policyreport' || undefined)))
    throw new UsageError(
      '--at only says who held what. It does not go with --fail-on, --against, --audit-log, a period or -o policyreport.',
    );
}

/** Reads the cluster again if something looks overdue: the lists are not atomic, and Berth takes a moment to act. */
async function settledReport(make: () => Promise<Report>): Promise<Report> {
  const first = await make();
  if (!first.attention.some(({ concern }) => concern === 'overdue' || concern === 'unfenced')) return first;
  await sleep(SECOND_LOOK_MS);
  return make();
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

export interface ReviewOptions extends GlobalOptions {
  readonly output: 'table' | 'text' | 'json' | 'csv' | 'policyreport' | 'html';
  readonly team?: string;
  readonly request?: string;
  readonly since?: string;
  readonly until?: string;
  readonly at?: string;
  readonly against?: string;
  readonly auditLog?: readonly string[];
  readonly user?: readonly string[];
  readonly group?: readonly string[];
  readonly section?: Section;
  readonly failOn?: readonly string[];
}

export function parseScope(options: Omit<ReviewOptions, 'output'>, now: number): Scope {
  const { user: users = [], group: groups = [] } = options;
  // Refuse empty values, or an unset shell variable would give a passing review of nobody.
  for (const flag of ['team', 'namespace', 'request', 'user', 'group'] as const) {
    if ([options[flag]].flat().some((name) => name?.trim() === '')) throw new UsageError(`--${flag} is empty.`);
  }
  if (users.length > 1) throw new UsageError('--user takes one person. Run a review for each.');
  const [request, requestTeam, ...extra] = options.request?.trim().split('/').reverse() ?? [];
  if (request === '' || extra.length > 0) throw new UsageError('--request takes NAME or TEAM/NAME.');
  const [team, otherTeam] = new Set([options.team, options.namespace, requestTeam].flatMap((t) => t?.trim() ?? []));
  if (otherTeam !== undefined) throw new UsageError(`Both ${team} and ${otherTeam} are named as the team. Keep one.`);

  const since = parseMoment('--since', options.since, '00:00:00', now);
  const until = parseMoment('--until', options.until, '23:59:59', now);
  if (since && until && since > until) throw new UsageError(`--since (${since}) is after --until (${until}).`);
  const at = parseMoment('--at', options.at, '23:59:59', now);
  if (at && at.slice(0, 10) > formatTime(now).slice(0, 10)) throw new UsageError(`--at (${at}) is in the future.`);
  const trimmed = groups.map((group) => group.trim());
  return { team, request, since, until, at, user: users[0]?.trim(), groups: groups.length > 0 ? trimmed : undefined };
}

function parseMoment(flag: string, given: string | undefined, clock: string, now: number): string | undefined {
  if (given === undefined) return undefined;
  const text = given.trim();
  const ago = parseDuration(text);
  const time = ago === undefined ? (parseTime(text) ?? parseTime(`${text}T${clock}Z`)) : Math.max(0, now - ago);
  if (time !== undefined) return formatTime(time);
  throw new UsageError(
    `${flag} "${given}" is not a time. Write 2030-01-31, 2030-01-31T17:00:00Z, or 30d for 30 days ago.`,
  );
}

/** The concerns that fail the run. A severity stands for every concern of at least that severity. */
export function parseFailOn(values: readonly string[], { user, groups }: Scope): Set<Concern> {
  const words = values.flatMap((value) => value.split(',')).map((word) => word.trim().toLowerCase());
  if (words.includes('access') && user === undefined && !groups) {
    throw new UsageError('--fail-on access asks about one person. Add --user or --group.');
  }
  // Nobody can be said to have no access while their groups are unknown, or their name is spelt two ways.
  const implied = words.includes('access') ? ['groups', 'lookalike'] : [];
  return new Set([...words, ...implied].flatMap(concernsNamed));
}

function concernsNamed(word: string): Concern[] {
  const ranks: readonly string[] = SEVERITIES;
  const severities = ranks.slice(0, ranks.indexOf(word) + 1);
  const concerns = CONCERN_NAMES.filter((name) => name === word || severities.includes(CONCERNS[name].severity));
  if (concerns.length > 0) return concerns;
  throw new UsageError(`--fail-on does not know "${word}". It takes ${[...SEVERITIES, ...CONCERN_NAMES].join(', ')}.`);
}
