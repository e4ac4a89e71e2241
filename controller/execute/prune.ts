import { MANAGED, markedOwner } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { resourceNamed } from '../../apis/resources.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import { childKey } from '../../engine/child.ts';
import { isDefaultAccount } from '../../engine/diff.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { beingRemoved } from '../../engine/lifecycle/objects.ts';
import { isApiError } from '../kube/errors.ts';
import { child as ownChild } from '../watch/projections.ts';
import type { Work } from '../work.ts';

/** Returns whether the object is gone. */
export async function remove(work: Work, live: KubeObject): Promise<boolean> {
  const held = await work.remove(work.services.caches.require(live), live);
  work.report.add(held && beingRemoved(held));
  return !held;
}

/** An apply removes every field that Berth set before and leaves out now. */
export async function disown(work: Work, live: KubeObject): Promise<true> {
  const { apiVersion, kind, metadata } = live;
  const bare = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  await work.apply(work.services.caches.require(live), bare, live, false);
  return true;
}

/** Works from a live list, since the type may have no watch. Returns whether all are gone. */
export async function sweep(
  work: Work,
  { namespace, childType: type, except }: Extract<Action, { type: 'sweep' }>,
): Promise<boolean> {
  const { client, caches } = work.services;
  const resource = caches.children.get(type)?.resource ?? resourceNamed(type);
  try {
    const listed = await client.list(resource, { namespace, labelSelector: MANAGED }, work.signal, ownChild);
    const own = listed.filter(
      (child) =>
        markedOwner(child) === work.key &&
        !carriesGrants(child) &&
        !isDefaultAccount(child) &&
        !except?.has(childKey(child)),
    );
    const remove = async (child: KubeObject): Promise<KubeObject | undefined> => {
      const { metadata } = child;
      return metadata.deletionTimestamp ? child : client.delete(resource, metadata, { uid: metadata.uid }, work.signal);
    };
    const held = (await Promise.all(own.map(remove))).filter((child) => child !== undefined);
    for (const child of held) work.report.add(beingRemoved(child));
    // The type may have no watch to say when they go.
    if (held.length > 0) work.report.retry('backoff');
    return held.length === 0;
  } catch (error) {
    if (isApiError(error, 404)) return true;
    if (!isApiError(error, 403)) throw error;
    work.report.add({
      reason: 'Forbidden',
      message: `The platform no longer creates ${type}, and has left Berth no right to prune it. Ask the platform team to list it under retired in the composition of ${work.owner.kind}.`,
    });
    work.report.retry('slow');
    return false;
  }
}
