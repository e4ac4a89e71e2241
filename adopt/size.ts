import { type KubeObject, nameOf } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { formatCpu, formatMemory } from '../apis/quantity.ts';
import { amountsAt, isInheritable, isScoped } from '../apis/quota.ts';
import { isA, LIMIT_RANGES, QUOTAS } from '../apis/resources.ts';
import { some } from '../output/text.ts';
import { type Decision, type Drafted, decisionsOn, type Survey } from './survey.ts';
import {
  type Amounts,
  amountsOf,
  autoscaled,
  containersOf,
  podSpecOf,
  quotaAmounts,
  resourcesOf,
  usageOf,
} from './usage.ts';

/** A rolling update runs a quarter more pods for a while. */
const withRoomToRoll = (key: string, amount: bigint): bigint =>
  /storage|claims/.test(key) ? amount : amount + amount / 4n;

interface Fit {
  readonly size: string;
  /** The container defaults that Berth adds to those that the namespace has. */
  readonly defaults: Amounts;
  readonly hard: Amounts;
  /** Describes each limit that is too low for the namespace. */
  readonly shortfalls: readonly string[];
}

/**
 * Chooses the smallest size that covers both current usage and the current quota. If every size would take something
 * away, a person must decide. `rendered` has the objects of each size.
 */
export function draftSize(
  survey: Survey,
  rendered: ReadonlyMap<string, readonly KubeObject[]>,
): Drafted<string | undefined> {
  const { unread, consumers, limits } = survey;
  const cpuOf = ({ hard }: Fit): bigint => hard.get('requests.cpu') ?? 0n;
  const fits = [...rendered]
    .map(([size, objects]) => fitOf(survey, size, objects))
    .sort((a, b) => Number(cpuOf(a) - cpuOf(b)));
  const fit = fits.find(({ shortfalls }) => shortfalls.length === 0 && unread.length === 0) ?? fits.at(-1);
  if (!fit) return { value: undefined, decisions: [] };

  const maxima = [...autoscaled(consumers)];
  const measured = new Set(consumers.map(nameOf));
  // An autoscaler whose Deployment or StatefulSet is gone scales nothing.
  const unknown = maxima.map(([name]) => name).filter((name) => !/^(Deployment|StatefulSet)\//.test(name));
  const scaled = maxima.filter(([name]) => measured.has(name)).map(([name, most]) => `${name} at ${most} replicas`);
  const ranges = limits.filter((object) => isA(LIMIT_RANGES, object));
  const risks = decisionsOn('size', [
    unread.length > 0 && `You may not list ${some(unread)}, so it is not known which size fits.`,
    unknown.length > 0 && `An autoscaler scales ${some(unknown)}, whose pods berth import cannot measure.`,
    fit.shortfalls.length > 0 &&
      `Even the largest size, ${fit.size}, is too small: ${fit.shortfalls.join('; ')}. What runs goes on running, but new pods or volumes may be refused. Ask the platform team for a larger size first.`,
    ...containerWarnings(survey, fit.defaults),
  ]).map((risk): Decision => ({ ...risk, undecided: 'spec.size' }));
  const caps = [...fit.hard].map(([key, limit]) => `${key} ${format(key, limit)}`).join(', ');
  const notes = decisionsOn('size', [
    `${risks.length > 0 ? `To accept the above, write size: ${fit.size}. It` : `The size ${fit.size}`} caps the namespace at ${caps}.`,
    scaled.length > 0 && `Autoscaled workloads are counted at their maximum: ${some(scaled)}.`,
    limits.length > 0 && `${some(limits.map(nameOf))} will go on applying, beside Berth's own quota and limits.`,
    containerDefaults(ranges).size > 0 && `Containers keep the defaults of ${some(ranges.map(nameOf))}.`,
  ]);
  return { value: fit.size, decisions: [...risks, ...notes] };
}

function fitOf({ consumers, limits }: Survey, size: string, objects: readonly KubeObject[]): Fit {
  const kept = containerDefaults(limits);
  const defaults = new Map([...containerDefaults(objects)].filter(([key]) => !kept.has(key)));
  const usage = usageOf(consumers, limits, new Map([...defaults, ...kept]));
  const today = hardLimits(limits);
  // An adopted namespace keeps the room that it needs under the other keys.
  const hard = hardLimits(objects.map(withoutInheritable));
  const shortfalls = [...hard].flatMap(([key, limit]) => {
    const used = usage.get(key) ?? 0n;
    if (withRoomToRoll(key, used) > limit) {
      const tight = used <= limit ? ', which leaves no room for a rolling update' : '';
      return [`${key} is ${format(key, used)} of ${format(key, limit)}${tight}`];
    }
    // A quota on limits alone lets pods request as much.
    const allowed = today.get(key) ?? today.get(key.replace(/^requests\./, 'limits.')) ?? 0n;
    return allowed > limit
      ? [`${key} would drop from today's quota of ${format(key, allowed)} to ${format(key, limit)}`]
      : [];
  });
  return { size, defaults, hard, shortfalls: [...shortfalls, ...overMaximum(consumers, objects)] };
}

function withoutInheritable(object: KubeObject): KubeObject {
  const hard = Object.entries(amountsAt(object, 'spec')).filter(([key]) => !isInheritable(key));
  return { ...object, spec: { ...(object.spec as object), hard: Object.fromEntries(hard) } };
}

function overMaximum(consumers: readonly KubeObject[], objects: readonly KubeObject[]): string[] {
  const maxima = containerItems(objects).flatMap((item) => [...amountsOf(valueAt(item, ['max']), 'limits.')]);
  return maxima.flatMap(([key, most]) => {
    const over = consumers.filter((object) =>
      containersOf(podSpecOf(object)).some((container) => (resourcesOf(container, new Map()).get(key) ?? 0n) > most),
    );
    return over.length > 0 ? [`${some(over.map(nameOf))} would pass a container's ${key} of ${format(key, most)}`] : [];
  });
}

/** The tightest limits of the quotas that cover every pod. Where only scoped ones limit a resource, the widest. */
function hardLimits(objects: readonly KubeObject[]): Amounts {
  const quotas = objects.filter((object) => isA(QUOTAS, object));
  const ascending = (scoped: boolean): [string, bigint][] =>
    quotas
      .filter((quota) => isScoped(quota) === scoped)
      .flatMap((quota) => [...quotaAmounts(quota, ['spec', 'hard'])])
      .sort(([, a], [, b]) => Number(a - b));
  return new Map([...ascending(true), ...ascending(false).reverse()].sort(([a], [b]) => a.localeCompare(b)));
}

function containerItems(objects: readonly KubeObject[]): unknown[] {
  return objects
    .filter((object) => isA(LIMIT_RANGES, object))
    .flatMap((range) => valueAt(range, ['spec', 'limits']))
    .filter((candidate) => valueAt(candidate, ['type']) === 'Container');
}

function containerDefaults(objects: readonly KubeObject[]): Amounts {
  return new Map(
    containerItems(objects).flatMap((item) => [
      ...amountsOf(valueAt(item, ['default']), 'requests.'),
      ...amountsOf(valueAt(item, ['defaultRequest']), 'requests.'),
      ...amountsOf(valueAt(item, ['default']), 'limits.'),
    ]),
  );
}

/** Warns about default limits, which affect a container only at its next start, possibly long after adoption. */
function containerWarnings({ consumers, limits }: Survey, defaults: Amounts): (string | false)[] {
  const kept = containerDefaults(limits);
  const containers = consumers
    .filter(
      ({ kind, metadata }) =>
        kind !== 'Pod' || !metadata.ownerReferences?.some((owner) => /^(Replica|Stateful)Set$/.test(owner.kind)),
    )
    .flatMap((object) =>
      containersOf(podSpecOf(object)).map((container) => ({
        name: `${nameOf(object)} (${container.name})`,
        own: resourcesOf(container, kept),
      })),
    );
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
        refused.length > 0 &&
          `New pods of ${names(refused)} WILL BE REFUSED: they request more than the default ${amount}. Give them a limit first.`,
        capped.length > 0 &&
          `New pods of ${names(capped)} will get a default ${amount}. Give them a limit first if they need more.`,
      ];
    });
}

function format(key: string, amount: bigint): string {
  return /memory|storage/.test(key) ? formatMemory(amount) : formatCpu(amount);
}
