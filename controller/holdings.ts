import type { KubeObject } from '../apis/object.ts';
import { allRecords, guestRecordKey, type OwnerRecord, readRecord } from '../apis/record.ts';
import type { Work } from './work.ts';

/** A namespace that has a record of an owner. A request that was filed again differently can have several. */
export interface Holding {
  readonly namespace: KubeObject;
  readonly record: OwnerRecord;
  readonly hosted: boolean;
}

export function holdingsOf({ services, key, owner }: Work): Holding[] {
  return services.caches.namespaces.find('owner', key).flatMap((namespace) => {
    const asGuest = readRecord(namespace, guestRecordKey(owner));
    const record = asGuest ?? allRecords(namespace)[0];
    return record ? [{ namespace, record, hosted: asGuest !== undefined }] : [];
  });
}
