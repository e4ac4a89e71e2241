import { ownerKey } from '../../../apis/marks.ts';
import { SECRETS } from '../../../apis/resources.ts';
import { sortedBy } from '../../collections.ts';
import type { ManagedObject, RetainedLine } from '../report.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Focus } from './focus.ts';

/** Berth's objects, each with the last change that Berth took back from it. */
export function managedObjects(snapshot: Snapshot, focus: Focus): ManagedObject[] {
  const objects = snapshot.managed
    .filter(({ request, namespace }) => focus.covers(request, namespace))
    .map((managed) => {
      const { object, ...takenBack } = snapshot.owners.get(ownerKey(managed.request))?.status?.lastRepair ?? { at: '' };
      return object === managed.object && focus.inPeriod(takenBack.at) ? { ...managed, takenBack } : managed;
    });
  return sortedBy(objects, ({ request, namespace, object }) => [request.team, namespace, object]);
}

export function retainedLines(snapshot: Snapshot, focus: Focus): RetainedLine[] {
  const retained = [...focus.places.values()].filter(
    ({ state, request }) => state === 'retained' && request.kind !== 'Team',
  );
  return sortedBy(retained, ({ name }) => [name]).map(({ name: namespace, request }) => {
    const { record, guests = [] } = snapshot.namespaces.get(namespace) ?? {};
    const held = [
      ...[...(snapshot.contents.get(namespace) ?? [])].flatMap(([kind, names]) =>
        [...names].map((name) => ({ kind, name })),
      ),
      ...[...secretsIn(snapshot, namespace)].map((name) => ({ kind: SECRETS.kind, name })),
      ...guests.map(({ owner }) => owner),
    ].filter(({ kind, name }) => `${kind}/${name}` !== 'ServiceAccount/default');
    const byKind = Map.groupBy(
      sortedBy(held, ({ kind, name }) => [kind, name]),
      ({ kind }) => kind,
    );
    const holds = [...byKind].map(([kind, items]) => [kind, [...new Set(items.map(({ name }) => name))]]);
    return { namespace, request, reserved: record?.reserved, holds: Object.fromEntries(holds) };
  });
}

/** Those that were listed or referred to, and those that Berth's records say hold an outside system's credentials. */
export function secretsIn({ contents, namespaces }: Snapshot, namespace: string): Set<string> {
  const { record, guests = [] } = namespaces.get(namespace) ?? {};
  const recorded = [record, ...guests].flatMap((each) => each?.outside ?? []).map(({ secret }) => secret);
  return new Set([...(contents.get(namespace)?.get(SECRETS.kind) ?? []), ...recorded]);
}
