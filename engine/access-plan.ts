import { digest } from '../apis/digest.ts';
import type { Owner } from '../apis/marks.ts';
import { markedOwner, ownerKey } from '../apis/marks.ts';
import type { Binding } from '../apis/rbac.ts';
import { readRecord } from '../apis/record.ts';
import { subjectKey } from '../apis/subject.ts';
import { formatTime, hasPassed } from '../apis/time.ts';
import { bindingPrefix, type GrantBinding, type Holder, isNamedFor, type Removal, readBinding } from './bindings.ts';
import type { Facts } from './facts.ts';
import { foreignManagers } from './fields.ts';
import { type Grant, grantKey, type Withholding } from './grants.ts';
import type { Situation } from './situation.ts';

/** The access that an owner should have, and where. */
export interface WantedAccess {
  readonly owner: Owner;
  /** Its bindings anywhere else are removed. */
  readonly namespace: string | undefined;
  readonly hosted: boolean;
  /** The ClusterRole behind each role. */
  readonly roles: Readonly<Record<string, string>>;
  readonly grants: readonly Grant[];
  /** Set when the owner has ended, and every grant with it. */
  readonly ended?: Withholding;
  /** The request was refused, so it can end a grant but not extend one. */
  readonly refused?: boolean;
}

/** The access that a request should have. */
export function wantedAccess(situation: Situation, grants: readonly Grant[], ended?: Withholding): WantedAccess {
  const { owner, obstacle, namespace, host, composition } = situation;
  return {
    owner,
    namespace: obstacle?.reason === 'NamespaceTaken' ? undefined : namespace,
    hosted: host !== undefined,
    roles: composition.roles,
    grants,
    ended,
  };
}

const LAPSED: Withholding = { cause: 'GrantExpired' };

/** The binding without the subjects that must go, and with a note of each; undefined if none must. */
export function withRemovals(wanted: WantedAccess, live: Binding, now: number): GrantBinding | undefined {
  const binding = readBinding(live);
  const grants = new Map(wanted.grants.map((grant) => [grantKey(grant), grant]));
  const holders: Holder[] = [];
  const removals: Removal[] = [];
  for (const holder of binding.holders) {
    const { subject, since: grantedAt } = holder;
    const lapsed = wanted.refused && holder.until !== undefined && hasPassed(holder.until, now);
    const grant = grants.get(grantKey({ subject, role: binding.role }));
    const why = whyRemoved(wanted, live, binding, holder, grant) ?? (lapsed ? LAPSED : undefined);
    if (!why) {
      holders.push(holder);
      continue;
    }
    const { role, clusterRole, name, namespace } = binding;
    const id = `${namespace}-${digest([live.metadata.uid, live.metadata.resourceVersion, subjectKey(subject)])}`;
    removals.push({ id, subject, role, clusterRole, binding: name, ...why, grantedAt, removedAt: formatTime(now) });
  }
  return removals.length > 0 ? { ...binding, holders, removals: [...binding.removals, ...removals] } : undefined;
}

function whyRemoved(
  wanted: WantedAccess,
  live: Binding,
  binding: GrantBinding,
  holder: Holder,
  grant: Grant | undefined,
): Withholding | undefined {
  const why = wanted.ended ?? misplacement(wanted, binding) ?? withholding(wanted, binding, holder, grant);
  const swapped = Object.hasOwn(wanted.roles, binding.role) && wanted.roles[binding.role] !== binding.clusterRole;
  const intruder =
    why && (swapped || holder.since === undefined) && foreignManagers(live, [swapped ? 'roleRef' : 'subjects'])[0];
  return intruder ? { cause: 'NeverGranted', by: intruder } : why;
}

function misplacement(wanted: WantedAccess, binding: GrantBinding): Withholding | undefined {
  if (binding.namespace !== wanted.namespace) return { cause: 'NamespaceLost' };
  return isWellFormed(wanted, binding) ? undefined : { cause: 'RemovedFromPlatform' };
}

/** Whether it has the name and the ClusterRole that a binding of its role should have. */
function isWellFormed({ owner, hosted, roles }: WantedAccess, { name, role, clusterRole }: GrantBinding): boolean {
  return name === bindingPrefix(owner, hosted) + role && roles[role] === clusterRole;
}

function withholding(
  wanted: WantedAccess,
  { role }: GrantBinding,
  holder: Holder,
  grant?: Grant,
): Withholding | undefined {
  if (grant?.withheld?.cause === 'PolicyDenied' && holder.exception) {
    return { cause: 'ExceptionLapsed', by: holder.exception };
  }
  if (grant) return grant.withheld;
  if (holder.standing) return { cause: 'RemovedFromPlatform' };
  if (wanted.owner.kind === 'Team') return { cause: 'RemovedFromTeam' };
  const key = subjectKey(holder.subject);
  const other = wanted.grants.some(
    (rival) => !rival.withheld && rival.role !== role && subjectKey(rival.subject) === key,
  );
  return { cause: other ? 'RoleLowered' : 'RemovedFromRequest' };
}

/** The bindings that carry every grant in force. A subject that is already bound keeps its place and its `since`. */
export function wantedBindings(wanted: WantedAccess, current: readonly GrantBinding[], now: number): GrantBinding[] {
  const { owner, namespace, hosted, roles, ended } = wanted;
  if (ended || namespace === undefined) return [];
  return Object.entries(roles).flatMap(([role, clusterRole]) => {
    const grants = wanted.grants.filter((grant) => grant.role === role && !grant.withheld);
    if (grants.length === 0) return [];
    const name = bindingPrefix(owner, hosted) + role;
    const existing = current.find((binding) => binding.namespace === namespace && binding.name === name);
    const holders = new Map(existing?.holders.map((holder) => [subjectKey(holder.subject), holder]));
    for (const { subject, ownUntil: until, standing, exception } of grants) {
      const since = holders.get(subjectKey(subject))?.since ?? formatTime(now);
      holders.set(subjectKey(subject), { subject, since, until, standing, exception });
    }
    return [{ namespace, name, role, clusterRole, holders: [...holders.values()], removals: existing?.removals ?? [] }];
  });
}

/** Whether a binding in the owner's namespace that lacks its mark is its own all the same, by its name. */
export function claimsByName({ owner, hosted }: WantedAccess, binding: Binding, facts: BindingFacts): boolean {
  const { name, namespace = '' } = binding.metadata;
  if (!isNamedFor(name, owner, hosted) || facts.exists(markedOwner(binding) ?? '')) return false;
  // A name is no claim in a namespace that is recorded as another's.
  const holder = hosted ? undefined : readRecord(facts.namespace(namespace))?.owner;
  return !holder || ownerKey(holder) === ownerKey(owner);
}

interface BindingFacts extends Pick<Facts, 'namespace'> {
  /** Whether the request or Team with this `ownerKey` exists. */
  exists(key: string): boolean;
}
