import { ANNOTATIONS, describeOwner, ownerOf } from '../../apis/marks.ts';
import { valueAt } from '../../apis/path.ts';
import type { Request } from '../../apis/request.ts';
import { EVENTS } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { hasPassed } from '../../apis/time.ts';
import { isApiError } from '../../controller/kube/errors.ts';
import { count } from '../output/text.ts';
import type { Diagnosis, Examination } from './diagnosis.ts';
import type { Scope } from './scope.ts';

/** The controller tries a refused write again every minute, and renews its Event each time. */
const EVENT_IS_CURRENT_MS = 150_000;

export const stateOf = ({ status }: Request): string | undefined => status?.rollout?.state;

/** Names the requests that hold a rollout up. `moving` are the UIDs of those that were Moving a moment ago too. */
export async function checkRollout(
  examination: Examination,
  scope: Scope,
  requests: readonly Request[],
  moving: ReadonlySet<unknown>,
): Promise<Diagnosis[]> {
  const waiting = requests.filter((request) => stateOf(request) === 'Waiting').length;
  const behind = waiting > 0 ? `, with ${count(waiting, 'request')} waiting` : '';
  const unwritable = waiting > 0 ? await blockedByStatus(examination, scope) : new Set();
  return requests.flatMap((request): Diagnosis[] => {
    const { status, metadata } = request;
    const { reason, message } = findCondition(status, 'Ready') ?? {};
    const subject = describeOwner(ownerOf(request));
    const skip = `To go on without it: kubectl annotate namespace ${status?.namespace} ${ANNOTATIONS.skipWaves}=true`;
    if (stateOf(request) === 'Broken') {
      const problem = `The platform change broke it and halted at the ${status?.rollout?.tier} wave${behind}. ${reason}: ${message}`;
      return [
        {
          code: 'RolloutHalted',
          subject,
          problem,
          fix: `Deliver a mended platform, or the previous one. berth plan shows what a platform would change. ${skip}`,
        },
      ];
    }
    const stuck = waiting > 0 && stateOf(request) === 'Moving' && moving.has(metadata.uid);
    if (!stuck && !unwritable.has(metadata.uid)) return [];
    const why = stuck ? `${reason}: ${message}` : 'The API server refuses writes to its status.';
    return [
      {
        code: 'RolloutWaiting',
        subject,
        problem: `The rollout waits for it${behind}. ${why}`,
        fix: `Wait, or mend the cause. ${skip}`,
      },
    ];
  });
}

/** A status that cannot be written cannot say so, so the controller says it in an Event. */
async function blockedByStatus({ client, signal }: Examination, { team }: Scope): Promise<Set<unknown>> {
  const events = await client
    .list(EVENTS, { namespace: team, fieldSelector: 'reason=BlocksRollout' }, signal)
    .catch((error) => {
      if (!isApiError(error, 403)) throw error;
      return [];
    });
  const current = events.filter(({ lastTimestamp }) => !hasPassed(lastTimestamp, Date.now() - EVENT_IS_CURRENT_MS));
  return new Set(current.map((event) => valueAt(event, ['involvedObject', 'uid'])));
}
