import { digest } from '../../apis/digest.ts';
import type { Binding } from '../../apis/rbac.ts';
import { subjectKey } from '../../apis/subject.ts';
import { buildBinding, type GrantBinding, type Removal, readBinding } from '../../engine/access/bindings.ts';
import { TEAM_ROLES } from '../../engine/access/grants.ts';
import { isBindable, revocationFrom } from '../../engine/lifecycle/access.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { alterationOf } from '../../engine/objects/loosening.ts';
import { isApiError } from '../../kube/errors.ts';
import { Changed, type Reconcile } from '../reconcile.ts';
import type { Result } from './pacing.ts';

type Revoke = Extract<Action, { type: 'revoke' }>;

export async function grant(
  reconcile: Reconcile,
  { binding, live }: Extract<Action, { type: 'grant' }>,
): Promise<Result> {
  const object = buildBinding(reconcile.owner, binding);
  return (
    alterationOf(object, await reconcile.apply(reconcile.services.caches.bindings, object, live, { force: true })) ??
    true
  );
}

/** If the binding has just changed, the removal is retried once at once, rather than in the next reconcile. */
export async function revoke(reconcile: Reconcile, action: Revoke): Promise<Result> {
  try {
    return await takeOut(reconcile, action);
  } catch (error) {
    if (!(error instanceof Changed)) throw error;
    const current = reconcile.services.caches.bindings.get(action.live.metadata);
    const again = current && revocationFrom(current, action.wanted, reconcile.snapshot.now);
    return again ? takeOut(reconcile, again) : true;
  }
}

/** Removes subjects and notes the removal in one write. If the binding cannot hold the note, it is kept elsewhere. */
async function takeOut(reconcile: Reconcile, { live, binding, wanted }: Revoke): Promise<Result> {
  const emptied = binding.holders.length === 0;
  let stored: Binding | undefined;
  try {
    stored = isBindable(wanted, binding) ? await store(reconcile, binding, live) : undefined;
    if (stored && !(emptied && stored.subjects?.length))
      return alterationOf(buildBinding(reconcile.owner, binding), stored) ?? true;
  } catch (error) {
    // Its annotations are full, or the cluster refuses a binding with no subjects.
    if (!isApiError(error, 413, 422) && !(emptied && isApiError(error, 400, 403))) throw error;
  }
  // A webhook that added subjects to this binding would add them to a separate one too, so use memory then.
  if (stored || !(await noteAside(reconcile, live, binding))) keepInMemory(reconcile, binding);
  if (emptied)
    return (await reconcile.remove(reconcile.services.caches.bindings, live, reconcile.context.signal)) === undefined;
  const bare = { ...binding, removals: [] };
  return alterationOf(buildBinding(reconcile.owner, bare), await store(reconcile, bare, live)) ?? true;
}

function store(reconcile: Reconcile, binding: GrantBinding, live: Binding | undefined): Promise<Binding> {
  return reconcile.apply(reconcile.services.caches.bindings, buildBinding(reconcile.owner, binding), live, {
    force: true,
    signal: reconcile.context.signal,
  });
}

/** Notes with the same subject, grant time and binding come from retries of one removal. */
const isSameRemoval = (one: Removal, other: Removal): boolean =>
  subjectKey(one.subject) === subjectKey(other.subject) &&
  one.grantedAt === other.grantedAt &&
  one.binding === other.binding;

/** Puts the notes on an empty binding of their own. Returns whether that worked. */
async function noteAside(reconcile: Reconcile, live: Binding, next: GrantBinding): Promise<boolean> {
  const { bindings } = reconcile.services.caches;
  const name = `${next.name}-revoked-${digest(live.metadata.uid).slice(0, 6)}`;
  const aside = bindings.get({ namespace: next.namespace, name });
  const earlier = (aside ? readBinding(aside).removals : []).filter(
    (noted) => !next.removals.some((removal) => isSameRemoval(noted, removal)),
  );
  const binding = {
    ...next,
    name,
    clusterRole: TEAM_ROLES.owner,
    holders: [],
    removals: [...earlier, ...next.removals],
  };
  try {
    await store(reconcile, binding, aside);
    return true;
  } catch (error) {
    if (!isApiError(error)) throw error;
    reconcile.context.log.warn(
      { error: error.message },
      'a removal could not be noted, so only this process knows of it',
    );
    return false;
  }
}

function keepInMemory({ services: { unnoted }, key }: Reconcile, { namespace, removals }: GrantBinding): void {
  const earlier = (unnoted.get(key) ?? []).filter(
    (kept) => kept.namespace !== namespace || !removals.some((removal) => isSameRemoval(kept, removal)),
  );
  unnoted.set(key, [...earlier, ...removals.map((removal) => ({ ...removal, namespace }))]);
}
