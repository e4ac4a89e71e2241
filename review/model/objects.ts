import { ownerKey } from '../../apis/marks.ts';
import { SECRETS } from '../../apis/resources.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { ManagedObject, RetainedLine } from '../report.ts';
import type { Focus } from './focus.ts';

/** Berth's objects, each with the last outside change that Berth reverted on it. */
export function managedObjects(inventory: Inventory, focus: Focus): ManagedObject[] {
  const objects = inventory.managed
    .filter(({ request, namespace }) => focus.covers(request, namespace))
    .map((managed) => {
      const repair = inventory.owners.get(ownerKey(managed.request))?.status?.lastRepair;
      const { object, ...takenBack } = repair ?? { at: '' };
      return object === managed.object && focus.inPeriod(takenBack.at) ? { ...managed, takenBack } : managed;
    });
  return sortedBy(objects, ({ request, namespace, object }) => [request.team, namespace, object]);
}

export function retainedLines(inventory: Inventory, focus: Focus): RetainedLine[] {
  const retained = [...focus.places.values()].filter(
    ({ state, request }) => state === 'retained' && request.kind !== 'Team',
  );
  return sortedBy(retained, ({ name }) => [name]).map(({ name: namespace, request }) => {
    const { record, dependents = [] } = inventory.namespaces.get(namespace) ?? {};
    const names = new Map([...(inventory.contents.get(namespace) ?? [])].map(([kind, some]) => [kind, new Set(some)]));
    names.set(SECRETS.kind, secretsIn(inventory, namespace));
    names.get('ServiceAccount')?.delete('default');
    for (const { owner } of dependents) names.getOrInsert(owner.kind, new Set()).add(owner.name);
    const holds = sortedBy(names, ([kind]) => [kind]).flatMap(([kind, all]) =>
      all.size ? [[kind, [...all].sort()]] : [],
    );
    return { namespace, request, reserved: record?.reserved, holds: Object.fromEntries(holds) };
  });
}

/** The known Secrets of a namespace: those listed or referred to, and those that a record names. */
export function secretsIn({ contents, namespaces }: Inventory, namespace: string): Set<string> {
  const { record, dependents = [] } = namespaces.get(namespace) ?? {};
  const recorded = [record, ...dependents].flatMap((each) => each?.outside ?? []).map(({ secret }) => secret);
  return new Set([...(contents.get(namespace)?.get(SECRETS.kind) ?? []), ...recorded]);
}
