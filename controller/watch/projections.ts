import { ANNOTATIONS, MARK_PREFIX, markedOwner } from '../../apis/marks.ts';
import type { KubeObject, ManagedFieldsEntry, Metadata } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import type { Binding, RbacSubject } from '../../apis/rbac.ts';
import type { Request } from '../../apis/request.ts';
import { isA, isSealed, NAMESPACES, QUOTAS } from '../../apis/resources.ts';
import { mayHoldAnything, type Revocation } from '../../apis/revocation.ts';
import { fromRbacSubject, identityOf } from '../../apis/subject.ts';
import { carriesGrants } from '../../engine/access/bindings.ts';
import { neededStatus } from '../../engine/budget.ts';
import { filedKey } from '../../engine/lifetime.ts';
import { isDefaultAccount, pullSecretsOf } from '../../engine/objects/diff.ts';
import { berthEntry, isBerthManager } from '../../engine/objects/fields.ts';
import { DEFAULT_CLASS } from '../../engine/snapshot.ts';

/** What the caches keep of each object. Of whatever others can write, they keep a bounded part. */

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const POD_SECURITY = /^pod-security\.kubernetes\.io\/(enforce|audit|warn)(-version)?$/;
/** These two limits count characters. */
const SMALL = 1024;
const LARGE = 16 * 1024;
const MAX_MANAGERS = 16;
const MAX_STAND_INS = 8;

const sizeOf = (value: unknown): number => JSON.stringify(value ?? null).length;

/** For the objects that rules and renders read. `needed` names an annotation that is kept unless it is itself large. */
export function withoutManagers<T extends KubeObject>(object: T, needed?: string): T {
  const { annotations } = object.metadata;
  delete annotations?.[LAST_APPLIED];
  const { managedFields, ...metadata } = boundedMetadata(object, {
    size: LARGE,
    needed: (_, key) => key === needed && sizeOf(annotations?.[key]) < SMALL,
  });
  return { ...object, metadata };
}

/** Reduces managedFields to the time of the last write by someone else, from which detection delay is measured. */
export function withLastChange(request: Request): Request {
  const times = request.metadata.managedFields?.flatMap((entry) => (isBerthManager(entry) ? [] : (entry.time ?? [])));
  const slim = withoutManagers(request, filedKey(request));
  slim.metadata.managedFields = [{ time: times?.sort().at(-1) }];
  return slim;
}

/**
 * Someone else's object. It keeps its owners, a few labels, the consent to adopt it, and who manages its owners and
 * Pod Security labels. A `spec` that is too large to keep is left out.
 */
export function foreign<T extends KubeObject>(object: T): T {
  const { finalizers, annotations, managedFields, ...metadata } = boundedMetadata(object, {
    size: SMALL,
    needed: (section, key) => section === 'labels' && POD_SECURITY.test(key),
  });
  const consent = object.metadata.annotations?.[ANNOTATIONS.adopt]?.slice(0, SMALL);
  const labels = Object.fromEntries(Object.entries(metadata.labels ?? {}).filter(([key]) => POD_SECURITY.test(key)));
  const managers = managedFields?.flatMap((entry) => {
    const held = heldMetadata(entry, { ...metadata, labels });
    return held ? { ...entry, fieldsV1: { 'f:metadata': held } } : [];
  });
  return {
    ...object,
    metadata: {
      ...metadata,
      annotations: consent === undefined ? undefined : { [ANNOTATIONS.adopt]: consent },
      managedFields: managers?.length ? managers.slice(-MAX_MANAGERS) : undefined,
    },
    spec: sizeOf(object.spec) <= LARGE ? object.spec : undefined,
    status: undefined,
  };
}

/** The default account is left out: Berth renders that one, and reads it whole when it first does. */
export function foreignAccount(account: KubeObject): KubeObject | undefined {
  if (isDefaultAccount(account)) return undefined;
  const { apiVersion, kind, metadata } = account;
  const { name, namespace, uid, resourceVersion } = metadata;
  const managedFields = metadata.managedFields?.slice(-MAX_MANAGERS).map(({ manager }) => ({ manager }));
  const imagePullSecrets = pullSecretsOf(account)
    .slice(0, MAX_MANAGERS)
    .map((secret) => ({ name: secret?.slice(0, MAX_NAME) }));
  return { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, managedFields }, imagePullSecrets };
}

export function storageClass({
  apiVersion,
  kind,
  metadata: { name, uid, resourceVersion, annotations },
}: KubeObject): KubeObject {
  const isDefault = { [DEFAULT_CLASS]: annotations?.[DEFAULT_CLASS] ?? 'false' };
  return { apiVersion, kind, metadata: { name, uid, resourceVersion, annotations: isDefault } };
}

/** A sealed object is compared by value. Only other managers' fields matter, to name who changed it. */
function sealed<T extends KubeObject>(object: T): T {
  const own = berthEntry(object);
  const needed = (section: Section, key: string): boolean =>
    key.startsWith(MARK_PREFIX) || valueAt(own?.fieldsV1, ['f:metadata', `f:${section}`, `f:${key}`]) !== undefined;
  // A restored object has no entry that tells which labels are Berth's, so there must be room for all of them.
  const metadata = boundedMetadata(object, { size: own ? SMALL : LARGE, needed });
  const entries = object.metadata.managedFields ?? [];
  const berths = entries.filter(isBerthManager).map(({ manager, operation }) => ({ manager, operation }));
  const others = entries
    .filter((entry) => !isBerthManager(entry) && (entry.manager !== 'kube-controller-manager' || !entry.subresource))
    .slice(-MAX_MANAGERS)
    .map((entry) => withHeldMetadata(entry, metadata));
  return { ...object, metadata: { ...metadata, managedFields: [...berths, ...others] } };
}

export function sealedChild<T extends KubeObject>(object: T): T {
  return { ...sealed(object), status: isA(QUOTAS, object) ? neededStatus(object) : undefined };
}

function withHeldMetadata(entry: ManagedFieldsEntry, metadata: Metadata): ManagedFieldsEntry {
  return { ...entry, fieldsV1: { ...entry.fieldsV1, 'f:metadata': heldMetadata(entry, metadata) } };
}

/** Recognises Berth's objects by their marks or field manager. Anyone can use that manager, so size is capped. */
function isOwn(object: KubeObject): boolean {
  return markedOwner(object) !== undefined || (berthEntry(object) !== undefined && sizeOf(object) <= LARGE);
}

/** An object with Berth's label. A copy that an operator derived from a child has that too, and is not cached. */
export function child<T extends KubeObject>(object: T): T | undefined {
  if (!isOwn(object)) return undefined;
  return isSealed(object) ? sealedChild(object) : object;
}

/** Namespaces and bindings are all watched, so that Berth still knows its own when their marks are stripped. */
export function ownOrForeign<T extends KubeObject>(object: T): T {
  const marks = Object.keys(object.metadata.annotations ?? {}).filter((key) => key.startsWith(MARK_PREFIX));
  if (marks.some((key) => key !== ANNOTATIONS.adopt) || carriesGrants(object) || isOwn(object)) return sealed(object);
  return isA(NAMESPACES, object) ? foreign(object) : { ...foreign(object), subjects: boundedSubjects(object) };
}

/**
 * Subjects that do not fit are replaced by groups that Kubernetes puts them in. So a binding may seem to reach more
 * subjects than it does, and never fewer. Groups are kept first, since evidence names them.
 */
function boundedSubjects({ subjects = [], metadata }: KubeObject & Pick<Binding, 'subjects'>): RbacSubject[] {
  if (sizeOf(subjects) <= LARGE) return subjects;
  const rank = ({ kind }: RbacSubject): number => ['Group', 'User', 'ServiceAccount'].indexOf(kind);
  const kept: RbacSubject[] = [];
  const standIns = new Set<string>();
  let size = 0;
  for (const { apiGroup, ...subject } of subjects.toSorted((a, b) => rank(a) - rank(b))) {
    size += sizeOf(subject);
    if (size <= LARGE) kept.push(subject);
    else standIns.add(identityOf(fromRbacSubject(subject, metadata.namespace)).groups.at(-1) ?? '');
  }
  const groups = standIns.size <= MAX_STAND_INS && sizeOf([...standIns]) <= SMALL ? standIns : ['system:authenticated'];
  return [...kept, ...Array.from(groups, (name) => ({ kind: 'Group', name }))];
}

/** Evidence is kept for a long time. The controller reads only what a Lockout lists in its status, or may have to contain. */
export function lockoutEvidence(revocation: Revocation): Revocation | undefined {
  if (revocation.spec.cause !== 'Lockout' && !mayHoldAnything(revocation)) return undefined;
  const { groups, residual, uncheckedGroups, ...spec } = revocation.spec;
  const { name, uid, resourceVersion } = revocation.metadata;
  return { ...revocation, metadata: { name, uid, resourceVersion }, spec: { ...spec, checks: [] } };
}

export type Section = 'labels' | 'annotations';

export interface Allowance {
  /** How many characters of labels to keep, and how many of annotations, beside the needed ones. */
  readonly size: number;
  /** Whether to keep a label or an annotation however large it is. */
  needed(section: Section, key: string): boolean;
}

const SECTIONS = ['labels', 'annotations'] as const;
const MAX_OWNERS = 4;
const MAX_NAME = 253;

/** Keeps the smallest labels and annotations that fit, and a few owners. A map that was present stays present. */
function boundedMetadata({ metadata }: KubeObject, allowance: Allowance): Metadata {
  const bounded = { ...metadata };
  for (const section of SECTIONS) {
    const map = metadata[section];
    if (map) bounded[section] = smallest(map, section, allowance);
  }
  if (metadata.ownerReferences) {
    bounded.ownerReferences = metadata.ownerReferences
      .toSorted((a, b) => Number(b.controller ?? false) - Number(a.controller ?? false))
      .slice(0, MAX_OWNERS)
      .map(withShortNames);
  }
  return bounded;
}

function smallest(map: Record<string, string>, section: Section, { size, needed }: Allowance): Record<string, string> {
  const sizeOf = (key: string): number => key.length + (map[key]?.length ?? 0);
  const keys = Object.keys(map);
  if (keys.reduce((sum, key) => sum + sizeOf(key), 0) <= size) return map;
  let left = size;
  const fits = (key: string): boolean => {
    left -= sizeOf(key);
    return left >= 0;
  };
  const kept = new Set(keys.sort((a, b) => sizeOf(a) - sizeOf(b)).filter((key) => needed(section, key) || fits(key)));
  return Object.fromEntries(Object.entries(map).filter(([key]) => kept.has(key)));
}

/** The server does not limit the length of the names in an owner reference. */
function withShortNames<T extends object>(reference: T): T {
  const cut = (value: unknown): unknown => (typeof value === 'string' ? value.slice(0, MAX_NAME) : value);
  return Object.fromEntries(Object.entries(reference).map(([field, value]) => [field, cut(value)])) as T;
}

/** What a manager holds of `metadata`: the labels and annotations that are in it, and the owner references as a whole. */
function heldMetadata({ fieldsV1 }: ManagedFieldsEntry, metadata: Metadata): object | undefined {
  const heldAt = (...path: string[]): unknown => valueAt(fieldsV1, ['f:metadata', ...path.map((step) => `f:${step}`)]);
  const held: Record<string, object> = {};
  if (metadata.ownerReferences && heldAt('ownerReferences')) held['f:ownerReferences'] = {};
  for (const section of SECTIONS) {
    const keys = Object.keys(metadata[section] ?? {}).filter((key) => heldAt(section, key));
    if (keys.length > 0) held[`f:${section}`] = Object.fromEntries(keys.map((key) => [`f:${key}`, {}]));
  }
  return Object.keys(held).length > 0 ? held : undefined;
}
