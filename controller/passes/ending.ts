import type { Ending } from '../../engine/ending.ts';
import { asksToBeExpired } from '../../engine/lifetime.ts';
import type { Situation } from '../../engine/situation.ts';
import { holdingsOf } from '../holdings.ts';
import { closeOutside } from '../outside/close.ts';
import type { Work } from '../work.ts';
import { confirmRequest, meansToDestroy } from './intent.ts';
import type { Job, Result } from './job.ts';
import { type Teardown, tearDown } from './teardown.ts';

/** Reads live whether those who decide mean a holding's data to be destroyed. */
function destroyer(work: Work, { request, host, namespace }: Situation, { deciders }: Ending): Teardown['destroys'] {
  return async (holding) => {
    // Even a guest that is retained loses objects, so its end is not taken on a cache's word either.
    if (holding.hosted) await Promise.all([request, host?.request].map((each) => each && confirmRequest(work, each)));
    const elsewhere = holding.namespace.metadata.name !== namespace && !holding.hosted;
    if (deciders === 'nobody' || elsewhere) return false;
    const hostAgrees = deciders === 'itself' || (await meansToDestroy(work, host?.request, host?.record));
    return hostAgrees && meansToDestroy(work, request, holding.record);
  };
}

export const EXPIRED = {
  type: 'Expired',
  message: 'The request has expired, and its access is removed. A later expiry revives it.',
} as const;

/** Tears a request down. One that was deleted is then let go; any other stays, and says why it holds nothing. */
export async function end({ work, held, situation, wanted }: Omit<Job, 'revoked'>, ending: Ending): Promise<Result> {
  const { report, services } = work;
  services.ledger.release(work.key);
  const recordLost = holdingsOf(work).length === 0 && situation.request.status?.namespaceUid !== undefined;
  await tearDown(work, wanted, { why: ending.why, destroys: destroyer(work, situation, ending) });
  if (recordLost) {
    const closing = {
      ...ending.why,
      namespace: situation.request.status?.namespace ?? situation.namespace,
      destroy: false,
    };
    for (const { name } of situation.composition.outsideSystems) closeOutside(work, { system: name }, closing);
  }
  const forgotten = report.clean && { namespaceUid: undefined, outputs: undefined, notReady: undefined };
  const learnt = { rollout: undefined, ...forgotten };
  if (ending.why.cause !== 'RequestDeleted') return { learnt, settled: whileEnded(work, situation, ending) };
  if (report.clean) await report.attempt(() => held.letGo());
  return { learnt, released: report.clean };
}

function whileEnded({ report, now }: Work, { request, host, obstacle }: Situation, { why }: Ending): Result['settled'] {
  const withHost = why.cause === 'HostEnded';
  if (withHost && host?.ended === 'deleted') {
    if (obstacle) report.add(obstacle);
    return undefined;
  }
  // Its extension was refused, and the next pass says why.
  if (!withHost && !asksToBeExpired(request, now) && report.clean) report.again();
  // Waiting for a namespace to go must not fail a deploy either.
  const waits = report.problems.every(({ reason }) => reason === 'Deleting') ? report.problems.splice(0) : [];
  const cause = withHost
    ? 'The request that this one lives in has expired. Reviving that revives this.'
    : EXPIRED.message;
  return { ...EXPIRED, message: [cause, ...waits.map(({ message }) => message)].join(' ') };
}
