import { LIMITS } from '../apis/limits.ts';
import { RBAC_PREFIX } from '../apis/marks.ts';
import { isRecord } from '../apis/object.ts';
import { DEFAULT_TIER, higherTier } from '../apis/request.ts';
import type { Cause } from '../apis/revocation.ts';
import { describeSubject, readSubject, type Subject, subjectKey, subjectParts } from '../apis/subject.ts';
import type { Team } from '../apis/team.ts';
import { hasPassed, parseTime } from '../apis/time.ts';
import { type Finding, gateFinding, isDenial } from '../policies/findings.ts';
import type { GrantBinding } from './bindings.ts';
import type { Facts } from './facts.ts';
import { type Judgement, judgeGrants } from './judge.ts';
import type { Situation } from './situation.ts';

/** The role of a Team's owners in its namespace. */
export const TEAM_ROLES = { owner: `${RBAC_PREFIX}team-owner` } as const;

export interface Withholding {
  readonly cause: Cause;
  /** The rule, exception, Lockout or field manager behind the cause. */
  readonly by?: string;
}

/** One subject in one role. It is in force unless it is `withheld`. */
export interface Grant {
  readonly subject: Subject;
  readonly role: string;
  /** The entry that asks for it, as `spec.access[0]`. */
  readonly path: string;
  /** The earlier of its own `until` and that of the exception that allows it. */
  readonly until?: string;
  /** The `until` that the request gives it. */
  readonly ownUntil?: string;
  readonly standing?: boolean;
  readonly exception?: string;
  readonly withheld?: Withholding;
}

export interface Access extends Judgement {
  /** One for each subject and role. */
  readonly grants: readonly Grant[];
}

export const grantKey = ({ subject, role }: Pick<Grant, 'subject' | 'role'>): string =>
  `${role} ${subjectKey(subject)}`;

/** Who should have access now. It needs no render and no valid spec, so nothing can hold a removal up. */
export function effectiveGrants(situation: Situation): Access {
  const { composition, facts, team } = situation;
  const teamGone = !team && facts.source === 'cluster';
  const findings: Finding[] = [];
  const screened = [...requestedGrants(situation), ...standingGrants(situation)].map((grant): Grant => {
    const withheld =
      screen(grant, composition.roles, facts, findings) ?? (teamGone ? { cause: 'TeamDeleted' } : undefined);
    return { ...grant, withheld };
  });
  const open = facts.source === 'partial' ? [] : screened.filter(({ withheld, standing }) => !withheld && !standing);
  const judgement = judgeGrants(
    situation,
    open.map(({ subject, role, until, path }) => ({ subject, role, until, path })),
  );
  const grants = screened.map((grant) => withVerdict(grant, judgement.findings));
  return { ...judgement, findings: [...findings, ...judgement.findings], grants: distinct(grants) };
}

export function ownerGrants(team: Team, facts: Facts): Access {
  const findings: Finding[] = [];
  const grants = (team.spec.owners ?? []).map((subject, index): Grant => {
    const grant = { subject, role: 'owner', path: `spec.owners[${index}]` };
    return { ...grant, withheld: screen(grant, TEAM_ROLES, facts, findings) };
  });
  return { grants: distinct(grants), findings, skipped: [], failed: [] };
}

/** For an owner whose wishes are unknown: whoever is bound stays, unless a Lockout or their own `until` ends it. */
export function boundGrants(bindings: readonly GrantBinding[], facts: Facts): Grant[] {
  return bindings.flatMap(({ role, holders }) =>
    holders.map(({ subject, until }) => {
      const grant = { subject, role, until, path: '' };
      return { ...grant, withheld: hasEnded(grant, facts) };
    }),
  );
}

function requestedGrants({ request: { spec } }: Situation): Grant[] {
  const entries: unknown[] = Array.isArray(spec.access) ? spec.access.slice(0, LIMITS.grants) : [];
  return entries.flatMap((entry, index) => {
    const subject = readSubject(entry);
    if (!subject || !isRecord(entry) || typeof entry.role !== 'string') return [];
    const until = entry.until === undefined ? undefined : String(entry.until);
    return [{ subject, role: entry.role, until, ownUntil: until, path: `spec.access[${index}]` }];
  });
}

function standingGrants({ composition, tier, record }: Situation): Grant[] {
  const current = higherTier(tier, record?.tier) ?? DEFAULT_TIER;
  return composition.standingAccess
    .filter(({ tiers }) => tiers?.includes(current) ?? true)
    .map((entry) => ({ subject: readSubject(entry) ?? {}, role: entry.role, standing: true, path: 'platform' }));
}

/** What withholds a grant before any rule is asked. The gate's findings go to `findings`. */
function screen(grant: Grant, roles: object, facts: Facts, findings: Finding[]): Withholding | undefined {
  const ended = hasEnded(grant, facts);
  if (ended) return ended;
  const refusal = gateGrant(grant, roles);
  if (refusal) findings.push({ ...refusal, subject: grant.subject });
  return refusal && { cause: 'PolicyDenied', by: refusal.rule };
}

function hasEnded({ subject, until }: Grant, facts: Facts): Withholding | undefined {
  const [lockout] = facts.lockouts(subject);
  if (lockout) return { cause: 'Lockout', by: lockout.metadata.name };
  return until !== undefined && hasPassed(until, facts.now) ? { cause: 'GrantExpired' } : undefined;
}

function gateGrant({ subject, role, path }: Grant, roles: object): Finding | undefined {
  if (!Object.hasOwn(roles, role)) {
    return gateFinding(path, `There is no role ${role}.`, `Use one of: ${Object.keys(roles).join(', ')}.`);
  }
  if (!subjectParts(subject)[1].startsWith('system:')) return undefined;
  return gateFinding(
    path,
    `The ${describeSubject(subject)} is one of Kubernetes' own, and cannot be granted access.`,
    'Name a user, a group of people, or serviceAccount: namespace/name.',
  );
}

function withVerdict(grant: Grant, findings: readonly Finding[]): Grant {
  const own = findings.filter(({ path }) => path === grant.path);
  const denial = own.find(isDenial);
  if (denial) return { ...grant, withheld: { cause: 'PolicyDenied', by: denial.rule } };
  const [waiver] = own.filter(({ exception }) => exception).sort((a, b) => endOf(a) - endOf(b));
  if (!waiver) return grant;
  return { ...grant, exception: waiver.exception, until: endOf(waiver) < endOf(grant) ? waiver.until : grant.until };
}

export function endOf({ until }: { until?: string }): number {
  return parseTime(until) ?? Number.MAX_SAFE_INTEGER;
}

/** Of two entries for one grant, the one in force wins, and then the one that lasts longer. */
function distinct(grants: readonly Grant[]): Grant[] {
  const strength = (grant: Grant): number => (grant.withheld ? Number.NEGATIVE_INFINITY : endOf(grant));
  const strongest = new Map<string, Grant>();
  for (const grant of grants) {
    const rival = strongest.get(grantKey(grant));
    if (!rival || strength(grant) > strength(rival)) strongest.set(grantKey(grant), grant);
  }
  return [...strongest.values()];
}
