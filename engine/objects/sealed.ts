import { directionsOf, isNetworkPolicy } from '../../apis/network-policy.ts';
import { isRecord, type KubeObject } from '../../apis/object.ts';
import { type Path, valueAt } from '../../apis/path.ts';
import { parseQuantity } from '../../apis/quantity.ts';
import type { Binding } from '../../apis/rbac.ts';
import { isA, LIMIT_RANGES, NAMESPACES, QUOTAS, ROLE_BINDINGS } from '../../apis/resources.ts';

/**
 * Where a live sealed object differs from the wanted one, by value and in both directions. Foreign labels and
 * annotations do not count, and of a namespace only Berth's own do.
 */
export function sealedDifferences(wanted: KubeObject, live: KubeObject): Path[] {
  const marks = (['labels', 'annotations'] as const).flatMap((section) =>
    Object.entries(wanted.metadata[section] ?? {})
      .filter(([key, value]) => live.metadata[section]?.[key] !== value)
      .map(([key]): Path => ['metadata', section, key]),
  );
  if (isA(NAMESPACES, wanted)) return marks;
  const holdsQuantities = isA(QUOTAS, wanted) || isA(LIMIT_RANGES, wanted);
  return [...differences(asStored(wanted), asStored(live), [], holdsQuantities), ...marks];
}

/** The fields that a forced apply leaves behind, because another manager added or shares them. */
export function foreignAdditions(wanted: KubeObject, live: KubeObject): Path[] {
  const stored = asStored(wanted);
  return sealedDifferences(wanted, live).filter(
    (path) => path[0] !== 'metadata' && valueAt(stored, path) === undefined,
  );
}

/** Whether the difference is in a field that only deleting the object can change. */
export function isImmutable([first, second]: Path): boolean {
  return first === 'roleRef' || (first === 'spec' && second === 'scopes');
}

/** Equal amounts are equal values: the server stores `0.5` as `500m`. */
export function sameAmount(one: unknown, other: unknown): boolean {
  const amount = parseQuantity(one);
  return amount !== undefined && amount === parseQuantity(other);
}

function differences(wanted: unknown, live: unknown, path: Path, quantities: boolean): Path[] {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    if (wanted.length !== live.length) return [path];
    return wanted.flatMap((item, index) => differences(item, live[index], [...path, index], quantities));
  }
  if (isRecord(wanted) && isRecord(live)) {
    const keys = [...new Set([...Object.keys(wanted), ...Object.keys(live)])];
    return keys.flatMap((key) => differences(wanted[key], live[key], [...path, key], quantities));
  }
  const same = wanted === live || (isNothing(wanted, path) && isNothing(live, path));
  return same || (quantities && sameAmount(wanted, live)) ? [] : [path];
}

/** The server drops empty lists and maps. An empty selector is not nothing, though: it selects everything. */
function isNothing(value: unknown, path: Path): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (!isRecord(value)) return value === undefined || value === null;
  const selector = path.at(-1) === 'podSelector' || path.at(-1) === 'namespaceSelector';
  return !selector && Object.entries(value).every(([key, child]) => isNothing(child, [key]));
}

/** The object's body with the defaults that the API server fills in. */
function asStored(object: KubeObject): Record<string, unknown> {
  const { apiVersion, kind, metadata, status, ...body } = object;
  if (isNetworkPolicy(object)) {
    const { ingress, egress, podSelector = {} } = object.spec ?? {};
    const withProtocols = <Rule extends { ports?: object[] }>(rules?: Rule[]): Rule[] | undefined =>
      rules?.map((rule) => ({ ...rule, ports: rule.ports?.map((port) => ({ protocol: 'TCP', ...port })) }));
    const policyTypes = directionsOf(object);
    return { spec: { podSelector, policyTypes, ingress: withProtocols(ingress), egress: withProtocols(egress) } };
  }
  if (isA(ROLE_BINDINGS, object)) {
    const { roleRef, subjects } = object as Binding;
    return { roleRef: { ...roleRef, apiGroup: undefined }, subjects: subjects?.map(({ apiGroup, ...rest }) => rest) };
  }
  const limits = valueAt(object, ['spec', 'limits']);
  return isA(LIMIT_RANGES, object) && Array.isArray(limits)
    ? { spec: { limits: limits.map(withLimitDefaults) } }
    : body;
}

function withLimitDefaults(item: Record<string, object | undefined> & { type?: unknown }): object {
  if (item.type !== 'Container') return item;
  const limit = { ...item.max, ...item.default };
  return { ...item, default: limit, defaultRequest: { ...item.min, ...limit, ...item.defaultRequest } };
}
