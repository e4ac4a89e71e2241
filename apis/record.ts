import { digest } from './digest.ts';
import { ANNOTATIONS, jsonAnnotation, MARK_PREFIX, type Owner, ownerKey } from './marks.ts';
import { isRecord, type KubeObject } from './object.ts';
import type { DeletionPolicy, Tier } from './request.ts';

export const RECORD_VERSION = 1;

/** What Berth last accepted from an owner. It is kept on the namespace, as JSON in an annotation. */
export interface OwnerRecord {
  readonly version: number;
  readonly owner: Owner;
  /** `retained`: the request is gone or has expired, and its access with it. */
  readonly state: 'active' | 'retained';
  /** The shipped tier whose rules apply, and the platform's own name for it, if that differs. */
  readonly tier?: Tier;
  readonly tierName?: string;
  readonly expiresAt?: string;
  readonly deletionPolicy?: DeletionPolicy;
  /** What the namespace's quota takes from the team's budget. */
  readonly reserved?: { readonly cpu: string; readonly memory: string };
  /** The namespace's own labels and annotations, and its guardrails: enough to repair them with no render. */
  readonly labels?: Record<string, string>;
  readonly annotations?: Record<string, string>;
  readonly fences?: readonly KubeObject[];
  /** The types that may hold children, as `apps/v1/Deployment`. A type is listed before its first child is made. */
  readonly types?: readonly string[];
  /** The same for the children that lie elsewhere. */
  readonly elsewhere?: readonly RecordedPlace[];
  /** Resources outside the cluster, listed before they are created. */
  readonly outside?: readonly OutsideIntent[];
  /** The container defaults that the namespace had when it was adopted. They win over the rendered ones. */
  readonly inheritedLimits?: ContainerDefaults;
  /** The pull Secrets of the default service account, which the namespace's other accounts get too. */
  readonly pullSecrets?: readonly string[];
  /** A digest of everything that was rendered. */
  readonly rendered?: string;
  /** For a render that observes: how often in a row it has changed with no edit, and when it last did. */
  readonly rerenders?: { readonly of: string; readonly count: number; readonly at: string };
}

/** Without a namespace, the type is cluster-scoped. */
export interface RecordedPlace {
  readonly type: string;
  readonly namespace?: string;
}

export type ContainerDefaults = Readonly<Record<'default' | 'defaultRequest', Readonly<Record<string, string>>>>;

export interface OutsideIntent {
  readonly system: string;
  /** The Secret that carries its credentials. */
  readonly secret: string;
  readonly since: string;
  /** The UID of the request that first listed it. A restore keeps it, and no other cluster has it. */
  readonly claim?: string;
}

const DEPENDENT_PREFIX = `${MARK_PREFIX}guest-`;

/** The annotation on the host's namespace that holds a dependent request's record. */
export function dependentRecordKey(dependent: Owner): string {
  return DEPENDENT_PREFIX + digest(ownerKey(dependent));
}

/** One reconcile reads the same record many times. */
let last: { text?: string; record?: unknown } = {};

export function readRecord(
  namespace: KubeObject | undefined,
  key: string = ANNOTATIONS.record,
): OwnerRecord | undefined {
  const text = namespace?.metadata.annotations?.[key];
  if (!namespace || text === undefined) return undefined;
  if (text !== last.text) last = { text, record: jsonAnnotation(namespace, key) };
  const { record } = last;
  return isOwnerRecord(record) ? record : undefined;
}

export function dependentRecords(namespace: KubeObject | undefined): OwnerRecord[] {
  const keys = Object.keys(namespace?.metadata.annotations ?? {}).filter((key) => key.startsWith(DEPENDENT_PREFIX));
  return keys.flatMap((key) => readRecord(namespace, key) ?? []);
}

/** The namespace's own record and those of its dependent requests. */
export function allRecords(namespace: KubeObject | undefined): OwnerRecord[] {
  const own = readRecord(namespace);
  return [...(own ? [own] : []), ...dependentRecords(namespace)];
}

function isOwnerRecord(value: unknown): value is OwnerRecord {
  return isRecord(value) && typeof value.version === 'number' && isRecord(value.owner);
}
