import { digest } from '../../apis/digest.ts';
import { LOCKOUTS } from '../../apis/lockout.ts';
import { ANNOTATIONS, ownerKey } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import { POLICIES } from '../../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import type { Binding } from '../../apis/rbac.ts';
import type { Request } from '../../apis/request.ts';
import { CAUSES } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { formatTime } from '../../apis/time.ts';
import {
  bindingPrefix,
  buildBinding,
  type GrantBinding,
  lacksHolders,
  type Removal,
  readBinding,
} from '../access/bindings.ts';
import { ownBindings, vanishedFrom, type WantedAccess, wantedBindings, withRemovals } from '../access/wanted.ts';
import { foreignManagers } from '../objects/fields.ts';
import { sealedDifferences } from '../objects/sealed.ts';
import type { Snapshot } from '../snapshot.ts';
import { type Action, type ChangeSet, type Read, type Repair, reading, rereading } from './change-set.ts';

/** Removes every bound subject that is no longer wanted. These actions have no preconditions, so none can block. */
export function revoke(changes: ChangeSet, wanted: WantedAccess, snapshot: Snapshot): void {
  changes.wanted = wanted;
  const lives = ownBindings(wanted, snapshot);
  changes.add(...lives.flatMap((live) => revocationFrom(live, wanted, snapshot.now) ?? []));
  if (wanted.source?.status?.access && !snapshot.hasUnnotedRemovals?.(ownerKey(wanted.owner)))
    noteLosses(changes, wanted, lives, snapshot);
}

/** Access that someone else removed gets a Revocation too, even if Berth is about to put it back. */
function noteLosses(changes: ChangeSet, wanted: WantedAccess, lives: readonly Binding[], snapshot: Snapshot): void {
  const { owner, hosted, roles, source } = wanted;
  const namespace = source?.status?.namespace;
  const vanished = vanishedFrom(wanted, lives.map(readBinding));
  if (namespace === undefined || vanished.length === 0) return;
  const live = snapshot.namespace(namespace);
  const cause = live && !live.metadata.deletionTimestamp ? 'RemovedByOthers' : 'NamespaceLost';
  const removals = vanished.map(({ subject, role, state, since }): Removal & { boundAt: string } => {
    const binding = bindingPrefix(owner, hosted) + role;
    const edited = lives.find(({ metadata }) => metadata.name === binding);
    return {
      id: `${namespace}-${digest([source?.metadata.uid, source?.metadata.resourceVersion, role, subjectKey(subject)])}`,
      found: true,
      subject,
      role,
      clusterRole: roles[role] ?? '',
      binding,
      cause,
      by: edited && foreignManagers(edited, ['subjects'])[0],
      boundAt: since,
      grantedAt: state === 'Granted' ? since : undefined,
      removedAt: formatTime(snapshot.now),
    };
  });
  const reason = 'someone else removed access';
  changes.add({
    step: 'losses',
    type: 'note-losses',
    namespace,
    removals,
    reason,
    confirm: [{ of: 'bindings', namespace }],
  });
}

export function revocationFrom(
  live: Binding,
  wanted: WantedAccess,
  now: number,
): Extract<Action, { type: 'revoke' }> | undefined {
  const revoked = withRemovals(wanted, live, now);
  if (!revoked) return undefined;
  const intruder = revoked.removed.find(({ cause }) => cause === 'NeverGranted');
  const field = isBindable(wanted, revoked.binding) ? 'subjects' : 'roleRef';
  const reason = revoked.removed
    .map(({ subject, cause }) => `${describeSubject(subject)}: ${CAUSES[cause]}`)
    .join('; ');
  const repair = intruder && { object: nameOf(live), field, manager: intruder.by };
  return {
    step: 'revoke',
    type: 'revoke',
    id: `${live.metadata.namespace}/${nameOf(live)}`,
    live,
    wanted,
    ...revoked,
    reason,
    repair,
  };
}

/** Without the right to bind its role, a binding can be deleted but not edited. */
export function isBindable({ roles }: WantedAccess, { role, clusterRole }: GrantBinding): boolean {
  return roles[role] === clusterRole;
}

export const isUnsettled = (live: Binding): boolean => !live.subjects?.length || readBinding(live).removals.length > 0;

export function verify(changes: ChangeSet, wanted: WantedAccess, snapshot: Snapshot): void {
  const due =
    changes.actions.some(({ step }) => step === 'revoke' || step === 'losses') ||
    snapshot.hasUnnotedRemovals?.(ownerKey(wanted.owner)) ||
    ownBindings(wanted, snapshot).some(isUnsettled);
  if (due) changes.add({ step: 'verify', type: 'verify', wanted, reason: 'a removal lacks its Revocation' });
}

/** Access is granted only after old access is removed and the namespace's guardrails are in place. */
const BEFORE_GRANTS = ['revoke', 'finalizer', 'record', 'namespace', 'guardrails'];

/** Binds every grant in force. A request that no controller has handled yet (`unserved`) needs no fresh reads while the watches work. */
export function grant(
  changes: ChangeSet,
  wanted: WantedAccess,
  snapshot: Snapshot,
  source: Request | Team,
  unserved = false,
): void {
  const lives = ownBindings(wanted, snapshot);
  const kept = lives.map((live) => withRemovals(wanted, live, snapshot.now)?.binding ?? readBinding(live));
  for (const binding of wantedBindings(wanted, kept, snapshot.now)) {
    const index = kept.findIndex(({ namespace, name }) => namespace === binding.namespace && name === binding.name);
    const [live, before] = [lives[index], kept[index]];
    // roleRef is immutable, so wait until the old binding's removals are recorded and it is deleted.
    if (before && before.clusterRole !== binding.clusterRole) {
      Object.assign(changes, { again: 'now', inconclusive: true });
      continue;
    }
    const object = buildBinding(wanted.owner, binding);
    if (live && sealedDifferences(object, live).length === 0) continue;
    const bound = new Set(before?.holders.map(({ subject }) => subjectKey(subject)));
    const added = binding.holders.map(({ subject }) => subjectKey(subject)).filter((key) => !bound.has(key));
    const current = unserved && ![LOCKOUTS, TEAMS, POLICIES, POLICY_EXCEPTIONS].some((type) => snapshot.lags?.(type));
    const permits = current ? [] : [rereading(source), ...permitsOf(wanted, added, snapshot)];
    changes.add({
      step: 'grant',
      type: 'grant',
      live,
      binding,
      wanted,
      reason: `it grants ${binding.role}`,
      needs: BEFORE_GRANTS,
      confirm: added.length > 0 ? [...permits, { of: 'inputs' }] : [],
      repair: live ? tampering(object, live) : deletion(binding, source, kept),
    });
  }
}

/** The fresh reads before a grant, so that a stale cache cannot restore access that another replica removed. */
function permitsOf({ grants, owner: { team } }: WantedAccess, added: readonly string[], snapshot: Snapshot): Read[] {
  const relied = grants.flatMap(({ subject, exception }) => (added.includes(subjectKey(subject)) && exception) || []);
  return [
    { of: 'lockouts', subjects: added },
    { of: 'policies' },
    reading(TEAMS, { name: team }, snapshot.team(team)),
    ...exceptionReads(snapshot, team, relied),
  ];
}

export function exceptionReads(snapshot: Snapshot, team: string, names: readonly string[]): Read[] {
  const relied = snapshot.exceptions(team).filter(({ metadata }) => names.includes(metadata.name));
  return relied.map((exception) => reading(POLICY_EXCEPTIONS, exception.metadata, exception));
}

/** The notes on a binding change with every grant. Anything else that differs was changed by someone else. */
function tampering(object: Binding, live: Binding): Repair | undefined {
  const notes: unknown[] = [ANNOTATIONS.granted, ANNOTATIONS.revoking];
  const mark = sealedDifferences(object, live).find(([first, , key]) => first === 'metadata' && !notes.includes(key));
  const path = lacksHolders(live) ? ['subjects'] : mark;
  return path && { object: nameOf(live), field: formatPath(path), manager: foreignManagers(live, path)[0] };
}

/** Reports a missing binding as deleted by someone else if the owner's up-to-date status lists it as Granted. */
function deletion(
  binding: GrantBinding,
  { status, metadata }: Request | Team,
  others: readonly GrantBinding[],
): Repair | undefined {
  const wanted = new Set(binding.holders.map(({ subject }) => subjectKey(subject)));
  const stood =
    status?.observedGeneration === metadata.generation &&
    status?.access?.some(
      (entry) => entry.role === binding.role && entry.state === 'Granted' && wanted.has(subjectKey(entry)),
    );
  const byBerth = others.some(({ removals }) => removals.some((removal) => removal.binding === binding.name));
  return stood && !byBerth ? { object: `RoleBinding/${binding.name}` } : undefined;
}
