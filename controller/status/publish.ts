import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../apis/digest.ts';
import type { KubeObject } from '../../apis/object.ts';
import { EVENTS } from '../../apis/resources.ts';
import type { Condition } from '../../apis/status.ts';
import { parseTime } from '../../apis/time.ts';
import type { Repair } from '../../engine/lifecycle/change-set.ts';
import { isInFlux } from '../../engine/status/access.ts';
import { conditionsOf, shorten } from '../../engine/status/conditions.ts';
import type { Statement } from '../../engine/status/owner.ts';
import type { Cache } from '../../kube/cache.ts';
import { isApiError } from '../../kube/errors.ts';
import type { Reconcile } from '../reconcile.ts';

interface Event extends KubeObject {
  count?: number;
  firstTimestamp?: string;
  lastTimestamp?: string;
}

const REPEAT_AFTER_MS = 2000;

/** Emits a Warning Event, or raises the count of an equal one. A failure to write it is only logged. */
export async function warn(
  reconcile: Reconcile,
  about: KubeObject,
  reason: string,
  message: string,
  quietMs = REPEAT_AFTER_MS,
): Promise<void> {
  const { services, manager, signal, context } = reconcile;
  const { apiVersion, kind, metadata } = about;
  const ref = {
    namespace: metadata.namespace ?? 'default',
    name: `${metadata.name.slice(0, 200)}.${digest([metadata.uid, reason, message])}`,
  };
  try {
    const earlier = await services.client.get<Event>(EVENTS, ref, signal);
    if (services.clock.now() - (parseTime(earlier?.lastTimestamp) ?? 0) < quietMs) return;
    context.log.warn({ reason }, message);
    const event: Event = {
      apiVersion: EVENTS.apiVersion,
      kind: EVENTS.kind,
      metadata: ref,
      involvedObject: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid },
      type: 'Warning',
      reason,
      message: shorten(message),
      source: { component: 'berth' },
      count: (earlier?.count ?? 0) + 1,
      firstTimestamp: earlier?.firstTimestamp ?? reconcile.time,
      lastTimestamp: reconcile.time,
    };
    await services.client.apply(EVENTS, event, { manager, force: true }, signal);
  } catch (error) {
    if (!isApiError(error)) throw error;
    context.log.warn({ reason, unrecorded: error.message }, message);
  }
}

function warnOfRepair(reconcile: Reconcile, about: KubeObject, { object, field, manager }: Repair): Promise<void> {
  const change = field ? `${manager ?? 'Someone'} changed ${field} of ${object}` : `Someone deleted ${object}`;
  return warn(
    reconcile,
    about,
    'DriftRepaired',
    `${change}, which is sealed. Berth put it back. Change the request instead.`,
    0,
  );
}

interface Observed extends KubeObject {
  status?: { conditions?: Condition[]; revision?: string };
}

/**
 * Writes the conditions and `observedGeneration` together, if the status has changed. `stored` is the status if the
 * server now holds it. `refused` means that the server rejected the write.
 */
export async function publish<T extends Observed>(
  reconcile: Reconcile,
  cache: Cache<T>,
  object: T,
  statement: Statement,
): Promise<{ stored?: T['status']; refused: boolean }> {
  const { report, services } = reconcile;
  const { generation } = object.metadata;
  const inputs = { ...statement, generation };
  const { conditions, stalled, stallsAt } = conditionsOf(object.status?.conditions, inputs, services.clock.now());
  report.wakeAt(stallsAt, 'backlog');
  const status = JSON.parse(
    JSON.stringify({ observedGeneration: generation, conditions, ...statement.details(stalled) }),
  );
  // Skip a status whose access is in flux: the binding that changed has already queued another reconcile.
  const conclusive = statement.problems.length > 0 || !(report.inconclusive || isInFlux(status.access));
  // A new revision alone is not written, so that an upgrade which changes nothing costs no writes.
  const changed = !isDeepStrictEqual({ ...status, revision: undefined }, { ...object.status, revision: undefined });
  const { failing } = report;
  const write = (): Promise<T> =>
    reconcile.patch(cache, object, [{ op: 'add', path: '/status', value: status }], 'status');
  const stored = conclusive && (!changed || (await report.attempt(write)) !== undefined);

  for (const repair of report.repairs) await warnOfRepair(reconcile, object, repair);
  const [{ reason = '', message = '' } = {}] = conditions;
  const newlyStalled = stalled && stored && message !== object.status?.conditions?.[0]?.message;
  if (failing || newlyStalled) await warn(reconcile, object, reason, message);
  return { stored: stored ? status : undefined, refused: conclusive && !stored && report.failing };
}
