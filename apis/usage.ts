import type { KubeObject } from './object.ts';
import { valueAt } from './path.ts';
import { parseQuantity } from './quantity.ts';
import type { OwnerRecord } from './record.ts';
import { isA, QUOTAS } from './resources.ts';

/** A share of a team's budget. CPU and memory are in billionths, as `parseQuantity` gives them. */
export interface Usage {
  readonly environments: bigint;
  readonly cpu: bigint;
  readonly memory: bigint;
}

export const NO_USAGE: Usage = { environments: 0n, cpu: 0n, memory: 0n };

export function combineUsage(one: Usage, other: Usage, combine: (a: bigint, b: bigint) => bigint): Usage {
  return {
    environments: combine(one.environments, other.environments),
    cpu: combine(one.cpu, other.cpu),
    memory: combine(one.memory, other.memory),
  };
}

export const addUsage = (one: Usage, other: Usage): Usage => combineUsage(one, other, (a, b) => a + b);
export const subtractUsage = (one: Usage, other: Usage): Usage => combineUsage(one, other, (a, b) => a - b);

export function recordedUsage(record: OwnerRecord | undefined): Usage {
  if (!record?.reserved) return NO_USAGE;
  const { cpu, memory } = record.reserved;
  return { environments: 1n, cpu: parseQuantity(cpu) ?? 0n, memory: parseQuantity(memory) ?? 0n };
}

/** What a namespace with these objects can request: the tightest of its quotas that cover every pod. */
export function renderedUsage(objects: readonly KubeObject[]): Usage {
  const scoped = (quota: KubeObject): unknown =>
    valueAt(quota, ['spec', 'scopes', 0]) ?? valueAt(quota, ['spec', 'scopeSelector']);
  const quotas = objects.filter((object) => isA(QUOTAS, object) && !scoped(object));
  const tightest = (name: string): bigint =>
    quotas
      .flatMap((quota) => [name, `requests.${name}`].map((key) => valueAt(quota, ['spec', 'hard', key])))
      .flatMap((amount) => parseQuantity(amount) ?? [])
      .sort((a, b) => Number(a - b))[0] ?? 0n;
  return { environments: 1n, cpu: tightest('cpu'), memory: tightest('memory') };
}
