import type { Request } from '../../apis/request.ts';
import { type Situation, situate } from '../../engine/situation.ts';
import { cachedFacts } from '../facts.ts';
import type { Work } from '../work.ts';
import { withoutRestingRules } from './resting.ts';
import { isBeingRestored } from './restore.ts';

/**
 * The request's situation, from the caches. If a policy input cannot be trusted, its facts are `partial`, so that sure
 * removals still happen. Undefined if not even those can. Either way the report says why.
 */
export async function gatherSituation(work: Work, request: Request): Promise<Situation | undefined> {
  const { report, services } = work;
  const { caches, platform } = services;
  const hosts = request.spec?.environment === undefined ? [] : [...caches.requests.values()];
  const served = hosts.filter(({ unserved }) => !unserved);
  if (
    ![
      report.canRemoveWith(caches.namespaces),
      report.canRemoveWith(caches.bindings),
      ...served.map((cache) => report.canRead(cache)),
    ].every(Boolean)
  ) {
    return undefined;
  }
  const partial = (): Situation => situate(platform, request, cachedFacts(work, 'partial'));
  if (request.metadata.deletionTimestamp) return partial();
  const readable = [report.canRead(caches.teams), report.canRead(caches.exceptions), report.canRead(caches.lockouts)];
  if (!readable.every(Boolean)) return partial();

  const situation = situate(withoutRestingRules(work), request, cachedFacts(work, 'cluster'));
  if (situation.obstacle) {
    for (const name of [situation.namespace, work.owner.team]) services.wakeups.on(`namespace ${name}`, work.key);
  }
  return (await absencesAreReal(work, situation)) ? situation : partial();
}

/** A missing Team or host takes access away, so where there is any, it is not believed on a cache's word alone. */
async function absencesAreReal(work: Work, { team, host, request, obstacle }: Situation): Promise<boolean> {
  const { caches } = work.services;
  const hostMissing = host !== undefined && !host.request;
  const holdsAnything =
    caches.bindings.refs('owner', work.key).length > 0 || (hostMissing && request.status?.namespaceUid !== undefined);
  if (team && !hostMissing) return true;
  if (isBeingRestored(work)) {
    if (obstacle) work.report.add(obstacle);
    return false;
  }
  if (!holdsAnything) return true;
  const hostRef = { namespace: work.owner.team, name: String(request.spec.environment) };
  const confirmations = (): Promise<true>[] => [
    ...(team ? [] : [work.confirm(caches.teams, { name: work.owner.team }, undefined)]),
    ...(hostMissing
      ? [...caches.requests.values()].map((cache) => work.confirm(cache, hostRef, cache.get(hostRef)))
      : []),
  ];
  return (await work.report.attempt(() => Promise.all(confirmations()), 'removal')) !== undefined;
}
