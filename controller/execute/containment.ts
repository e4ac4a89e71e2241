import { ANNOTATIONS, fieldManager, markedOwner, parseOwnerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { ROLE_BINDINGS, resourceNamed, SECRETS, typeOf } from '../../apis/resources.ts';
import { RESTARTED_AT } from '../../engine/containment/pods.ts';
import { withGenerated } from '../../engine/containment/secrets.ts';
import type { ContainmentOperation } from '../../engine/lifecycle/change-set.ts';
import { berthEntry, covers } from '../../engine/objects/fields.ts';
import { ignoring } from '../../kube/errors.ts';
import type { Reconcile } from '../reconcile.ts';
import { annotate } from './objects.ts';
import { randomValue } from './secrets.ts';

/** Each write names the version or the UID that the engine saw, so none is made twice. */
export async function performContainment(reconcile: Reconcile, operation: ContainmentOperation): Promise<boolean> {
  const { services, manager, signal } = reconcile;
  const { client, caches } = services;
  if (operation.type === 'enter') {
    await reconcile.apply(caches.require(ROLE_BINDINGS), operation.binding, operation.live, { force: true });
    return true;
  }
  const { live } = operation;
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const resource = resourceNamed(typeOf(live));
  // A 404 or a 409 means that the object has moved on, or that a disruption budget says no. The next look decides again.
  const tolerantly = async (write: Promise<unknown>): Promise<boolean> =>
    (await write.then(() => true, ignoring(404, 409))) ?? false;
  switch (operation.type) {
    case 'restart': {
      const template = { metadata: { annotations: { [RESTARTED_AT]: operation.at } } };
      return tolerantly(
        client.patch(
          resource,
          live.metadata,
          { metadata: { resourceVersion }, spec: { template } },
          { manager },
          signal,
        ),
      );
    }
    case 'evict':
      return tolerantly(client.evict({ name, namespace, uid }, signal));
    case 'discard':
      return tolerantly(client.delete(resource, live.metadata, { uid }, signal));
    case 'rotate':
      return rotate(reconcile, live);
    case 'record-containment':
      await annotate(reconcile, live, ANNOTATIONS.containment, JSON.stringify(operation.containment));
      return true;
  }
}

/**
 * Needs no render, so it works for a request that is refused or gone. It writes as the Secret's owner, whose own reconcile
 * then keeps the new values and tells an outside system.
 */
async function rotate(reconcile: Reconcile, known: KubeObject): Promise<boolean> {
  const { caches, enqueue } = reconcile.services;
  const cache = caches.of(SECRETS);
  const live = await cache?.refresh(known.metadata, reconcile.signal);
  const owner = markedOwner(known);
  if (!cache || !live || !owner || live.metadata.resourceVersion !== known.metadata.resourceVersion) return false;

  const data = withGenerated(live, (old) => randomValue(Math.max(old.length, 8)).toString());
  // An apply drops the fields that it leaves out, and takes over those that it sends.
  const entry = berthEntry(live);
  const owned = (section: string[], values: Record<string, string> = {}, stored = values) =>
    Object.fromEntries(
      Object.entries(values).filter(
        ([key, value]) => !entry || value !== stored[key] || covers(entry, live, [...section, key]),
      ),
    );
  const { name, namespace, labels, annotations } = live.metadata;
  const metadata = {
    name,
    namespace,
    labels: owned(['metadata', 'labels'], labels),
    annotations: { ...owned(['metadata', 'annotations'], annotations), [ANNOTATIONS.rotatedAt]: reconcile.time },
  };
  const secret = {
    apiVersion: live.apiVersion,
    kind: live.kind,
    metadata,
    type: live.type,
    data: owned(['data'], data, live.data as typeof data),
  };
  await reconcile.apply(cache, secret, live, { force: true, manager: fieldManager(parseOwnerKey(owner)) });
  enqueue(owner, 'removal');
  return true;
}
