import { ANNOTATIONS } from '../../apis/marks.ts';
import type { KubeObject, ManagedFieldsEntry } from '../../apis/object.ts';
import type { Path } from '../../apis/path.ts';
import { toJsonPointer } from '../../apis/path.ts';
import { isSealed } from '../../apis/resources.ts';
import { obstacleIn, repairOf } from '../../engine/lifecycle/objects.ts';
import { type Change, diff } from '../../engine/objects/diff.ts';
import { covers, foreignManagers, isRestored } from '../../engine/objects/fields.ts';
import { alterationOf } from '../../engine/objects/loosening.ts';
import { foreignAdditions } from '../../engine/objects/sealed.ts';
import type { Cache } from '../../kube/cache.ts';
import { isApiError } from '../../kube/errors.ts';
import { Changed, type Reconcile } from '../reconcile.ts';

/**
 * Resolves to the stored object, or to undefined with the reason in the report. `build` gives the object to apply.
 * The engine compares again where it could not before: for a Secret's values, and for an object that no cache holds.
 */
export async function applyObject(
  reconcile: Reconcile,
  rendered: KubeObject,
  cached: KubeObject | undefined,
  build: (live: KubeObject | undefined) => KubeObject | undefined,
  yields?: readonly Path[],
  planned?: Change,
): Promise<KubeObject | undefined> {
  const cache = reconcile.services.caches.require(rendered);
  const changeTo = (live: KubeObject | undefined): Change | undefined => {
    const wanted = build(live);
    return wanted && diff(wanted, live, yields);
  };
  try {
    return await carryOut(reconcile, cache, planned ?? changeTo(cached), rendered, cached);
  } catch (error) {
    if (!(error instanceof Changed)) throw error;
    const change = changeTo(error.live);
    const stored = await carryOut(reconcile, cache, change, rendered, error.live);
    const repair =
      error.live && isSealed(rendered) && change?.type === 'update' && repairOf(error.live, change.foreign);
    if (repair) reconcile.report.repairs.push(repair);
    return stored;
  }
}

async function carryOut(
  reconcile: Reconcile,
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
      return reconcile.apply(cache, change.object, undefined);
    case 'update':
    case 'replace':
      return (
        live &&
        (isSealed(live) ? takeBack(reconcile, cache, change, live) : updateUnforced(reconcile, cache, change, live))
      );
    case 'conflict':
    case 'taken':
      reconcile.report.add(obstacleIn(change, rendered));
      // Poll, because no watch event wakes this owner for an object that is unlabelled or belongs to another owner.
      if (change.type === 'taken') reconcile.report.retry('slow');
      return undefined;
  }
}

type Update = Extract<Change, { type: 'update' | 'replace' }>;

async function takeBack(
  reconcile: Reconcile,
  cache: Cache,
  { type, object }: Update,
  live: KubeObject,
): Promise<KubeObject> {
  if (type === 'replace') await reconcile.remove(cache, live);
  const applied = await reconcile.apply(cache, object, type === 'replace' ? undefined : live, { force: true });
  // A forced apply does not remove fields that another manager added, so those are patched out.
  const additions = foreignAdditions(object, applied).filter(
    (path) => alterationOf(object, applied) || foreignManagers(applied, path).length > 0,
  );
  if (additions.length === 0) return applied;
  return reconcile.patch(
    cache,
    applied,
    additions.map((path) => ({ op: 'remove', path: toJsonPointer(path) })),
  );
}

async function updateUnforced(
  reconcile: Reconcile,
  cache: Cache,
  { object, foreign }: Update,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  try {
    return await reconcile.apply(cache, object, isRestored(live) ? await reclaim(reconcile, cache, live) : live);
  } catch (error) {
    if (!isApiError(error, 409) || !error.fieldConflict) throw error;
    return void reconcile.report.add(
      obstacleIn({ type: 'conflict', ...(foreign ?? { path: error.fields.slice(0, 1) }) }, object),
    );
  }
}

/** Resets managedFields after a restore. The restore tool manages every field, so later applies would conflict. */
function reclaim(reconcile: Reconcile, cache: Cache, live: KubeObject): Promise<KubeObject> {
  const mark: Path = ['metadata', 'annotations', ANNOTATIONS.owner];
  const own: ManagedFieldsEntry = {
    manager: reconcile.manager,
    operation: 'Apply',
    apiVersion: live.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${ANNOTATIONS.owner}`]: {} } } },
  };
  const others = (live.metadata.managedFields ?? []).filter((entry) => !covers(entry, live, mark));
  return reconcile.patch(cache, live, [{ op: 'add', path: '/metadata/managedFields', value: [...others, own] }]);
}
