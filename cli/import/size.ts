import { type KubeObject, nameOf } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { formatCpu, formatMemory } from '../../apis/quantity.ts';
import { isA, LIMIT_RANGES, QUOTAS } from '../../apis/resources.ts';
import { some } from '../output/text.ts';
import type { Decision, Drafted } from './decision.ts';
import type { Survey } from './survey.ts';
import { type Amounts, amountsOf, podSpecOf, quotaAmounts, resourcesOf, usageOf } from './usage.ts';

/** A rolling update runs a quarter more pods for a while. */
const withRoomToRoll = (key: string, amount: bigint): bigint =>
  /storage|claims/.test(key) ? amount : amount + amount / 4n;

interface Fit {
  readonly size: string;
  readonly defaults: Amounts;
  readonly capacity: bigint;
  /** Each limit that it falls short of, in words. */
  readonly shortfalls: readonly string[];
}

/** The smallest size whose quota holds what runs today. `rendered` has the objects that each size becomes. */
export function draftSize(
  survey: Survey,
  rendered: ReadonlyMap<string, readonly KubeObject[]>,
): Drafted<string | undefined> {
  const fits = [...rendered]
    .map(([size, objects]) => fitOf(survey, size, objects))
    .sort((a, b) => Number(a.capacity - b.capacity));
  const fit = fits.find(({ shortfalls }) => shortfalls.length === 0 && survey.unread.length === 0) ?? fits.at(-1);
  const messages = [
    survey.unread.length > 0 &&
      `You may not list ${some(survey.unread)}, so the largest size is drafted. Choose the one that fits.`,
    fit?.shortfalls.length &&
      `Even the largest size, ${fit.size}, is too small: ${fit.shortfalls.join('; ')}. What runs goes on running, but new pods or volumes may be refused. Ask the platform team for a larger size first.`,
    ...containerWarnings(survey, fit?.defaults ?? new Map()),
    survey.limits.length > 0 &&
      `${some(survey.limits.map(nameOf))} will go on applying, beside Berth's own quota and limits.`,
  ];
  const decisions = messages.flatMap((message): Decision[] => (message ? [{ topic: 'size', message }] : []));
  return { value: fit?.size, decisions };
}

function fitOf({ consumers, limits }: Survey, size: string, objects: readonly KubeObject[]): Fit {
  const defaults = containerDefaults(objects);
  const usage = usageOf(consumers, limits, defaults);
  const hard = objects
    .filter((object) => isA(QUOTAS, object))
    .flatMap((quota) => [...quotaAmounts(quota, ['spec', 'hard'])])
    .map(([key, limit]) => ({ key, limit }));
  const shortfalls = hard
    .filter(({ key, limit }) => withRoomToRoll(key, usage.get(key) ?? 0n) > limit)
    .map(({ key, limit }) => {
      const used = usage.get(key) ?? 0n;
      const tight = used <= limit ? ', which leaves no room for a rolling update' : '';
      return `${key} is ${format(key, used)} of ${format(key, limit)}${tight}`;
    });
  return { size, defaults, shortfalls, capacity: hard.find(({ key }) => key === 'requests.cpu')?.limit ?? 0n };
}

function containerDefaults(objects: readonly KubeObject[]): Amounts {
  const item = objects
    .filter((object) => isA(LIMIT_RANGES, object))
    .flatMap((range) => valueAt(range, ['spec', 'limits']))
    .find((candidate) => valueAt(candidate, ['type']) === 'Container');
  return new Map([
    ...amountsOf(valueAt(item, ['default']), 'requests.'),
    ...amountsOf(valueAt(item, ['defaultRequest']), 'requests.'),
    ...amountsOf(valueAt(item, ['default']), 'limits.'),
  ]);
}

/** A default limit reaches a container only at its next start, long after the adoption that caused it. */
function containerWarnings({ consumers }: Survey, defaults: Amounts): string[] {
  const containers = consumers
    .filter(
      ({ kind, metadata }) =>
        kind !== 'Pod' || !metadata.ownerReferences?.some((owner) => /^(Replica|Stateful)Set$/.test(owner.kind)),
    )
    .flatMap((object) => {
      const { containers = [], initContainers = [] } = podSpecOf(object) ?? {};
      return [...containers, ...initContainers].map((container) => ({
        name: `${nameOf(object)} (${container.name})`,
        own: resourcesOf(container, new Map()),
      }));
    });
  return [...defaults]
    .filter(([key]) => key.startsWith('limits.'))
    .flatMap(([key, limit]) => {
      const resource = key.slice('limits.'.length);
      const unlimited = containers.filter(({ own }) => !own.has(key));
      const refused = unlimited.filter(({ own }) => (own.get(`requests.${resource}`) ?? 0n) > limit);
      const capped = unlimited.filter((container) => !refused.includes(container));
      const names = (chosen: typeof containers): string => some(chosen.map(({ name }) => name));
      const amount = `${resource} limit of ${format(key, limit)}`;
      return [
        ...(refused.length > 0
          ? [
              `New pods of ${names(refused)} WILL BE REFUSED: they request more than the default ${amount}. Give them a limit first.`,
            ]
          : []),
        ...(capped.length > 0
          ? [`New pods of ${names(capped)} will get a default ${amount}. Give them a limit first if they need more.`]
          : []),
      ];
    });
}

function format(key: string, amount: bigint): string {
  return /memory|storage/.test(key) ? formatMemory(amount) : formatCpu(amount);
}
