import { groupOf } from '../../apis/object.ts';
import { pluralOf } from '../../apis/resources.ts';

/** Another project's namespaced kind, which takes any content. */
export function customResourceDefinition({ apiVersion, kind }, { status = false } = {}) {
  const [group, plural] = [groupOf(apiVersion), pluralOf(kind)];
  const version = {
    name: apiVersion.slice(group.length + 1),
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    subresources: status ? { status: {} } : {},
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions: [version] },
  };
}
