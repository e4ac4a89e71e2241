import type { RevocationSpec } from '../../apis/generated/types.ts';
import { LABELS, type Owner } from '../../apis/marks.ts';
import type { Binding } from '../../apis/rbac.ts';
import { REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { buildBinding, type Removal, readBinding } from '../../engine/access/bindings.ts';
import { grantKey } from '../../engine/access/grants.ts';
import { ownBindings, type WantedAccess, withRemovals } from '../../engine/access/wanted.ts';
import { isUnsettled } from '../../engine/lifecycle/access.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { ignoring, isApiError } from '../../kube/errors.ts';
import type { Reconcile } from '../reconcile.ts';
import { losesNothing, verify } from './authorizer.ts';

const RECHECK_MS = { least: 100, most: 5000 };

/** Writes a Revocation for each removal that is noted, and then clears the notes. Returns whether none is left. */
export async function recordEvidence(reconcile: Reconcile, wanted: WantedAccess): Promise<boolean> {
  const { report, services, snapshot } = reconcile;
  const lives = ownBindings(wanted, snapshot);
  const unsettled = lives.filter(isUnsettled);
  const { clusterRoles, clusterBindings, revocations } = services.caches;
  // Berth is being uninstalled. The notes stay on their empty bindings, for a later install to finish.
  if (wanted.ended && revocations.unserved) return true;
  if (![report.canRead(clusterRoles), report.canRead(clusterBindings)].every(Boolean)) return false;
  const steps = [
    ...unsettled.map((live) => () => settle(reconcile, wanted, live, lives)),
    () => settleUnnoted(reconcile, wanted, lives),
  ];
  const results = await reconcile.context.time('verify', () =>
    Promise.all(steps.map((step) => report.attempt(step, 'removal'))),
  );
  return results.every(Boolean);
}

const within = (bindings: readonly Binding[], namespace: string): Binding[] =>
  bindings.filter(({ metadata }) => metadata.namespace === namespace);

async function settle(
  reconcile: Reconcile,
  wanted: WantedAccess,
  live: Binding,
  all: readonly Binding[],
): Promise<boolean> {
  const binding = readBinding(live);
  const open: Removal[] = [];
  for (const removal of binding.removals) {
    if (!(await prove(reconcile, wanted, removal, binding.namespace, within(all, binding.namespace))))
      open.push(removal);
  }
  const { bindings } = reconcile.services.caches;
  if (open.length === 0 && binding.holders.length === 0) await reconcile.remove(bindings, live);
  // Do not write a binding that holds an unwanted subject, because Berth would then be recorded as having added it.
  else if (open.length < binding.removals.length && !withRemovals(wanted, live, reconcile.snapshot.now)) {
    await reconcile.apply(bindings, buildBinding(reconcile.owner, { ...binding, removals: open }), live, {
      force: true,
    });
  }
  return open.length === 0;
}

async function settleUnnoted(reconcile: Reconcile, wanted: WantedAccess, all: readonly Binding[]): Promise<boolean> {
  const { unnoted } = reconcile.services;
  for (const removal of unnoted.get(reconcile.key) ?? []) {
    const neighbours = within(all, removal.namespace);
    // The write that was to remove the subject failed, and the subject is wanted again.
    const neverLeft =
      !removal.found &&
      neighbours
        .filter((live) => live.metadata.name === removal.binding && !withRemovals(wanted, live, reconcile.snapshot.now))
        .flatMap((live) => readBinding(live).holders)
        .some(
          ({ subject, since }) => subjectKey(subject) === subjectKey(removal.subject) && since === removal.grantedAt,
        );
    if (!neverLeft && !(await prove(reconcile, wanted, removal, removal.namespace, neighbours))) continue;
    const left = unnoted.get(reconcile.key)?.filter((other) => other !== removal) ?? [];
    if (left.length > 0) unnoted.set(reconcile.key, left);
    else unnoted.delete(reconcile.key);
  }
  return !unnoted.has(reconcile.key);
}

/** Writes the Revocation of one removal. Returns whether the removal needs its note no longer. */
async function prove(
  reconcile: Reconcile,
  wanted: WantedAccess,
  removal: Removal,
  namespace: string,
  neighbours: readonly Binding[],
): Promise<boolean> {
  const { id, subject, role, cause, by, grantedAt, removedAt } = removal;
  if (reconcile.services.caches.revocations.has({ name: id })) return true;
  const holds = (holders: readonly { subject: Removal['subject'] }[] = []): boolean =>
    holders.some((holder) => subjectKey(holder.subject) === subjectKey(subject));
  const holding = neighbours.filter((live) => holds(readBinding(live).holders));
  // Wait while another removal of this subject is stuck, because the roles that it keeps are not yet known.
  if (holding.some((live) => !holds(withRemovals(wanted, live, reconcile.snapshot.now)?.binding.holders ?? [removal])))
    return false;

  const kept = holding.filter((live) => live.roleRef.name !== removal.clusterRole);
  const regranted = holding.filter((live) => !kept.includes(live));
  const verification = { removal, namespace, kept, regranted };
  if ((cause === 'RoleLowered' || removal.found) && losesNothing(reconcile, verification)) return true;
  // The reconcile is about to start over, and may then bind the role that takes this one's place.
  if (cause === 'RoleLowered' && kept.length === 0 && reconcile.report.inconclusive) return false;
  const proof = await verify(reconcile, verification);
  if (!proof) return askAgain(reconcile, removal);
  const remainingRoles = kept.length > 0 ? kept.map((live) => readBinding(live).role) : undefined;
  const since = regranted.flatMap((live) => readBinding(live).holders).find((holder) => holds([holder]))?.since;
  const actualCause = cause === 'RoleLowered' && !remainingRoles ? 'RemovedFromRequest' : cause;
  await writeRevocation(reconcile, id, {
    subject,
    role,
    clusterRole: removal.clusterRole || undefined,
    namespace,
    cause: actualCause,
    by,
    remainingRoles,
    grantedAt,
    removedAt,
    // A subject that was put back keeps its first `since`.
    regrantedAt: since && removal.found ? reconcile.time : since,
    ...proof,
  });
  return true;
}

export async function noteLosses(
  reconcile: Reconcile,
  { namespace, removals }: Extract<Action, { type: 'note-losses' }>,
): Promise<true> {
  const {
    services: { client, unnoted },
    owner,
    key,
    signal,
  } = reconcile;
  const labelSelector = Object.entries(labelsOf(owner))
    .map((label) => label.join('='))
    .join();
  const written = (await client.list<Revocation>(REVOCATIONS, { labelSelector }, signal).catch(ignoring(404))) ?? [];
  const unrecorded = removals.filter(
    (removal) =>
      !written.some(
        ({ spec }) =>
          spec.namespace === namespace &&
          grantKey(spec) === grantKey(removal) &&
          spec.removedAt >= removal.boundAt &&
          spec.outcome !== 'Regranted',
      ),
  );
  if (unrecorded.length > 0)
    unnoted.set(
      key,
      unrecorded.map((removal) => ({ ...removal, namespace })),
    );
  return true;
}

export async function attest(
  reconcile: Reconcile,
  { removal, namespace, request }: Extract<Action, { type: 'attest' }>,
): Promise<boolean> {
  const proof = await verify(reconcile, { removal, namespace, kept: [], regranted: [] });
  if (!proof) return askAgain(reconcile, removal);
  const { id, subject, role, clusterRole, cause, by, grantedAt, removedAt } = removal;
  const evidence = {
    subject,
    role,
    clusterRole: clusterRole || undefined,
    namespace,
    cause,
    by,
    grantedAt,
    removedAt,
    ...proof,
  };
  await writeRevocation(reconcile, id, evidence, request);
  return true;
}

function labelsOf({ kind, team, name }: Owner): Record<string, string> {
  return { [LABELS.team]: team, ...(kind !== 'Team' && { [LABELS.request]: name }) };
}

function askAgain({ report, services }: Reconcile, { subject, removedAt }: Removal): false {
  const message = `The API server still lets ${describeSubject(subject)} in. Berth asks again in a moment.`;
  report.add({ reason: 'RemovingAccess', message });
  const now = services.clock.now();
  const waited = now - (parseTime(removedAt) ?? 0);
  report.wakeAt(now + Math.min(Math.max(waited / 8, RECHECK_MS.least), RECHECK_MS.most), 'removal');
  return false;
}

/** The name is fixed before the first attempt, so however often this runs there is one Revocation. */
export async function writeRevocation(
  reconcile: Reconcile,
  name: string,
  evidence: Omit<RevocationSpec, 'request' | 'verifiedAt'>,
  owner = reconcile.owner,
): Promise<void> {
  const { services, manager, context } = reconcile;
  const revocation: Revocation = {
    apiVersion: REVOCATIONS.apiVersion,
    kind: REVOCATIONS.kind,
    metadata: { name, labels: labelsOf(owner) },
    spec: { ...evidence, request: owner, verifiedAt: reconcile.time },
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
