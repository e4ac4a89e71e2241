import type { LockoutStatus } from '../../apis/generated/types.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { markedOwner } from '../../apis/marks.ts';
import type { Ref } from '../../apis/object.ts';
import { nameOf } from '../../apis/object.ts';
import { CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS } from '../../apis/resources.ts';
import type { Revocation } from '../../apis/revocation.ts';
import { REVOCATIONS } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { carriesGrants } from '../access/bindings.ts';
import { identitiesOf, waysIn } from '../access/reach.ts';
import type { ChangeSet } from '../lifecycle/change-set.ts';
import type { Snapshot } from '../snapshot.ts';
import { objectsAt } from '../snapshot.ts';
import type { Statement } from './owner.ts';

const LISTED = 100;

/** Where a Lockout's subject was removed, and where it still gets in. Each owner's own change set does the removing. */
export function lockoutStatement({ metadata, spec }: Lockout, snapshot: Snapshot, changes: ChangeSet): Statement {
  const types = [ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, REVOCATIONS];
  const readable = types.map((type) => changes.canRead(snapshot, type)).every(Boolean);
  const key = subjectKey(spec.subject);
  const unfinished = (['subject', 'revoking'] as const).flatMap((index) => snapshot.indexed(ROLE_BINDINGS, index, key));
  const stuck = objectsAt(snapshot, ROLE_BINDINGS, unfinished.toSorted(byName)).find(
    (live) => carriesGrants(live) && markedOwner(live),
  );
  if (stuck) {
    const message = `The subject is still being removed from the namespace ${stuck.metadata.namespace}. If that lasts, run berth doctor.`;
    changes.report({ reason: 'RemovingAccess', message });
  }

  const remaining = identitiesOf(spec.subject, spec.groups ?? []).flatMap((identity) =>
    waysIn(snapshot, [identity]).sort((a, b) => byName(a.binding.metadata, b.binding.metadata)),
  );
  const evidence = snapshot.indexed(REVOCATIONS, 'lockout', `${metadata.name} ${key}`).toSorted(byName);
  const removed = objectsAt<Revocation>(snapshot, REVOCATIONS, evidence.slice(0, LISTED));
  const details: Partial<LockoutStatus> = {
    removedCount: evidence.length,
    removed: removed.map(({ metadata: { name }, spec: { namespace, role, outcome } }) => ({
      namespace,
      role,
      outcome,
      revocation: name,
    })),
    remainingCount: remaining.length,
    remaining: remaining.slice(0, LISTED).map(({ binding, through }) => ({
      namespace: binding.metadata.namespace,
      binding: nameOf(binding),
      through: describeSubject(through),
    })),
  };
  const message = [
    "No binding of Berth's names the subject.",
    remaining.length > 0 && 'It still gets in through the bindings in status.remaining.',
    key.startsWith('user:') &&
      !spec.groups &&
      'Access through its groups was not looked for: list them in spec.groups.',
  ]
    .filter(Boolean)
    .join(' ');
  return { problems: changes.problems, settled: { type: 'Ready', message }, details: () => (readable ? details : {}) };
}

function byName(one: Ref, other: Ref): number {
  const order = ({ namespace = '', name }: Ref): string => `${namespace}/${name}`;
  return order(one) < order(other) ? -1 : 1;
}
