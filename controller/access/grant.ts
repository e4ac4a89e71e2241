import type { Lockout } from '../../apis/lockout.ts';
import { ANNOTATIONS } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import type { Binding } from '../../apis/rbac.ts';
import { subjectKey } from '../../apis/subject.ts';
import { type WantedAccess, wantedBindings, withRemovals } from '../../engine/access-plan.ts';
import { buildBinding, type GrantBinding, lacksHolders, readBinding } from '../../engine/bindings.ts';
import { foreignManagers } from '../../engine/fields.ts';
import { sealedDifferences } from '../../engine/sealed.ts';
import { type Repair, Stale } from '../status/report.ts';
import type { Work } from '../work.ts';
import { ownBindings } from './bindings.ts';

interface Change {
  readonly binding: GrantBinding;
  readonly object: Binding;
  readonly live: Binding | undefined;
}

/**
 * Binds every grant in force, and mends the bindings' marks. `confirm` reads the owner live before anyone is added; it
 * is left out only for an owner that no controller can have acted on before.
 */
export async function grant(work: Work, wanted: WantedAccess, confirm?: () => Promise<unknown>): Promise<void> {
  const lives = ownBindings(work, wanted);
  // Someone has slipped in since the removals. Applying the binding now would make the intruder Berth's own.
  if (lives.some((live) => withRemovals(wanted, live, work.now))) return work.report.again('removal');
  const changes = wantedBindings(wanted, lives.map(readBinding), work.services.clock.now()).flatMap((binding) => {
    const live = lives.find(
      ({ metadata }) => metadata.namespace === binding.namespace && metadata.name === binding.name,
    );
    const object = buildBinding(work.owner, binding);
    return live && sealedDifferences(object, live).length === 0 ? [] : [{ binding, object, live }];
  });
  const added = changes.flatMap(({ binding, live }) => newcomers(binding, live));
  if (added.length > 0 && confirm) {
    const current = await work.report.attempt(() => Promise.all([confirm(), confirmPermits(work, wanted, added)]));
    if (!current) return;
  }
  await Promise.all(changes.map((change) => work.report.attempt(() => bind(work, change, lives))));
}

function newcomers({ holders }: GrantBinding, live: Binding | undefined): string[] {
  const bound = new Set(live && readBinding(live).holders.map(({ subject }) => subjectKey(subject)));
  return holders.map(({ subject }) => subjectKey(subject)).filter((key) => !bound.has(key));
}

/** A cache that lags behind a Lockout, a Team or an exception must not bring back what another replica removed. */
async function confirmPermits(work: Work, { grants, owner }: WantedAccess, added: readonly string[]): Promise<void> {
  const { client, caches } = work.services;
  const exceptions = new Set(
    grants.flatMap(({ subject, exception }) => (added.includes(subjectKey(subject)) && exception) || []),
  );
  const [lockouts] = await Promise.all([
    client.list<Lockout>(caches.lockouts.resource, {}, work.signal),
    work.confirm(caches.teams, { name: owner.team }, caches.teams.get({ name: owner.team })),
    ...[...exceptions].map((name) => work.confirm(caches.exceptions, { name }, caches.exceptions.get({ name }))),
  ]);
  const missed = lockouts.find(({ spec }) => added.includes(subjectKey(spec.subject)));
  if (missed) await caches.lockouts.refresh(missed.metadata, work.signal);
  if (missed || work.context.superseded()) throw new Stale();
}

async function bind(work: Work, change: Change, lives: readonly Binding[]): Promise<void> {
  const { object, live } = change;
  const sameRole = live?.roleRef.kind === object.roleRef.kind && live.roleRef.name === object.roleRef.name;
  // What is left of a binding to another role goes once its removals are on record.
  if (live && !sameRole) return work.report.again();
  await work.apply(work.services.caches.bindings, object, live, true);
  const repair = live ? tampering(object, live) : deletion(work, change, lives);
  const reported = work.report.repairs.some((earlier) => earlier.object === repair?.object);
  if (repair && !reported) work.report.repairs.push(repair);
}

/** The notes on a binding change with every grant. Anything else that differs was changed by someone else. */
function tampering(object: Binding, live: Binding): Repair | undefined {
  const notes: unknown[] = [ANNOTATIONS.granted, ANNOTATIONS.revoking];
  const mark = sealedDifferences(object, live).find(([first, , key]) => first === 'metadata' && !notes.includes(key));
  const path = lacksHolders(live) ? ['subjects'] : mark;
  return path && { object: nameOf(live), field: formatPath(path), manager: foreignManagers(live, path)[0] };
}

/** A missing binding was deleted by someone else if the owner's status, which is up to date, says that it stood. */
function deletion(work: Work, { binding, object }: Change, lives: readonly Binding[]): Repair | undefined {
  const { kind, team, name } = work.owner;
  const { teams, requests } = work.services.caches;
  const owner = kind === 'Team' ? teams.get({ name }) : requests.get(kind)?.get({ namespace: team, name });
  const status = owner?.status?.observedGeneration === owner?.metadata.generation ? owner?.status : undefined;
  const wanted = new Set(binding.holders.map(({ subject }) => subjectKey(subject)));
  const stood = status?.access?.some(
    (entry) => entry.role === binding.role && entry.state === 'Granted' && wanted.has(subjectKey(entry)),
  );
  const byBerth = lives.some((live) => readBinding(live).removals.some((removal) => removal.binding === binding.name));
  return stood && !byBerth ? { object: nameOf(object) } : undefined;
}
