import { API_VERSION } from '../../apis/kind.ts';
import { LOCKOUTS } from '../../apis/lockout.ts';
import { type Owner, ownerKey } from '../../apis/marks.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import { RECORD_VERSION } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { NAMESPACES, ROLE_BINDINGS } from '../../apis/resources.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { ownBindings, type WantedAccess, wantedAccess } from '../access-plan.ts';
import { readBinding } from '../bindings.ts';
import { sharingDeadline } from '../deadline.ts';
import { decide, deniedGrants, type Evaluation } from '../evaluate.ts';
import type { Facts, Type } from '../facts.ts';
import { boundGrants, effectiveGrants, TEAM_ROLES, type Withholding } from '../grants.ts';
import { asksToBeExpired } from '../lifetime.ts';
import { longerTeamNames } from '../placement.ts';
import { compositionFor, type Platform } from '../platform.ts';
import { type Situation, situate } from '../situation.ts';
import { evaluateTeam } from '../team.ts';
import { grant, revoke, verify } from './access.ts';
import { ChangeSet, type Read, reading } from './change-set.ts';
import { endingOf } from './ending.ts';
import { storeRecord } from './objects.ts';
import { restoreEndsAt } from './restore.ts';
import { serve } from './serve.ts';
import { type Claim, claimsOf, end, RETAINED, release } from './teardown.ts';

/**
 * A reconcile in two halves, so that the controller can remove access before any composition has run. `changeSet` is
 * whole without the first half: it reads the snapshot afresh, and repeats whichever removals are still due.
 */
export interface Decision {
  /** Absences that take something away. If one cannot be confirmed, decide again with the source `partial`. */
  readonly absences: readonly Read[];
  readonly closing: ChangeSet;
  changeSet(): ChangeSet;
}

/** Everything that should happen now to a request or a Team, or to what is left of one. */
export function changeSetOf(platform: Platform, owner: Owner, facts: Facts): ChangeSet {
  return sharingDeadline(() => decisionOn(platform, owner, facts).changeSet());
}

export function decisionOn(platform: Platform, owner: Owner, facts: Facts): Decision {
  const draft = new Draft(owner, facts);
  const readable = [NAMESPACES, ROLE_BINDINGS].map((type) => draft.doubts.canRemoveWith(facts, type)).every(Boolean);
  if (!readable) return draft.decision(undefined, () => {});
  const isTeam = owner.kind === TEAMS.kind;
  const team = isTeam ? facts.team(owner.name) : undefined;
  const request = isTeam ? undefined : facts.request(owner);
  if (team) return onTeam(draft, team);
  return request ? onRequest(draft, platform, request) : onOrphan(draft, platform);
}

/** What is found out before either half. Both halves start from its problems and its timers. */
class Draft {
  readonly owner: Owner;
  readonly facts: Facts;
  readonly doubts: ChangeSet;
  readonly absences: Read[] = [];

  constructor(owner: Owner, facts: Facts) {
    this.owner = owner;
    this.facts = facts;
    this.doubts = new ChangeSet(owner);
  }

  decision(wanted: WantedAccess | undefined, complete: (changes: ChangeSet) => void): Decision {
    const closing = new ChangeSet(this.owner);
    if (wanted) revoke(closing, wanted, this.facts);
    const changeSet = (): ChangeSet => {
      complete(this.doubts);
      return this.doubts;
    };
    return { absences: this.absences, closing, changeSet };
  }

  /** Nothing but removals. */
  onlyClosing(wanted: WantedAccess): Decision {
    return this.decision(wanted, (changes) => {
      revoke(changes, wanted, this.facts);
      verify(changes, wanted, this.facts);
    });
  }

  readonly holdsAccess = (): boolean => this.facts.owned(ROLE_BINDINGS, ownerKey(this.owner)).length > 0;

  /** Whether absences mean nothing yet, because a backup may still be loading. */
  isBeingRestored(): boolean {
    const end = restoreEndsAt(this.facts, this.owner);
    this.doubts.wakeAt(end);
    return end !== undefined;
  }
}

function onRequest(draft: Draft, platform: Platform, request: Request): Decision {
  const situation = situationOf(draft, platform, request);
  const { facts } = situation;
  const access = effectiveGrants(situation);
  const canJudge = facts.source !== 'partial' && !facts.backoff;
  let evaluation: Evaluation | undefined;
  const evaluate = (): Evaluation => {
    evaluation ??= decide(situation, access);
    return evaluation;
  };
  const ending = endingOf(situation, () => canJudge && evaluate().verdict.type === 'accepted');
  const wanted = wantedAccess(situation, access.grants, ending?.why);
  if (ending && (canJudge || !ending.unlessExtended)) {
    // A deleted request is torn down by what can be read, though its grants are not judged.
    const known = request.metadata.deletionTimestamp ? draft.facts : facts;
    return draft.decision(wanted, (changes) => {
      end(changes, situation, known, wanted, ending);
      explainEnding(changes, situation, ending.why);
    });
  }
  const setTimers = ({ grants, findings }: typeof access): void => {
    for (const { until } of [...grants.filter(({ withheld }) => !withheld), ...findings])
      draft.doubts.wakeAt(parseTime(until));
  };
  if (!canJudge) {
    draft.doubts.inconclusive ||= facts.backoff !== undefined;
    draft.doubts.wakeAt(facts.backoff?.until, false);
    if (!ending) draft.doubts.wakeAt(parseTime(situation.record?.expiresAt));
    setTimers(access);
    return draft.onlyClosing(wanted);
  }
  return draft.decision(wanted, (changes) => {
    serve(changes, evaluate(), wanted);
    setTimers(evaluate());
    // A request of this name may have vanished without its finalizer, and left a namespace that this one does not use.
    if (facts.owned(NAMESPACES, ownerKey(draft.owner)).every(({ name }) => name === situation.namespace)) return;
    for (const claim of claimsOf(facts, draft.owner).filter(({ namespace }) => namespace !== situation.namespace)) {
      release(changes, platform, claim, { cause: 'NamespaceLost' }, RETAINED);
    }
  });
}

/** If an input cannot be trusted, the situation's source is `partial`, so that sure removals still happen. */
function situationOf(draft: Draft, platform: Platform, request: Request): Situation {
  const { facts, owner, doubts } = draft;
  const partial = (): Situation => situate(platform, request, { ...facts, source: 'partial' });
  if (facts.source === 'files') return situate(platform, request, facts);
  if (request.metadata.deletionTimestamp) return partial();
  const situation = situate(platform, request, facts);
  const { team, host, obstacle, namespace } = situation;
  // Another kind that cannot be read matters only if a host that is missing may be of that kind.
  const hostKinds = host && !host.request ? platform.compositions.map(({ api }) => api) : [];
  const served = hostKinds.filter((api) => facts.unreadable(api)?.cause !== 'unserved');
  const inputs = [TEAMS, POLICY_EXCEPTIONS, LOCKOUTS, request, ...served];
  if (!inputs.map((type) => doubts.canRead(facts, type)).every(Boolean)) return partial();

  const rivals = obstacle ? [namespace, owner.team, ...longerTeamNames(owner)] : [];
  doubts.waitsFor.push(...rivals.map((name) => `namespace ${name}` as const));
  if ((!team || served.length > 0) && draft.isBeingRestored()) {
    doubts.report(obstacle);
    return partial();
  }
  draft.absences.push(...absencesIn(situation, served, draft.holdsAccess));
  return situation;
}

/** A missing Team, host or namespace is not believed on a cache's word, where that would take something away. */
function absencesIn(
  { team, owner, request, obstacle, namespace, facts }: Situation,
  hostKinds: readonly Type[],
  holdsAccess: () => boolean,
): Read[] {
  const lost = obstacle?.reason === 'NamespaceLost' ? [reading(NAMESPACES, { name: namespace }, undefined)] : [];
  if (team && hostKinds.length === 0) return lost;
  if (!holdsAccess() && !(hostKinds.length > 0 && request.status?.namespaceUid !== undefined)) return lost;
  const host = { namespace: owner.team, name: String(request.spec.environment) };
  const hosts = hostKinds.map((type) => reading(type, host, facts.get(type, host)));
  return [...lost, ...hosts, ...(team ? [] : [reading(TEAMS, { name: owner.team }, undefined)])];
}

function explainEnding(
  changes: ChangeSet,
  { request, host, obstacle, facts }: Situation,
  { cause }: Withholding,
): void {
  if (cause === 'HostEnded' && host?.ended === 'deleted') changes.report(obstacle);
  // Its extension was refused. Once it is retained, the next reconcile says why.
  if (cause === 'RequestExpired' && !asksToBeExpired(request, facts.now))
    Object.assign(changes, { again: 'now', inconclusive: true });
}

/** A Team's namespace exists, and its owners can file requests there. */
function onTeam(draft: Draft, team: Team): Decision {
  const { owner, facts } = draft;
  const { obstacle, wanted, ...access } = evaluateTeam(team, facts);
  return draft.decision(wanted, (changes) => {
    revoke(changes, wanted, facts);
    changes.report(obstacle, deniedGrants(access));
    // A namespace that was there before is left as it is: whatever made it still manages it.
    if (!obstacle && !facts.namespace(owner.name)) {
      const record = { version: RECORD_VERSION, owner, state: 'active' } as const;
      storeRecord(changes, { facts, namespace: owner.name, hosted: false }, record, {
        step: 'record',
        reason: 'the team files its requests there',
      });
    }
    if (!obstacle && changes.canRead(facts, LOCKOUTS)) grant(changes, wanted, facts, team);
    verify(changes, wanted, facts);
  });
}

/** An owner that no longer exists loses its access. All else is retained, since Delete needs the request's word too. */
function onOrphan(draft: Draft, platform: Platform): Decision {
  const { owner, facts } = draft;
  const isTeam = owner.kind === TEAMS.kind;
  // A Team's namespace is never torn down, so its record asks for nothing.
  const claims = (): Claim[] => (isTeam ? [] : claimsOf(facts, owner));
  const access = accessOfOrphan(platform, owner, facts, claims()[0]);
  const type = { apiVersion: API_VERSION, kind: owner.kind };
  const cause = facts.unreadable(type)?.cause;
  const holdsAnything = draft.holdsAccess() || claims().some(({ record }) => record.state === 'active');
  const mayExist =
    cause === 'syncing' ||
    cause === 'failed' ||
    (holdsAnything && (facts.source === 'partial' || draft.isBeingRestored()));
  if (mayExist) return whileUnknown(draft, access);

  const ref = { namespace: isTeam ? undefined : owner.team, name: owner.name };
  if (holdsAnything && cause !== 'unwatched') draft.absences.push(reading(type, ref, undefined));
  const gone = isTeam ? 'TeamDeleted' : 'RequestDeleted';
  const ended = { cause: cause === 'unwatched' ? 'RemovedFromPlatform' : gone } as const;
  const wanted = { ...access, ended };
  return draft.decision(wanted, (changes) => {
    changes.ended = ended;
    revoke(changes, wanted, facts);
    verify(changes, wanted, facts);
    for (const claim of claims()) release(changes, platform, claim, ended, RETAINED);
  });
}

function accessOfOrphan(platform: Platform, owner: Owner, facts: Facts, claim: Claim | undefined): WantedAccess {
  if (owner.kind === TEAMS.kind) return { owner, namespace: owner.name, hosted: false, roles: TEAM_ROLES, grants: [] };
  const namespace = claim?.namespace ?? facts.owned(ROLE_BINDINGS, ownerKey(owner))[0]?.namespace;
  const roles = compositionFor(platform, owner.kind)?.roles ?? {};
  return { owner, namespace, hosted: claim?.hosted ?? false, roles, grants: [] };
}

/** A Lockout or an `until` ends access whether the owner exists or not. */
function whileUnknown(draft: Draft, access: WantedAccess): Decision {
  const grants = boundGrants(ownBindings(access, draft.facts).map(readBinding), draft.facts);
  for (const { until, withheld } of grants) if (!withheld) draft.doubts.wakeAt(parseTime(until));
  return draft.onlyClosing({ ...access, grants });
}
