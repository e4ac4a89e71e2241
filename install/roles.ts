import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { LOCKOUTS } from '../apis/lockout.ts';
import { RBAC_PREFIX } from '../apis/marks.ts';
import type { Resource } from '../apis/object.ts';
import { POLICIES } from '../apis/policy.ts';
import type { RbacRule } from '../apis/rbac.ts';
import {
  ADMISSION_BINDINGS,
  ADMISSION_POLICIES,
  AUTOSCALERS,
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  isA,
  NAMESPACES,
  RBAC_GROUP,
  SEALED,
  SECRETS,
  STORAGE_CLASSES,
  WITH_POD_SPECS,
} from '../apis/resources.ts';
import { SHIPPED_ROLES } from '../compositions/roles.ts';
import { TEAM_ROLES } from '../engine/access/grants.ts';
import { childResources, type Platform, placesElsewhere } from '../engine/platform.ts';
import { typesJudgedBy } from '../engine/workloads/policy.ts';
import { CONTENTS } from './reviewed.ts';
import { allow, byGroup, READ, WRITE } from './rules.ts';

const WORKLOADS = {
  core: ['pods', 'services', 'configmaps', 'persistentvolumeclaims'],
  apps: [
    'deployments',
    'deployments/scale',
    'statefulsets',
    'statefulsets/scale',
    'replicasets',
    'replicasets/scale',
    'daemonsets',
  ],
  batch: ['jobs', 'cronjobs'],
  autoscaling: ['horizontalpodautoscalers'],
  policy: ['poddisruptionbudgets'],
  'networking.k8s.io': ['ingresses'],
  'gateway.networking.k8s.io': ['httproutes', 'grpcroutes', 'tlsroutes'],
  'coordination.k8s.io': ['leases'],
};

// Helm charts need these kinds. The guard keeps them from reaching outside the namespace.
const WIRING = {
  core: ['serviceaccounts'],
  [RBAC_GROUP]: ['roles', 'rolebindings'],
  'networking.k8s.io': ['networkpolicies'],
};

const statusOf = (...resources: string[]): string[] => resources.map((resource) => `${resource}/status`);

const VIEWER = [
  ...allow(READ, WORKLOADS),
  ...allow(READ, WIRING),
  ...allow(READ, {
    core: ['pods/log', 'events', 'endpoints', 'resourcequotas', 'limitranges', 'replicationcontrollers'],
    apps: ['controllerrevisions'],
    'discovery.k8s.io': ['endpointslices'],
    'events.k8s.io': ['events'],
    'metrics.k8s.io': ['pods'],
  }),
  // Charts' Roles ask for these, and nobody can grant a right without holding it.
  ...allow(READ, {
    core: statusOf('pods', 'services', 'persistentvolumeclaims', 'resourcequotas', 'replicationcontrollers'),
    apps: statusOf('deployments', 'statefulsets', 'replicasets', 'daemonsets'),
    batch: statusOf('jobs', 'cronjobs'),
    autoscaling: statusOf('horizontalpodautoscalers'),
    policy: statusOf('poddisruptionbudgets'),
    'networking.k8s.io': statusOf('ingresses'),
  }),
  ...allow(['get'], { core: ['namespaces'] }),
];

// Unlike Kubernetes' own edit role: no impersonation, no tokens for service accounts, and no guardrails.
const DEVELOPER = [
  ...allow(WRITE, WORKLOADS),
  ...allow([...READ, ...WRITE], { core: ['secrets'] }),
  ...allow(['get', 'create'], { core: ['pods/exec', 'pods/attach', 'pods/portforward'] }),
  ...allow(['create'], { core: ['pods/eviction'] }),
  ...allow(['patch', 'update'], { core: ['pods/ephemeralcontainers'] }),
];

const DEPLOYER = [...allow(WRITE, WIRING), ...allow(['create', 'update', 'patch'], { core: ['events'] })];

/** The shipped roles. Each that Berth binds aggregates the ClusterRoles labelled `berth.dev/aggregate-to-<name>: "true"`. */
export class Roles extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    const { viewer, developer, deployer } = SHIPPED_ROLES;
    this.#role(viewer, VIEWER, [viewer]);
    this.#role(developer, DEVELOPER, [viewer, developer]);
    this.#role(deployer, DEPLOYER, [viewer, developer, deployer]);
    const requests = byGroup(platform.compositions.map(({ api }) => api));
    // Helm keeps its releases in Secrets, and `secrets.fromRequest` reads the team's own.
    const owner = [
      ...allow([...READ, ...WRITE], requests),
      ...allow([...READ, ...WRITE], { core: ['secrets'] }),
      ...allow(READ, { core: ['events'] }),
    ];
    this.#role(TEAM_ROLES.owner, owner, [TEAM_ROLES.owner]);

    new k8s.KubeClusterRole(this, 'security', {
      metadata: { name: `${RBAC_PREFIX}security` },
      rules: allow([...READ, ...WRITE], byGroup([POLICIES, LOCKOUTS])),
    });

    // Read-only roles for `berth review`, `berth plan` and `berth import`. They are bound to nobody, and read no Secret.
    const children = [...childResources(platform), ...placesElsewhere(platform)].filter(
      (resource) => !isA(SECRETS, resource),
    );
    const readable = [
      ...platform.kinds,
      NAMESPACES,
      CLUSTER_ROLES,
      CLUSTER_ROLE_BINDINGS,
      ...SEALED,
      ...children,
      STORAGE_CLASSES,
      ADMISSION_POLICIES,
      ADMISSION_BINDINGS,
    ];
    const judged = platform.rules.flatMap(({ workload }) => (workload ? typesJudgedBy(workload) : []));
    const listed = [...CONTENTS, ...judged, AUTOSCALERS];
    // A pod's env can hold a password, and RBAC cannot show an object without it. So workloads have a role of their own.
    const holdsPods = (resource: Resource): boolean => WITH_POD_SPECS.some((type) => isA(type, resource));
    const reviewer = (name: string, rules: RbacRule[]) =>
      new k8s.KubeClusterRole(this, name, { metadata: { name: RBAC_PREFIX + name }, rules });
    const without = (resources: readonly Resource[]) => byGroup(resources.filter((resource) => !holdsPods(resource)));
    reviewer('reviewer', [...allow(READ, without(readable)), ...allow(['list'], without(listed))]);
    reviewer('workload-reviewer', allow(['list'], byGroup(WITH_POD_SPECS)));
  }

  #role(name: string, rules: RbacRule[], gathers: readonly string[]): void {
    const label = (role: string): Record<string, string> => ({
      [`berth.dev/aggregate-to-${role.slice(RBAC_PREFIX.length)}`]: 'true',
    });
    new k8s.KubeClusterRole(this, `${name}-base`, { metadata: { name: `${name}:base`, labels: label(name) }, rules });
    new k8s.KubeClusterRole(this, name, {
      metadata: { name },
      aggregationRule: { clusterRoleSelectors: gathers.map((role) => ({ matchLabels: label(role) })) },
    });
  }
}
