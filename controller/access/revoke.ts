import { digest } from '../../apis/digest.ts';
import { nameOf } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import { subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { type WantedAccess, withRemovals } from '../../engine/access-plan.ts';
import { buildBinding, type GrantBinding, readBinding } from '../../engine/bindings.ts';
import { TEAM_ROLES } from '../../engine/grants.ts';
import { isApiError } from '../kube/errors.ts';
import { Changed, type Work } from '../work.ts';
import { ownBindings } from './bindings.ts';
import { prove } from './evidence.ts';

const TRIES_WITHOUT_NOTE = 5;

/** Takes out every subject that is bound and no longer wanted. Returns whether all are out. */
export async function revoke(work: Work, wanted: WantedAccess): Promise<boolean> {
  const results = await Promise.all(
    ownBindings(work, wanted).map((live) => work.report.attempt(() => revokeIn(work, wanted, live), 'removal')),
  );
  const done = results.every(Boolean);
  if (!done && work.report.failing) {
    const message = 'A removed grant is still bound: see status.access. Berth keeps trying.';
    work.report.add({ reason: 'RemovingAccess', message });
  }
  return done;
}

/** While a request is refused, each grant ends when its last accepted `until` says, whatever the request says now. */
export async function revokeUnextended(work: Work, wanted: WantedAccess): Promise<void> {
  const ends = ownBindings(work, wanted)
    .flatMap((live) => readBinding(live).holders)
    .flatMap(({ until }) => parseTime(until) ?? []);
  for (const end of ends) if (end > work.now) work.report.wakeAt(end, 'removal');
  if (ends.some((end) => end <= work.now)) await revoke(work, { ...wanted, refused: true });
}

async function revokeIn(work: Work, wanted: WantedAccess, live: Binding, mayRetry = true): Promise<true> {
  const next = withRemovals(wanted, live, work.services.clock.now());
  if (!next) return true;
  try {
    if (!(await removeAndNote(work, wanted, live, next))) await removeWithNotesAside(work, wanted, live, next);
  } catch (error) {
    if (!(error instanceof Changed && mayRetry)) throw error;
    const current = work.services.caches.bindings.get(live.metadata);
    return current ? revokeIn(work, wanted, current, false) : true;
  }
  const intruder = next.removals.slice(readBinding(live).removals.length).find(({ cause }) => cause === 'NeverGranted');
  const field = isBindable(wanted, next) ? 'subjects' : 'roleRef';
  if (intruder) work.report.repairs.push({ object: nameOf(live), field, manager: intruder.by });
  return true;
}

/** Without the right to bind its role, a binding can be deleted but not edited. */
function isBindable({ roles }: WantedAccess, { role, clusterRole }: GrantBinding): boolean {
  return roles[role] === clusterRole;
}

function store(work: Work, binding: GrantBinding, live: Binding | undefined): Promise<Binding> {
  return work.apply(work.services.caches.bindings, buildBinding(work.owner, binding), live, true, work.context.signal);
}

/**
 * Returns false if the binding cannot take the notes: it cannot be edited, its annotations are full, or the cluster
 * refuses a binding with no subjects.
 */
async function removeAndNote(work: Work, wanted: WantedAccess, live: Binding, next: GrantBinding): Promise<boolean> {
  if (!isBindable(wanted, next)) return false;
  try {
    await store(work, next, live);
    return true;
  } catch (error) {
    if (isApiError(error, 413, 422) || (next.holders.length === 0 && isApiError(error, 400, 403))) return false;
    throw error;
  }
}

/** The notes go on an empty binding of their own first. If that fails, the access goes all the same. */
async function removeWithNotesAside(
  work: Work,
  wanted: WantedAccess,
  live: Binding,
  next: GrantBinding,
): Promise<void> {
  const noted = await noteAside(work, live, next);
  if (next.holders.length > 0) await store(work, { ...next, removals: [] }, live);
  else await work.remove(work.services.caches.bindings, live, work.context.signal);
  if (noted) return;
  // With no note to come back to, the evidence is written now or never.
  const neighbours = ownBindings(work, wanted).filter(({ metadata }) => metadata.namespace === next.namespace);
  for (const removal of next.removals) {
    for (let tries = 0; tries < TRIES_WITHOUT_NOTE; tries++) {
      if (await prove(work, wanted, removal, next.namespace, neighbours)) break;
    }
  }
}

async function noteAside(work: Work, live: Binding, next: GrantBinding): Promise<boolean> {
  const name = `${next.name}-revoked-${digest(live.metadata.uid).slice(0, 6)}`;
  const aside = work.services.caches.bindings.get({ namespace: next.namespace, name });
  // An earlier note about the same subject is from a try that failed.
  const subjects = new Set(next.removals.map(({ subject }) => subjectKey(subject)));
  const earlier = aside ? readBinding(aside).removals.filter(({ subject }) => !subjects.has(subjectKey(subject))) : [];
  const removals = [...earlier, ...next.removals];
  try {
    await store(work, { ...next, name, clusterRole: TEAM_ROLES.owner, holders: [], removals }, aside);
    return true;
  } catch (error) {
    if (!isApiError(error)) throw error;
    work.context.log.warn({ error: error.message }, 'a removal could not be noted, so its Revocation has one chance');
    return false;
  }
}
