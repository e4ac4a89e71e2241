/** The parts of Kubernetes' object model that every layer shares. Objects are plain JSON. */

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: 'Apply' | 'Update';
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: { kind: string; name: string; controller?: boolean }[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

/** Enough to build a kind's URLs and its RBAC rules. */
export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
}

/** Names one object of a known kind. An object's `metadata` is one. */
export interface Ref {
  readonly name: string;
  readonly namespace?: string;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The API group of an `apiVersion`; the core group is the empty string. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** Kubernetes' own groups have no domain, or lie directly under k8s.io. A few CRDs, such as the Gateway API, lie deeper. */
export function isBuiltIn({ apiVersion }: Pick<Resource, 'apiVersion'>): boolean {
  return /^([a-z]*|(\w+|rbac\.authorization|\w+\.apiserver)\.k8s\.io)$/.test(groupOf(apiVersion));
}

/** How messages name an object within a known namespace: `ResourceQuota/berth`. */
export function nameOf(object: { kind: string; metadata: Ref }): string {
  return `${object.kind}/${object.metadata.name}`;
}

/** An empty list is left out of what is stored. */
export function orNone<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}
