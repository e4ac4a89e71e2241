import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { CONTAINMENT_ROLE } from '../apis/containment.ts';
import { crdName } from '../apis/crd.ts';
import { LOCKOUTS } from '../apis/lockout.ts';
import { RBAC_PREFIX, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import type { Resource } from '../apis/object.ts';
import { POLICIES } from '../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../apis/policy-exception.ts';
import type { RbacRule } from '../apis/rbac.ts';
import {
  ACCESS_REVIEWS,
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  CRDS,
  EVENTS,
  NAMESPACES,
  PODS,
  RBAC_GROUP,
  ROLE_BINDINGS,
  ROLES,
  SECRETS,
  STORAGE_CLASSES,
} from '../apis/resources.ts';
import { REVOCATIONS } from '../apis/revocation.ts';
import { TEAMS } from '../apis/team.ts';
import { TEAM_ROLES } from '../engine/access/grants.ts';
import { CONTAINED_TYPES } from '../engine/containment/contain.ts';
import { type Platform, placesElsewhere } from '../engine/platform.ts';
import { allow, byGroup, READ } from './rules.ts';

/** All that the controller may do across the cluster: what the platform's compositions declare, and no more. */
export function controllerRules(platform: Platform): RbacRule[] {
  const { compositions } = platform;
  const on = (verbs: readonly string[], resources: readonly Resource[]): RbacRule[] => allow(verbs, byGroup(resources));
  const named = (rules: RbacRule[], names: string[]): RbacRule[] =>
    rules.map((rule) => ({ ...rule, resourceNames: [...new Set(names)] }));
  const apis = compositions.map(({ api }) => api);
  const created = compositions.flatMap(({ creates }) => creates);
  const retired = compositions.flatMap(({ retired }) => retired);
  const retiredAccounts = retired.filter(({ kind }) => kind === 'ServiceAccount');
  const bindable = [TEAM_ROLES.owner, CONTAINMENT_ROLE, ...compositions.flatMap(({ roles }) => Object.values(roles))];
  return [
    ...on([...READ, 'patch'], apis),
    ...on(READ, [TEAMS, LOCKOUTS, POLICIES, POLICY_EXCEPTIONS]),
    ...allow(['patch'], byGroup([...apis, TEAMS, LOCKOUTS, POLICIES, POLICY_EXCEPTIONS], '/status')),
    ...on([...READ, 'create', 'delete'], [REVOCATIONS]),
    ...on([...READ, 'create', 'patch', 'delete'], [NAMESPACES, ROLE_BINDINGS, ...created]),
    ...on([...READ, 'delete'], retired),
    ...rulesElsewhere(platform, undefined),
    // Kubernetes makes the default account, so Berth takes its own fields off that rather than deleting it.
    ...named(on(['patch'], retiredAccounts), ['default']),
    ...named(on(['bind'], [CLUSTER_ROLES]), bindable),
    // To prove that access is gone, and to name what still gives it.
    ...on(['create'], [ACCESS_REVIEWS]),
    ...on(READ, [CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS]),
    ...on(['get'], [ROLES]),
    // To let teams use the default class.
    ...on(READ, [STORAGE_CLASSES]),
    // Rancher demands this of whoever sets a namespace's Pod Security labels.
    ...allow(['updatepsa'], { 'management.cattle.io': ['projects'] }),
    // To tell a request that was deleted from one that went with its CRD.
    ...named(on(['get'], [CRDS]), apis.map(crdName)),
    ...on(['get', 'create', 'patch'], [EVENTS]),
    ...compositions.flatMap(({ grantsRights }) => grantsRights),
  ];
}

function rulesElsewhere({ compositions }: Platform, namespace: string | undefined): RbacRule[] {
  const there = (list: 'createsElsewhere' | 'retiredElsewhere') =>
    byGroup(compositions.flatMap((each) => each[list]).filter((place) => place.namespace === namespace));
  return [
    ...allow([...READ, 'create', 'patch', 'delete'], there('createsElsewhere')),
    ...allow([...READ, 'delete'], there('retiredElsewhere')),
  ];
}

/** The controller's rights in single namespaces: its own, and those that `createsElsewhere` names. */
export function namespacedRules(platform: Platform): Map<string, readonly RbacRule[]> {
  const others = placesElsewhere(platform).flatMap(({ namespace }) => namespace ?? []);
  return new Map([
    [SYSTEM_NAMESPACE, ELECTION_RULES],
    ...others.map((name) => [name, rulesElsewhere(platform, name)] as const),
  ]);
}

/** The controller's rights in its own namespace, for leader election. */
const ELECTION_RULES: readonly RbacRule[] = allow([...READ, 'create', 'patch'], {
  'coordination.k8s.io': ['leases'],
});

/** Bound to nobody by the install. The controller binds it to itself in a namespace while it contains that. */
const CONTAINMENT_RULES = [
  ...allow(['list'], byGroup([...CONTAINED_TYPES, SECRETS])),
  ...allow(['delete'], byGroup([PODS, SECRETS])),
  ...allow(['create'], { core: ['pods/eviction'] }),
  ...allow(['patch'], { apps: ['deployments', 'statefulsets', 'daemonsets'] }),
];

export class ControllerRights extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    const name = `${RBAC_PREFIX}controller`;
    const subjects = [{ kind: 'ServiceAccount', name: SERVICE_ACCOUNT, namespace: SYSTEM_NAMESPACE }];
    new k8s.KubeServiceAccount(this, 'account', { metadata: { name: SERVICE_ACCOUNT, namespace: SYSTEM_NAMESPACE } });
    new k8s.KubeClusterRole(this, 'cluster-role', { metadata: { name }, rules: controllerRules(platform) });
    new k8s.KubeClusterRoleBinding(this, 'cluster-binding', {
      metadata: { name },
      roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name },
      subjects,
    });
    new k8s.KubeClusterRole(this, 'containment', { metadata: { name: CONTAINMENT_ROLE }, rules: CONTAINMENT_RULES });

    // Namespaced names that start with `berth:` are reserved for the bindings that carry grants.
    for (const [namespace, rules] of namespacedRules(platform)) {
      const metadata = { name: namespace === SYSTEM_NAMESPACE ? 'berth-election' : 'berth-controller', namespace };
      new k8s.KubeRole(this, `role-${namespace}`, { metadata, rules: [...rules] });
      new k8s.KubeRoleBinding(this, `binding-${namespace}`, {
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind: 'Role', name: metadata.name },
        subjects,
      });
    }
  }
}
