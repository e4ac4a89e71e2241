import { ANNOTATIONS, describeOwner, LABELS, MARK_PREFIX, markedOwner, ownerKey } from '../apis/marks.ts';
import { isDnsLabel } from '../apis/names.ts';
import type { KubeObject, Resource } from '../apis/object.ts';
import {
  allRecords,
  dependentRecordKey,
  dependentRecords,
  type OwnerRecord,
  type RecordedPlace,
  readRecord,
} from '../apis/record.ts';
import { GUARDRAILS, isGuardrail, NAMESPACES, ROLE_BINDINGS, resourceNamed, typeOf } from '../apis/resources.ts';
import { TEAMS } from '../apis/team.ts';
import { placeKey, placeOnRecord } from '../compositions/elsewhere.ts';
import { carriesGrants } from '../engine/access/bindings.ts';
import { isBerthManager } from '../engine/objects/fields.ts';
import { Discovery } from '../kube/discovery.ts';
import type { Session } from '../kube/listing.ts';
import { UsageError } from '../output/errors.ts';

interface Owned {
  readonly resource: Resource;
  readonly object: KubeObject;
}

/** What releasing one namespace takes. */
export interface Release {
  readonly namespace: KubeObject;
  readonly record: OwnerRecord;
  readonly guardrails: readonly Owned[];
  /** Berth's other objects in the namespace. They may contain data, so only their ownership marks are removed. */
  readonly others: readonly Owned[];
}

const WRITE = { manager: 'berth-release' };

/** Refuses a namespace that a request or Team still uses, or that anyone can still access through Berth. */
export async function planRelease(session: Session, name: string): Promise<Release> {
  const namespace = isDnsLabel(name) ? await session.client.get(NAMESPACES, { name }, session.signal) : undefined;
  if (!namespace) throw new UsageError(`There is no namespace ${name}.`);
  if (namespace.metadata.deletionTimestamp) throw new UsageError(`The namespace ${name} is being deleted.`);
  const record = readRecord(namespace);
  if (!record) throw new UsageError(`The namespace ${name} is not Berth's: there is nothing to release.`);
  const records = allRecords(namespace);
  await refuseIfInUse(session, name, records);

  const owners = new Set(records.map(({ owner }) => ownerKey(owner)));
  const types = new Set([...[...GUARDRAILS, ROLE_BINDINGS].map(typeOf), ...records.flatMap((one) => one.types ?? [])]);
  const places = [
    ...[...types].map((type) => ({ type, namespace: name })),
    ...records.flatMap((one) => one.elsewhere ?? []),
  ];
  const distinct = new Map(places.map((place) => [placeKey(placeOnRecord(place)), place]));
  const owned = (await Promise.all([...distinct.values()].map((place) => listType(session, place))))
    .flat()
    .filter(({ object }) => owners.has(markedOwner(object) ?? ''));
  const bound = owned.find(({ object }) => carriesGrants(object))?.object.metadata.name;
  if (bound) throw new UsageError(`Berth has yet to remove the binding ${bound} from ${name}. See berth doctor.`);
  const { guardrails = [], others = [] } = Object.groupBy(owned, ({ object }) =>
    isGuardrail(object) ? 'guardrails' : 'others',
  );
  return { namespace, record, guardrails, others };
}

async function refuseIfInUse(
  { client, signal }: Session,
  name: string,
  records: readonly OwnerRecord[],
): Promise<void> {
  for (const { owner, state } of records) {
    // A Team's record never changes state, so the Team itself has to be gone.
    const isTeam = owner.kind === TEAMS.kind;
    if (isTeam ? !(await client.get(TEAMS, { name: owner.name }, signal)) : state === 'retained') continue;
    const remedy = isTeam ? 'Delete the Team first.' : 'Delete that request first, with deletionPolicy: Retain.';
    throw new UsageError(`The namespace ${name} is not retained: ${describeOwner(owner)} still uses it. ${remedy}`);
  }
}

async function listType({ client, signal }: Session, { type, namespace }: RecordedPlace): Promise<Owned[]> {
  const { apiVersion, kind } = resourceNamed(type);
  const resource = await new Discovery(client).resolve(apiVersion, kind, signal);
  return resource ? (await client.list(resource, { namespace }, signal)).map((object) => ({ resource, object })) : [];
}

/**
 * Removes the record last, so that an interrupted release can be run again. If a request claims the namespace
 * meanwhile, the changed record or resource version stops the release, and the controller restores the guardrails.
 */
export async function release(
  { client, signal }: Session,
  { namespace, record, guardrails, others }: Release,
): Promise<void> {
  // First drop the guardrails from the records, or the controller would recreate them.
  const unguarded = (one: OwnerRecord): string => JSON.stringify({ ...one, fences: undefined });
  const annotations: Record<string, string> = { [ANNOTATIONS.record]: unguarded(record) };
  for (const one of dependentRecords(namespace)) annotations[dependentRecordKey(one.owner)] = unguarded(one);
  const { name, resourceVersion } = namespace.metadata;
  await client.patch(NAMESPACES, { name }, { metadata: { resourceVersion, annotations } }, WRITE, signal);
  for (const { resource, object } of guardrails)
    await client.delete(resource, object.metadata, { uid: object.metadata.uid }, signal);
  // Berth stays the manager of what it gives every such namespace, such as a pull Secret, so that an adoption finds it its own.
  for (const { resource, object } of others) {
    const patch = unmarked(object, markedOwner(object) === ownerKey(record.owner));
    await client.patch(resource, object.metadata, patch, WRITE, signal);
  }

  const current = await client.get(NAMESPACES, { name }, signal);
  if (!current) return;
  if (current.metadata.annotations?.[ANNOTATIONS.record] !== annotations[ANNOTATIONS.record]) {
    throw new UsageError(`A request has just picked the namespace ${name} up, so it was not released.`);
  }
  await client.patch(NAMESPACES, { name }, unmarked(current), WRITE, signal);
}

/** A merge patch that takes Berth's marks off an object, and its field manager too. */
function unmarked({ metadata }: KubeObject, keepManager = false): object {
  const removal = (entries: Record<string, string> = {}): Record<string, null> =>
    Object.fromEntries(
      Object.entries(entries)
        .filter(([key, value]) => key.startsWith(MARK_PREFIX) || (key === LABELS.managedBy && value === 'berth'))
        .map(([key]) => [key, null]),
    );
  const managers = metadata.managedFields?.filter((entry) => !isBerthManager(entry)) ?? [];
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: removal(metadata.labels),
      annotations: removal(metadata.annotations),
      // The server reads an empty list as "leave them", and one empty entry as "clear them".
      ...(!keepManager && { managedFields: managers.length > 0 ? managers : [{}] }),
    },
  };
}
