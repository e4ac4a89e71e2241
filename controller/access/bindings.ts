import type { Ref } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { claimsByName } from '../../engine/access-plan.ts';
import { carriesGrants, isNamedFor } from '../../engine/bindings.ts';
import type { Work } from '../work.ts';

/** The bindings that carry an owner's grants: those with its mark, and in its namespace those with its names. */
export function ownBindings({ services: { caches, exists }, key }: Work, wanted: WantedAccess): Binding[] {
  const { bindings, namespaces } = caches;
  const marked = bindings.find('owner', key).filter(carriesGrants);
  const isMarked = ({ namespace, name }: Ref): boolean =>
    marked.some(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
  const facts = { exists, namespace: (name: string) => namespaces.get({ name }) };
  const named = (wanted.namespace === undefined ? [] : bindings.refs('namespace', wanted.namespace))
    .filter((ref) => isNamedFor(ref.name, wanted.owner, wanted.hosted) && !isMarked(ref))
    .flatMap((ref) => bindings.get(ref) ?? []);
  return [...marked, ...named.filter((binding) => claimsByName(wanted, binding, facts))];
}

/** Brings the cache up to a live list, so that a teardown misses no binding that the watch has yet to bring. */
export async function relistBindings({ services, context }: Work, namespace: string): Promise<true> {
  const { bindings } = services.caches;
  const ifOwn = (binding: Binding): Binding | undefined => (carriesGrants(binding) ? binding : undefined);
  const listed = await services.client.list(bindings.resource, { namespace }, context.signal, ifOwn);
  const unseen = listed.filter(
    ({ metadata }) => bindings.get(metadata)?.metadata.resourceVersion !== metadata.resourceVersion,
  );
  await Promise.all(unseen.map(({ metadata }) => bindings.refresh(metadata, context.signal)));
  return true;
}
