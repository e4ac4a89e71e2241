import { markedOwner } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { parseQuantity } from '../../apis/quantity.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { ContainerDefaults } from '../../apis/record.ts';
import { isA, LIMIT_RANGES } from '../../apis/resources.ts';
import { carriesGrants } from '../access/bindings.ts';
import { bindingsIn } from '../access/reach.ts';
import { sameAmount } from '../objects/sealed.ts';
import type { Child } from '../render/child.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';

/** Why a namespace that an administrator has offered cannot be adopted yet. */
export function adoptionObstacle(namespace: KubeObject, snapshot: Snapshot): Problem | undefined {
  const { name } = namespace.metadata;
  const rival = bindingsIn(snapshot, name).find((binding) => carriesGrants(binding) && !markedOwner(binding));
  const message =
    foreignOwner(namespace)?.message ??
    (rival &&
      `The namespace ${name} holds ${nameOf(rival)}, which Berth did not make and would overwrite. Ask an administrator to rename it.`);
  return message === undefined ? undefined : { reason: 'NamespaceTaken', message };
}

export function foreignOwner({ metadata: { name, ownerReferences: [owner] = [] } }: KubeObject): Problem | undefined {
  if (!owner) return undefined;
  const message = `The namespace ${name} has an ownerReference to ${owner.kind} ${owner.name}, and Kubernetes would delete it with that. Ask an administrator to remove the reference.`;
  return { reason: 'FieldConflict', message, local: true };
}

type Limit = Partial<ContainerDefaults> & { readonly type?: string; readonly max?: Record<string, string> };

function limitsOf(range: KubeObject): Limit[] {
  const limits = valueAt(range, ['spec', 'limits']);
  return Array.isArray(limits) ? limits : [];
}

function defaultsOf(ranges: readonly KubeObject[]): ContainerDefaults {
  const limits = ranges.flatMap(limitsOf).filter(({ type }) => type === 'Container');
  return {
    default: Object.assign({}, ...limits.map((limit) => limit.default)),
    defaultRequest: Object.assign({}, ...limits.map((limit) => limit.defaultRequest)),
  };
}

function foreignRanges(snapshot: Snapshot, namespace: string): KubeObject[] {
  return objectsAt(snapshot, LIMIT_RANGES, snapshot.within(LIMIT_RANGES, namespace)).filter(
    (range) => !markedOwner(range),
  );
}

/** The defaults that pods get in a namespace that is being adopted. */
export function containerDefaultsIn({
  snapshot,
  namespace,
  host,
}: {
  snapshot: Snapshot;
  namespace: string;
  host?: object;
}): ContainerDefaults | undefined {
  const defaults = defaultsOf(host ? [] : foreignRanges(snapshot, namespace));
  return Object.keys(defaults.defaultRequest).length > 0 ? defaults : undefined;
}

/** The server applies two LimitRanges in no fixed order, so Berth's repeats the defaults of the one that was there. */
export function inheriting(child: Child, inherited: ContainerDefaults | undefined): Child {
  if (!inherited || !isA(LIMIT_RANGES, child.object)) return child;
  const limits = limitsOf(child.object).map((limit) => {
    if (limit.type !== 'Container') return limit;
    // A default limit below the default request would make every plain pod invalid.
    const raised = Object.entries(inherited.defaultRequest).filter(
      ([resource, request]) =>
        (parseQuantity(limit.default?.[resource]) ?? Number.POSITIVE_INFINITY) < (parseQuantity(request) ?? 0n),
    );
    const limits = { ...limit.default, ...Object.fromEntries(raised), ...inherited.default };
    // A maximum below the default limit would make the LimitRange itself invalid.
    const max = Object.entries(limit.max ?? {}).map(([resource, most]) => [
      resource,
      (parseQuantity(limits[resource]) ?? 0n) > (parseQuantity(most) ?? 0n) ? limits[resource] : most,
    ]);
    return {
      ...limit,
      ...(max.length > 0 && { max: Object.fromEntries(max) }),
      default: limits,
      defaultRequest: { ...limit.defaultRequest, ...inherited.defaultRequest },
    };
  });
  return { ...child, object: { ...child.object, spec: { limits } } };
}

/** Other people's LimitRanges that give containers another default than Berth's do. */
export function contradictingLimits(
  snapshot: Snapshot,
  namespace: string,
  guardrails: readonly KubeObject[],
): Problem[] {
  const own = defaultsOf(guardrails.filter((object) => isA(LIMIT_RANGES, object)));
  const rendered = { default: own.default, defaultRequest: { ...own.default, ...own.defaultRequest } };
  return foreignRanges(snapshot, namespace).flatMap((range) => {
    const theirs = defaultsOf([range]);
    const [clash] = (['default', 'defaultRequest'] as const).flatMap((field) =>
      Object.entries(rendered[field])
        .filter(([resource, amount]) => resource in theirs[field] && !sameAmount(amount, theirs[field][resource]))
        .map(([resource]) => `${field}.${resource}`),
    );
    const message = `${nameOf(range)} and Berth's LimitRange disagree on ${clash}, so pods get either at random. Ask an administrator to delete it, or to make it agree.`;
    return clash ? [{ reason: 'FieldConflict', message, local: true } as const] : [];
  });
}
