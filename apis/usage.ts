import type { KubeObject } from './object.ts';
import { valueAt } from './path.ts';
import { parseQuantity } from './quantity.ts';
import type { OwnerRecord } from './record.ts';
import { isA, QUOTAS } from './resources.ts';

/** A share of a team's budget. CPU and memory are in billionths, as `parseQuantity` gives them. */
export interface Usage {
  readonly environments: bigint;
  readonly databases: bigint;
  readonly cpu: bigint;
  readonly memory: bigint;
}

export const NO_USAGE: Usage = { environments: 0n, databases: 0n, cpu: 0n, memory: 0n };

const combining =
  (combine: (a: bigint, b: bigint) => bigint) =>
  (one: Usage, other: Usage): Usage => ({
    environments: combine(one.environments, other.environments),
    databases: combine(one.databases, other.databases),
    cpu: combine(one.cpu, other.cpu),
    memory: combine(one.memory, other.memory),
  });

export const addUsage = combining((a, b) => a + b);
export const subtractUsage = combining((a, b) => a - b);
export const maxUsage = combining((a, b) => (a - b > 0n ? a : b));

export function recordedUsage({ reserved, outside = [] }: OwnerRecord): Usage {
  const [cpu = 0n, memory = 0n] = [reserved?.cpu, reserved?.memory].map(parseQuantity);
  return { environments: reserved ? 1n : 0n, databases: BigInt(outside.length), cpu, memory };
}

/** Whether a ResourceQuota covers only some pods. */
export function isScoped({ spec }: KubeObject): boolean {
  return Boolean(valueAt(spec, ['scopes', 0]) ?? valueAt(spec, ['scopeSelector']));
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
