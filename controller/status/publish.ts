import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../apis/object.ts';
import type { Condition } from '../../apis/status.ts';
import { isInFlux } from '../../engine/status/access.ts';
import { conditionsOf } from '../../engine/status/conditions.ts';
import type { Statement } from '../../engine/status/owner.ts';
import type { Cache } from '../kube/cache.ts';
import type { Work } from '../work.ts';
import { warn, warnOfRepair } from './events.ts';

interface Observed extends KubeObject {
  status?: { conditions?: Condition[]; revision?: string };
}

/**
 * The one exit of every reconcile: stores conditions and `observedGeneration` together, if anything in them is news.
 * `stored` is the status if it is now the stored one. `refused`: the server would not take it.
 */
export async function publish<T extends Observed>(
  work: Work,
  cache: Cache<T>,
  object: T,
  statement: Statement,
): Promise<{ stored?: T['status']; refused: boolean }> {
  const { report, services } = work;
  const { generation } = object.metadata;
  const standing = { generation, problems: statement.problems, settled: statement.settled };
  const { conditions, stalled, stallsAt } = conditionsOf(object.status?.conditions, standing, services.clock.now());
  report.wakeAt(stallsAt, 'backlog');
  const status = JSON.parse(
    JSON.stringify({ observedGeneration: generation, conditions, ...statement.details(stalled) }),
  );
  // A binding that changed under the pass has already asked for the next one.
  const conclusive = statement.problems.length > 0 || !(report.inconclusive || isInFlux(status.access));
  // A new revision alone is no news: a bundle that changes nothing writes nothing.
  const changed = !isDeepStrictEqual({ ...status, revision: undefined }, { ...object.status, revision: undefined });
  const { failing } = report;
  const write = (): Promise<T> => work.patch(cache, object, [{ op: 'add', path: '/status', value: status }], 'status');
  const stored = conclusive && (!changed || (await report.attempt(write)) !== undefined);

  for (const repair of report.repairs) await warnOfRepair(work, object, repair);
  const [{ reason = '', message = '' } = {}] = conditions;
  const newlyStalled = stalled && stored && message !== object.status?.conditions?.[0]?.message;
  if (failing || newlyStalled) await warn(work, object, reason, message);
  return { stored: stored ? status : undefined, refused: conclusive && !stored && report.failing };
}
