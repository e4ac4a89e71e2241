import type { Resource } from './object.ts';

/** The plural that Kubernetes' own generators would give a kind. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'endpoints') return name;
  if (/(s|x|ch|sh)$/.test(name)) return `${name}es`;
  return /[^aeiou]y$/.test(name) ? `${name.slice(0, -1)}ies` : `${name}s`;
}

/** Reads `apps/v1/Deployment` or `v1/Service`. */
export function resourceNamed(type: string): Resource {
  const slash = type.lastIndexOf('/');
  const kind = type.slice(slash + 1);
  return { apiVersion: type.slice(0, Math.max(0, slash)), kind, plural: pluralOf(kind) };
}

export function typeOf({ apiVersion, kind }: Pick<Resource, 'apiVersion' | 'kind'>): string {
  return `${apiVersion}/${kind}`;
}

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

export const NAMESPACES = resourceNamed('v1/Namespace');
export const SECRETS = resourceNamed('v1/Secret');
export const PODS = resourceNamed('v1/Pod');
export const SERVICE_ACCOUNTS = resourceNamed('v1/ServiceAccount');
export const EVENTS = resourceNamed('v1/Event');
export const QUOTAS = resourceNamed('v1/ResourceQuota');
export const LIMIT_RANGES = resourceNamed('v1/LimitRange');
export const NETWORK_POLICIES = resourceNamed('networking.k8s.io/v1/NetworkPolicy');
export const AUTOSCALERS = resourceNamed('autoscaling/v2/HorizontalPodAutoscaler');
export const ROLES = resourceNamed(`${RBAC_GROUP}/v1/Role`);
export const ROLE_BINDINGS = resourceNamed(`${RBAC_GROUP}/v1/RoleBinding`);
export const CLUSTER_ROLES = resourceNamed(`${RBAC_GROUP}/v1/ClusterRole`);
export const CLUSTER_ROLE_BINDINGS = resourceNamed(`${RBAC_GROUP}/v1/ClusterRoleBinding`);
export const ACCESS_REVIEWS = resourceNamed('authorization.k8s.io/v1/SubjectAccessReview');
export const CRDS = resourceNamed('apiextensions.k8s.io/v1/CustomResourceDefinition');
export const STORAGE_CLASSES = resourceNamed('storage.k8s.io/v1/StorageClass');
export const ADMISSION_POLICIES = resourceNamed('admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy');
export const ADMISSION_BINDINGS = resourceNamed('admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding');

/** The built-in types that hold the spec of a pod. */
export const WITH_POD_SPECS: readonly Resource[] = [
  'v1/Pod',
  'v1/ReplicationController',
  'apps/v1/Deployment',
  'apps/v1/ReplicaSet',
  'apps/v1/StatefulSet',
  'apps/v1/DaemonSet',
  'batch/v1/Job',
  'batch/v1/CronJob',
].map(resourceNamed);

/** The type of a Secret that holds a service account's token, which never expires. */
export const TOKEN_TYPE = 'kubernetes.io/service-account-token';

type Typed = Pick<Resource, 'apiVersion' | 'kind'>;

export function isA(resource: Typed, object: Typed): boolean {
  return object.kind === resource.kind && object.apiVersion === resource.apiVersion;
}

export const GUARDRAILS: readonly Resource[] = [NETWORK_POLICIES, QUOTAS, LIMIT_RANGES];
export const SEALED: readonly Resource[] = [...GUARDRAILS, ROLES, ROLE_BINDINGS];

/** Guardrails are applied before any binding, and removed only after the bindings are gone. */
export const isGuardrail = (object: Typed): boolean => GUARDRAILS.some((guardrail) => isA(guardrail, object));

/** Berth owns the whole body of a sealed object, and reverts anything that another manager adds. */
export const isSealed = (object: Typed): boolean => SEALED.some((sealed) => isA(sealed, object));
