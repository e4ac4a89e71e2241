import { LIMITS } from '../../apis/limits.ts';
import { RBAC_PREFIX } from '../../apis/marks.ts';
import { isRecord } from '../../apis/object.ts';
import { DEFAULT_TIER, higherTier } from '../../apis/request.ts';
import type { Withholding } from '../../apis/revocation.ts';
import { describeSubject, readSubject, type Subject, subjectKey, subjectParts } from '../../apis/subject.ts';
import type { Team } from '../../apis/team.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import type { Inputs } from '../inputs.ts';
import { type Finding, gateFinding, isDenial } from '../rules/findings.ts';
import { type Judgement, judgeGrants } from '../rules/judge.ts';
import type { Snapshot } from '../snapshot.ts';
import type { GrantBinding } from './bindings.ts';

/** The role of a Team's owners in its namespace. */
export const TEAM_ROLES = { owner: `${RBAC_PREFIX}team-owner` } as const;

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
export function effectiveGrants(inputs: Inputs): Access {
  const { composition, snapshot, team } = inputs;
  const teamGone = !team && snapshot.source === 'cluster';
  const findings: Finding[] = [];
  const screened = [...requestedGrants(inputs), ...standingGrants(inputs)].map((grant): Grant => {
    const withheld =
      screen(grant, composition.roles, snapshot, findings) ?? (teamGone ? { cause: 'TeamDeleted' } : undefined);
    return { ...grant, withheld };
  });
  const open = snapshot.source === 'partial' ? [] : screened.filter(({ withheld, standing }) => !withheld && !standing);
  const judgement = judgeGrants(
    inputs,
    open.map(({ subject, role, until, path }) => ({ subject, role, until, path })),
  );
  const grants = screened.map((grant) => withVerdict(grant, judgement.findings));
  return { ...judgement, findings: [...findings, ...judgement.findings], grants: distinct(grants) };
}

export function ownerGrants(team: Team, snapshot: Snapshot): Access {
  const findings: Finding[] = [];
  const grants = (team.spec.owners ?? []).map((subject, index): Grant => {
    const grant = { subject, role: 'owner', path: `spec.owners[${index}]` };
    return { ...grant, withheld: screen(grant, TEAM_ROLES, snapshot, findings) };
  });
  return { grants: distinct(grants), findings, skipped: [], failed: [] };
}

/** The grants of an owner that cannot be read: bound subjects stay, unless a Lockout or their `until` ends them. */
export function boundGrants(bindings: readonly GrantBinding[], snapshot: Snapshot): Grant[] {
  return bindings.flatMap(({ role, holders }) =>
    holders.map(({ subject, until }) => {
      const grant = { subject, role, until, path: '' };
      return { ...grant, withheld: hasEnded(grant, snapshot) };
    }),
  );
}

function requestedGrants({ request: { spec } }: Inputs): Grant[] {
  const entries: unknown[] = Array.isArray(spec.access) ? spec.access.slice(0, LIMITS.grants) : [];
  return entries.flatMap((entry, index) => {
    const subject = readSubject(entry);
    if (!subject || !isRecord(entry) || typeof entry.role !== 'string') return [];
    const until = entry.until === undefined ? undefined : String(entry.until);
    return [{ subject, role: entry.role, until, ownUntil: until, path: `spec.access[${index}]` }];
  });
}

function standingGrants({ composition, tier, tierName, record }: Inputs): Grant[] {
  const current = higherTier(tier, record?.tier) ?? DEFAULT_TIER;
  const names = [current, current === tier ? tierName : record?.tierName];
  return composition.standingAccess
    .filter(({ tiers }) => tiers?.some((name) => names.includes(name)) ?? true)
    .map((entry) => ({ subject: readSubject(entry) ?? {}, role: entry.role, standing: true, path: 'platform' }));
}

/** What withholds a grant before any rule is asked. The gate's findings go to `findings`. */
function screen(grant: Grant, roles: object, snapshot: Snapshot, findings: Finding[]): Withholding | undefined {
  const ended = hasEnded(grant, snapshot);
  if (ended) return ended;
  const refusal = gateGrant(grant, roles);
  if (refusal) findings.push({ ...refusal, subject: grant.subject });
  return refusal && { cause: 'PolicyDenied', by: refusal.rule };
}

function hasEnded({ subject, until }: Grant, snapshot: Snapshot): Withholding | undefined {
  const [lockout] = snapshot.lockouts(subject);
  if (lockout) return { cause: 'Lockout', by: lockout.metadata.name };
  return until !== undefined && hasPassed(until, snapshot.now) ? { cause: 'GrantExpired' } : undefined;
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
