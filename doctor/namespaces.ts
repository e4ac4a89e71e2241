import { LABELS, MANAGED } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import type { Request } from '../apis/request.ts';
import { NAMESPACES } from '../apis/resources.ts';
import { blockersOf } from '../engine/objects/readiness.ts';
import { some } from '../output/text.ts';
import { type Diagnosis, type Examination, FINISH_FINALIZER } from './diagnosis.ts';
import type { Scope } from './scope.ts';

/** Finds Berth's namespaces whose deletion waits for someone else's finalizer, on them or on an object inside. */
export async function checkNamespaces(
  examination: Examination,
  scope: Scope,
  requests: Request[],
): Promise<Diagnosis[]> {
  const namespaces = await terminating(examination, scope, requests);
  return namespaces.flatMap((namespace) => {
    const { name } = namespace.metadata;
    const blockers = blockersOf(namespace);
    if (blockers.length === 0) return [];
    return {
      code: 'ForeignFinalizer',
      subject: `Namespace ${name}`,
      problem: `Its deletion waits for the finalizer ${some(blockers)}, on it or on an object in it.`,
      fix: `${FINISH_FINALIZER} kubectl describe namespace ${name} lists what is left.`,
    };
  });
}

async function terminating(
  { client, signal }: Examination,
  { team, name }: Scope,
  requests: Request[],
): Promise<KubeObject[]> {
  if (name === undefined) {
    const labelSelector = team ? `${MANAGED},${LABELS.team}=${team}` : MANAGED;
    return client.list(NAMESPACES, { labelSelector, fieldSelector: 'status.phase=Terminating' }, signal);
  }
  const names = new Set(requests.flatMap(({ status }) => status?.namespace ?? []));
  const namespaces = await Promise.all([...names].map((each) => client.get(NAMESPACES, { name: each }, signal)));
  return namespaces.flatMap((namespace) => (namespace?.metadata.deletionTimestamp ? namespace : []));
}
