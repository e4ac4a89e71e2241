import { formatTime, parseDuration, parseTime } from '../../apis/time.ts';
import type { GlobalOptions } from '../options.ts';
import { UsageError } from '../output/errors.ts';
import { CONCERN_NAMES, CONCERNS, type Concern, SEVERITIES, type Section } from './concerns.ts';
import type { Scope } from './report.ts';

export interface ReviewOptions extends GlobalOptions {
  readonly output: 'table' | 'text' | 'json' | 'csv' | 'policyreport' | 'html';
  readonly team?: string;
  readonly request?: string;
  readonly since?: string;
  readonly until?: string;
  readonly user?: readonly string[];
  readonly group?: readonly string[];
  readonly section?: Section;
  readonly failOn?: readonly string[];
}

export function parseScope(options: Omit<ReviewOptions, 'output'>, now: number): Scope {
  const { user: users = [], group: groups = [] } = options;
  // An unset variable in a script must not turn the review of one person into a clean bill for nobody.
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
  const trimmed = groups.map((group) => group.trim());
  return { team, request, since, until, user: users[0]?.trim(), groups: groups.length > 0 ? trimmed : undefined };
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
  return new Set(words.flatMap(concernsNamed));
}

function concernsNamed(word: string): Concern[] {
  const ranks: readonly string[] = SEVERITIES;
  const severities = ranks.slice(0, ranks.indexOf(word) + 1);
  const concerns = CONCERN_NAMES.filter((name) => name === word || severities.includes(CONCERNS[name].severity));
  if (concerns.length > 0) return concerns;
  throw new UsageError(`--fail-on does not know "${word}". It takes ${[...SEVERITIES, ...CONCERN_NAMES].join(', ')}.`);
}
