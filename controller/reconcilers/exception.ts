import { ownerKey, parseOwnerKey } from '../../apis/marks.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import { exceptionStatus } from '../../engine/lifecycle/exception.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { publish } from '../status/publish.ts';
import { Work } from '../work.ts';

/** Reports what a PolicyException waives. It is Ready even if that is nothing, since its request may be filed later. */
export async function exceptionPass(services: Services, name: string, context: PassContext): Promise<Outcome> {
  const { exceptions, requests, teams, namespaces } = services.caches;
  const exception = exceptions.get({ name });
  if (!exception) return { type: 'done' };
  const { team, until } = exception.spec;
  const work = new Work(services, { kind: exception.kind, team: name, name }, context);
  const { report, facts } = work;
  // Each cache's change of state brings another reconcile.
  if ([teams, namespaces, ...requests.values()].some(({ state }) => state.type === 'syncing')) return { type: 'done' };

  const filed = [...requests].flatMap(([kind, cache]) =>
    cache.refs('team', team).map(({ name }) => ownerKey({ kind, team, name })),
  );
  const recorded = [...namespaces.values('owner')].filter(
    (key) => key.includes(`/${team}/`) && !key.startsWith('Team/'),
  );
  const owners = [...new Set([...filed, ...recorded])].map(parseOwnerKey);
  const status = exceptionStatus(exception, services.platform, facts, owners);
  const lapsed = hasPassed(until, facts.now);
  if (!lapsed) report.wakeAt(parseTime(until), 'backlog');
  const summary = lapsed ? `It lapsed at ${until}.` : `It is in force until ${until}.`;
  await publish(work, exceptions, exception, {
    problems: [],
    settled: { type: lapsed ? 'Expired' : 'Ready', message: [summary, ...(status.warnings ?? [])].join(' ') },
    details: () => status,
  });
  return report.outcome;
}
