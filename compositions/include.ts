/// <reference path="./yaml.d.ts" preserve="true" />
import { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { memoized } from '../apis/memo.ts';
import { isRecord, type KubeObject } from '../apis/object.ts';
import { parseDocuments } from '../apis/yaml/documents.ts';

/** Adds the objects of existing YAML to a chart, and returns them, for `readiness` or `addJsonPatch`. */
export function include(scope: Construct, text: string): ApiObject[] {
  if (!Construct.isConstruct(scope)) throw new Error('include() takes the chart first. Write include(chart, text).');
  if (typeof text !== 'string' || /^\S+\.(ya?ml|json)$/.test(text))
    throw new Error("include() takes the YAML itself, and no path. Write: import text from './old.yaml'.");
  const included = new Construct(scope, `included-${scope.node.children.length}`);
  return objectsIn(text).map((json, index) => new ApiObject(included, String(index), JSON.parse(json)));
}

const objectsIn = memoized(64, (text): string[] => {
  const objects = parseDocuments(text).flatMap((document) => {
    if (document.type === 'broken')
      throw new Error(`Line ${document.position.line} of the included YAML: ${document.message}`);
    const { value } = document;
    const items: unknown[] =
      isRecord(value) && value.kind === 'List' && Array.isArray(value.items) ? value.items : [value];
    if (items.every(isObject)) return items;
    throw new Error(
      `Line ${document.locate([]).line} of the included YAML: Give each object an apiVersion, a kind and a metadata.name.`,
    );
  });
  if (objects.length === 0) throw new Error('The included YAML has no object. Add one, or remove the include().');
  return objects.map((object) => JSON.stringify(asWritten(object), (_, value: unknown) => value ?? undefined));
});

function isObject(value: unknown): value is KubeObject {
  return (
    isRecord(value) &&
    isRecord(value.metadata) &&
    [value.apiVersion, value.kind, value.metadata.name].every((each) => typeof each === 'string')
  );
}

/** Drops what a server adds, since the YAML may come from `kubectl get`. */
function asWritten({ status, metadata, ...body }: KubeObject): object {
  const { name, namespace, labels, finalizers } = metadata;
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = metadata.annotations ?? {};
  if (metadata.uid && body.kind === 'Service' && isRecord(body.spec) && body.spec.clusterIP !== 'None')
    body.spec = { ...body.spec, clusterIP: undefined, clusterIPs: undefined };
  return { ...body, metadata: { name, namespace, labels, annotations, finalizers } };
}
