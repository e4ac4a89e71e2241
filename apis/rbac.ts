import type { KubeObject } from './object.ts';

export interface RbacSubject {
  kind: string;
  name: string;
  namespace?: string;
  apiGroup?: string;
}

export interface RbacRule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
  verbs: string[];
}

/** A RoleBinding or a ClusterRoleBinding. */
export interface Binding extends KubeObject {
  roleRef: { apiGroup?: string; kind: string; name: string };
  subjects?: RbacSubject[];
}

/** A Role or a ClusterRole. */
export interface RbacRole extends KubeObject {
  rules?: RbacRule[] | null;
}
