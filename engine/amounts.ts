import { isBuiltIn, isRecord, type KubeObject } from '../apis/object.ts';
import { formatPath, type Path } from '../apis/path.ts';
import { isAmount } from '../apis/quantity.ts';

const IN_CONTAINERS = /\.(containers|initContainers)\[\d+\]\.resources\.(requests|limits)$/;
const IN_WORKLOADS = /\.(resources\.(requests|limits)|overhead)$/;
const BY_KIND: ReadonlyMap<string, RegExp> = new Map([
  ['ResourceQuota', /^spec\.hard$/],
  ['LimitRange', /^spec\.limits\[\d+\]\.(min|max|default|defaultRequest|maxLimitRequestRatio)$/],
]);
const MAPS = new Set('hard min max default defaultRequest maxLimitRequestRatio requests limits overhead'.split(' '));

/** The fields that should hold a quantity and do not. In a custom resource, only a container's are known to. */
export function badAmountsIn(object: KubeObject): string[] {
  const builtIn = isBuiltIn(object);
  const places = builtIn ? (BY_KIND.get(object.kind) ?? IN_WORKLOADS) : IN_CONTAINERS;
  const holdsAmount = (path: Path): boolean =>
    (MAPS.has(String(path.at(-2))) && places.test(formatPath(path.slice(0, -1)))) ||
    (builtIn && path.at(-2) === 'emptyDir' && path.at(-1) === 'sizeLimit');
  const bad: string[] = [];
  const visit = (value: unknown, path: Path): void => {
    if (Array.isArray(value)) for (const [index, item] of value.entries()) visit(item, [...path, index]);
    else if (isRecord(value)) for (const [key, child] of Object.entries(value)) visit(child, [...path, key]);
    else if (holdsAmount(path) && !isAmount(value ?? 0)) bad.push(formatPath(path));
  };
  visit(object.spec, ['spec']);
  return bad;
}
