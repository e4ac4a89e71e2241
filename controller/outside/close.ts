import { digest } from '../../apis/digest.ts';
import type { Found } from '../../compositions/outside.ts';
import type { OutsideClosing } from '../../engine/lifecycle/change-set.ts';
import { isApiError } from '../../kube/errors.ts';
import type { Reconcile } from '../reconcile.ts';
import { writeRevocation } from '../verify/evidence.ts';
import { isAnotherClusters, parseStamp, reached, type Target, targetOf } from './call.ts';
import type { OutsideTask } from './tasks.ts';

/** Ends access to an outside resource, proves it, and only then deletes it or not. Returns whether all that is done. */
export function closeOutside(reconcile: Reconcile, closing: OutsideClosing): boolean {
  const { intent } = closing;
  const systems = reconcile.services.platform.compositions.flatMap(({ outsideSystems }) => outsideSystems);
  const system = systems.find(({ name }) => name === intent.system);
  if (!system) {
    const message = `Access to ${intent.system} is still open, and the platform no longer knows that system. Ask the platform team to list it in outsideSystems again.`;
    reconcile.report.add({ reason: 'CompositionFailed', message });
    return false;
  }
  const target = targetOf(reconcile, system, closing.namespace, intent);
  if (!target) return false;
  const goal = `close ${target.claimant.claim} ${closing.destroy}`;
  return reached(reconcile, target, { goal, urgent: true, run: closingTask(reconcile, target, closing) });
}

function closingTask(reconcile: Reconcile, target: Target, closing: OutsideClosing): OutsideTask['run'] {
  const { system, claimant } = target;
  return async (call, found) => {
    if (found.state !== 'ours' || isAnotherClusters(parseStamp(found.version), claimant)) return undefined;
    // Revoke even if the login looks closed, because an earlier attempt may have stopped halfway.
    await system.revoke(call);
    const after = await system.find(call);
    if (after.state === 'busy') return 'busy';
    if (after.state === 'ours' && after.open) return 'unfinished';
    if (!(await putOnRecord(reconcile, target, closing, found))) return 'unrecorded';
    if (closing.destroy) await system.delete(call);
    return undefined;
  };
}

/** The Revocation's name is derived from the period of access that it ends, so retries never write a second one. */
async function putOnRecord(
  reconcile: Reconcile,
  { system, call, claimant }: Target,
  { namespace, cause, intent: { since } }: OutsideClosing,
  { version, open }: Extract<Found, { state: 'ours' }>,
): Promise<boolean> {
  // A login that never opened leaves nothing to prove.
  if (version === undefined && !open) return true;
  const claim = parseStamp(version)?.claim ?? claimant.claim;
  const grantedAt = claim === claimant.claim ? since : undefined;
  try {
    await writeRevocation(reconcile, `${namespace}-${digest([system.name, call.id, claim])}`, {
      subject: { user: call.id },
      role: 'login',
      namespace,
      system: system.name,
      cause,
      mayHold: [],
      grantedAt,
      removedAt: reconcile.time,
      outcome: 'Verified',
      checks: [{ verb: 'connect', resource: `${system.name}/${call.id}`, allowed: false }],
    });
    return true;
  } catch (error) {
    // With the CRD gone, Berth is being uninstalled, and waiting would hold the request for good.
    return isApiError(error, 404);
  }
}
