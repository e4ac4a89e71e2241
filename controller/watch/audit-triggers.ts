import { isDeepStrictEqual } from 'node:util';
import { CONTAINMENT_BINDING } from '../../apis/containment.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { ANNOTATIONS, LABELS, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import type { KubeObject, Ref } from '../../apis/object.ts';
import type { Revocation } from '../../apis/revocation.ts';
import { subjectKey, subjectsOf } from '../../apis/subject.ts';
import { carriesGrants, readBinding } from '../../engine/access/bindings.ts';
import { verdictsOn } from '../../engine/status/policy.ts';
import type { Loop } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { onLaterChange } from './triggers.ts';

/** The audit loop's key for pruning Revocations. */
export const RETENTION_KEY = '/retention';
/** Comes before an exception's name. The loop's other keys are the names of Lockouts, which have no slash. */
export const EXCEPTION_KEY = '/exception/';

export const POLICY_KEY = '/policy/';
// A Lockout can touch thousands of bindings, so updates to its status are batched at this interval.
const STATUS_STEP_MS = 250;

/** Queues Lockouts, containments, exceptions and Revocation pruning on changes. Returns a function that resyncs all of them. */
export function connectAudit({ caches, clock }: Services, loop: Loop, containment: Loop): () => void {
  const due = new Set<string>();
  const soon = (name: string): void => {
    if (due.has(name)) return;
    due.add(name);
    clock.after(STATUS_STEP_MS, () => {
      due.delete(name);
      loop.enqueue(name, 'edit');
    });
  };
  for (const cache of [caches.bindings, caches.clusterBindings]) {
    onLaterChange(cache, (_, before, after) => {
      if (caches.lockouts.size === 0) return;
      const subjects = [before, after].flatMap((binding) => {
        const removals = binding && carriesGrants(binding) ? readBinding(binding).removals : [];
        return [...(binding ? subjectsOf(binding) : []), ...removals.map(({ subject }) => subject)];
      });
      const concerned = subjects.flatMap((subject) => caches.lockouts.refs('reach', subjectKey(subject).toLowerCase()));
      for (const { name } of concerned) soon(name);
    });
  }
  const contain = ({ spec }: Lockout): void => {
    for (const revocation of caches.revocations.find('held', subjectKey(spec.subject)))
      containment.enqueue(revocation.spec.namespace, 'edit');
  };
  const lockoutsOf = ({ spec }: Revocation): readonly Ref[] =>
    caches.lockouts.refs('subject', subjectKey(spec.subject));
  onLaterChange(caches.lockouts, (latest, before, after, origin) => {
    if (origin === 'watch') soon(latest.metadata.name);
    if (!isDeepStrictEqual(before?.spec, after?.spec)) contain(latest);
  });
  onLaterChange(caches.revocations, (revocation) => {
    for (const { name } of lockoutsOf(revocation)) soon(name);
    if (lockoutsOf(revocation).length > 0) containment.enqueue(revocation.spec.namespace, 'edit');
  });
  onLaterChange(caches.namespaces, ({ metadata }, before, after) => {
    const progressOf = (live?: KubeObject) => [
      live?.metadata.uid,
      live?.metadata.annotations?.[ANNOTATIONS.containment],
    ];
    if (caches.lockouts.size === 0 || isDeepStrictEqual(progressOf(before), progressOf(after))) return;
    for (const { name } of caches.revocations.find('held', metadata.name).flatMap(lockoutsOf)) soon(name);
  });
  onLaterChange(caches.exceptions, ({ metadata }, _before, _after, origin) => {
    if (origin === 'watch') soon(EXCEPTION_KEY + metadata.name);
  });
  const exceptionsOf = (team: string | undefined): void => {
    for (const { name } of caches.exceptions.refs('team', team ?? '')) soon(EXCEPTION_KEY + name);
  };
  for (const cache of caches.requests.values()) {
    onLaterChange(cache, ({ metadata }, before, after) => {
      if (!before || !after || !isDeepStrictEqual(before.status?.exceptions, after.status?.exceptions))
        exceptionsOf(metadata.namespace);
    });
  }
  connectPolicies(caches, soon);
  onLaterChange(caches.teams, ({ metadata }) => exceptionsOf(metadata.name));
  onLaterChange(caches.namespaces, ({ metadata }) => exceptionsOf(metadata.labels?.[LABELS.team]));
  caches.oldestRevocation.onOlder = () => soon(RETENTION_KEY);
  return () => {
    for (const { metadata } of caches.lockouts.list()) loop.enqueue(metadata.name, 'backlog');
    for (const lockout of caches.lockouts.list()) contain(lockout);
    for (const { name } of caches.namespaces.refs('containing', '')) containment.enqueue(name, 'edit');
    // A crash can leave the controller's own rights behind.
    for (const { name, namespace = '' } of caches.bindings.refs(
      'subject',
      `serviceAccount:${SYSTEM_NAMESPACE}/${SERVICE_ACCOUNT}`,
    ))
      if (name === CONTAINMENT_BINDING) containment.enqueue(namespace, 'backlog');
    for (const { metadata } of caches.exceptions.list()) loop.enqueue(EXCEPTION_KEY + metadata.name, 'backlog');
    for (const { metadata } of caches.policies.list()) loop.enqueue(POLICY_KEY + metadata.name, 'backlog');
    loop.enqueue(RETENTION_KEY, 'backlog');
  };
}

/** A Policy's status counts the requests' verdicts, and an exception's says whether its rule exists. */
function connectPolicies(caches: Services['caches'], soon: (key: string) => void): void {
  onLaterChange(caches.policies, ({ metadata }, before, after, origin) => {
    if (origin !== 'own') soon(POLICY_KEY + metadata.name);
    const naming =
      before && after ? [] : [...caches.exceptions.list()].filter(({ spec }) => spec.rule === metadata.name);
    for (const exception of naming) soon(EXCEPTION_KEY + exception.metadata.name);
  });
  for (const cache of caches.requests.values()) {
    onLaterChange(cache, (_, before, after) => {
      const changed = new Set(before && verdictsOn(before)).symmetricDifference(new Set(after && verdictsOn(after)));
      const names = [...changed].map((verdict) => verdict.slice(verdict.indexOf(' ') + 1));
      for (const name of names.filter((each) => caches.policies.has({ name: each }))) soon(POLICY_KEY + name);
    });
  }
}
