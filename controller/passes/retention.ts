import { parseTime } from '../../apis/time.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';

const DAY_MS = 86_400_000;

/** Deletes the Revocations that are past their retention, and sleeps until the next one is. */
export async function retentionPass(
  { caches, client, clock, platform }: Services,
  { signal }: PassContext,
): Promise<Outcome> {
  const { revocations } = caches;
  const retention = platform.revocationRetentionDays * DAY_MS;
  const now = clock.now();
  // No Revocation that is written from now on can be due before this.
  let next = now + retention;
  for (const revocation of [...revocations.list()]) {
    const { metadata, spec } = revocation;
    // By its own date, not its creation: a restore must not make it young again.
    const due = (parseTime(spec.verifiedAt) ?? now) + retention;
    if (due > now) next = Math.min(next, due);
    else
      await revocations.remove(revocation, () =>
        client.delete(revocations.resource, metadata, { uid: metadata.uid ?? '' }, signal),
      );
  }
  return { type: 'done', wake: { at: next, priority: 'backlog' } };
}
