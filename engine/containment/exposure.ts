import { type Containment, type Left, type Round, readContainment } from '../../apis/containment.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { LABELS, RBAC_PREFIX } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { RbacRule } from '../../apis/rbac.ts';
import { readRecord } from '../../apis/record.ts';
import { NAMESPACES } from '../../apis/resources.ts';
import { type Holding, mayHoldAnything, REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { findCondition } from '../../apis/status.ts';
import { TEAMS } from '../../apis/team.ts';
import { allowsSome, holdingsOf, MINT_TOKENS } from '../access/abilities.ts';
import { knownRules } from '../access/reach.ts';
import { foreignManagers } from '../objects/fields.ts';
import { compositionFor } from '../platform.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';

export type ContainMode = NonNullable<Lockout['spec']['contain']>;

/** A Lockout that an earlier release served has conditions, and none of them is Contained. */
export function predatesContainment({ spec, status }: Lockout): boolean {
  if (spec.contain) return false;
  return status?.predatesContainment ?? (Boolean(status?.conditions?.length) && !findCondition(status, 'Contained'));
}

export const modeOf = (lockout: Lockout): ContainMode =>
  lockout.spec.contain ?? (predatesContainment(lockout) ? 'None' : 'Safe');

/** What matters of a namespace to its containment. */
export interface Ground extends Containment {
  /** When Berth created it. A removal from before then concerns an earlier namespace of that name. */
  readonly createdAt?: string;
}

/** Undefined if the namespace is gone or is not Berth's, so that there is nothing to contain. */
export function groundOf(live: KubeObject | undefined): Ground | undefined {
  if (!live || !readRecord(live)) return undefined;
  // A restore brings the old Secrets along, and leaves its own name on the marks.
  const restored = foreignManagers(live, ['metadata', 'labels', LABELS.team]).length > 0;
  return { ...readContainment(live), createdAt: restored ? undefined : live.metadata.creationTimestamp };
}

/** What one subject may have taken along from one namespace. */
export interface Exposure {
  readonly namespace: string;
  readonly mayHold: readonly Holding[];
  /** When the last of its removals there was verified. */
  readonly latest: string;
  readonly contained: boolean;
  /** The round that covers it, while that is under way. */
  readonly round?: Round;
  /** Whether it could be in a pod, and whether it could ask for tokens that are bound to none. */
  readonly pods: boolean;
  readonly accounts: boolean;
}

export interface Knowledge {
  ground(namespace: string): Ground | undefined;
  /** Undefined if the role is no longer known. */
  rulesOf(revocation: Revocation['spec']): readonly RbacRule[] | undefined;
}

/** One subject's Revocations, by namespace. Those that left nothing behind are left out. */
export function exposuresOf(revocations: readonly Revocation[], { ground, rulesOf }: Knowledge): Exposure[] {
  const specs = revocations.filter(mayHoldAnything).map(({ spec }) => spec);
  return [...Map.groupBy(specs, ({ namespace }) => namespace)].flatMap(([namespace, all]) => {
    const state = ground(namespace);
    const held = all
      .filter(({ removedAt }) => state && removedAt >= (state.createdAt ?? ''))
      .map((spec) => ({ spec, holdings: spec.mayHold ?? holdingsOf(rulesOf(spec)) }))
      .filter(({ holdings }) => holdings.length > 0);
    const latest = held
      .map(({ spec }) => spec.verifiedAt)
      .sort()
      .at(-1);
    if (!state || !latest) return [];
    const mayHold = [...new Set(held.flatMap(({ holdings }) => holdings))];
    const pods = mayHold.includes('Sessions');
    const accounts = held.map(({ spec }) => rulesOf(spec)).some((rules) => !rules || allowsSome(rules, MINT_TOKENS));
    const marks = [state.upTo, ...(pods ? [state.podsUpTo] : []), ...(accounts ? [state.accountsUpTo] : [])];
    const contained = marks.every((upTo = '') => latest < upTo);
    const { round } = state;
    const covered = round && latest < round.since && (round.pods || !pods) && (round.accounts || !accounts);
    return { namespace, mayHold, latest, contained, round: !contained && covered ? round : undefined, pods, accounts };
  });
}

export const shippedClusterRole = (kind: string, role: string): string =>
  `${RBAC_PREFIX}${kind === TEAMS.kind ? 'team-' : ''}${role}`;

export function knowledgeIn(snapshot: Snapshot): Knowledge {
  return {
    ground: (name) => groundOf(snapshot.namespace(name)),
    rulesOf: ({ clusterRole, role, request }) =>
      knownRules(
        snapshot,
        clusterRole ??
          compositionFor(snapshot.platform, request.kind)?.roles[role] ??
          shippedClusterRole(request.kind, role),
      ),
  };
}

/** The Revocations that may have left something behind, by a `subjectKey` or a namespace. */
export function heldRevocations(snapshot: Snapshot, key: string): Revocation[] {
  return objectsAt(snapshot, REVOCATIONS, snapshot.indexed(REVOCATIONS, 'held', key));
}

/** What keeps an exposure from being contained, and who can act. `count` includes what a round does not list. */
export function leftOf(
  { namespace, contained, round, mayHold }: Exposure,
  mode: ContainMode | undefined,
): { left: readonly Left[]; count: number } {
  if (contained) return { left: [], count: 0 };
  if (round?.left.length && mode !== 'None') return { left: round.left, count: round.leftCount };
  const object = `${NAMESPACES.kind}/${namespace}`;
  const held = `The subject may still hold ${mayHold.join(', ')}.`;
  const next = mode ? 'Set spec.contain of the Lockout to Safe.' : 'File a Lockout.';
  const left: Left =
    mode && mode !== 'None'
      ? { object, why: `${held} Berth is about to end them, a few namespaces at a time.`, who: 'Berth' }
      : { object, why: `${held} ${next}`, who: 'security' };
  return { left: [left], count: 1 };
}
