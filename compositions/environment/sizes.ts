import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { parseQuantity } from '../../apis/quantity.ts';

type Amounts = Readonly<Record<string, string | number>>;

export interface Size {
  /**
   * The ResourceQuota's `hard`, which counts against the team's budget. Load balancers, node ports, ephemeral storage and
   * object counts that it does not name get a default. Pods may use only the devices and storage classes that it names.
   */
  readonly quota: Amounts;
  /** What a container that names no requests or limits gets. */
  readonly containerRequests?: Amounts;
  readonly containerLimits?: Amounts;
  /** The highest limits that a container may name. */
  readonly containerMax?: Amounts;
}

function size(cpu: number, pods: number, storageGi: number, loadBalancers: number): Size {
  return {
    quota: {
      'requests.cpu': cpu,
      'requests.memory': `${2 * cpu}Gi`,
      'requests.storage': `${storageGi}Gi`,
      pods,
      'services.loadbalancers': loadBalancers,
      'services.nodeports': cpu,
    },
    containerMax: { memory: `${4 * cpu}Gi` },
  };
}

export const DEFAULT_SIZES = { small: size(2, 20, 20, 0), medium: size(8, 80, 100, 1), large: size(16, 200, 500, 2) };

/** How many objects of each kind a size has for each of its pods. Helm keeps ten Secrets for each release. */
const OBJECTS_PER_POD = {
  secrets: 15,
  configmaps: 10,
  pods: 10,
  'replicasets.apps': 15,
  'jobs.batch': 10,
  ...Object.fromEntries(
    [
      'services',
      'serviceaccounts',
      'persistentvolumeclaims',
      'deployments.apps',
      'statefulsets.apps',
      'daemonsets.apps',
      'cronjobs.batch',
      'ingresses.networking.k8s.io',
      'horizontalpodautoscalers.autoscaling',
      'poddisruptionbudgets.policy',
      'roles.rbac.authorization.k8s.io',
      'leases.coordination.k8s.io',
    ].map((resource) => [resource, 3]),
  ),
};

/**
 * A size's quota with its defaults. RoleBindings and NetworkPolicies are not counted, since a team that used them up
 * would keep Berth from writing its own.
 */
function quotaOf({ quota }: Size): Record<string, k8s.Quantity> {
  const pods = Math.max(20, Math.ceil(Number(quota.pods) || 100));
  const counts = Object.entries(OBJECTS_PER_POD).filter(([resource]) => resource === 'pods' || !(resource in quota));
  const namesEphemeral = Object.keys(quota).some((key) => key.endsWith('ephemeral-storage'));
  return quantities({
    'services.loadbalancers': 0,
    // cert-manager answers an HTTP-01 challenge through a node port.
    'services.nodeports': 2,
    ...(!namesEphemeral && {
      'requests.ephemeral-storage': `${2 * pods}Gi`,
      'limits.ephemeral-storage': `${4 * pods}Gi`,
    }),
    ...Object.fromEntries(counts.map(([resource, each]) => [`count/${resource}`, each * pods])),
    ...quota,
  });
}

/** The quota of a namespace, and the container defaults without which that quota would refuse plain pods. */
export class Capacity extends Construct {
  constructor(scope: Construct, id: string, size: Size) {
    super(scope, id);
    const metadata = { name: 'berth' };
    new k8s.KubeResourceQuota(this, 'quota', { metadata, spec: { hard: quotaOf(size) } });
    // A container that requests more than its default limit is refused, so that limit is all that it could request.
    // Under a quota on limits, one such container would use the quota up.
    const memory = size.quota['limits.memory'] === undefined ? size.quota['requests.memory'] : '512Mi';
    const defaults: k8s.LimitRangeItem = {
      type: 'Container',
      defaultRequest: quantities(size.containerRequests ?? { cpu: '100m', memory: '128Mi' }),
      // No default CPU limit: it would throttle idle nodes, and refuse any container that requests more.
      default: quantities(
        size.containerLimits ?? (memory === undefined ? {} : { memory: least(memory, size.containerMax?.memory) }),
      ),
      max: size.containerMax && quantities(size.containerMax),
    };
    new k8s.KubeLimitRange(this, 'limits', { metadata, spec: { limits: [defaults] } });
  }
}

function least(one: string | number, other = one): string | number {
  return (parseQuantity(one) ?? 0n) <= (parseQuantity(other) ?? 0n) ? one : other;
}

function quantities(amounts: Amounts): Record<string, k8s.Quantity> {
  return Object.fromEntries(
    Object.entries(amounts).map(([name, amount]) => [name, k8s.Quantity.fromString(String(amount))]),
  );
}
