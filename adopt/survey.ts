import type { NetworkPolicy } from '../apis/network-policy.ts';
import type { KubeObject, Resource } from '../apis/object.ts';
import type { Binding, RbacRole, RbacRule } from '../apis/rbac.ts';
import {
  AUTOSCALERS,
  CLUSTER_ROLES,
  LIMIT_RANGES,
  NETWORK_POLICIES,
  QUOTAS,
  ROLE_BINDINGS,
  ROLES,
  resourceNamed,
  typeOf,
} from '../apis/resources.ts';
import { Discovery, type ServedResource } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import type { Reading } from '../plan/read.ts';

const CONSUMERS = [
  'v1/Pod',
  'v1/PersistentVolumeClaim',
  'apps/v1/Deployment',
  'apps/v1/StatefulSet',
  'batch/v1/CronJob',
]
  .map(resourceNamed)
  .concat(AUTOSCALERS);

/** Network plug-ins' own policies. A NetworkPolicy that allows a path can open what one of these keeps closed. */
const OTHER_POLICIES = [
  'cilium.io/v2/CiliumNetworkPolicy',
  'cilium.io/v2/CiliumClusterwideNetworkPolicy',
  'crd.projectcalico.org/v1/NetworkPolicy',
  'crd.projectcalico.org/v1/GlobalNetworkPolicy',
  'crd.antrea.io/v1beta1/ClusterNetworkPolicy',
  'policy.networking.k8s.io/v1alpha1/BaselineAdminNetworkPolicy',
  'policy.networking.k8s.io/v1alpha2/ClusterNetworkPolicy',
].map(resourceNamed);

/** What one namespace holds today. */
export interface Survey {
  readonly namespace: KubeObject;
  readonly bindings: readonly Binding[];
  readonly policies: readonly NetworkPolicy[];
  /** The types of other network policies that may cover it: some exist, or the caller may not list them. */
  readonly otherPolicies: readonly string[];
  /** Its own quotas and limit ranges. */
  readonly limits: readonly KubeObject[];
  /** The objects that count against a quota, and the workloads and autoscalers that create them. */
  readonly consumers: readonly KubeObject[];
  /** The kinds of consumer that the caller may not list. */
  readonly unread: readonly string[];
  rulesOf(role: Binding['roleRef']): readonly RbacRule[];
}

/** What the surveys of all namespaces share. */
export interface ClusterSurvey {
  readonly clusterRoles: readonly RbacRole[];
  readonly policyTypes: readonly ServedResource[];
}

export async function surveyCluster({ client, signal }: Reading): Promise<ClusterSurvey> {
  const discovery = new Discovery(client);
  const [clusterRoles, served] = await Promise.all([
    client.list<RbacRole>(CLUSTER_ROLES, {}, signal),
    Promise.all(OTHER_POLICIES.map(({ apiVersion, kind }) => discovery.resolve(apiVersion, kind, signal))),
  ]);
  return { clusterRoles, policyTypes: served.flatMap((resource) => resource ?? []) };
}

export async function survey(
  { client, signal }: Reading,
  namespace: KubeObject,
  { clusterRoles, policyTypes }: ClusterSurvey,
): Promise<Survey> {
  const list = <T extends KubeObject>(resource: Resource & { namespaced?: boolean }): Promise<T[]> =>
    client.list<T>(resource, resource.namespaced === false ? {} : { namespace: namespace.metadata.name }, signal);
  const ifAllowed = (resource: Resource) => list(resource).catch(ignoring(403));
  const [bindings, roles, policies, limits, consumers, others] = await Promise.all([
    list<Binding>(ROLE_BINDINGS),
    list<RbacRole>(ROLES),
    list<NetworkPolicy>(NETWORK_POLICIES),
    Promise.all([QUOTAS, LIMIT_RANGES].map(list)),
    Promise.all(CONSUMERS.map(ifAllowed)),
    Promise.all(policyTypes.map(ifAllowed)),
  ]);
  return {
    namespace,
    bindings,
    policies,
    otherPolicies: policyTypes.filter((_, index) => others[index]?.length !== 0).map(typeOf),
    limits: limits.flat(),
    consumers: consumers.flatMap((objects) => objects ?? []),
    unread: CONSUMERS.filter((_, index) => !consumers[index]).map(({ plural }) => plural),
    rulesOf: ({ kind, name }) =>
      (kind === CLUSTER_ROLES.kind ? clusterRoles : roles).find(({ metadata }) => metadata.name === name)?.rules ?? [],
  };
}

/** Something that a person should review or decide before adopting a namespace. */
export interface Decision {
  readonly topic: 'team' | 'tier' | 'adoption' | 'access' | 'network' | 'size' | 'labels' | 'policy';
  readonly message: string;
  /** The field that is drafted as UNDECIDED because of this, such as `spec.size`. */
  readonly undecided?: string;
  /** What to run once it is decided, or to find out more. */
  readonly command?: string;
}

/** One part of a draft. */
export interface Drafted<T> {
  readonly value: T;
  readonly decisions: readonly Decision[];
}

/** A decision for each message. Skips `false`, so that a list can hold `condition && message`. */
export function decisionsOn(topic: Decision['topic'], messages: readonly (string | false | undefined)[]): Decision[] {
  return messages.flatMap((message) => (message ? [{ topic, message }] : []));
}
