import type { KubeObject } from '../../apis/object.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { TEAM_ROLES, type Withholding } from '../../engine/grants.ts';
import { compositionFor } from '../../engine/platform.ts';
import { recordEvidence } from '../access/evidence.ts';
import { revoke } from '../access/revoke.ts';
import { holdingsOf } from '../holdings.ts';
import type { Cache } from '../kube/cache.ts';
import type { Work } from '../work.ts';
import { isBeingRestored } from './restore.ts';
import { tearDown } from './teardown.ts';

/**
 * One pass over an owner that no longer exists. Its access ends and all that it held is retained: with the request
 * went the second of the two voices that Delete needs. `cache` is undefined for a kind that the platform has dropped.
 */
export async function orphanPass<T extends KubeObject>(work: Work, cache: Cache<T> | undefined): Promise<void> {
  const { owner, report, services } = work;
  const { caches, platform } = services;
  services.rollout.forget(work.key);
  services.ledger.release(work.key);
  if (![report.canRemoveWith(caches.namespaces), report.canRemoveWith(caches.bindings)].every(Boolean)) return;

  const isTeam = owner.kind === 'Team';
  const holdings = holdingsOf(work);
  // A Team's namespace is never torn down, so its record asks for nothing.
  const active = !isTeam && holdings.some(({ record }) => record.state === 'active');
  const holdsAnything = active || caches.bindings.refs('owner', work.key).length > 0;
  if (holdsAnything && !(await isReallyGone(work, cache))) return;

  const gone: Withholding = { cause: isTeam ? 'TeamDeleted' : 'RequestDeleted' };
  const why: Withholding = cache ? gone : { cause: 'RemovedFromPlatform' };
  const wanted: WantedAccess = {
    owner,
    namespace: isTeam ? owner.name : holdings[0]?.namespace.metadata.name,
    hosted: holdings[0]?.hosted ?? false,
    roles: isTeam ? TEAM_ROLES : (compositionFor(platform, owner.kind)?.roles ?? {}),
    grants: [],
    ended: why,
  };
  if (isTeam) {
    await revoke(work, wanted);
    return recordEvidence(work, wanted);
  }
  if (!active) services.outside.forget(work.key);
  await tearDown(work, wanted, { why, destroys: async () => false });
  // With no request there is no status to say it in.
  for (const { reason, message } of report.problems) work.context.log.warn({ reason }, message);
}

async function isReallyGone<T extends KubeObject>(work: Work, cache: Cache<T> | undefined): Promise<boolean> {
  if (isBeingRestored(work)) return false;
  const { kind, team, name } = work.owner;
  const ref = { namespace: kind === 'Team' ? undefined : team, name };
  return !cache || (await work.report.attempt(() => work.confirm(cache, ref, undefined), 'removal')) === true;
}
