import type { RbacRule } from '../../apis/rbac.ts';

/** One thing that a role allows, as a SubjectAccessReview asks about it. */
export interface Permission {
  readonly verb: string;
  readonly group: string;
  /** With its subresource, as `pods/exec`. */
  readonly resource: string;
  readonly name?: string;
}

export function permissionsOf(rules: readonly RbacRule[]): Permission[] {
  return rules.flatMap(({ apiGroups = [], resources = [], verbs, resourceNames = [] }) => {
    const names = resourceNames.length > 0 ? resourceNames : [undefined];
    return apiGroups.flatMap((group) =>
      resources.flatMap((resource) => names.flatMap((name) => verbs.map((verb) => ({ verb, group, resource, name })))),
    );
  });
}

/** What some rules allow and others do not. */
export function permissionsBeyond(rules: readonly RbacRule[], others: readonly RbacRule[]): Permission[] {
  return permissionsOf(rules).filter((permission) => !allows(others, permission));
}

/** The `resourceAttributes` of a SubjectAccessReview. */
export function attributesOf(
  permission: Permission,
  namespace?: string,
): Permission & { subresource?: string; namespace?: string } {
  const [resource = '', subresource] = permission.resource.split('/');
  return { ...permission, resource, subresource, namespace };
}

/** RBAC's own matching. It only chooses what to ask: the API server gives the answer. */
export function allows(rules: readonly RbacRule[], { verb, group, resource, name }: Permission): boolean {
  const has = (values: readonly string[] = [], value: string): boolean =>
    values.includes(value) || values.includes('*');
  const anyParent = resource.replace(/^[^/]+\//, '*/');
  return rules.some(
    ({ verbs, apiGroups, resources, resourceNames }) =>
      has(verbs, verb) &&
      has(apiGroups, group) &&
      (has(resources, resource) || has(resources, anyParent)) &&
      (!resourceNames?.length || resourceNames.includes(name ?? '')),
  );
}

/** As `kubectl auth can-i` takes it: `deployments.apps`, `pods/exec`. */
export function describeResource({ group, resource, name }: Permission): string {
  const [parent, ...subresource] = resource.split('/');
  return [group ? `${parent}.${group}` : parent, ...subresource].join('/') + (name ? ` ${name}` : '');
}

const AUDITED_FIRST: readonly Permission[] = [
  { verb: 'get', group: '', resource: 'secrets' },
  { verb: 'create', group: 'apps', resource: 'deployments' },
  { verb: 'list', group: '', resource: 'pods' },
  { verb: 'create', group: '', resource: 'pods/exec' },
];

/** What a role allows and the kept ones do not, with what an auditor would ask about first. Found on demand. */
export function* lostPermissions(removed: readonly RbacRule[], kept: readonly RbacRule[]): Generator<Permission> {
  yield* AUDITED_FIRST.filter((permission) => allows(removed, permission) && !allows(kept, permission));
  for (const rule of removed) yield* permissionsBeyond([rule], kept);
}

const BUILT_IN_GROUP =
  /^(|\*|apps|batch|autoscaling|policy|(rbac\.authorization|networking|authorization|authentication|certificates|coordination|discovery|events)\.k8s\.io)$/;
const CLUSTER_WIDE =
  /^(nodes|namespaces|persistentvolumes|componentstatuses|cluster\w+|\w+classes|\w+reviews|certificatesigningrequests|signers|ipaddresses|servicecidrs)(\/|$)/;

/** The scope of a resource in the API groups that most roles are about. For any other, ask the API server. */
export function builtInScope({ group, resource }: Permission): 'Namespaced' | 'Cluster' | undefined {
  if (!BUILT_IN_GROUP.test(group)) return undefined;
  return CLUSTER_WIDE.test(resource) ? 'Cluster' : 'Namespaced';
}
