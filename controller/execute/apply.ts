import { ANNOTATIONS } from '../../apis/marks.ts';
import { type KubeObject, type ManagedFieldsEntry, nameOf } from '../../apis/object.ts';
import { type Path, toJsonPointer } from '../../apis/path.ts';
import { guestRecordKey } from '../../apis/record.ts';
import { isA, isSealed, SECRETS, typeOf } from '../../apis/resources.ts';
import { parseTime } from '../../apis/time.ts';
import { type Change, diff } from '../../engine/diff.ts';
import { covers, foreignManagers, isRestored } from '../../engine/fields.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { noteReadiness, obstacleIn, repairOf } from '../../engine/lifecycle/objects.ts';
import { alterationOf } from '../../engine/loosening.ts';
import { foreignAdditions } from '../../engine/sealed.ts';
import type { Cache } from '../kube/cache.ts';
import { isApiError } from '../kube/errors.ts';
import { applyOutside } from '../outside/open.ts';
import { Changed, type JsonPatch, type Work } from '../work.ts';
import type { Result } from './pacing.ts';
import { resolveSecret } from './secrets.ts';

type Of<Type> = Extract<Action, { type: Type }>;

const QUOTA_WARM_UP_MS = 10_000;

export async function recordOwn(work: Work, { object, live }: Of<'record'>): Promise<Result> {
  const stored = await work.apply(work.services.caches.namespaces, object, live, true);
  return alterationOf(object, stored) ?? true;
}

/** Requests in one namespace do not wait for each other, so only its UID is a precondition. */
export async function recordDependent(work: Work, { live, record }: Of<'record-dependent'>): Promise<Result> {
  if (!live) return false;
  const { client, caches } = work.services;
  const path = toJsonPointer(['metadata', 'annotations', guestRecordKey(work.owner)]);
  const patch: JsonPatch = [
    { op: 'test', path: '/metadata/uid', value: live.metadata.uid },
    record ? { op: 'add', path, value: JSON.stringify(record) } : { op: 'remove', path },
  ];
  const { namespaces } = caches;
  await namespaces.write(live.metadata, () =>
    client.patch(namespaces.resource, live.metadata, patch, { manager: work.manager }, work.signal),
  );
  return true;
}

export async function apply(work: Work, action: Of<'apply'>): Promise<Result> {
  const { child, change, live } = action;
  const { object, yields, outside } = child;
  const build = (current: KubeObject | undefined) =>
    isA(SECRETS, object) ? resolveSecret(work, child, current) : object;
  try {
    const stored = outside
      ? await applyOutside(work, action, outside)
      : await applyObject(work, object, live, build, yields, change);
    if (!stored) return false;
    if (isSealed(object)) return alterationOf(object, stored) ?? true;
    return noteReadiness(work.report, child, stored, work.facts) || 'unready';
  } catch (error) {
    if (await explain(work, object, error)) return false;
    throw error;
  }
}

/** Reports the two failures whose status code misleads. */
async function explain(work: Work, object: KubeObject, error: unknown): Promise<boolean> {
  const { report, services, facts } = work;
  if (
    isApiError(error, 404) &&
    (await services.discovery.resolve(object.apiVersion, object.kind, work.signal))?.namespaced === false
  ) {
    const message = `${typeOf(object)} is cluster-wide, and a request reaches only its namespace. Ask the platform team to mend the composition.`;
    report.add({ reason: 'Rejected', message });
    return true;
  }
  // Until a new quota has been counted, it refuses whatever it counts.
  const age =
    facts.now - (parseTime(facts.namespace(object.metadata.namespace ?? '')?.metadata.creationTimestamp) ?? 0);
  if (age >= QUOTA_WARM_UP_MS || isSealed(object) || !isApiError(error, 403) || error.policy) return false;
  report.add({
    reason: 'Progressing',
    message: `${nameOf(object)} waits for the new namespace's quota to be counted.`,
  });
  report.retry('backoff');
  return true;
}

/**
 * Resolves to the stored object, or to undefined with the reason in the report. `build` gives the object to apply.
 * The engine compares again where it could not before: for a Secret's values, and for an object that no cache holds.
 */
export async function applyObject(
  work: Work,
  rendered: KubeObject,
  cached: KubeObject | undefined,
  build: (live: KubeObject | undefined) => KubeObject | undefined,
  yields?: readonly Path[],
  planned?: Change,
): Promise<KubeObject | undefined> {
  const cache = work.services.caches.require(rendered);
  const changeTo = (live: KubeObject | undefined): Change | undefined => {
    const wanted = build(live);
    return wanted && diff(wanted, live, yields);
  };
  try {
    return await carryOut(work, cache, planned ?? changeTo(cached), rendered, cached);
  } catch (error) {
    if (!(error instanceof Changed)) throw error;
    const change = changeTo(error.live);
    const stored = await carryOut(work, cache, change, rendered, error.live);
    const repair =
      error.live && isSealed(rendered) && change?.type === 'update' && repairOf(error.live, change.foreign);
    if (repair) work.report.repairs.push(repair);
    return stored;
  }
}

async function carryOut(
  work: Work,
  cache: Cache,
  change: Change | undefined,
  rendered: KubeObject,
  live: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  switch (change?.type) {
    case undefined:
      return undefined;
    case 'none':
      return live;
    case 'create':
      return work.apply(cache, change.object, undefined, false);
    case 'update':
    case 'replace':
      return live && (isSealed(live) ? takeBack(work, cache, change, live) : updateUnforced(work, cache, change, live));
    case 'conflict':
    case 'taken':
      work.report.add(obstacleIn(change, rendered));
      // No watch reports an object that lacks Berth's label, or wakes this owner for another's.
      if (change.type === 'taken') work.report.retry('slow');
      return undefined;
  }
}

type Update = Extract<Change, { type: 'update' | 'replace' }>;

async function takeBack(work: Work, cache: Cache, { type, object }: Update, live: KubeObject): Promise<KubeObject> {
  if (type === 'replace') await work.remove(cache, live);
  const applied = await work.apply(cache, object, type === 'replace' ? undefined : live, true);
  // Force wins conflicts. It does not remove what another manager added.
  const additions = foreignAdditions(object, applied).filter(
    (path) => alterationOf(object, applied) || foreignManagers(applied, path).length > 0,
  );
  if (additions.length === 0) return applied;
  return work.patch(
    cache,
    applied,
    additions.map((path) => ({ op: 'remove', path: toJsonPointer(path) })),
  );
}

async function updateUnforced(
  work: Work,
  cache: Cache,
  { object, foreign }: Update,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  try {
    return await work.apply(cache, object, isRestored(live) ? await reclaim(work, cache, live) : live, false);
  } catch (error) {
    if (!isApiError(error, 409) || !error.fieldConflict) throw error;
    return void work.report.add(
      obstacleIn({ type: 'conflict', ...(foreign ?? { path: error.fields.slice(0, 1) }) }, object),
    );
  }
}

/** Whatever loaded a backup became the manager of every field, and each later change would conflict with it. */
function reclaim(work: Work, cache: Cache, live: KubeObject): Promise<KubeObject> {
  const mark: Path = ['metadata', 'annotations', ANNOTATIONS.owner];
  const own: ManagedFieldsEntry = {
    manager: work.manager,
    operation: 'Apply',
    apiVersion: live.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${ANNOTATIONS.owner}`]: {} } } },
  };
  const others = (live.metadata.managedFields ?? []).filter((entry) => !covers(entry, live, mark));
  return work.patch(cache, live, [{ op: 'add', path: '/metadata/managedFields', value: [...others, own] }]);
}
