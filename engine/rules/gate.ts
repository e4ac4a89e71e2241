import { MARK_PREFIX, RBAC_PREFIX } from '../../apis/marks.ts';
import { isLabelKey, isLabelValue } from '../../apis/names.ts';
import { isBuiltIn, isRecord, type KubeObject, nameOf } from '../../apis/object.ts';
import { formatPath, type Path } from '../../apis/path.ts';
import { isAmount } from '../../apis/quantity.ts';
import type { Binding } from '../../apis/rbac.ts';
import { isA, NAMESPACES, ROLE_BINDINGS, ROLES, typeOf } from '../../apis/resources.ts';
import { fromRbacSubject, homeOf } from '../../apis/subject.ts';
import { isAt } from '../../compositions/elsewhere.ts';
import type { Inputs } from '../inputs.ts';
import { childKey } from '../render/child.ts';
import type { Rendered } from '../render/render.ts';
import { GENERATED_NAME } from '../render/synthesize.ts';
import { type Finding, gateFinding } from './findings.ts';

/** Keeps a composition from lending out the controller's rights. No exception and no platform can waive it. */
export function gate(inputs: Inputs, { children, outputs, standIns }: Rendered): Finding[] {
  const objects = children.map(({ object }) => object);
  const seen = new Set<string>();
  const faults = objects.flatMap((object) => {
    const unnamed = object.metadata.name === GENERATED_NAME || 'generateName' in object.metadata;
    if (unnamed) return [`A ${object.kind} has no name of its own: set metadata.name.`];
    const repeated = seen.has(childKey(object));
    seen.add(childKey(object));
    const own = [
      ...(repeated ? ['is rendered twice'] : []),
      ...(standIns.occurIn(object) ? ["holds a secret reference outside a Secret's stringData"] : []),
      ...reachFaults(inputs, object),
      ...metadataFaults(object),
      ...badAmountsIn(object).map((path) => `has no quantity, such as 500m or 4Gi, in ${path}`),
      ...(isA(ROLE_BINDINGS, object) ? bindingFaults(inputs, object as Binding, objects) : []),
    ];
    const name = standIns.occurIn(object.metadata.name) ? `A ${object.kind}` : nameOf(object);
    return own.map((fault) => `${name} ${fault}.`);
  });
  if (standIns.occurIn(outputs)) faults.push('An output holds a secret reference.');
  return faults.map((fault) => gateFinding('spec', fault, 'Ask the platform team to fix the composition.'));
}

function* reachFaults({ composition, namespace, host }: Inputs, object: KubeObject): Generator<string> {
  if (isA(NAMESPACES, object)) {
    if (host || object.metadata.name !== namespace) yield "is not the request's own namespace";
    return;
  }
  const places = composition.createsElsewhere.filter((place) => isA(place, object));
  if (places.some((place) => isAt(place, object))) return;
  const local = composition.creates.some((declared) => isA(declared, object));
  if (!local && places.length > 0)
    yield `needs metadata.namespace: ${places.map((place) => place.namespace).join(' or ')}, as createsElsewhere says`;
  else if (!local) yield `is a ${typeOf(object)}, which is not listed in creates`;
  if ((places.length === 0 || local) && object.metadata.namespace !== namespace)
    yield `is outside the namespace ${namespace}: remove its metadata.namespace, or list that in createsElsewhere`;
}

function* metadataFaults({ metadata }: KubeObject): Generator<string> {
  const { labels = {}, annotations = {} } = metadata;
  if (metadata.ownerReferences) yield 'has an ownerReference, by which the garbage collector could destroy it';
  for (const key of [...Object.keys(labels), ...Object.keys(annotations)]) {
    if (key.startsWith(MARK_PREFIX)) yield `sets ${key}, which is one of Berth's own marks`;
    else if (!isLabelKey(key)) yield `has the invalid label or annotation key "${key}"`;
  }
  const untyped = Object.keys(annotations).find((key) => typeof annotations[key] !== 'string');
  if (untyped) yield `has a value in its annotation ${untyped} that is no string`;
  for (const [key, value] of Object.entries(labels)) {
    if (typeof value !== 'string' || !isLabelValue(value)) yield `has an invalid value in its label ${key}`;
  }
}

function* bindingFaults(inputs: Inputs, binding: Binding, objects: readonly KubeObject[]): Generator<string> {
  const { composition, namespace } = inputs;
  const { metadata, roleRef, subjects = [] } = binding;
  if (metadata.name.startsWith(RBAC_PREFIX)) yield `has a name under ${RBAC_PREFIX}, which is kept for grants`;
  const declared =
    roleRef?.kind === 'ClusterRole'
      ? Object.values(composition.roles).includes(roleRef.name)
      : objects.some((object) => isA(ROLES, object) && object.metadata.name === roleRef?.name);
  if (!declared) yield `binds ${roleRef?.kind} ${roleRef?.name}, which is neither declared in roles nor rendered`;
  if (subjects.some((subject) => homeOf(fromRbacSubject(subject, namespace)) !== namespace)) {
    yield "binds someone other than the namespace's own service accounts";
  }
}

const IN_CONTAINERS = /\.(containers|initContainers)\[\d+\]\.resources\.(requests|limits)$/;
const IN_WORKLOADS = /\.(resources\.(requests|limits)|overhead)$/;
const BY_KIND: ReadonlyMap<string, RegExp> = new Map([
  ['ResourceQuota', /^spec\.hard$/],
  ['LimitRange', /^spec\.limits\[\d+\]\.(min|max|default|defaultRequest|maxLimitRequestRatio)$/],
]);
const MAPS = new Set('hard min max default defaultRequest maxLimitRequestRatio requests limits overhead'.split(' '));

/** The fields that should hold a quantity and do not. In a custom resource, only a container's are known to. */
function badAmountsIn(object: KubeObject): string[] {
  const builtIn = isBuiltIn(object);
  const places = builtIn ? (BY_KIND.get(object.kind) ?? IN_WORKLOADS) : IN_CONTAINERS;
  const holdsAmount = (path: Path): boolean =>
    path.at(-1) === 'sizeLimit' ? builtIn && path.at(-2) === 'emptyDir' : places.test(formatPath(path.slice(0, -1)));
  const bad: string[] = [];
  const path: (string | number)[] = [];
  const visit = (value: unknown, step: string | number): void => {
    path.push(step);
    if (Array.isArray(value)) value.forEach(visit);
    else if (isRecord(value)) for (const key in value) visit(value[key], key);
    else if ((MAPS.has(String(path.at(-2))) || step === 'sizeLimit') && !isAmount(value ?? 0) && holdsAmount(path))
      bad.push(formatPath(path));
    path.pop();
  };
  visit(object.spec, 'spec');
  return bad;
}
