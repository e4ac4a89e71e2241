import type { Owner } from '../apis/marks.ts';
import { subjectKey } from '../apis/subject.ts';
import type { Facts, Type, Unreadable } from '../engine/facts.ts';
import type { Services } from './services.ts';
import { problemOf } from './status/problems.ts';

/** The engine's view of the caches. It reads them as they are when it is asked, so it shows a reconcile's own writes. */
export function snapshotOf(services: Services, { kind }: Pick<Owner, 'kind'>, now: number): Facts {
  const { caches, budgets, rollout, slowKinds, unnoted, discovery } = services;
  const backoff = slowKinds.get(kind);
  const indexed = (type: Type, index: string, value: string) => caches.of(type)?.refs(index, value) ?? [];
  return {
    now,
    source: 'cluster',
    team: (name) => caches.teams.get({ name }),
    request: ({ kind, team, name }) => {
      const request = caches.requests.get(kind)?.get({ namespace: team, name });
      return request && { ...request, spec: request.spec ?? {} };
    },
    namespace: (name) => caches.namespaces.get({ name }),
    exceptions: (team) => caches.exceptions.find('team', team),
    lockouts: (subject) => caches.lockouts.find('subject', subjectKey(subject)),
    usage: (owner, namespace) => budgets.usage(owner, namespace),
    get: (type, ref) => caches.of(type)?.get(ref),
    owned: (type, key) => indexed(type, 'owner', key),
    within: (type, namespace) => indexed(type, 'namespace', namespace),
    unreadable(type): Unreadable | undefined {
      const cache = caches.of(type);
      if (!cache) return { cause: 'unwatched' };
      const { state, stale, unserved } = cache;
      if (state.type !== 'failed') return state.type === 'syncing' ? { cause: 'syncing' } : undefined;
      return { cause: unserved ? 'unserved' : stale ? 'stale' : 'failed', problem: problemOf(state.error) };
    },
    hasStatus: (type) => discovery.known(type.apiVersion, type.kind)?.hasStatus ?? false,
    hasUnnotedRemovals: (key) => unnoted.has(key),
    waves: rollout,
    backoff: backoff && backoff.until > now ? backoff : undefined,
  };
}
