import type { LockoutStatus } from '../../apis/generated/types.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { markedOwner } from '../../apis/marks.ts';
import { nameOf, orNone, type Ref } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import type { Problem } from '../../apis/reasons.ts';
import { CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, NAMESPACES, ROLE_BINDINGS } from '../../apis/resources.ts';
import { REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { describeSubject, subjectKey, subjectsOf } from '../../apis/subject.ts';
import { sortedBy } from '../../output/text.ts';
import { carriesGrants } from '../access/bindings.ts';
import { knownGroups } from '../access/reach.ts';
import {
  exposuresOf,
  heldRevocations,
  knowledgeIn,
  leftOf,
  modeOf,
  predatesContainment,
} from '../containment/exposure.ts';
import { holdingsThrough, type Indirect } from '../containment/indirect.ts';
import type { ChangeSet } from '../lifecycle/change-set.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';
import type { Further } from './conditions.ts';
import type { Statement } from './owner.ts';

const LISTED = 100;
const IN_MESSAGE = 3;

type Entry = NonNullable<LockoutStatus['left']>[number];

/** Whether all that a Lockout's status rests on can be read. */
export function canJudgeLockouts(changes: ChangeSet, snapshot: Snapshot): boolean {
  const types = [ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, REVOCATIONS, NAMESPACES];
  return types.map((type) => changes.canRead(snapshot, type)).every(Boolean);
}

/**
 * Where a Lockout's subject was removed, where it still gets in, and what it may still hold. Each owner's own change set
 * does the removing. Without `indirect`, something could not be read or recorded, and the last details stay.
 */
export function lockoutStatement(
  lockout: Lockout,
  snapshot: Snapshot,
  problems: readonly Problem[],
  indirect?: Indirect,
): Statement {
  const { metadata, spec } = lockout;
  const key = subjectKey(spec.subject);
  const unfinished = (['subject', 'revoking'] as const).flatMap((index) => snapshot.indexed(ROLE_BINDINGS, index, key));
  const stuck = objectsAt(snapshot, ROLE_BINDINGS, inOrder(unfinished)).find(
    (live) => carriesGrants(live) && markedOwner(live),
  );
  const removing =
    stuck &&
    `The subject is still being removed from the namespace ${stuck.metadata.namespace}. If that lasts, run berth doctor.`;
  const unchecked =
    key.startsWith('user:') &&
    !knownGroups([lockout]) &&
    'Access through its groups was not looked for: list them in spec.groups.';
  const sentences = (...some: (string | false | undefined)[]): string => some.filter(Boolean).join(' ');
  const statement = {
    problems: removing ? [...problems, { reason: 'RemovingAccess', message: removing } as const] : problems,
    settled: {
      type: 'Ready',
      message: sentences(
        "No binding of Berth's names the subject.",
        Boolean(indirect?.remaining.length) && 'It still gets in through the bindings in status.remaining.',
        unchecked,
      ),
    },
  } as const;
  const { observedGeneration, conditions, ...previous } = lockout.status ?? {};
  const predates = predatesContainment(lockout) || undefined;
  if (!indirect) {
    const contained = {
      type: 'Contained',
      status: 'False',
      reason: 'Unknown',
      message: 'Berth cannot tell at the moment.',
    } as const;
    return { ...statement, further: [contained], details: () => ({ ...previous, predatesContainment: predates }) };
  }

  const evidence = inOrder(snapshot.indexed(REVOCATIONS, 'lockout', `${metadata.name} ${key}`));
  const removed = objectsAt<Revocation>(snapshot, REVOCATIONS, evidence.slice(0, LISTED));
  const { left, count } = leftBy(lockout, snapshot, indirect);
  const details: Partial<LockoutStatus> = {
    removedCount: evidence.length,
    removed: removed.map(({ metadata: { name }, spec: { namespace, role, outcome } }) => ({
      namespace,
      role,
      outcome,
      revocation: name,
    })),
    remainingCount: indirect.remaining.length,
    remaining: indirect.remaining.slice(0, LISTED),
    groups: orNone(spec.groups ?? undefined),
    formerGroups: orNone(indirect.formerGroups),
    formerClusterWide: orNone(indirect.formerClusterWide),
    predatesContainment: predates,
    leftCount: count,
    left: orNone(left.slice(0, LISTED)),
  };
  const told = left
    .slice(0, IN_MESSAGE)
    .map(({ namespace, object, why, who }) => `${object}${namespace ? ` in ${namespace}` : ''}, for ${who}: ${why}`);
  const more = count > told.length && `(${count - told.length} more in status.left.)`;
  const contained =
    removing || count > 0
      ? {
          status: 'False',
          reason: reasonFor(lockout, left, Boolean(removing)),
          message: sentences(removing, predates && 'This Lockout is older than containment.', ...told, more),
        }
      : {
          status: 'True',
          reason: 'Contained',
          message: sentences(
            "No session, token or credential that the subject could have had from Berth's namespaces works any more.",
            unchecked,
          ),
        };
  return { ...statement, further: [{ type: 'Contained', ...contained } as Further], details: () => details };
}

function reasonFor(lockout: Lockout, left: readonly Entry[], removing: boolean): string {
  if (modeOf(lockout) === 'None' && !removing) return 'NotAsked';
  return removing || left.some(({ who }) => who === 'Berth') ? 'Containing' : 'NeedsAction';
}

function leftBy(
  lockout: Lockout,
  snapshot: Snapshot,
  { remaining, formerClusterWide }: Indirect,
): { left: Entry[]; count: number } {
  const key = subjectKey(lockout.spec.subject);
  const exposures = sortedBy(exposuresOf(heldRevocations(snapshot, key), knowledgeIn(snapshot)), ({ namespace }) => [
    namespace,
  ]);
  const inNamespaces = exposures.map((exposure) => ({
    namespace: exposure.namespace,
    ...leftOf(exposure, modeOf(lockout)),
  }));
  // Names are compared exactly, as RBAC compares them, so a Lockout for Sam@ does not reach sam@.
  const alike = (['subject', 'cased'] as const)
    .flatMap((index) =>
      objectsAt<Binding>(
        snapshot,
        ROLE_BINDINGS,
        snapshot.indexed(ROLE_BINDINGS, index, key.toLowerCase()).slice(0, LISTED),
      ),
    )
    .flatMap((binding) => subjectsOf(binding).map((subject) => ({ binding, subject })))
    .filter(({ subject }) => subjectKey(subject) !== key && subjectKey(subject).toLowerCase() === key.toLowerCase());
  const others = [
    ...remaining
      .filter((entry) => holdingsThrough(entry, snapshot).length > 0)
      .map(({ namespace, binding, through }) => ({
        namespace,
        object: binding,
        why: `It still lets the subject in, as ${through}. Remove that, or take the subject out of the group and move it to spec.formerGroups.`,
      })),
    ...alike.map(({ binding, subject }) => ({
      namespace: binding.metadata.namespace,
      object: nameOf(binding),
      why: `It names the ${describeSubject(subject)}, which differs only in case. Lock that name out too.`,
    })),
    ...formerClusterWide.map((object) => ({
      object,
      why: 'It gave the subject every namespace, and Berth does not restart a whole cluster. Replace its credentials, and then file the Lockout anew.',
    })),
  ].map((entry) => ({ ...entry, who: 'security' }));
  return {
    left: [...others, ...inNamespaces.flatMap(({ namespace, left }) => left.map((each) => ({ namespace, ...each })))],
    count: inNamespaces.reduce((sum, { count }) => sum + count, others.length),
  };
}

const inOrder = (refs: readonly Ref[]): Ref[] => sortedBy(refs, ({ namespace, name }) => [namespace, name]);
