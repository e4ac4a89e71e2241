import type { Request } from '../../apis/request.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { wantedAccess } from '../../engine/access-plan.ts';
import { endingOf } from '../../engine/ending.ts';
import { decide } from '../../engine/evaluate.ts';
import { effectiveGrants } from '../../engine/grants.ts';
import { revoke } from '../access/revoke.ts';
import type { Cache } from '../kube/cache.ts';
import { waveAfter } from '../rollout.ts';
import { publish } from '../status/publish.ts';
import { requestDetails } from '../status/request.ts';
import type { Work } from '../work.ts';
import { end } from './ending.ts';
import { HeldRequest } from './held-request.ts';
import { gatherSituation } from './inputs.ts';
import type { Result } from './job.ts';
import { canJudge } from './resting.ts';
import { serve } from './serve.ts';

/** One pass over a request that exists: access goes first, then it is served or torn down, then the status is told. */
export async function requestPass(work: Work, cache: Cache<Request>, request: Request): Promise<void> {
  const held = new HeldRequest(work, cache, request);
  const situation = await gatherSituation(work, request);
  if (!situation) return conclude(work, held, undefined, { learnt: {} });

  const access = effectiveGrants(situation);
  const ending = endingOf(
    situation,
    () => canJudge(work, situation) && decide(situation, access).verdict.type === 'accepted',
  );
  const wanted = wantedAccess(situation, access.grants, ending?.why);
  const job = { work, held, situation, wanted };
  const unsure = ending?.unlessExtended && !canJudge(work, situation);
  if (ending && !unsure) return conclude(work, held, wanted, await end(job, ending));

  const revoked = await revoke(work, wanted);
  if (unsure) return conclude(work, held, wanted, { learnt: {} });
  const result = await serve({ ...job, revoked }, access);
  // A request that arrives expired is never served, so none of its grants is pending.
  const ended = result.settled?.type === 'Expired' ? ({ cause: 'RequestExpired' } as const) : undefined;
  return conclude(work, held, { ...wanted, ended }, result);
}

async function conclude(
  work: Work,
  held: HeldRequest,
  wanted: WantedAccess | undefined,
  result: Result,
): Promise<void> {
  const { services, key, report } = work;
  if (result.released) return services.rollout.forget(key);
  const { learnt } = result;
  const { namespace } = { ...held.current.status, ...learnt };
  const wave = 'rollout' in learnt ? learnt.rollout : services.rollout.unjudged(key, held.current);
  const status = await publish(work, held.cache, held.current, {
    settled: result.settled ?? { type: 'Ready', message: `Everything is in place in the namespace ${namespace}.` },
    details: (stalled) =>
      requestDetails(work, held.current, wanted, {
        ...learnt,
        rollout: waveAfter(wave, report.problems.length === 0, stalled),
      }),
  });
  if (status && 'rollout' in learnt) services.rollout.note(key, status.rollout, learnt.revision !== undefined);
}
