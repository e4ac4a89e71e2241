import { parseTime } from '../../apis/time.ts';
import { isRestored } from '../../engine/fields.ts';
import type { Work } from '../work.ts';

const RESTORE_GRACE_MS = 120_000;

/**
 * A backup is loaded in any order, so for a while a restored namespace may lack its request or its Team. This says
 * whether that while still lasts, and asks for a pass at its end.
 */
export function isBeingRestored(work: Work): boolean {
  const { caches } = work.services;
  const objects = [...caches.namespaces.find('owner', work.key), ...caches.bindings.find('owner', work.key)];
  const loaded = objects.filter(isRestored).map(({ metadata }) => parseTime(metadata.creationTimestamp) ?? 0);
  const end = Math.max(0, ...loaded) + RESTORE_GRACE_MS;
  if (end > work.now) work.report.wakeAt(end, 'removal');
  return end > work.now;
}
