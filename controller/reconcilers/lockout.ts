import type { LockoutStatus } from '../../apis/generated/types.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { markedOwner } from '../../apis/marks.ts';
import type { Ref } from '../../apis/object.ts';
import { describeSubject, identityOf, subjectKey } from '../../apis/subject.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import { builtInScope, permissionsOf } from '../../engine/permissions.ts';
import { clusterRules } from '../access/reach.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { publish } from '../status/publish.ts';
import { reachOf } from '../watch/caches.ts';
import { Work } from '../work.ts';

const LISTED = 100;

/** Reports where a Lockout's subject was removed and where it still gets in. The owners' passes do the removing. */
export async function lockoutPass(services: Services, name: string, context: PassContext): Promise<Outcome> {
  const { lockouts, bindings, clusterBindings, clusterRoles, revocations } = services.caches;
  const lockout = lockouts.get({ name });
  if (!lockout) return { type: 'done' };
  const work = new Work(services, { kind: lockout.kind, team: name, name }, context);
  const { report } = work;
  const readable = [
    report.canRead(bindings),
    report.canRead(clusterBindings),
    report.canRead(clusterRoles),
    report.canRead(revocations),
  ].every(Boolean);

  const key = subjectKey(lockout.spec.subject);
  const unfinished = [...bindings.refs('subject', key), ...bindings.refs('revoking', key)];
  const stuck = sorted(unfinished).find((ref) => {
    const binding = bindings.get(ref);
    return binding && carriesGrants(binding) && markedOwner(binding) !== undefined;
  });
  if (stuck) {
    const message = `The subject is still being removed from the namespace ${stuck.namespace}. If that lasts, run berth doctor.`;
    report.add({ reason: 'RemovingAccess', message });
  }
  const remaining = waysIn(work, lockout);
  const evidence = sorted(revocations.refs('lockout', `${name} ${key}`));
  const removed = evidence.slice(0, LISTED).flatMap((ref) => revocations.get(ref) ?? []);
  const details: Partial<LockoutStatus> = {
    removedCount: evidence.length,
    removed: removed.map(({ metadata, spec: { namespace, role, outcome } }) => ({
      namespace,
      role,
      outcome,
      revocation: metadata.name,
    })),
    remainingCount: remaining.length,
    remaining: remaining.slice(0, LISTED),
  };
  await publish(work, lockouts, lockout, {
    problems: report.problems,
    settled: { type: 'Ready', message: summary(lockout, remaining.length) },
    details: () => (readable ? details : {}),
  });
  return report.outcome;
}

/** The bindings that name the subject or a group that it is known to be in. */
function waysIn(work: Work, lockout: Lockout): NonNullable<LockoutStatus['remaining']> {
  const { bindings, clusterBindings } = work.services.caches;
  const named = reachOf(lockout);
  const implied = identityOf(lockout.spec.subject)
    .groups.filter((group) => !named.some((subject) => subject.group === group))
    .map((group) => ({ group }));
  // Every cluster lets all who sign in ask about themselves and its API, which opens no namespace.
  const opensNamespaces = (ref: Ref): boolean =>
    permissionsOf(clusterRules(work, clusterBindings.get(ref)?.roleRef.name ?? '')).some(
      (permission) => builtInScope(permission) !== 'Cluster',
    );
  return [...named, ...implied].flatMap((subject) => {
    const key = subjectKey(subject);
    const everywhere = clusterBindings
      .refs('subject', key)
      .filter((ref) => named.includes(subject) || opensNamespaces(ref));
    return [...sorted(everywhere), ...sorted(bindings.refs('subject', key))].map(({ namespace, name }) => ({
      namespace,
      binding: `${(namespace ? bindings : clusterBindings).resource.kind}/${name}`,
      through: describeSubject(subject),
    }));
  });
}

function summary({ spec }: Lockout, remaining: number): string {
  const groupsUnknown = subjectKey(spec.subject).startsWith('user:') && !spec.groups;
  return [
    "No binding of Berth's names the subject.",
    ...(remaining > 0 ? ['It still gets in through the bindings in status.remaining.'] : []),
    ...(groupsUnknown ? ['Access through its groups was not looked for: list them in spec.groups.'] : []),
  ].join(' ');
}

function sorted(refs: Ref[]): Ref[] {
  const order = ({ namespace = '', name }: Ref): string => `${namespace}/${name}`;
  return refs.sort((a, b) => (order(a) < order(b) ? -1 : 1));
}
