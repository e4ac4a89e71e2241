import type { Request } from '../../apis/request.ts';
import { readSubject } from '../../apis/subject.ts';
import { hasPassed } from '../../apis/time.ts';
import { grantKey } from '../../engine/grants.ts';
import { asksToBeExpired } from '../../engine/lifetime.ts';
import type { Priority } from '../runtime/loop.ts';

const SOON_MS = 600_000;

/** Where a request belongs in the queue: at the front if its pass is likely to remove access. No rule is run for this. */
export function urgencyOf(request: Request, before: Request | undefined, now: number): Priority {
  const { metadata, status, spec } = request;
  if (metadata.deletionTimestamp) return 'removal';
  const bound = (status?.access ?? []).filter(({ state }) => state === 'Granted' || state === 'Removing');
  const lapsed = bound.some(
    ({ until, state }) => state === 'Removing' || (until !== undefined && hasPassed(until, now)),
  );
  if (lapsed || (bound.length > 0 && spec && asksToBeExpired(request, now))) return 'removal';
  if (status?.observedGeneration === metadata.generation) {
    // Only a pass sets the timer for what is about to lapse.
    const ends = [status?.expiresAt, ...bound.map(({ until }) => until)];
    return ends.some((end) => end !== undefined && hasPassed(end, now + SOON_MS)) ? 'edit' : 'backlog';
  }

  const wanted = new Set(keysOf(spec?.access, now));
  const held = [
    ...keysOf(
      bound.filter(({ standing }) => !standing),
      now,
    ),
    ...keysOf(before?.spec?.access, now),
  ];
  const promoted = spec?.tier === 'production' && before?.spec?.tier !== 'production' && held.length > 0;
  return promoted || held.some((key) => !wanted.has(key)) ? 'removal' : 'edit';
}

/** The kind of change to a request. Each kind has its own turn in the queue. */
export function causeOf(before: Request | undefined, after: Request | undefined): string {
  if (!after || after.metadata.deletionTimestamp) return 'deletion';
  return before ? 'edit' : 'creation';
}

function keysOf(entries: readonly { role: string; until?: string }[] | undefined, now: number): string[] {
  return (Array.isArray(entries) ? entries : []).flatMap((entry) => {
    const subject = readSubject(entry);
    const inForce = subject && (entry.until === undefined || !hasPassed(entry.until, now));
    return inForce ? [grantKey({ subject, role: entry.role })] : [];
  });
}
