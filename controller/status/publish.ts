import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../apis/object.ts';
import type { Condition } from '../../apis/status.ts';
import type { Cache } from '../kube/cache.ts';
import type { Work } from '../work.ts';
import { isInFlux } from './access.ts';
import { conditionsOf, type Standing } from './conditions.ts';
import { warn, warnOfRepair } from './events.ts';

interface Observed extends KubeObject {
  status?: { conditions?: Condition[]; revision?: string };
}

export interface Publication {
  readonly settled: Standing['settled'];
  /** The fields of the status beside its conditions. */
  details(stalled: boolean): object;
}

/**
 * The one exit of every pass: stores conditions and `observedGeneration` together, if anything in them is news.
 * Returns the status if it is now the stored one.
 */
export async function publish<T extends Observed>(
  work: Work,
  cache: Cache<T>,
  object: T,
  publication: Publication,
): Promise<T['status']> {
  const { report, services } = work;
  const { generation } = object.metadata;
  const standing = { generation, problems: report.problems, settled: publication.settled };
  const { conditions, stalled, stallsAt } = conditionsOf(object.status?.conditions, standing, services.clock.now());
  report.wakeAt(stallsAt, 'backlog');
  const status = JSON.parse(
    JSON.stringify({ observedGeneration: generation, conditions, ...publication.details(stalled) }),
  );
  // A binding that changed under the pass has already asked for the next one.
  const conclusive = report.problems.length > 0 || !(report.inconclusive || isInFlux(status.access));
  // A new revision alone is no news: a bundle that changes nothing writes nothing.
  const changed = !isDeepStrictEqual({ ...status, revision: undefined }, { ...object.status, revision: undefined });
  const { failing } = report;
  const write = (): Promise<T> => work.patch(cache, object, [{ op: 'add', path: '/status', value: status }], 'status');
  const stored = conclusive && (!changed || (await report.attempt(write)) !== undefined);

  for (const repair of report.repairs) await warnOfRepair(work, object, repair);
  const [{ reason = '', message = '' } = {}] = conditions;
  const newlyStalled = stalled && stored && message !== object.status?.conditions?.[0]?.message;
  if (failing || newlyStalled) await warn(work, object, reason, message);
  return stored ? status : undefined;
}
