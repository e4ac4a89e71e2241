import { crdName } from '../../apis/crd.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { CRDS, NAMESPACES } from '../../apis/resources.ts';
import { bothSayDelete } from '../../engine/lifetime.ts';
import type { Work } from '../work.ts';

/**
 * Whether a request that has ended means its data to be destroyed, by live reads. A request also goes when its CRD or
 * its team's namespace is deleted, and nobody meant that to take every environment along.
 */
export async function meansToDestroy(
  work: Work,
  request: Request | undefined,
  record: OwnerRecord | undefined,
): Promise<boolean> {
  const { client, caches } = work.services;
  const cache = request && caches.requests.get(request.kind);
  if (!cache || !bothSayDelete(request, record)) return false;
  const [crd, teamNamespace] = await Promise.all([
    client.get(CRDS, { name: crdName(cache.resource) }, work.signal),
    client.get(NAMESPACES, { name: request.metadata.namespace ?? '' }, work.signal),
    confirmRequest(work, request),
  ]);
  return [crd, teamNamespace].every((object) => object !== undefined && !object.metadata.deletionTimestamp);
}

/** Throws `Stale` unless the server still has this very spec. */
export async function confirmRequest(work: Work, request: Request): Promise<void> {
  const cache = work.services.caches.requests.get(request.kind);
  if (cache) await work.confirm(cache, request.metadata, request);
}
