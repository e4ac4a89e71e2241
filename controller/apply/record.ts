import type { KubeObject } from '../../apis/object.ts';
import { toJsonPointer } from '../../apis/path.ts';
import { guestRecordKey, type OwnerRecord, readRecord } from '../../apis/record.ts';
import { namespaceOf, sameRecord } from '../../engine/acceptance.ts';
import { diff } from '../../engine/diff.ts';
import { berthEntry } from '../../engine/fields.ts';
import type { JsonPatch, Work } from '../work.ts';
import { reportRepair } from './object.ts';

/** Where a record is kept. `live` is undefined for a namespace that is still to be claimed. */
export interface Site {
  readonly name: string;
  readonly live: KubeObject | undefined;
  readonly hosted: boolean;
}

/** Stores an owner's record. For a namespace's own owner that also claims it, and repairs its labels. */
export async function writeRecord(work: Work, { name, live, hosted }: Site, record: OwnerRecord): Promise<KubeObject> {
  if (hosted && live) return writeGuestRecord(work, live, record);
  const stored = readRecord(live);
  // The same record in another key order is no reason to write.
  const wanted = namespaceOf(name, stored && sameRecord(stored, record) ? stored : record);
  const change = diff(wanted, live);
  if (live && change.type === 'none') return live;
  const written = await work.apply(work.services.caches.namespaces, wanted, live, true);
  const adopted = !stored && !(live && berthEntry(live));
  if (live && !adopted && change.type === 'update') reportRepair(work, live, change.foreign);
  return written;
}

/** Without a record, this forgets the guest. Guests do not wait for each other, so only the UID is a precondition. */
export async function writeGuestRecord(
  work: Work,
  live: KubeObject,
  record: OwnerRecord | undefined,
): Promise<KubeObject> {
  const key = guestRecordKey(work.owner);
  if (sameRecord(readRecord(live, key), record)) return live;
  const { client, caches } = work.services;
  const path = toJsonPointer(['metadata', 'annotations', key]);
  const patch: JsonPatch = [
    { op: 'test', path: '/metadata/uid', value: live.metadata.uid },
    record ? { op: 'add', path, value: JSON.stringify(record) } : { op: 'remove', path },
  ];
  const { resource } = caches.namespaces;
  return caches.namespaces.write(live.metadata, () =>
    client.patch(resource, live.metadata, patch, { manager: work.manager }, work.signal),
  );
}
