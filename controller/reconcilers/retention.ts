import type { Revocation } from '../../apis/revocation.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { dateOf } from '../watch/oldest-revocation.ts';

const DAY_MS = 86_400_000;
/** A list of 36,000 Revocations is read at most once an hour. */
const PAUSE_PER_REVOCATION_MS = 100;

/** Deletes the Revocations that are past their retention, and sleeps until the next one is. */
export async function retentionPass(services: Services, { signal }: PassContext): Promise<Outcome> {
  const { caches, clock, platform } = services;
  const oldest = caches.oldestRevocation;
  const retention = platform.revocationRetentionDays * DAY_MS;
  const due = (): number => Math.max(oldest.verifiedAt + retention, oldest.pausedUntil);
  if (due() <= clock.now()) {
    const before = oldest.verifiedAt;
    oldest.verifiedAt = Number.POSITIVE_INFINITY;
    try {
      const kept = await prune(services, clock.now() - retention, signal);
      oldest.pausedUntil = clock.now() + kept * PAUSE_PER_REVOCATION_MS;
    } catch (error) {
      oldest.verifiedAt = Math.min(oldest.verifiedAt, before);
      throw error;
    }
  }
  return { type: 'done', wake: { at: due(), priority: 'backlog' } };
}

/** Deletes the Revocations up to a date. Returns how many are left. */
async function prune({ caches, client }: Services, until: number, signal: AbortSignal): Promise<number> {
  const { resource } = caches.revocations;
  let kept = 0;
  const ifDue = (revocation: Revocation): { name: string; uid?: string } | undefined => {
    const { name, uid } = revocation.metadata;
    if (dateOf(revocation) <= until) return { name, uid };
    caches.oldestRevocation.note(dateOf(revocation));
    kept++;
    return undefined;
  };
  for await (const { items } of client.pages(resource, {}, signal, ifDue)) {
    for (const { name, uid } of items) await client.delete(resource, { name }, { uid }, signal);
  }
  return kept;
}
