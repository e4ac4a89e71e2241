import { parseOwnerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Cache } from '../kube/cache.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { knowsItsKind } from '../watch/caches.ts';
import { Work } from '../work.ts';
import { orphanPass } from './orphan.ts';
import { requestPass } from './request.ts';
import { teamPass } from './team.ts';

/** One pass over whatever an owner key names: a request, a Team, or what is left of one. */
export async function ownerPass(services: Services, key: string, context: PassContext): Promise<Outcome> {
  const work = new Work(services, parseOwnerKey(key), context);
  const { kind, team, name } = work.owner;
  const { teams, requests } = services.caches;
  services.wakeups.forget(key);

  const cache = requests.get(kind);
  if (kind === 'Team') await dispatch(work, teams, teams.get({ name }), (found) => teamPass(work, found));
  else if (cache)
    await dispatch(work, cache, cache.get({ namespace: team, name }), (found) => requestPass(work, cache, found));
  else await orphanPass(work, undefined);

  if (!work.report.inconclusive) services.secrets.keepOnly(key, work.secretsRead);
  return work.report.outcome;
}

async function dispatch<T extends KubeObject>(
  work: Work,
  cache: Cache<T>,
  object: T | undefined,
  pass: (object: T) => Promise<void>,
): Promise<void> {
  if (knowsItsKind(cache)) await (object ? pass(object) : orphanPass(work, cache));
}
