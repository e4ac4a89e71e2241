import { digest } from '../../apis/digest.ts';
import type { Found } from '../../compositions/outside.ts';
import type { OutsideClosing } from '../../engine/lifecycle/change-set.ts';
import { writeRevocation } from '../access/evidence.ts';
import { isApiError } from '../kube/errors.ts';
import type { Work } from '../work.ts';
import { reached, type Target, targetOf } from './call.ts';
import { isAnotherClusters, parseStamp } from './identity.ts';
import type { Job } from './jobs.ts';

/** Ends access to an outside resource, proves it, and only then deletes it or not. Returns whether all that is done. */
export function closeOutside(work: Work, closing: OutsideClosing): boolean {
  const { intent } = closing;
  const systems = work.services.platform.compositions.flatMap(({ outsideSystems }) => outsideSystems);
  const system = systems.find(({ name }) => name === intent.system);
  if (!system) {
    const message = `Access to ${intent.system} is still open, and the platform no longer knows that system. Ask the platform team to list it in outsideSystems again.`;
    work.report.add({ reason: 'CompositionFailed', message });
    return false;
  }
  const target = targetOf(work, system, closing.namespace, intent);
  if (!target) return false;
  const goal = `close ${target.claimant.claim} ${closing.destroy}`;
  return reached(work, target, { goal, urgent: true, run: closingJob(work, target, closing) });
}

function closingJob(work: Work, target: Target, closing: OutsideClosing): Job['run'] {
  const { system, claimant } = target;
  return async (call, found) => {
    if (found.state !== 'ours' || isAnotherClusters(parseStamp(found.version), claimant)) return undefined;
    // Also when it is found closed: that may be an earlier attempt, cut off halfway.
    await system.revoke(call);
    const after = await system.find(call);
    if (after.state === 'busy') return 'busy';
    if (after.state === 'ours' && after.open) return 'unfinished';
    if (!(await putOnRecord(work, target, closing, found))) return 'unrecorded';
    if (closing.destroy) await system.delete(call);
    return undefined;
  };
}

/** The Revocation is named after the spell of access that it ends, so there is one however often this runs. */
async function putOnRecord(
  work: Work,
  { system, call, claimant }: Target,
  { namespace, cause, intent: { since } }: OutsideClosing,
  { version, open }: Extract<Found, { state: 'ours' }>,
): Promise<boolean> {
  // A login that never opened leaves nothing to prove.
  if (version === undefined && !open) return true;
  const spell = parseStamp(version)?.claim ?? claimant.claim;
  const grantedAt = spell === claimant.claim ? since : undefined;
  try {
    await writeRevocation(work, `${namespace}-${digest([system.name, call.id, spell])}`, {
      subject: { user: call.id },
      role: 'login',
      namespace,
      system: system.name,
      cause,
      grantedAt,
      removedAt: work.time,
      outcome: 'Verified',
      checks: [{ verb: 'connect', resource: `${system.name}/${call.id}`, allowed: false }],
    });
    return true;
  } catch (error) {
    // With the CRD gone, Berth is being uninstalled, and waiting would hold the request for good.
    return isApiError(error, 404);
  }
}
