import type { Lockout } from '../../apis/lockout.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import { subjectKey } from '../../apis/subject.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import type { Read } from '../../engine/lifecycle/change-set.ts';
import { Stale } from '../status/report.ts';
import type { Work } from '../work.ts';

/** Throws `Stale` unless the server agrees with the snapshot. By then the cache has caught up. */
export async function confirm(work: Work, read: Read): Promise<true> {
  if (!(await isCurrent(work, read))) throw new Stale();
  return true;
}

/** A generation changes with the spec, and not with the status. A CRD's does not change when it is deleted. */
function versionOf(object: KubeObject | undefined): string {
  const { uid, generation, resourceVersion, deletionTimestamp } = object?.metadata ?? {};
  return `${uid} ${generation ?? resourceVersion} ${deletionTimestamp}`;
}

async function isCurrent(work: Work, read: Read): Promise<boolean> {
  const { client, caches } = work.services;
  const { signal } = work.context;
  switch (read.of) {
    case 'object':
      return (
        versionOf(await caches.require(read.type).refresh(read.ref, signal)) === versionOf(work.latest(read.believed))
      );
    case 'bindings': {
      const { bindings } = caches;
      const ifOwn = (binding: Binding): Binding | undefined => (carriesGrants(binding) ? binding : undefined);
      const listed = await client.list(bindings.resource, { namespace: read.namespace }, signal, ifOwn);
      const unseen = listed.filter((binding) => versionOf(bindings.get(binding.metadata)) !== versionOf(binding));
      await Promise.all(unseen.map(({ metadata }) => bindings.refresh(metadata, signal)));
      return unseen.length === 0;
    }
    case 'lockouts': {
      const lockouts = await client.list<Lockout>(caches.lockouts.resource, {}, work.signal);
      const missed = lockouts.find(({ spec }) => read.subjects.includes(subjectKey(spec.subject)));
      if (missed) await caches.lockouts.refresh(missed.metadata, work.signal);
      return !missed;
    }
    case 'inputs':
      return !work.context.superseded();
  }
}
