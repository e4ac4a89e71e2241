import type { OwnerRecord } from '../../apis/record.ts';
import { isFence, typeOf } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { parseTime } from '../../apis/time.ts';
import { recordedUsage } from '../../apis/usage.ts';
import { type Accepted, recordedFences } from '../../engine/acceptance.ts';
import { childKey } from '../../engine/child.ts';
import type { Situation } from '../../engine/situation.ts';
import { grant } from '../access/grant.ts';
import { applyFences, applyOthers, type Surroundings } from '../apply/children.ts';
import { cachedChildren, deleteChildren, sweep } from '../apply/prune.ts';
import { type Site, writeRecord } from '../apply/record.ts';
import { closeOutside } from '../outside/close.ts';
import type { Learnt } from '../status/request.ts';
import type { Work } from '../work.ts';
import type { Job } from './job.ts';

const QUOTA_WARM_UP_MS = 10_000;

export function siteOf({ namespace, live, host }: Situation): Site {
  return { name: namespace, live, hosted: host !== undefined };
}

/** Finalizer, then record: nothing exists that a teardown would not find. Undefined if either could not be written. */
export async function claim({ work, held, situation }: Job, record: OwnerRecord): Promise<Site | undefined> {
  const { ledger } = work.services;
  ledger.hold(work.key, { team: work.owner.team, namespace: situation.namespace, usage: recordedUsage(record) });
  const site = siteOf(situation);
  const live = await work.report.attempt(async () => (await held.hold()) && writeRecord(work, site, record));
  if (live) ledger.release(work.key);
  return live && { ...site, live };
}

/** Makes an accepted request so: record, fences, the other objects, bindings, and then what the render dropped goes. */
export async function provision(job: Job, accepted: Accepted): Promise<Learnt> {
  const { work, held, situation, wanted } = job;
  const { children, record, outputs } = accepted;
  const isNew = !held.hasFinalizer;
  const site = await claim(job, record);
  if (!site?.live) return {};
  const { uid, creationTimestamp } = site.live.metadata;
  const newNamespace = work.now - (parseTime(creationTimestamp) ?? 0) < QUOTA_WARM_UP_MS;
  const surroundings: Surroundings = { standing: standingFences(situation), newNamespace };

  const unfenced = await applyFences(work, children, surroundings);
  if (unfenced.length === 0) {
    await applyOthers(work, children, surroundings);
    // No other replica has served a new request, so only a change during this pass can have outdated its grants.
    if (job.revoked) await grant(work, wanted, isNew && !work.context.superseded() ? undefined : held.confirm);
  }
  await work.report.attempt(() => prune(job, site, accepted, unfenced));
  // Raising or lowering the tier changes what the grant rules allow.
  if (situation.record && situation.record.tier !== record.tier) work.report.again('removal');
  return {
    namespace: site.name,
    ...(unfenced.length === 0 && { namespaceUid: uid }),
    expiresAt: record.expiresAt,
    outputs: { ...outputs },
    notReady: work.report.notReady,
  };
}

/** Keeps the namespace and its fences as they were last accepted. Returns whether the fences stand. */
export async function holdFences(
  work: Work,
  site: Site,
  record: OwnerRecord,
  standing?: Surroundings['standing'],
): Promise<boolean> {
  if (!site.live || site.live.metadata.deletionTimestamp) return false;
  await work.report.attempt(() => writeRecord(work, site, record));
  // A type that the platform has dropped is no longer watched, nor Berth's to write.
  const fences = recordedFences(record).filter(({ object }) => work.services.caches.children.has(typeOf(object)));
  return (await applyFences(work, fences, { standing })).length === 0;
}

export function standingFences({ request, record, live }: Situation): ReadonlySet<string> | undefined {
  const { status } = request;
  const wasInPlace = status?.namespaceUid === live?.metadata.uid && !findCondition(status, 'Reconciling');
  return wasInPlace ? new Set(record?.fences?.map(childKey)) : undefined;
}

/** It runs whatever else has failed, except that a fence stays until its successor is in place. */
async function prune(job: Job, site: Site, { children, record }: Accepted, unfenced: readonly string[]): Promise<void> {
  const { work, held, situation } = job;
  const { types = [], outside = [] } = record;
  const rendered = new Set(children.map(({ object }) => childKey(object)));
  const dropped = cachedChildren(work, site.name, types, rendered).filter(
    (child) => !(isFence(child) && unfenced.includes(child.kind)),
  );
  const retired = types.filter((type) => !situation.composition.creates.some((declared) => typeOf(declared) === type));
  const abandoned = outside.filter(({ system }) => !children.some((child) => child.outside?.system.name === system));
  if (dropped.length + retired.length + abandoned.length === 0) return;

  await held.confirm();
  const closing = { namespace: site.name, cause: 'RemovedFromPlatform', destroy: false } as const;
  const open = abandoned.filter((intent) => !closeOutside(work, intent, closing));
  await deleteChildren(work, dropped);
  // Forgotten only once the server confirms that none is left, after which the platform can give up its rights.
  const swept: string[] = [];
  for (const type of retired) if (await sweep(work, site.name, type, rendered)) swept.push(type);
  const remaining = outside.filter((intent) => !abandoned.includes(intent) || open.includes(intent));
  await writeRecord(work, site, {
    ...record,
    types: types.filter((type) => !swept.includes(type)),
    outside: remaining.length > 0 ? remaining : undefined,
  });
}
