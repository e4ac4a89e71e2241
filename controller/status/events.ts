import { digest } from '../../apis/digest.ts';
import type { KubeObject } from '../../apis/object.ts';
import { EVENTS } from '../../apis/resources.ts';
import { parseTime } from '../../apis/time.ts';
import type { Repair } from '../../engine/lifecycle/change-set.ts';
import { shorten } from '../../engine/status/conditions.ts';
import { isApiError } from '../kube/errors.ts';
import type { Work } from '../work.ts';

interface Event extends KubeObject {
  count?: number;
  firstTimestamp?: string;
  lastTimestamp?: string;
}

const REPEAT_AFTER_MS = 2000;

/** A Warning on the request. The same one again raises its count. Events are a courtesy: a failure is only logged. */
export async function warn(
  work: Work,
  about: KubeObject,
  reason: string,
  message: string,
  quietMs = REPEAT_AFTER_MS,
): Promise<void> {
  const { services, manager, signal, context } = work;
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
      firstTimestamp: earlier?.firstTimestamp ?? work.time,
      lastTimestamp: work.time,
    };
    await services.client.apply(EVENTS, event, { manager, force: true }, signal);
  } catch (error) {
    if (!isApiError(error)) throw error;
    context.log.warn({ reason, unrecorded: error.message }, message);
  }
}

export function warnOfRepair(work: Work, about: KubeObject, { object, field, manager }: Repair): Promise<void> {
  const change = field ? `${manager ?? 'Someone'} changed ${field} of ${object}` : `Someone deleted ${object}`;
  return warn(
    work,
    about,
    'DriftRepaired',
    `${change}, which is sealed. Berth put it back. Change the request instead.`,
    0,
  );
}
