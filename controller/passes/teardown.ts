import { describeOwner, ownerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { guestRecords } from '../../apis/record.ts';
import { typeOf } from '../../apis/resources.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { blockersOf } from '../../engine/blockers.ts';
import { leavesOnRetain } from '../../engine/ending.ts';
import type { Withholding } from '../../engine/grants.ts';
import { retainedRecord } from '../../engine/lifetime.ts';
import { compositionFor } from '../../engine/platform.ts';
import { ownBindings, relistBindings } from '../access/bindings.ts';
import { recordEvidence } from '../access/evidence.ts';
import { revoke } from '../access/revoke.ts';
import { cachedChildren, deleteChildren, sweep, unwatchedTypes } from '../apply/prune.ts';
import { type Site, writeGuestRecord, writeRecord } from '../apply/record.ts';
import { type Holding, holdingsOf } from '../holdings.ts';
import { closeOutside } from '../outside/close.ts';
import { Stale } from '../status/report.ts';
import type { Work } from '../work.ts';
import { holdFences } from './provision.ts';

export interface Teardown {
  readonly why: Withholding;
  /** Whether the data of a holding is to be destroyed. It is asked last, and reads its answer live. */
  destroys(holding: Holding): Promise<boolean>;
}

/** Ends all of an owner's access, and then retains or deletes what it holds. It needs no spec, render or rule. */
export async function tearDown(work: Work, wanted: WantedAccess, ending: Teardown): Promise<void> {
  const { report } = work;
  const active = holdingsOf(work).filter(({ record }) => record.state === 'active');
  for (const guest of active.flatMap(activeGuests(work))) work.services.enqueue(ownerKey(guest), 'removal');
  const places = new Set(active.map(({ namespace }) => namespace.metadata.name));
  // Where its record was removed, a binding shows that it was there.
  for (const { metadata } of ownBindings(work, wanted)) places.add(metadata.namespace ?? '');
  await Promise.all([...places].map((name) => report.attempt(() => relistBindings(work, name), 'removal')));
  await revoke(work, wanted);
  await recordEvidence(work, wanted);
  const accessGone = report.clean;
  for (const holding of holdingsOf(work)) await report.attempt(() => letGo(work, holding, ending, accessGone));
}

/** Retains or deletes one holding. Until its access is gone and on record, only more access is ended. */
export async function letGo(
  work: Work,
  holding: Holding,
  { why, destroys }: Teardown,
  accessGone: boolean,
): Promise<void> {
  const { namespace, record, hosted } = holding;
  const site = { name: namespace.metadata.name, live: namespace, hosted };
  // A fence that cannot be written must not hold a deleted request back. The pass after it has gone repairs it.
  const leaving = why.cause === 'RequestDeleted' && work.services.exists(work.key);
  if (record.state === 'retained') return leaving ? undefined : keepFenced(work, site, holding);

  // If intent cannot be read, logins are ended all the same, and nothing is destroyed.
  const destroy = await work.report.attempt(() => destroys(holding));
  const closing = { ...why, namespace: site.name, destroy: destroy === true };
  const closed = (record.outside ?? []).map((intent) => closeOutside(work, intent, closing)).every(Boolean);
  if (!accessGone || !closed || destroy === undefined || waitsForGuests(work, holding)) {
    return keepFenced(work, site, holding);
  }

  if (!hosted && destroy) return deleteNamespace(work, namespace);
  // A request that has moved on may have problems of its own, which are not this holding's.
  const earlier = work.report.problems.length;
  const api = compositionFor(work.services.platform, work.owner.kind)?.api;
  const leaves = (child: KubeObject): boolean => destroy || leavesOnRetain(child, record, hosted, api);
  const emptied = await removeChildren(work, holding, leaves, destroy);
  if (work.report.problems.length > earlier || work.report.inconclusive) return;
  if (hosted && emptied) await writeGuestRecord(work, namespace, undefined);
  else {
    // A fence on record would be put back.
    const fences = record.fences?.filter((fence) => !leaves(fence));
    await writeRecord(work, site, retainedRecord({ ...record, fences }));
  }
  work.services.outside.forget(work.key);
  // This pass may have been woken by a change to a fence, which the next one takes back.
  if (!leaving) work.services.enqueue(work.key, 'edit');
}

/** A fence also goes when its namespace is released, and the watch may bring that news second. */
async function keepFenced(work: Work, site: Site, { namespace: { metadata }, record }: Holding): Promise<void> {
  const { caches } = work.services;
  const missing = record.fences?.some((fence) => caches.children.get(typeOf(fence))?.has(fence.metadata) === false);
  if (missing && !metadata.deletionTimestamp) {
    const live = await caches.namespaces.refresh(metadata, work.signal);
    if (live?.metadata.resourceVersion !== metadata.resourceVersion) throw new Stale();
  }
  await holdFences(work, site, record);
}

function activeGuests({ services }: Work): (holding: Holding) => Holding['record']['owner'][] {
  return ({ namespace, hosted }) =>
    (hosted ? [] : guestRecords(namespace))
      .filter(({ state, owner }) => state === 'active' && services.caches.requests.has(owner.kind))
      .map(({ owner }) => owner);
}

function waitsForGuests(work: Work, { namespace: { metadata }, ...holding }: Holding): boolean {
  const { caches, wakeups } = work.services;
  const namespace = caches.namespaces.get(metadata);
  const [guest] = namespace ? activeGuests(work)({ ...holding, namespace }) : [];
  if (!guest) return false;
  wakeups.on(`namespace ${metadata.name}`, work.key);
  work.report.add({
    reason: 'Deleting',
    message: `${describeOwner(guest)} lives here, and is torn down first. See its conditions.`,
  });
  return true;
}

async function deleteNamespace(work: Work, namespace: KubeObject): Promise<void> {
  // The version is a precondition too, so the record that said Delete is the one on the server.
  const held = namespace.metadata.deletionTimestamp
    ? namespace
    : await work.remove(work.services.caches.namespaces, namespace);
  if (!held) return;
  const blockers = blockersOf(held);
  const waiting =
    blockers.length > 0
      ? `It is held by the finalizer ${blockers.join(', ')}: ask whoever owns that to finish.`
      : 'That takes a few seconds.';
  work.report.add({
    reason: 'Deleting',
    message: `Access is removed, and the namespace ${held.metadata.name} is being deleted. ${waiting}`,
  });
}

/** Returns whether nothing is left. */
async function removeChildren(
  work: Work,
  { namespace, record, hosted }: Holding,
  leaves: (child: KubeObject) => boolean,
  destroy: boolean,
): Promise<boolean> {
  const { name } = namespace.metadata;
  const { types = [], outside = [] } = record;
  if (!hosted && outside.length === 0) return false;
  const children = cachedChildren(work, name, types);
  const leaving = children.filter(leaves);
  await deleteChildren(work, leaving);
  const unwatched = unwatchedTypes(work, types);
  if (destroy) for (const type of unwatched) await sweep(work, name, type);
  return leaving.length === children.length && (destroy || unwatched.length === 0);
}
