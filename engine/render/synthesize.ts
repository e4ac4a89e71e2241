import { ApiObject, App, Chart } from 'cdk8s';
import type { IConstruct } from 'constructs';
import { digest } from '../../apis/digest.ts';
import { groupOf, type KubeObject, nameOf, type Resource } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { isA } from '../../apis/resources.ts';
import { childKey } from './child.ts';

/** The name of an object whose author gave it none. The gate refuses it. */
export const GENERATED_NAME = 'unnamed.berth.dev';

/** cdk8s derives missing names from construct ids, so renaming a construct would delete its object and its data. */
export class RequestChart extends Chart {
  constructor(namespace: string) {
    super(new App(), 'request', { namespace });
  }

  override generateObjectName(): string {
    return GENERATED_NAME;
  }
}

export interface Synthesized {
  readonly construct: ApiObject;
  readonly object: KubeObject;
  readonly after: string[];
}

export function apiObjectsIn(scope: IConstruct): ApiObject[] {
  return scope.node.findAll().filter((construct): construct is ApiObject => ApiObject.isApiObject(construct));
}

/** The chart's objects as plain JSON, each with the keys of those that it depends on. */
export function synthesize(chart: Chart, clusterScoped: readonly Resource[] = []): Synthesized[] {
  const constructs = chart.node.findAll();
  const errors = constructs.flatMap(({ node }) => node.validate().map((error) => `${node.path}: ${error}`));
  if (errors.length > 0) throw new Error(errors.join('\n'));

  const objects = new Map(apiObjectsIn(chart).map((construct) => [construct, construct.toJson() as KubeObject]));
  // The chart gives every object its namespace.
  for (const object of objects.values())
    if (clusterScoped.some((type) => isA(type, object))) delete object.metadata.namespace;
  const stabilize = selectorRewriter([...objects.values()]);
  const anyDependency = constructs.some(({ node }) => node.dependencies.length > 0);
  const keysBefore = (construct: ApiObject): string[] =>
    construct.node.scopes
      .flatMap(({ node }) => node.dependencies.flatMap(apiObjectsIn))
      .flatMap((dependency) => (dependency === construct ? [] : (objects.get(dependency) ?? [])))
      .map(childKey);
  const synthesized = [...objects].map(([construct, object]) => ({
    construct,
    object: stabilize(object),
    after: anyDependency ? keysBefore(construct) : [],
  }));
  if (anyDependency) refuseCycles(synthesized);
  return synthesized;
}

const ADDRESS_LABEL = 'cdk8s.io/metadata.addr';

/**
 * cdk8s-plus selects a workload's pods by a label made from its construct path. A selector cannot be changed, and two
 * requests in one namespace would share it, so it is made from the workload's kind and name instead.
 */
function selectorRewriter(objects: readonly KubeObject[]): (object: KubeObject) => KubeObject {
  const stable = new Map<unknown, string>();
  for (const object of objects) {
    const pod = [['spec', 'template'], ['spec', 'jobTemplate', 'spec', 'template'], []];
    const address = pod.map((path) => valueAt(object, [...path, 'metadata', 'labels', ADDRESS_LABEL])).find(Boolean);
    const { name } = object.metadata;
    if (address)
      stable.set(address, `${name.slice(0, 40)}-${digest(`${groupOf(object.apiVersion)}/${nameOf(object)}`)}`);
  }
  if (stable.size === 0) return (object) => object;
  return (object) => JSON.parse(JSON.stringify(object), (_, value: unknown) => stable.get(value) ?? value);
}

function refuseCycles(synthesized: readonly Synthesized[]): void {
  let waiting = synthesized;
  while (waiting.length > 0) {
    const keys = new Set(waiting.map(({ object }) => childKey(object)));
    const blocked = waiting.filter(({ after }) => after.some((key) => keys.has(key)));
    if (blocked.length === waiting.length)
      throw new Error(`These depend on each other: ${waiting.map(({ object }) => nameOf(object)).join(', ')}.`);
    waiting = blocked;
  }
}
