import type { NetworkPolicy } from '../../apis/network-policy.ts';
import type { KubeObject, Resource } from '../../apis/object.ts';
import type { Binding, RbacRole, RbacRule } from '../../apis/rbac.ts';
import {
  CLUSTER_ROLES,
  LIMIT_RANGES,
  NETWORK_POLICIES,
  QUOTAS,
  ROLE_BINDINGS,
  ROLES,
  resourceNamed,
} from '../../apis/resources.ts';
import { isApiError } from '../../controller/kube/errors.ts';
import type { Reading } from '../fleet/snapshot.ts';

const CONSUMERS = [
  'v1/Pod',
  'v1/PersistentVolumeClaim',
  'apps/v1/Deployment',
  'apps/v1/StatefulSet',
  'batch/v1/CronJob',
].map(resourceNamed);

/** What one namespace holds today. */
export interface Survey {
  readonly namespace: KubeObject;
  readonly bindings: readonly Binding[];
  readonly policies: readonly NetworkPolicy[];
  /** Its own quotas and limit ranges. */
  readonly limits: readonly KubeObject[];
  /** Whatever counts against a quota, or makes what does. */
  readonly consumers: readonly KubeObject[];
  /** The kinds of consumer that the caller may not list. */
  readonly unread: readonly string[];
  rulesOf(role: Binding['roleRef']): readonly RbacRule[];
}

export async function readClusterRoles({ client, signal }: Reading): Promise<RbacRole[]> {
  return client.list<RbacRole>(CLUSTER_ROLES, {}, signal);
}

export async function survey(
  { client, signal }: Reading,
  namespace: KubeObject,
  clusterRoles: readonly RbacRole[],
): Promise<Survey> {
  const list = <T extends KubeObject>(resource: Resource): Promise<T[]> =>
    client.list<T>(resource, { namespace: namespace.metadata.name }, signal);
  const ifAllowed = (resource: Resource): Promise<KubeObject[] | undefined> =>
    list(resource).catch((error: unknown) => {
      if (isApiError(error, 403)) return undefined;
      throw error;
    });
  const [bindings, roles, policies, limits, consumers] = await Promise.all([
    list<Binding>(ROLE_BINDINGS),
    list<RbacRole>(ROLES),
    list<NetworkPolicy>(NETWORK_POLICIES),
    Promise.all([QUOTAS, LIMIT_RANGES].map(list)),
    Promise.all(CONSUMERS.map(ifAllowed)),
  ]);
  return {
    namespace,
    bindings,
    policies,
    limits: limits.flat(),
    consumers: consumers.flatMap((objects) => objects ?? []),
    unread: CONSUMERS.filter((_, index) => !consumers[index]).map(({ plural }) => plural),
    rulesOf: ({ kind, name }) =>
      (kind === CLUSTER_ROLES.kind ? clusterRoles : roles).find(({ metadata }) => metadata.name === name)?.rules ?? [],
  };
}
