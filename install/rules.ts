import { groupOf, type Resource } from '../apis/object.ts';
import type { RbacRule } from '../apis/rbac.ts';

export const READ = ['get', 'list', 'watch'];
export const WRITE = ['create', 'update', 'patch', 'delete', 'deletecollection'];

/** `verbs` on resources given by API group, as `{ apps: ['deployments'] }`. The core group is `core`. */
export function allow(verbs: readonly string[], groups: Readonly<Record<string, readonly string[]>>): RbacRule[] {
  return Object.entries(groups).map(([group, resources]) => ({
    apiGroups: [group === 'core' ? '' : group],
    resources: [...resources],
    verbs: [...verbs],
  }));
}

export function byGroup(resources: readonly Resource[], suffix = ''): Record<string, string[]> {
  const groups: Record<string, string[]> = {};
  for (const { apiVersion, plural } of resources) {
    const group = groupOf(apiVersion) || 'core';
    groups[group] = [...new Set([...(groups[group] ?? []), plural + suffix])];
  }
  return groups;
}
