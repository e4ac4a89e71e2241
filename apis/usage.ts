import type { KubeObject } from './object.ts';
import { valueAt } from './path.ts';
import { parseQuantity } from './quantity.ts';
import { hardLimitsOf, isScoped } from './quota.ts';
import type { OwnerRecord } from './record.ts';
import { isA, QUOTAS } from './resources.ts';

/** A share of a team's budget. CPU and memory are in billionths, as `parseQuantity` gives them. */
export interface Usage {
  readonly environments: bigint;
  readonly databases: bigint;
  readonly cpu: bigint;
  readonly memory: bigint;
  /** Every limit of the quotas, by its key, such as `services.loadbalancers`. */
  readonly quota: Readonly<Record<string, bigint>>;
}

export const NO_USAGE: Usage = { environments: 0n, databases: 0n, cpu: 0n, memory: 0n, quota: {} };

const combining =
  (combine: (a: bigint, b: bigint) => bigint) =>
  (one: Usage, other: Usage): Usage => ({
    environments: combine(one.environments, other.environments),
    databases: combine(one.databases, other.databases),
    cpu: combine(one.cpu, other.cpu),
    memory: combine(one.memory, other.memory),
    // Each way to combine leaves an amount as it is beside a zero, so the first can be shared rather than copied.
    quota:
      other.quota === NO_USAGE.quota
        ? one.quota
        : Object.fromEntries(
            Object.keys({ ...one.quota, ...other.quota }).map((key) => [
              key,
              combine(one.quota[key] ?? 0n, other.quota[key] ?? 0n),
            ]),
          ),
  });

export const addUsage = combining((a, b) => a + b);
export const subtractUsage = combining((a, b) => a - b);
export const maxUsage = combining((a, b) => (a - b > 0n ? a : b));

export function recordedUsage(record: OwnerRecord): Usage {
  const { reserved, outside = [] } = record;
  const [cpu = 0n, memory = 0n] = [reserved?.cpu, reserved?.memory].map(parseQuantity);
  const limits = Object.entries(reserved ? hardLimitsOf(record) : {});
  const quota = Object.fromEntries(limits.map(([key, limit]) => [key, parseQuantity(limit) ?? 0n]));
  return { environments: reserved ? 1n : 0n, databases: BigInt(outside.length), cpu, memory, quota };
}

/** The lowest CPU and memory among the unscoped quotas. `section` selects `spec.hard` or `status.used`. */
export function quotaUsage(objects: readonly KubeObject[], section: readonly string[] = ['spec', 'hard']): Usage {
  const quotas = objects.filter((object) => isA(QUOTAS, object) && !isScoped(object));
  const tightest = (name: string): bigint =>
    quotas
      .flatMap((quota) => [name, `requests.${name}`].map((key) => valueAt(quota, [...section, key])))
      .flatMap((amount) => parseQuantity(amount) ?? [])
      .sort((a, b) => Number(a - b))[0] ?? 0n;
  return { ...NO_USAGE, cpu: tightest('cpu'), memory: tightest('memory') };
}
