import type { RevocationSpec } from '../../apis/generated/types.ts';
import { LABELS } from '../../apis/marks.ts';
import type { Binding } from '../../apis/rbac.ts';
import { REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { ownBindings, type WantedAccess, withRemovals } from '../../engine/access-plan.ts';
import { buildBinding, type Removal, readBinding } from '../../engine/bindings.ts';
import { isApiError } from '../kube/errors.ts';
import type { Work } from '../work.ts';
import { losesNothing, verify } from './verify.ts';

const RECHECK_MS = { least: 100, most: 5000 };

/** Writes a Revocation for each removal that is noted, and then clears the notes. Returns whether none is left. */
export async function recordEvidence(work: Work, wanted: WantedAccess): Promise<boolean> {
  const { report, services, facts } = work;
  const lives = ownBindings(wanted, facts);
  const unsettled = lives.filter((live) => readBinding(live).removals.length > 0 || !live.subjects?.length);
  const { clusterRoles, clusterBindings, revocations } = services.caches;
  // Berth is being uninstalled. The notes stay on their empty bindings, for a later install to finish.
  if (wanted.ended && revocations.unserved) return true;
  if (![report.canRead(clusterRoles), report.canRead(clusterBindings)].every(Boolean)) return false;
  const steps = [
    ...unsettled.map((live) => () => settle(work, wanted, live, lives)),
    () => settleUnnoted(work, wanted, lives),
  ];
  const results = await work.context.time('verify', () =>
    Promise.all(steps.map((step) => report.attempt(step, 'removal'))),
  );
  return results.every(Boolean);
}

const within = (bindings: readonly Binding[], namespace: string): Binding[] =>
  bindings.filter(({ metadata }) => metadata.namespace === namespace);

async function settle(work: Work, wanted: WantedAccess, live: Binding, all: readonly Binding[]): Promise<boolean> {
  const binding = readBinding(live);
  const open: Removal[] = [];
  for (const removal of binding.removals) {
    if (!(await prove(work, wanted, removal, binding.namespace, within(all, binding.namespace)))) open.push(removal);
  }
  const { bindings } = work.services.caches;
  if (open.length === 0 && binding.holders.length === 0) await work.remove(bindings, live);
  // Writing a binding that holds an intruder would make the intruder Berth's own.
  else if (open.length < binding.removals.length && !withRemovals(wanted, live, work.facts.now)) {
    await work.apply(bindings, buildBinding(work.owner, { ...binding, removals: open }), live, true);
  }
  return open.length === 0;
}

async function settleUnnoted(work: Work, wanted: WantedAccess, all: readonly Binding[]): Promise<boolean> {
  const { unnoted } = work.services;
  for (const removal of unnoted.get(work.key) ?? []) {
    const neighbours = within(all, removal.namespace);
    // The write that was to remove the subject failed, and the subject is wanted again.
    const neverLeft = neighbours
      .filter((live) => live.metadata.name === removal.binding && !withRemovals(wanted, live, work.facts.now))
      .flatMap((live) => readBinding(live).holders)
      .some(({ subject, since }) => subjectKey(subject) === subjectKey(removal.subject) && since === removal.grantedAt);
    if (!neverLeft && !(await prove(work, wanted, removal, removal.namespace, neighbours))) continue;
    const left = unnoted.get(work.key)?.filter((other) => other !== removal) ?? [];
    if (left.length > 0) unnoted.set(work.key, left);
    else unnoted.delete(work.key);
  }
  return !unnoted.has(work.key);
}

/** Writes the Revocation of one removal. Returns whether the removal needs its note no longer. */
async function prove(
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
  if (holding.some((live) => !holds(withRemovals(wanted, live, work.facts.now)?.binding.holders ?? [removal])))
    return false;

  const kept = holding.filter((live) => live.roleRef.name !== removal.clusterRole);
  const regranted = holding.filter((live) => !kept.includes(live));
  const verification = { removal, namespace, kept, regranted };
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
    regrantedAt: regranted.flatMap((live) => readBinding(live).holders).find((holder) => holds([holder]))?.since,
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
