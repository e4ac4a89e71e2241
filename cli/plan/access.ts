import { markedOwner, ownerKey } from '../../apis/marks.ts';
import type { Binding } from '../../apis/rbac.ts';
import { claimsByName, type WantedAccess, withRemovals } from '../../engine/access-plan.ts';
import { carriesGrants, type Holder, readBinding } from '../../engine/bindings.ts';
import { endOf, type Grant, grantKey } from '../../engine/grants.ts';
import type { Fleet } from '../fleet/fleet.ts';
import type { Children } from '../fleet/snapshot.ts';
import type { AccessChange } from './changes.ts';

/** Who would be taken out of an owner's bindings, and, where it `mayGrant`, who would be put in or get another end. */
export function accessChanges(
  wanted: WantedAccess,
  children: Children,
  fleet: Fleet,
  mayGrant: boolean,
): AccessChange[] {
  const losses: AccessChange[] = [];
  const staying = new Map<string, Holder>();
  for (const live of bindingsOf(wanted, children, fleet)) {
    const before = readBinding(live);
    const after = withRemovals(wanted, live, fleet.now) ?? before;
    for (const { subject, role, cause, by } of after.removals.slice(before.removals.length)) {
      losses.push({ change: 'loses', subject, role, cause, by });
    }
    for (const holder of after.holders) staying.set(grantKey({ subject: holder.subject, role: after.role }), holder);
  }
  const granted = mayGrant && !wanted.ended ? wanted.grants.filter(({ withheld }) => !withheld) : [];
  return [...losses, ...granted.flatMap((grant) => changeTo(grant, staying.get(grantKey(grant))))];
}

function changeTo({ subject, role, until, ownUntil }: Grant, holder: Holder | undefined): AccessChange[] {
  if (!holder) return [{ change: 'gains', subject, role, until }];
  const later = endOf({ until: ownUntil }) - endOf(holder);
  return later === 0 ? [] : [{ change: later > 0 ? 'extends' : 'shortens', subject, role, until, was: holder.until }];
}

function bindingsOf(wanted: WantedAccess, children: Children, fleet: Fleet): Binding[] {
  const key = ownerKey(wanted.owner);
  const named = children
    .in(wanted.namespace ?? '')
    .filter(carriesGrants)
    .filter((binding) => markedOwner(binding) !== key && claimsByName(wanted, binding, fleet));
  return [...children.of(key).filter(carriesGrants), ...named];
}
