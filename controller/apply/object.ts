import { ANNOTATIONS } from '../../apis/marks.ts';
import { type KubeObject, type ManagedFieldsEntry, nameOf } from '../../apis/object.ts';
import { formatPath, type Path, toJsonPointer } from '../../apis/path.ts';
import { isSealed } from '../../apis/resources.ts';
import { type Change, diff, type ForeignField } from '../../engine/diff.ts';
import { covers, isRestored } from '../../engine/fields.ts';
import { foreignAdditions } from '../../engine/sealed.ts';
import type { Cache } from '../kube/cache.ts';
import { isApiError } from '../kube/errors.ts';
import { Changed, type Work } from '../work.ts';

/** The object to apply, given the live one. Undefined if it cannot be made now, with the reason in the report. */
export type Build = (live: KubeObject | undefined) => KubeObject | undefined;

export interface Applied {
  readonly live: KubeObject;
  readonly created: boolean;
}

/** Makes one child as rendered. Undefined if it is not, with the reason in the report. */
export async function applyObject(
  work: Work,
  rendered: KubeObject,
  build: Build,
  yields: readonly Path[] = [],
): Promise<Applied | undefined> {
  const cache = work.services.caches.childrenOf(rendered);
  if (!work.report.canRead(cache)) return undefined;
  const converge = async (live: KubeObject | undefined): Promise<Applied | undefined> => {
    const wanted = build(live);
    const stored = wanted && (await carryOut(work, cache, diff(wanted, live, yields), rendered, live));
    return stored && { live: stored, created: !live };
  };
  try {
    return await converge(cache.get(rendered.metadata));
  } catch (error) {
    if (error instanceof Changed) return converge(error.live);
    throw error;
  }
}

async function carryOut(
  work: Work,
  cache: Cache,
  change: Change,
  rendered: KubeObject,
  live: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  switch (change.type) {
    case 'none':
      return live;
    case 'create':
      return work.apply(cache, change.object, undefined, false);
    case 'update':
    case 'replace':
      if (!live) return undefined;
      return isSealed(live) ? takeBack(work, cache, change, live) : updateUnforced(work, cache, change, live);
    case 'conflict':
      return conflict(work, rendered, change);
    case 'taken':
      work.report.add({
        reason: 'FieldConflict',
        message: `${nameOf(rendered)} already exists and belongs to ${change.by}. Nothing was overwritten. Delete it, or use another name.`,
      });
      // No watch reports an object that lacks Berth's label, or wakes this owner for another's.
      work.report.retry('slow');
      return undefined;
  }
}

type Update = Extract<Change, { type: 'update' | 'replace' }>;

async function takeBack(
  work: Work,
  cache: Cache,
  { type, object, foreign }: Update,
  live: KubeObject,
): Promise<KubeObject> {
  if (type === 'replace') await work.remove(cache, live);
  const applied = await work.apply(cache, object, type === 'replace' ? undefined : live, true);
  reportRepair(work, live, foreign);
  // Force wins conflicts. It does not remove what another manager added.
  const additions = foreignAdditions(object, applied);
  if (additions.length === 0) return applied;
  return work.patch(
    cache,
    applied,
    additions.map((path) => ({ op: 'remove', path: toJsonPointer(path) })),
  );
}

export function reportRepair({ report }: Work, live: KubeObject, foreign: ForeignField | undefined): void {
  if (foreign) report.repairs.push({ object: nameOf(live), field: formatPath(foreign.path), manager: foreign.manager });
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
    return conflict(work, object, foreign ?? { path: error.fields.slice(0, 1) });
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

function conflict(
  { report }: Work,
  object: KubeObject,
  { path, manager = 'another manager' }: ForeignField,
): undefined {
  report.add({
    reason: 'FieldConflict',
    message: `${nameOf(object)}: ${manager} holds ${formatPath(path) || 'a field'} with another value. Nothing was overwritten. Remove that field, or set it back.`,
  });
  return undefined;
}
