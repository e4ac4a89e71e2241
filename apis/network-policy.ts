import type { KubeObject } from './object.ts';
import { isA, NETWORK_POLICIES } from './resources.ts';

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface PolicyPeer {
  podSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
  ipBlock?: { cidr: string; except?: string[] };
}

/** What a platform means by each name that a request can give as a `peer`. */
export type NamedPeers = Readonly<Record<string, { readonly peers: readonly PolicyPeer[] | 'anywhere' }>>;

export interface PolicyPort {
  protocol?: string;
  port?: number | string;
  endPort?: number;
}

export interface NetworkPolicy extends KubeObject {
  spec?: {
    podSelector?: LabelSelector;
    policyTypes?: string[];
    ingress?: { from?: PolicyPeer[]; ports?: PolicyPort[] }[];
    egress?: { to?: PolicyPeer[]; ports?: PolicyPort[] }[];
  };
}

export type Direction = 'Ingress' | 'Egress';
export const DIRECTIONS: readonly Direction[] = ['Ingress', 'Egress'];

/** One rule of a policy. No peers means everyone, and no ports means all. */
export interface Opening {
  readonly peers: readonly PolicyPeer[];
  readonly ports: readonly PolicyPort[];
}

export function isNetworkPolicy(object: KubeObject): object is NetworkPolicy {
  return isA(NETWORK_POLICIES, object);
}

/** The directions that a policy restricts, by the API server's defaulting. */
export function directionsOf({ spec }: NetworkPolicy): Direction[] {
  if (spec?.policyTypes?.length) return DIRECTIONS.filter((direction) => spec.policyTypes?.includes(direction));
  return spec?.egress?.length ? ['Ingress', 'Egress'] : ['Ingress'];
}

export function openingsOf({ spec }: NetworkPolicy, direction: Direction): Opening[] {
  return direction === 'Ingress'
    ? (spec?.ingress ?? []).map(({ from = [], ports = [] }) => ({ peers: from, ports }))
    : (spec?.egress ?? []).map(({ to = [], ports = [] }) => ({ peers: to, ports }));
}

export function selectsEverything({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): boolean {
  return Object.keys(matchLabels).length + matchExpressions.length === 0;
}

/** Where in `spec.network` a request names the peers of each direction. */
export const PEER_FIELDS = { Ingress: 'allowFrom', Egress: 'allowTo' } as const;

/** Kubernetes gives every namespace this label. */
export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

/** A selector's terms, in a fixed order. */
export function termsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values = [] }) => `${key} ${operator} ${values.join('|')}`.trim()),
  ].sort();
}
