import { isRecord, type KubeObject, nameOf } from '../apis/object.ts';
import { type Path, valueAt } from '../apis/path.ts';
import { parseQuantity } from '../apis/quantity.ts';
import { AUTOSCALERS, isA } from '../apis/resources.ts';

/** Amounts in billionths, by the key that a quota has for them: `requests.cpu`, `pods`. */
export type Amounts = ReadonlyMap<string, bigint>;

export interface Container {
  readonly name: string;
  readonly resources?: { readonly requests?: object; readonly limits?: object };
  readonly restartPolicy?: string;
  readonly securityContext?: { readonly privileged?: boolean };
  readonly ports?: readonly { readonly hostPort?: number }[];
}

export interface PodSpec {
  readonly containers?: readonly Container[];
  readonly initContainers?: readonly Container[];
  readonly volumes?: readonly { readonly hostPath?: object }[];
}

const ONE = parseQuantity(1) ?? 0n;
const SPEC_PATHS: Readonly<Record<string, readonly string[]>> = {
  Pod: ['spec'],
  Deployment: ['spec', 'template', 'spec'],
  StatefulSet: ['spec', 'template', 'spec'],
  CronJob: ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
};

export function amountsOf(quantities: unknown, prefix = ''): Amounts {
  const entries = Object.entries(isRecord(quantities) ? quantities : {});
  return new Map(entries.map(([name, quantity]) => [prefix + name, parseQuantity(quantity) ?? 0n]));
}

/** In a quota, a bare `cpu` or `memory` means requests, and `count/pods` is another name for `pods`. */
export function quotaAmounts(quota: KubeObject, path: Path): Amounts {
  const canonical = (key: string) => key.replace(/^(cpu|memory)$/, 'requests.$1').replace(/^count\/(?=pods$)/, '');
  return new Map([...amountsOf(valueAt(quota, path))].map(([key, amount]) => [canonical(key), amount]));
}

export function podSpecOf(object: KubeObject): PodSpec | undefined {
  const path = SPEC_PATHS[object.kind];
  const spec = path && valueAt(object, path);
  const finished = ['Succeeded', 'Failed'].includes(String(valueAt(object, ['status', 'phase'])));
  return isRecord(spec) && !finished ? spec : undefined;
}

export const containersOf = (pod?: PodSpec): Container[] => [
  ...(pod?.containers ?? []),
  ...(pod?.initContainers ?? []),
];

/** What a container is given. A request that is left out equals the container's own limit, and else the default. */
export function resourcesOf({ resources }: Container, defaults: Amounts): Amounts {
  const { requests, limits } = resources ?? {};
  return new Map([...defaults, ...amountsOf({ ...limits, ...requests }, 'requests.'), ...amountsOf(limits, 'limits.')]);
}

/** The most replicas that an autoscaler may give each workload, by its `Kind/name`. */
export function autoscaled(consumers: readonly KubeObject[]): Map<string, number> {
  const target = (scaler: KubeObject, field: string): unknown => valueAt(scaler, ['spec', 'scaleTargetRef', field]);
  const maxima = consumers
    .filter((object) => isA(AUTOSCALERS, object))
    .map(
      (one) =>
        [`${target(one, 'kind')}/${target(one, 'name')}`, Number(valueAt(one, ['spec', 'maxReplicas']))] as const,
    );
  return new Map(maxima.sort((a, b) => a[1] - b[1]));
}

/**
 * What a quota would count once every pod has been made again, and so has got `defaults`: the pods that run, those
 * that the workloads ask for at their autoscalers' maximum, or what one of `quotas` counts today, whichever is most.
 */
export function usageOf(consumers: readonly KubeObject[], quotas: readonly KubeObject[], defaults: Amounts): Amounts {
  const maxima = autoscaled(consumers);
  const each = (object: KubeObject): Amounts => {
    if (object.kind === 'PersistentVolumeClaim') return claimAmounts(object);
    const spec = podSpecOf(object);
    if (!spec) return new Map();
    const replicas = Number(valueAt(object, ['spec', 'replicas']) ?? 1);
    const most = Math.max(replicas, maxima.get(nameOf(object)) ?? 0);
    // The claims of a StatefulSet's present replicas exist already, and are counted as objects of their own.
    const claims = [valueAt(object, ['spec', 'volumeClaimTemplates']) ?? []].flat().map(claimAmounts);
    return sum([times(podAmounts(spec, defaults), most), times(sum(claims), most - replicas)]);
  };
  const ofWorkload = ({ metadata }: KubeObject): boolean =>
    metadata.ownerReferences?.some(({ kind }) => ['ReplicaSet', 'StatefulSet', 'Job'].includes(kind)) ?? false;
  const running = consumers.filter(({ kind }) => kind === 'Pod');
  const declared = consumers.filter((object) => object.kind !== 'Pod' || !ofWorkload(object));
  const counted = quotas.map((quota) => quotaAmounts(quota, ['status', 'used']));
  return greatest([...counted, ...[running, declared].map((objects) => sum(objects.map(each)))]);
}

function claimAmounts(claim: unknown): Amounts {
  const storage = amountsOf(valueAt(claim, ['spec', 'resources', 'requests']), 'requests.');
  return new Map([...storage, ['persistentvolumeclaims', ONE]]);
}

/** Init containers run one by one before the others, except for sidecars, which stay. */
function podAmounts({ containers = [], initContainers = [] }: PodSpec, defaults: Amounts): Amounts {
  const given = (container: Container): Amounts => resourcesOf(container, defaults);
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
  const steady = sum([...containers, ...sidecars].map(given));
  return new Map([...greatest([steady, ...initContainers.map(given)]), ['pods', ONE]]);
}

function merge(all: readonly Amounts[], combine: (a: bigint, b: bigint) => bigint): Amounts {
  const merged = new Map<string, bigint>();
  for (const amounts of all)
    for (const [key, amount] of amounts) merged.set(key, combine(merged.get(key) ?? 0n, amount));
  return merged;
}

const sum = (all: readonly Amounts[]): Amounts => merge(all, (a, b) => a + b);
const greatest = (all: readonly Amounts[]): Amounts =>
  merge(all, (most, amount) => (amount - most > 0n ? amount : most));
const times = (amounts: Amounts, factor: number): Amounts => merge([amounts], (_, amount) => amount * BigInt(factor));
