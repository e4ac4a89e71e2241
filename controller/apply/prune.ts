import { MANAGED, markedOwner } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { resourceNamed } from '../../apis/resources.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import { childKey } from '../../engine/child.ts';
import { isApiError } from '../kube/errors.ts';
import { child as ownChild } from '../watch/projections.ts';
import type { Work } from '../work.ts';

/** The owner's children of these types in one namespace, from the caches. Types that are not watched are left out. */
export function cachedChildren(
  { services, key, report }: Work,
  namespace: string,
  types: readonly string[],
  except?: ReadonlySet<string>,
): KubeObject[] {
  return types.flatMap((type) => {
    const cache = services.caches.children.get(type);
    // With its CRD gone, a type has no objects left.
    if (!cache || cache.unserved || !report.canRead(cache)) return [];
    const refs = cache
      .refs('owner', key)
      .filter((ref) => ref.namespace === namespace && !except?.has(childKey({ ...cache.resource, metadata: ref })));
    return refs.flatMap((ref) => cache.get(ref) ?? []).filter((child) => !carriesGrants(child));
  });
}

/** Deletes children, and reports those that a finalizer holds. */
export async function deleteChildren(work: Work, children: readonly KubeObject[]): Promise<void> {
  const remove = async (child: KubeObject): Promise<void> => {
    const cache = work.services.caches.childrenOf(child);
    const held = child.metadata.deletionTimestamp ? child : await work.remove(cache, child);
    if (held) reportHeld(work, held);
  };
  await Promise.all(children.map((child) => work.report.attempt(() => remove(child))));
}

function reportHeld({ report }: Work, child: KubeObject): void {
  const finalizers = child.metadata.finalizers?.join(', ') ?? 'its grace period';
  report.add({ reason: 'Progressing', message: `${nameOf(child)} is being removed, and is held by ${finalizers}.` });
}

/** The types in a record that no composition creates any more, and that are therefore not watched. */
export function unwatchedTypes({ services }: Work, types: readonly string[]): string[] {
  return types.filter((type) => !services.caches.children.has(type));
}

/** Deletes the owner's children of a type that the platform no longer creates, by a live list. Returns whether all are gone. */
export async function sweep(
  work: Work,
  namespace: string,
  type: string,
  except?: ReadonlySet<string>,
): Promise<boolean> {
  const { client, caches } = work.services;
  const resource = caches.children.get(type)?.resource ?? resourceNamed(type);
  try {
    const listed = await client.list(resource, { namespace, labelSelector: MANAGED }, work.signal, ownChild);
    const own = listed.filter(
      (child) => markedOwner(child) === work.key && !carriesGrants(child) && !except?.has(childKey(child)),
    );
    const remove = async (child: KubeObject): Promise<KubeObject | undefined> => {
      const { metadata } = child;
      return metadata.deletionTimestamp ? child : client.delete(resource, metadata, { uid: metadata.uid }, work.signal);
    };
    const held = (await Promise.all(own.map(remove))).filter((child) => child !== undefined);
    for (const child of held) reportHeld(work, child);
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
