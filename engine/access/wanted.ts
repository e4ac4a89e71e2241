import { digest } from '../../apis/digest.ts';
import { ANNOTATIONS, jsonAnnotation, markedOwner, type Owner, ownerKey, parseOwnerKey } from '../../apis/marks.ts';
import type { Binding } from '../../apis/rbac.ts';
import { readRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { ROLE_BINDINGS } from '../../apis/resources.ts';
import type { Withholding } from '../../apis/revocation.ts';
import { readSubject, subjectKey } from '../../apis/subject.ts';
import type { Team } from '../../apis/team.ts';
import { formatTime, hasPassed } from '../../apis/time.ts';
import type { Inputs } from '../inputs.ts';
import { foreignManagers } from '../objects/fields.ts';
import { exists, objectsAt, type Snapshot } from '../snapshot.ts';
import {
  bindingPrefix,
  carriesGrants,
  type GrantBinding,
  type Holder,
  isNamedFor,
  type Removal,
  readBinding,
} from './bindings.ts';
import { type Grant, grantKey } from './grants.ts';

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
  /** The request or Team, whose status says who was bound when Berth last looked. */
  readonly source?: Request | Team;
}

/** The access that a request should have. */
export function wantedAccess(inputs: Inputs, grants: readonly Grant[], ended?: Withholding): WantedAccess {
  const { owner, obstacle, namespace, host, composition } = inputs;
  return {
    owner,
    namespace: obstacle?.reason === 'NamespaceTaken' ? undefined : namespace,
    hosted: host !== undefined,
    roles: composition.roles,
    grants,
    ended,
    source: inputs.snapshot.source === 'files' ? undefined : inputs.request,
  };
}

const LAPSED: Withholding = { cause: 'GrantExpired' };

/** `binding` is without the subjects that must go, and has a note of each. */
export interface Revoked {
  readonly binding: GrantBinding;
  readonly removed: readonly Removal[];
}

/** Undefined if nobody must go. */
export function withRemovals(wanted: WantedAccess, live: Binding, now: number): Revoked | undefined {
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
  if (removals.length === 0) return undefined;
  // A subject that someone keeps adding back is noted only once, until its Revocation is written.
  const isNoted = ({ subject, grantedAt }: Removal): boolean =>
    !grantedAt &&
    binding.removals.some((noted) => !noted.grantedAt && subjectKey(noted.subject) === subjectKey(subject));
  const notes = [...binding.removals, ...removals.filter((removal) => !isNoted(removal))];
  return { binding: { ...binding, holders, removals: notes }, removed: removals };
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
  if (intruder) return { cause: 'NeverGranted', by: intruder };
  // An admission webhook adds its subjects under Berth's own name.
  const injected = why && holder.since === undefined && jsonAnnotation(live, ANNOTATIONS.granted) !== undefined;
  return injected ? { cause: 'NeverGranted' } : why;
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

/** The grants that the owner's status lists as bound, and that are neither bound nor noted as removed by Berth. */
export function vanishedFrom({ source }: WantedAccess, current: readonly GrantBinding[]) {
  const reported = (source?.status?.access ?? []).filter(({ state }) => state === 'Granted' || state === 'Removing');
  if (reported.length === 0) return [];
  const known = new Set(
    current
      .flatMap(({ role, holders, removals }) => [...holders.map(({ subject }) => ({ subject, role })), ...removals])
      .map(grantKey),
  );
  return reported
    .map(({ role, state, since, ...entry }) => ({ subject: readSubject(entry) ?? {}, role, state, since }))
    .filter((entry) => !known.has(grantKey(entry)));
}

/** The bindings that carry every grant in force. A subject that is bound, or is being put back, keeps its `since`. */
export function wantedBindings(wanted: WantedAccess, current: readonly GrantBinding[], now: number): GrantBinding[] {
  const { owner, namespace, hosted, roles, ended } = wanted;
  if (ended || namespace === undefined) return [];
  const vanished = vanishedFrom(wanted, current);
  return Object.entries(roles).flatMap(([role, clusterRole]) => {
    const grants = wanted.grants.filter((grant) => grant.role === role && !grant.withheld);
    if (grants.length === 0) return [];
    const name = bindingPrefix(owner, hosted) + role;
    const existing = current.find((binding) => binding.namespace === namespace && binding.name === name);
    const holders = new Map(existing?.holders.map((holder) => [subjectKey(holder.subject), holder]));
    for (const { subject, ownUntil: until, standing, exception } of grants) {
      const repaired = vanished.find(
        (entry) => entry.state === 'Granted' && grantKey(entry) === grantKey({ subject, role }),
      );
      const since = holders.get(subjectKey(subject))?.since ?? repaired?.since ?? formatTime(now);
      holders.set(subjectKey(subject), { subject, since, until, standing, exception });
    }
    return [{ namespace, name, role, clusterRole, holders: [...holders.values()], removals: existing?.removals ?? [] }];
  });
}

/** The bindings that carry an owner's grants: those with its mark, and in its namespace those with its names. */
export function ownBindings({ owner, namespace, hosted }: WantedAccess, snapshot: Snapshot): Binding[] {
  const key = ownerKey(owner);
  const marked = objectsAt<Binding>(snapshot, ROLE_BINDINGS, snapshot.owned(ROLE_BINDINGS, key)).filter(carriesGrants);
  const named = (namespace === undefined ? [] : snapshot.within(ROLE_BINDINGS, namespace)).filter(
    ({ name }) =>
      isNamedFor(name, owner, hosted) &&
      !marked.some(({ metadata }) => metadata.namespace === namespace && metadata.name === name),
  );
  if (named.length === 0) return marked;
  // If the namespace's record names another owner, a binding's name alone does not make it this owner's.
  const holder = hosted ? undefined : readRecord(snapshot.namespace(namespace ?? ''))?.owner;
  if (holder && ownerKey(holder) !== key) return marked;
  const unmarked = objectsAt<Binding>(snapshot, ROLE_BINDINGS, named);
  return [...marked, ...unmarked.filter((binding) => !exists(snapshot, parseOwnerKey(markedOwner(binding) ?? '')))];
}
