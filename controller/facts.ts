import type { Owner } from '../apis/marks.ts';
import { subjectKey } from '../apis/subject.ts';
import type { Facts } from '../engine/facts.ts';
import type { Work } from './work.ts';

/** The engine's view of the caches. */
export function cachedFacts({ services: { caches, ledger }, now }: Work, source: Facts['source']): Facts {
  return {
    now,
    source,
    team: (name) => caches.teams.get({ name }),
    request: ({ kind, team, name }: Owner) => {
      const request = caches.requests.get(kind)?.get({ namespace: team, name });
      return request && { ...request, spec: request.spec ?? {} };
    },
    namespace: (name) => caches.namespaces.get({ name }),
    exceptions: (team) => caches.exceptions.find('team', team),
    lockouts: (subject) => caches.lockouts.find('subject', subjectKey(subject)),
    usage: (team, exceptNamespace) => ledger.usage(team, exceptNamespace),
  };
}
