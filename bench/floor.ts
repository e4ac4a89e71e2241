import { FINALIZER } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import type { Request } from '../apis/request.ts';
import { formatTime } from '../apis/time.ts';
import type { KubeClient } from '../kube/client.ts';
import { ENVIRONMENTS, NEVER, type Rig } from './rig.ts';
import type { Rendering } from './workload.ts';

const manager = 'berth/environment';

/**
 * Replays the writes that Berth makes for one request, in the same order and as the same account, with no controller.
 */
export async function replay(
  rig: Rig,
  berth: KubeClient,
  { request, namespace, guardrails, bindings }: Rendering,
): Promise<void> {
  const apply = (object: KubeObject): Promise<KubeObject> => rig.apply(object, berth, manager);
  const add = (path: string, value: unknown, subresource?: string): Promise<KubeObject> =>
    berth.patch(ENVIRONMENTS, request.metadata, [{ op: 'add', path, value }], { manager, subresource }, NEVER);

  await rig.apply(request);
  await add('/metadata/finalizers', [FINALIZER]);
  const created = await apply(namespace);
  await Promise.all(guardrails.map(apply));
  await Promise.all(bindings.map(apply));
  await add('/status', readyStatus(request, created), 'status');
}

function readyStatus({ spec }: Request, { metadata }: KubeObject): object {
  const now = formatTime(Date.now());
  const ready = { type: 'Ready', status: 'True', reason: 'Reconciled', observedGeneration: 1, lastTransitionTime: now };
  return {
    observedGeneration: 1,
    conditions: [{ ...ready, message: `Everything is in place in the namespace ${metadata.name}.` }],
    namespace: metadata.name,
    namespaceUid: metadata.uid,
    revision: 'bench',
    access: spec.access?.map((grant) => ({ ...grant, state: 'Granted', since: now })),
  };
}
