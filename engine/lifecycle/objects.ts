import { ALLOWANCES, ANNOTATIONS, type Owner, ownerKey, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { DIRECTIONS, isNetworkPolicy } from '../../apis/network-policy.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import type { Problem } from '../../apis/reasons.ts';
import { dependentRecordKey, type OwnerRecord, type RecordedPlace, readRecord } from '../../apis/record.ts';
import {
  isA,
  isGuardrail,
  isSealed,
  NAMESPACES,
  NETWORK_POLICIES,
  resourceNamed,
  SECRETS,
  typeOf,
  WITH_POD_SPECS,
} from '../../apis/resources.ts';
import { parseTime } from '../../apis/time.ts';
import { placeKey, placeOnRecord } from '../../compositions/elsewhere.ts';
import { carriesGrants } from '../access/bindings.ts';
import { describePath, isolates, networkChanges } from '../network/paths.ts';
import { type Change, diff, type ForeignField, isDefaultAccount, isOutdated } from '../objects/diff.ts';
import { berthEntry, foreignManagers, isRestored } from '../objects/fields.ts';
import { isStricterLevel } from '../objects/loosening.ts';
import { blockersOf, readinessOf } from '../objects/readiness.ts';
import { compositionFor } from '../platform.ts';
import { namespaceOf, recordedGuardrails, sameRecord } from '../render/acceptance.ts';
import { type Child, childKey } from '../render/child.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';
import { allowanceMarks, waiversOf } from '../workloads/allowances.ts';
import { sharePullSecrets } from '../workloads/pull-secrets.ts';
import { asEnforced } from '../workloads/quota.ts';
import { type Action, type ChangeSet, type Repair, rereading } from './change-set.ts';

/** Where an owner's record is kept. `live` is undefined for a namespace that is still to be made. */
export interface Site {
  readonly snapshot: Snapshot;
  readonly namespace: string;
  readonly live?: KubeObject;
  readonly hosted: boolean;
}

/** A namespace that has a record of an owner. A request that was filed again differently can have several. */
export interface Claim extends Site {
  readonly live: KubeObject;
  readonly record: OwnerRecord;
}

export function claimsOf(snapshot: Snapshot, owner: OwnerRecord['owner']): Claim[] {
  return objectsAt(snapshot, NAMESPACES, snapshot.owned(NAMESPACES, ownerKey(owner))).flatMap((live) => {
    const hosted = readRecord(live, dependentRecordKey(owner));
    const record = hosted ?? readRecord(live);
    return record ? [{ snapshot, namespace: live.metadata.name, live, record, hosted: hosted !== undefined }] : [];
  });
}

export type Terms = Pick<Action, 'step' | 'reason' | 'needs' | 'confirm' | 'notice'>;

/** Stores a record unless it is already there. For the namespace's own owner, that claims it and repairs its labels. */
export function storeRecord(
  changes: ChangeSet,
  { snapshot, namespace, live, hosted }: Site,
  record: OwnerRecord,
  terms: Terms,
): void {
  const stored = readRecord(live, hosted ? dependentRecordKey(record.owner) : undefined);
  if (hosted) {
    if (!sameRecord(stored, record)) changes.add({ ...terms, type: 'record-dependent', live, namespace, record });
    return;
  }
  // The same record in another key order is no reason to write.
  const object = withStricterLevels(
    namespaceOf(
      namespace,
      stored && sameRecord(stored, record) ? stored : record,
      allowanceMarks(snapshot, record, live),
    ),
    live,
    stored,
  );
  for (const { spec } of waiversOf(snapshot, record.owner)) changes.wakeAt(parseTime(spec.until));
  const change = diff(object, live);
  if (change.type === 'none') return;
  const adopted = !stored && !(live && berthEntry(live));
  const foreign = !adopted && change.type === 'update' ? change.foreign : undefined;
  // An allowance changes with the Team or an exception, which is no tampering unless another manager wrote it.
  const isAllowance = !foreign?.manager && Object.values<unknown>(ALLOWANCES).includes(foreign?.path[2]);
  const repair = live && !isAllowance ? repairOf(live, foreign) : undefined;
  changes.add({ ...terms, type: 'record', id: 'namespace', live, object, record, repair });
}

/** A stricter Pod Security level stays, unless it is there only because Berth rendered it earlier. */
function withStricterLevels(
  wanted: KubeObject,
  live: KubeObject | undefined,
  stored: OwnerRecord | undefined,
): KubeObject {
  if (!live) return wanted;
  const isOthers = (label: string, level: string): boolean =>
    stored?.labels?.[label] !== level ||
    (!isRestored(live) && foreignManagers(live, ['metadata', 'labels', label]).length > 0);
  const { labels = {} } = wanted.metadata;
  const stricter = Object.entries(live.metadata.labels ?? {}).filter(
    ([label, level]) => label in labels && isStricterLevel(label, level, labels[label]) && isOthers(label, level),
  );
  return { ...wanted, metadata: { ...wanted.metadata, labels: { ...labels, ...Object.fromEntries(stricter) } } };
}

export function repairOf(live: KubeObject, foreign: ForeignField | undefined): Repair | undefined {
  return foreign && { object: nameOf(live), field: formatPath(foreign.path), manager: foreign.manager };
}

interface Applying extends Terms {
  readonly record: OwnerRecord;
  /** The `childKey`s of guardrails that were in place. One that has to be created again was deleted by someone. */
  readonly wereInPlace?: ReadonlySet<string>;
}

/** Makes one child as rendered. If it already is, this only says whether it is ready. */
export function applyChild(
  changes: ChangeSet,
  snapshot: Snapshot,
  rendered: Child,
  { wereInPlace, ...terms }: Applying,
): void {
  const child = asEnforced(rendered, snapshot, changes.owner);
  const { object, yields, after = [] } = child;
  const id = childKey(object);
  const readable = changes.canRead(snapshot, object);
  const live = snapshot.get(object, object.metadata);
  const change = isA(SECRETS, object) ? undefined : diff(object, live, yields);
  const obstacle = change && obstacleIn(change, object, live);
  if (!readable || obstacle) {
    changes.report(obstacle);
    changes.unmet.add(id).add(terms.step);
    // Poll, because no watch event wakes this owner for an object that is unlabelled or belongs to another owner.
    if (change?.type === 'taken') changes.again ??= 'slow';
  } else if (live && change?.type === 'none') {
    const into = { notReady: changes.notReady, add: (problem: Problem) => changes.report(problem) };
    if (!noteReadiness(into, child, live, snapshot)) changes.unmet.add(id);
  } else {
    const needs = [...(terms.needs ?? []), ...(isGuardrail(object) ? [] : after)];
    const repair = tamperingOf(object, live, change, wereInPlace);
    changes.add({ ...terms, type: 'apply', id, live, child, change, needs, repair });
  }
}

function tamperingOf(
  object: KubeObject,
  live: KubeObject | undefined,
  change: Change | undefined,
  wereInPlace: Applying['wereInPlace'],
): Repair | undefined {
  if (!live) return wereInPlace?.has(childKey(object)) ? { object: nameOf(object) } : undefined;
  return isSealed(live) && change && 'foreign' in change ? repairOf(live, change.foreign) : undefined;
}

/** What to say if someone else's object has the name of a rendered one. */
export function nameTaken(object: KubeObject, live: KubeObject | undefined): Problem | undefined {
  const change = diff(object, live);
  return change.type === 'taken' ? obstacleIn(change, object) : undefined;
}

export function obstacleIn(change: Change, object: KubeObject, live?: KubeObject): Problem | undefined {
  if (change.type === 'taken') {
    const message = `${nameOf(object)} already exists and belongs to ${change.by}. Nothing was overwritten. Copy it to another name if it is needed, and delete it: Berth goes on within a minute.`;
    return { reason: 'FieldConflict', message };
  }
  if (change.type !== 'conflict') return undefined;
  const message = `${nameOf(object)}: ${change.manager ?? 'another manager'} holds ${formatPath(change.path) || 'a field'} with another value. Nothing was overwritten. Remove that field, or set it back.`;
  // If the render of this child has not changed, a new platform is not to blame.
  return { reason: 'FieldConflict', message, local: (live && !isOutdated(object, live)) || undefined };
}

/** Reports a child's readiness, and returns whether objects that depend on it may be applied. */
export function noteReadiness(
  into: { readonly notReady: string[]; add(problem: Problem): void },
  { readiness = {} }: Child,
  live: KubeObject,
  snapshot: Snapshot,
): boolean {
  const state = isGuardrail(live) ? 'ready' : readinessOf(live, readiness, snapshot.hasStatus?.(live));
  if (state === 'ready') return true;
  const name = nameOf(live);
  const needsNode = live.kind === 'PersistentVolumeClaim' || WITH_POD_SPECS.some((type) => isA(type, live));
  const hopeless = needsNode && snapshot.namespace(SYSTEM_NAMESPACE)?.metadata.annotations?.[ANNOTATIONS.noPods];
  if (readiness.blocking === false || hopeless) return into.notReady.push(name) > 0;
  const look = `See: kubectl ${live.metadata.namespace ? `-n ${live.metadata.namespace} ` : ''}describe ${name.toLowerCase()}`;
  const problems = {
    progressing: { reason: 'Progressing', message: `${name} is not ready yet. ${look}` },
    failed: { reason: 'ObjectFailed', message: `${name} has failed. ${look}` },
    unknown: {
      reason: 'CompositionFailed',
      message: `The readiness check of ${name} threw an error or ran too long. Ask the platform team to fix it.`,
    },
  } as const;
  into.add(problems[state]);
  return false;
}

/** Keeps a namespace and its guardrails as a record has them, with no render. `before` is the stored record. */
export function keepGuarded(
  changes: ChangeSet,
  site: Site,
  before: OwnerRecord,
  record: OwnerRecord,
  terms: Pick<Applying, 'wereInPlace' | 'confirm'> & { readonly except?: (guardrail: KubeObject) => boolean } = {},
): void {
  const { snapshot, live } = site;
  if (!live || live.metadata.deletionTimestamp) return void changes.unmet.add('guardrails');
  const [was = [], is = []] = [before, record].map(({ fences }) => fences?.filter(isNetworkPolicy));
  const closed = before === record ? [] : networkChanges(was, is, false).filter(({ change }) => change === 'closes');
  const reason =
    closed.length > 0 ? 'paths are no longer asked for, or no longer allowed' : 'it is kept as last accepted';
  const message = `These paths are no longer asked for, or no longer allowed, and were closed: ${closed.map(describePath).join('; ')}.`;
  const { except, ...applying } = terms;
  const notice = closed.length > 0 ? { reason: 'NetworkClosed', message } : undefined;
  storeRecord(changes, site, record, { step: 'record', reason, notice });
  for (const child of recordedGuardrails(record)) {
    // A type that the platform has dropped is no longer Berth's to write.
    if (snapshot.unreadable(child.object)?.cause === 'unwatched' || except?.(child.object)) continue;
    applyChild(changes, snapshot, child, { ...applying, step: 'guardrails', reason, record });
  }
  sharePullSecrets(changes, snapshot, site.namespace, record);
  // A reconcile that was cut short may have left a policy that the record no longer lists, or does not list yet.
  if (!site.hosted && is.length === 0) return;
  const strays = childrenOf(changes, site, [typeOf(NETWORK_POLICIES)], new Set(is.map(childKey)));
  for (const stray of strays) {
    const needs = successorsOf(stray, is, snapshot);
    remove(changes, stray, { step: 'guardrails', reason, needs, confirm: [rereading(live)] });
  }
}

/** The ids of the guardrails that must be in place before this one goes. A policy needs none if the others already isolate. */
export function successorsOf(dropped: KubeObject, rendered: readonly KubeObject[], snapshot: Snapshot): string[] {
  const successors = rendered.filter((object) => isGuardrail(object) && object.kind === dropped.kind);
  const stored = objectsAt(
    snapshot,
    dropped,
    successors.map(({ metadata }) => metadata),
  );
  return DIRECTIONS.every((direction) => isolates(stored, direction)) ? [] : successors.map(childKey);
}

/** The owner's children of these types in one namespace. Types that are not watched are left out. */
export function childrenOf(
  changes: ChangeSet,
  { snapshot, namespace }: { readonly snapshot: Snapshot; readonly namespace?: string },
  types: readonly string[],
  except?: ReadonlySet<string>,
  owner: Owner = changes.owner,
): KubeObject[] {
  const key = ownerKey(owner);
  return types.map(resourceNamed).flatMap((type) => {
    // With its CRD gone, a type has no objects left.
    const cause = snapshot.unreadable(type)?.cause;
    if (cause === 'unwatched' || cause === 'unserved') return [];
    if (!changes.canRead(snapshot, type)) {
      changes.unmet.add('prune');
      return [];
    }
    const refs = snapshot
      .owned(type, key)
      .filter((ref) => ref.namespace === namespace && !except?.has(childKey({ ...type, metadata: ref })));
    return objectsAt(snapshot, type, refs).filter((child) => !carriesGrants(child));
  });
}

/** The children that a record lists outside its namespace. */
export function childrenElsewhere(
  changes: ChangeSet,
  snapshot: Snapshot,
  { owner, elsewhere = [] }: OwnerRecord,
  except?: ReadonlySet<string>,
): KubeObject[] {
  return elsewhere.flatMap(({ type, namespace }) =>
    childrenOf(changes, { snapshot, namespace }, [type], except, owner),
  );
}

/** The places on a record that no composition creates in any more. Their objects are found by a live list. */
export function retiredPlaces({ platform }: Snapshot, { owner, elsewhere = [] }: OwnerRecord): RecordedPlace[] {
  const declared = compositionFor(platform, owner.kind)?.createsElsewhere.map(placeKey);
  return elsewhere.filter((place) => !declared?.includes(placeKey(placeOnRecord(place))));
}

export function remove(changes: ChangeSet, live: KubeObject, terms: Terms & { readonly observed?: boolean }): void {
  if (live.metadata.deletionTimestamp) {
    changes.report(beingRemoved(live));
    changes.unmet.add(terms.step);
  } else changes.add({ ...terms, type: isDefaultAccount(live) ? 'disown' : 'delete', live });
}

/** What to say while a finalizer holds an object that Berth has deleted. */
export function beingRemoved(held: KubeObject): Problem {
  if (!isA(NAMESPACES, held)) {
    const finalizers = held.metadata.finalizers?.join(', ') ?? 'its grace period';
    return { reason: 'Progressing', message: `${nameOf(held)} is being removed, and is held by ${finalizers}.` };
  }
  const blockers = blockersOf(held);
  const waiting =
    blockers.length > 0
      ? `It is held by the finalizer ${blockers.join(', ')}: ask whoever owns that to finish.`
      : 'That takes a few seconds.';
  return {
    reason: 'Deleting',
    message: `Access is removed, and the namespace ${held.metadata.name} is being deleted. ${waiting}`,
  };
}

export function unwatchedTypes(snapshot: Snapshot, types: readonly string[]): string[] {
  return types.filter((type) => snapshot.unreadable(resourceNamed(type))?.cause === 'unwatched');
}

/** Whether a write can only close a path or restore a policy, and so need not wait for the record. */
export function isRecordedPolicy(object: KubeObject, record: OwnerRecord | undefined): boolean {
  return isNetworkPolicy(object) && record?.state === 'active' && (record.types?.includes(typeOf(object)) ?? false);
}
