import type { RevocationSpec } from '../../apis/generated/types.ts';
import { LABELS } from '../../apis/marks.ts';
import type { Binding } from '../../apis/rbac.ts';
import { REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { type WantedAccess, withRemovals } from '../../engine/access-plan.ts';
import { buildBinding, type Removal, readBinding } from '../../engine/bindings.ts';
import { isApiError } from '../kube/errors.ts';
import type { Work } from '../work.ts';
import { ownBindings } from './bindings.ts';
import { losesNothing, verify } from './verify.ts';

const RECHECK_MS = { least: 100, most: 5000 };

/** Writes a Revocation for each removal that is noted on the owner's bindings, and then clears the notes. */
export async function recordEvidence(work: Work, wanted: WantedAccess): Promise<void> {
  const { report, services } = work;
  const lives = ownBindings(work, wanted);
  const unsettled = lives.filter((live) => readBinding(live).removals.length > 0 || !live.subjects?.length);
  if (unsettled.length === 0) return;
  const { clusterRoles, clusterBindings, revocations } = services.caches;
  // Berth is being uninstalled. The notes stay on their empty bindings, for a later install to finish.
  if (wanted.ended && revocations.unserved) return;
  if (![report.canRead(clusterRoles), report.canRead(clusterBindings)].every(Boolean)) return;
  await work.context.time('verify', () =>
    Promise.all(unsettled.map((live) => report.attempt(() => settle(work, wanted, live, lives), 'removal'))),
  );
}

async function settle(work: Work, wanted: WantedAccess, live: Binding, all: readonly Binding[]): Promise<void> {
  const binding = readBinding(live);
  const neighbours = all.filter(({ metadata }) => metadata.namespace === binding.namespace);
  const open: Removal[] = [];
  for (const removal of binding.removals) {
    if (!(await prove(work, wanted, removal, binding.namespace, neighbours))) open.push(removal);
  }
  const { bindings } = work.services.caches;
  if (open.length === 0 && binding.holders.length === 0) await work.remove(bindings, live);
  else if (open.length < binding.removals.length) {
    await work.apply(bindings, buildBinding(work.owner, { ...binding, removals: open }), live, true);
  }
}

/** Writes the Revocation of one removal. Returns whether the removal needs its note no longer. */
export async function prove(
  work: Work,
  wanted: WantedAccess,
  removal: Removal,
  namespace: string,
  neighbours: readonly Binding[],
): Promise<boolean> {
  const { id, subject, role, cause, by, grantedAt, removedAt } = removal;
  if (work.services.caches.revocations.has({ name: id })) return true;
  const holds = (holders: readonly { subject: Removal['subject'] }[] = []): boolean =>
    holders.some((holder) => subjectKey(holder.subject) === subjectKey(subject));
  const holding = neighbours.filter((live) => holds(readBinding(live).holders));
  // Another of its removals is stuck, and has been reported. What the subject keeps is not yet known.
  if (holding.some((live) => !holds(withRemovals(wanted, live, work.now)?.holders ?? [removal]))) return false;

  const kept = holding.filter((live) => live.roleRef.name !== removal.clusterRole);
  const verification = { removal, namespace, kept };
  if (cause === 'RoleLowered' && losesNothing(work, verification)) return true;
  // The pass is about to start over, and may then bind the role that takes this one's place.
  if (cause === 'RoleLowered' && kept.length === 0 && work.report.inconclusive) return false;
  const proof = await verify(work, verification);
  if (!proof) return askAgain(work, removal);
  const remainingRoles = kept.length > 0 ? kept.map((live) => readBinding(live).role) : undefined;
  const actualCause = cause === 'RoleLowered' && !remainingRoles ? 'RemovedFromRequest' : cause;
  await writeRevocation(work, id, {
    subject,
    role,
    namespace,
    cause: actualCause,
    by,
    remainingRoles,
    grantedAt,
    removedAt,
    ...proof,
  });
  return true;
}

function askAgain({ report, services }: Work, { subject, removedAt }: Removal): false {
  const message = `The API server still lets ${describeSubject(subject)} in. Berth asks again in a moment.`;
  report.add({ reason: 'RemovingAccess', message });
  const now = services.clock.now();
  const waited = now - (parseTime(removedAt) ?? 0);
  report.wakeAt(now + Math.min(Math.max(waited / 8, RECHECK_MS.least), RECHECK_MS.most), 'removal');
  return false;
}

/** The name is fixed before the first attempt, so however often this runs there is one Revocation. */
export async function writeRevocation(
  work: Work,
  name: string,
  evidence: Omit<RevocationSpec, 'request' | 'verifiedAt'>,
): Promise<void> {
  const { services, owner, manager, context } = work;
  const request = owner.kind !== 'Team' && { [LABELS.request]: owner.name };
  const revocation: Revocation = {
    apiVersion: REVOCATIONS.apiVersion,
    kind: REVOCATIONS.kind,
    metadata: { name, labels: { [LABELS.team]: owner.team, ...request } },
    spec: { ...evidence, request: owner, verifiedAt: work.time },
  };
  try {
    const send = (): Promise<Revocation> =>
      services.client.create(REVOCATIONS, revocation, { manager }, context.signal);
    await services.caches.revocations.write({ name }, send);
  } catch (error) {
    if (isApiError(error, 409)) return;
    throw error;
  }
  const { subject, role, namespace, cause, outcome } = evidence;
  services.revocationCount.inc({ outcome });
  context.log.info(
    { subject: describeSubject(subject), role, namespace, cause, outcome, revocation: name },
    'access removed',
  );
}
