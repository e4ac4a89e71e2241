import type { KubeObject } from './object.ts';

export const SYSTEM_NAMESPACE = 'berth-system';
export const SERVICE_ACCOUNT = 'berth';
export const FINALIZER = 'berth.dev/teardown';

/** Every label and annotation under this prefix is an ownership mark, which the guard protects. */
export const MARK_PREFIX = 'berth.dev/';

export const LABELS = {
  managedBy: 'app.kubernetes.io/managed-by',
  team: 'berth.dev/team',
  /** On a namespace: the request that owns it. */
  request: 'berth.dev/request',
  tier: 'berth.dev/tier',
} as const;

export const ANNOTATIONS = {
  owner: 'berth.dev/owner',
  /** A digest of the rendered object, so that a field dropped from the render is detected as a change. */
  digest: 'berth.dev/digest',
  /** The paths that Berth sets only until another manager takes them. */
  yields: 'berth.dev/yields',
  /** On a Secret: the rotation that each generated key belongs to. */
  rotations: 'berth.dev/rotations',
  record: 'berth.dev/record',
  /** On `berth-system`: which of the platform's clusters this is. */
  cluster: 'berth.dev/cluster',
  /** On `berth-system`: the request kinds in other groups than Berth's, for commands that load no platform. */
  kinds: 'berth.dev/kinds',
  /** Set by an administrator to `<team>/<name>`. */
  adopt: 'berth.dev/adopt',
  /** Set on a request to the UID of the namespace that it lost, to ask for an empty one. */
  recreate: 'berth.dev/recreate',
  /** Set on a namespace by an administrator: its requests neither wait for a rollout's waves nor hold them up. */
  skipWaves: 'berth.dev/skip-waves',
  /** On Berth's own namespace, in the local cluster: no pod will ever run, so no request waits for one. */
  noPods: 'berth.dev/no-pods',
  /** On a child: digests of the lists and maps that another manager has added to, as Berth last rendered them. */
  shared: 'berth.dev/shared',
  /** On a binding: since when each subject has held it. */
  granted: 'berth.dev/granted',
  /** On a binding: removals whose Revocation is still to be written. */
  revoking: 'berth.dev/revoking',
  /** On a namespace: how far the access that was removed there is contained. */
  containment: 'berth.dev/containment',
  /** On a Secret: when a containment last replaced its generated values. */
  rotatedAt: 'berth.dev/rotated-at',
  /** On a Secret: its generated keys that a containment must not replace, and the Secrets that it copies from. */
  unrotated: 'berth.dev/unrotated',
  /** On Berth's own namespace: for how many days Revocations are kept. */
  retentionDays: 'berth.dev/revocation-retention-days',
  /** On each of the guard's policies and bindings: the names of them all. */
  guard: 'berth.dev/guard',
  /** On a quota: the keys that are not as its size has them. */
  lifted: 'berth.dev/lifted',
} as const;

/** On a namespace: what its workloads may use, as lists with commas, which an admission policy can read. */
export const ALLOWANCES = {
  hosts: 'berth.dev/hosts',
  storageClasses: 'berth.dev/storage-classes',
  devices: 'berth.dev/devices',
  pullSecrets: 'berth.dev/pull-secrets',
  /** The rules that an exception waives here. */
  waived: 'berth.dev/waived',
} as const;

/** Starts the name of each binding that carries grants, and of each ClusterRole that Berth ships. */
export const RBAC_PREFIX = 'berth:';

export const MANAGED = `${LABELS.managedBy}=berth`;

/** Who an object belongs to. It names no UID, so it survives a restore. A Team's `team` is its own name. */
export interface Owner {
  readonly kind: string;
  readonly team: string;
  readonly name: string;
}

export function ownerOf({ kind, metadata }: KubeObject): Owner {
  return { kind, team: metadata.namespace ?? metadata.name, name: metadata.name };
}

export function ownerKey({ kind, team, name }: Owner): string {
  return `${kind}/${team}/${name}`;
}

export function parseOwnerKey(key: string): Owner {
  const [kind = '', team = '', name = ''] = key.split('/');
  return { kind, team, name };
}

export function describeOwner({ kind, team, name }: Owner): string {
  return kind === 'Team' ? `Team ${name}` : `${kind} ${team}/${name}`;
}

export function fieldManager({ kind }: Pick<Owner, 'kind'>): string {
  return `berth/${kind.toLowerCase()}`;
}

/** The owner key on a child. Operators copy marks onto what they derive from a child; such a copy is theirs. */
export function markedOwner({ metadata }: KubeObject): string | undefined {
  const derived = metadata.ownerReferences?.some((reference) => reference.controller);
  return derived ? undefined : metadata.annotations?.[ANNOTATIONS.owner];
}

export function withMarks<T extends KubeObject>(object: T, owner: Owner, annotations: Record<string, string> = {}): T {
  const { metadata } = object;
  return {
    ...object,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [LABELS.managedBy]: 'berth', [LABELS.team]: owner.team },
      annotations: { ...metadata.annotations, [ANNOTATIONS.owner]: ownerKey(owner), ...annotations },
    },
  };
}

/** Parses an annotation that Berth wrote as JSON. One that is missing or was damaged reads as undefined. */
export function jsonAnnotation({ metadata }: KubeObject, key: string): unknown {
  try {
    return JSON.parse(metadata.annotations?.[key] ?? 'null') ?? undefined;
  } catch {
    return undefined;
  }
}

/** The Lease that the replicas compete for. */
export const LEASE = { name: 'berth', namespace: SYSTEM_NAMESPACE } as const;
