import { digest } from '../apis/digest.ts';
import { MARK_PREFIX, ownerKey, ownerOf } from '../apis/marks.ts';
import type { OwnerRecord } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { parseDuration, parseTime } from '../apis/time.ts';

/**
 * A restore gives a request a new creation time, so one with a lifetime carries its first in this annotation. The key
 * names the request, so that a copy under another name starts afresh.
 */
export function filedKey(request: Request): string {
  return `${MARK_PREFIX}filed-${digest(ownerKey(ownerOf(request)))}`;
}

/** When the request asks to expire. An expiry that cannot be read does nothing. */
export function requestedExpiry(request: Request, now: number): number | undefined {
  const { spec, metadata } = request;
  const lifetime = parseDuration(spec.expiresAfter);
  if (lifetime === undefined) return parseTime(spec.expiresAt);
  const created = parseTime(metadata.creationTimestamp) ?? now;
  return Math.min(created, parseTime(metadata.annotations?.[filedKey(request)]) ?? created) + lifetime;
}

export function asksToBeExpired(request: Request, now: number): boolean {
  return (requestedExpiry(request, now) ?? Number.POSITIVE_INFINITY) <= now;
}

/** Only an accepted expiry counts, and that is the one in the record. */
export function hasExpired(record: OwnerRecord | undefined, now: number): boolean {
  return (parseTime(record?.expiresAt) ?? Number.POSITIVE_INFINITY) <= now;
}

/** What stays on the namespace once its request has ended. A request that picks it up starts from safe values. */
export function retainedRecord(record: OwnerRecord): OwnerRecord {
  return { ...record, state: 'retained', deletionPolicy: 'Retain', expiresAt: undefined, outside: undefined };
}
