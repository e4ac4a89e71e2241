import { ANNOTATIONS, jsonAnnotation } from './marks.ts';
import { isRecord, type KubeObject } from './object.ts';
import { valueAt } from './path.ts';
import type { OwnerRecord } from './record.ts';
import { isA, QUOTAS } from './resources.ts';

/** The keys of a ResourceQuota that limit an extended resource, such as a GPU, or huge pages. */
export const DEVICE = /^(requests\.[^/]+\/|(requests\.)?hugepages-)/;

/** The names by which a PolicyException lifts a part of a namespace's quota, and the keys of each part. */
export const QUOTA_WAIVERS = {
  'load-balancers': /^services\.(loadbalancers|nodeports)$/,
  'node-ports': /^services\.nodeports$/,
  'ephemeral-storage': /ephemeral-storage$/,
  'object-counts': /^(count\/|(configmaps|secrets|services|persistentvolumeclaims|replicationcontrollers)$)/,
  devices: DEVICE,
  'storage-classes': /\.storageclass\.storage\.k8s\.io\//,
} as const;

/** Whether rolling a workload needs room under this key. A namespace that is older than such a limit keeps that room. */
export const isInheritable = (key: string): boolean =>
  QUOTA_WAIVERS['object-counts'].test(key) || QUOTA_WAIVERS['ephemeral-storage'].test(key);

export function amountsAt(quota: KubeObject | undefined, section: 'spec' | 'status'): Record<string, string> {
  const amounts = valueAt(quota, [section, section === 'spec' ? 'hard' : 'used']);
  return isRecord(amounts) ? (amounts as Record<string, string>) : {};
}

/** Whether a ResourceQuota covers only some pods. */
export function isScoped({ spec }: KubeObject): boolean {
  return Boolean(valueAt(spec, ['scopes', 0]) ?? valueAt(spec, ['scopeSelector']));
}

/** The limits of a record's quotas. Where two have one key, the later counts. */
export function hardLimitsOf({ fences = [] }: OwnerRecord): Record<string, string> {
  const quotas = fences.filter((object) => isA(QUOTAS, object) && !isScoped(object));
  return Object.assign({}, ...quotas.map((quota) => amountsAt(quota, 'spec')));
}

/** Why each key of a live quota is not as its size has it: `waived`, `measuring`, or the amount that it inherited. */
export function liftedIn(quota: KubeObject | undefined): Record<string, string> {
  const lifted = quota && jsonAnnotation(quota, ANNOTATIONS.lifted);
  return isRecord(lifted) ? (lifted as Record<string, string>) : {};
}
