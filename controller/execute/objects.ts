import { MANAGED, markedOwner } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { toJsonPointer } from '../../apis/path.ts';
import { dependentRecordKey, readRecord } from '../../apis/record.ts';
import { isA, isSealed, resourceNamed, SECRETS, typeOf } from '../../apis/resources.ts';
import { carriesGrants } from '../../engine/access/bindings.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { beingRemoved, noteReadiness } from '../../engine/lifecycle/objects.ts';
import { isDefaultAccount, isOutdated } from '../../engine/objects/diff.ts';
import { alterationOf, changedOnWrite } from '../../engine/objects/loosening.ts';
import { sameRecord } from '../../engine/render/acceptance.ts';
import { childKey } from '../../engine/render/child.ts';
import { PULL_SECRETS_MANAGER } from '../../engine/workloads/pull-secrets.ts';
import { isApiError } from '../../kube/errors.ts';
import { applyOutside } from '../outside/open.ts';
import type { JsonPatch, Reconcile } from '../reconcile.ts';
import { child as ownChild } from '../watch/projections.ts';
import type { Result } from './pacing.ts';
import { resolveSecret } from './secrets.ts';
import { applyObject } from './write.ts';

type Of<Type> = Extract<Action, { type: Type }>;

export async function recordOwn(reconcile: Reconcile, { object, live }: Of<'record'>): Promise<Result> {
  const stored = await reconcile.apply(reconcile.services.caches.namespaces, object, live, { force: true });
  return alterationOf(object, stored) ?? true;
}

export async function recordDependent(reconcile: Reconcile, { live, record }: Of<'record-dependent'>): Promise<Result> {
  if (!live) return false;
  const key = dependentRecordKey(reconcile.owner);
  const stored = await annotate(reconcile, live, key, record && JSON.stringify(record));
  return sameRecord(readRecord(stored, key), record) || changedOnWrite(stored, `changes its annotation ${key}`);
}

/** Sets or removes one annotation of a namespace. Only its UID is a precondition, so that its writers do not conflict. */
export function annotate(
  reconcile: Reconcile,
  { metadata }: KubeObject,
  key: string,
  value?: string,
): Promise<KubeObject> {
  const {
    client,
    caches: { namespaces },
  } = reconcile.services;
  const path = toJsonPointer(['metadata', 'annotations', key]);
  const patch: JsonPatch = [
    { op: 'test', path: '/metadata/uid', value: metadata.uid },
    value ? { op: 'add', path, value } : { op: 'remove', path },
  ];
  return namespaces.write(metadata, () =>
    client.patch(namespaces.resource, metadata, patch, { manager: reconcile.manager }, reconcile.signal),
  );
}

export async function apply(reconcile: Reconcile, action: Of<'apply'>): Promise<Result> {
  const { child, change, live } = action;
  const { object, yields, outside } = child;
  const build = (current: KubeObject | undefined) =>
    isA(SECRETS, object) ? resolveSecret(reconcile, child, current) : object;
  try {
    const stored = outside
      ? await applyOutside(reconcile, action, outside)
      : await applyObject(reconcile, object, live, build, yields, change);
    if (!stored) return false;
    if (child.observed && stored.metadata.resourceVersion !== live?.metadata.resourceVersion)
      renderAgain(reconcile, stored, !live || isOutdated(object, live));
    if (isSealed(object)) return alterationOf(object, stored) ?? true;
    return noteReadiness(reconcile.report, child, stored, reconcile.snapshot) || 'unready';
  } catch (error) {
    if (await explain(reconcile, object, error)) return false;
    throw error;
  }
}

/**
 * Berth's own writes wake no reconcile, so one that changes what the render observes asks for it. The engine bounds how
 * often a render may change. A write of an unchanged render backs off.
 */
function renderAgain({ report, services, key }: Reconcile, written: KubeObject, changed: boolean): void {
  report.add({ reason: 'Progressing', message: `${nameOf(written)} has changed, so the request is rendered again.` });
  if (changed) services.enqueue(key, 'edit');
  else report.retry('now');
}

/** Reports the two failures whose status code misleads. */
async function explain(reconcile: Reconcile, object: KubeObject, error: unknown): Promise<boolean> {
  const { report, services } = reconcile;
  if (
    isApiError(error, 404) &&
    (await services.discovery.resolve(object.apiVersion, object.kind, reconcile.signal))?.namespaced === false
  ) {
    const message = `${typeOf(object)} is cluster-wide, and a request reaches only its namespace. Ask the platform team to list it in createsElsewhere.`;
    report.add({ reason: 'Rejected', message });
    return true;
  }
  // The API server refuses objects under a new ResourceQuota until the quota controller has computed its usage.
  if (!isApiError(error, 403) || !error.uncounted) return false;
  report.add({
    reason: 'Progressing',
    message: `${nameOf(object)} waits for the namespace's new quota to be counted.`,
  });
  report.retry('backoff');
  return true;
}

/** Returns whether the object is gone. */
export async function remove(reconcile: Reconcile, { live, observed }: Of<'delete'>): Promise<boolean> {
  const held = await reconcile.remove(reconcile.services.caches.require(live), live);
  reconcile.report.add(held && beingRemoved(held));
  if (observed) renderAgain(reconcile, live, !held);
  return !held;
}

/** An apply removes every field that Berth set before and leaves out now. */
export async function disown(reconcile: Reconcile, live: KubeObject): Promise<true> {
  const { apiVersion, kind, metadata } = live;
  const bare = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  await reconcile.apply(reconcile.services.caches.require(live), bare, live);
  return true;
}

export async function sharePullSecrets(reconcile: Reconcile, { live, names }: Of<'share-pull-secrets'>): Promise<true> {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = live;
  const account = {
    apiVersion,
    kind,
    metadata: { name, namespace },
    imagePullSecrets: names.map((name) => ({ name })),
  };
  await reconcile.apply(reconcile.services.caches.require(live), account, live, {
    force: true,
    manager: PULL_SECRETS_MANAGER,
  });
  return true;
}

/** Works from a live list, since the type may have no watch. Returns whether all are gone. */
export async function sweep(
  reconcile: Reconcile,
  { namespace, childType: type, except }: Extract<Action, { type: 'sweep' }>,
): Promise<boolean> {
  const { client, caches } = reconcile.services;
  const resource = caches.allOf(resourceNamed(type))[0]?.resource ?? resourceNamed(type);
  try {
    const listed = await client.list(resource, { namespace, labelSelector: MANAGED }, reconcile.signal, ownChild);
    const own = listed.filter(
      (child) =>
        markedOwner(child) === reconcile.key &&
        !carriesGrants(child) &&
        !isDefaultAccount(child) &&
        !except?.has(childKey(child)),
    );
    const remove = async (child: KubeObject): Promise<KubeObject | undefined> => {
      const { metadata } = child;
      return metadata.deletionTimestamp
        ? child
        : client.delete(resource, metadata, { uid: metadata.uid }, reconcile.signal);
    };
    const held = (await Promise.all(own.map(remove))).filter((child) => child !== undefined);
    for (const child of held) reconcile.report.add(beingRemoved(child));
    // The type may have no watch to say when they go.
    if (held.length > 0) reconcile.report.retry('backoff');
    return held.length === 0;
  } catch (error) {
    if (isApiError(error, 404)) return true;
    if (!isApiError(error, 403)) throw error;
    reconcile.report.add({
      reason: 'Forbidden',
      message: `The platform no longer creates ${type}, and has left Berth no right to prune it. Ask the platform team to list it under retired in the composition of ${reconcile.owner.kind}.`,
    });
    reconcile.report.retry('slow');
    return false;
  }
}
