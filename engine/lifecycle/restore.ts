import { type Owner, ownerKey } from '../../apis/marks.ts';
import { NAMESPACES, ROLE_BINDINGS } from '../../apis/resources.ts';
import { parseTime } from '../../apis/time.ts';
import { type Facts, objectsAt } from '../facts.ts';
import { isRestored } from '../fields.ts';

const RESTORE_GRACE_MS = 120_000;

/**
 * A backup is loaded in any order, so for a while a restored namespace may lack its request, its Team or an exception.
 * This is when that while ends, or undefined if it has.
 */
export function restoreEndsAt(facts: Facts, owner: Owner): number | undefined {
  const objects = [NAMESPACES, ROLE_BINDINGS].flatMap((type) =>
    objectsAt(facts, type, facts.owned(type, ownerKey(owner))),
  );
  const loaded = objects.filter(isRestored).map(({ metadata }) => parseTime(metadata.creationTimestamp) ?? 0);
  const end = Math.max(0, ...loaded) + RESTORE_GRACE_MS;
  return end > facts.now ? end : undefined;
}
