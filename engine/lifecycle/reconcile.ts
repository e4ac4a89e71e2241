import { API_VERSION } from '../../apis/kind.ts';
import { LOCKOUTS } from '../../apis/lockout.ts';
import { type Owner, ownerKey } from '../../apis/marks.ts';
import { POLICIES } from '../../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import { RECORD_VERSION } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { NAMESPACES, ROLE_BINDINGS } from '../../apis/resources.ts';
import type { Withholding } from '../../apis/revocation.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { readBinding } from '../access/bindings.ts';
import { boundGrants, effectiveGrants, TEAM_ROLES } from '../access/grants.ts';
import { ownBindings, type WantedAccess, wantedAccess } from '../access/wanted.ts';
import { sharingDeadline } from '../deadline.ts';
import { decide, deniedGrants, type Evaluation } from '../evaluate.ts';
import { type Inputs, inputsOf } from '../inputs.ts';
import { asksToBeExpired } from '../lifetime.ts';
import { longerTeamNames } from '../placement.ts';
import { compositionFor, type Platform } from '../platform.ts';
import type { Snapshot, Type } from '../snapshot.ts';
import { claimHosts } from '../workloads/hosts.ts';
import { grant, revoke, verify } from './access.ts';
import { ChangeSet, type Read, reading } from './change-set.ts';
import { endingOf, restoreEndsAt } from './ending.ts';
import { type Claim, claimsOf, storeRecord } from './objects.ts';
import { serve } from './serve.ts';
import { evaluateTeam } from './team.ts';
import { end, release } from './teardown.ts';

/**
 * A decision has two parts, so that the controller can remove access (`closing`) before any composition runs.
 * `changeSet` is complete by itself: it reads the snapshot again, and repeats the removals that are still due.
 */
export interface Decision {
  /** Missing objects to confirm on the server before acting. If that fails, decide again with the source `partial`. */
  readonly absences: readonly Read[];
  readonly closing: ChangeSet;
  changeSet(): ChangeSet;
}

/** Everything that should happen now to a request or a Team, or to what is left of one. */
export function changeSetOf(platform: Platform, owner: Owner, snapshot: Snapshot): ChangeSet {
  return sharingDeadline(() => decisionOn(platform, owner, snapshot).changeSet());
}

export function decisionOn(platform: Platform, owner: Owner, snapshot: Snapshot): Decision {
  const builder = new DecisionBuilder(owner, snapshot);
  const readable = [NAMESPACES, ROLE_BINDINGS]
    .map((type) => builder.changes.canRemoveWith(snapshot, type))
    .every(Boolean);
  if (!readable) return builder.decision(undefined, () => {});
  const isTeam = owner.kind === TEAMS.kind;
  const team = isTeam ? snapshot.team(owner.name) : undefined;
  const request = isTeam ? undefined : snapshot.request(owner);
  if (team) return onTeam(builder, team);
  return request ? onRequest(builder, platform, request) : onOrphan(builder, platform);
}

/** Collects the problems, timers and absences that are found before the change set is computed. */
class DecisionBuilder {
  readonly owner: Owner;
  readonly snapshot: Snapshot;
  readonly changes: ChangeSet;
  readonly absences: Read[] = [];

  constructor(owner: Owner, snapshot: Snapshot) {
    this.owner = owner;
    this.snapshot = snapshot;
    this.changes = new ChangeSet(owner);
  }

  decision(wanted: WantedAccess | undefined, complete: (changes: ChangeSet) => void): Decision {
    const closing = new ChangeSet(this.owner);
    if (wanted) revoke(closing, wanted, this.snapshot);
    const changeSet = (): ChangeSet => {
      complete(this.changes);
      return this.changes;
    };
    return { absences: this.absences, closing, changeSet };
  }

  /** A decision that only removes access and verifies the removals. */
  onlyClosing(wanted: WantedAccess): Decision {
    return this.decision(wanted, (changes) => {
      revoke(changes, wanted, this.snapshot);
      verify(changes, wanted, this.snapshot);
    });
  }

  readonly holdsAccess = (): boolean => this.snapshot.owned(ROLE_BINDINGS, ownerKey(this.owner)).length > 0;

  /** Whether a backup may still be loading, so that a missing object must not be taken as deleted. */
  isBeingRestored(): boolean {
    const end = restoreEndsAt(this.snapshot, this.owner);
    this.changes.wakeAt(end);
    return end !== undefined;
  }
}

function onRequest(builder: DecisionBuilder, platform: Platform, request: Request): Decision {
  const inputs = trustedInputs(builder, platform, request);
  const { snapshot } = inputs;
  const access = effectiveGrants(inputs);
  const canJudge = snapshot.source !== 'partial' && !snapshot.backoff;
  let evaluation: Evaluation | undefined;
  const evaluate = (): Evaluation => {
    evaluation ??= decide(inputs, access);
    return evaluation;
  };
  const ending = endingOf(inputs, () => canJudge && evaluate().verdict.type === 'accepted');
  const wanted = wantedAccess(inputs, access.grants, ending?.why);
  if (ending && (canJudge || !ending.unlessExtended)) {
    // A deleted request's inputs are `partial`, but its teardown needs the full snapshot to decide about its data.
    const known = request.metadata.deletionTimestamp ? builder.snapshot : snapshot;
    return builder.decision(wanted, (changes) => {
      end(changes, inputs, known, wanted, ending);
      explainEnding(changes, inputs, ending.why);
    });
  }
  const setTimers = ({ grants, findings }: typeof access): void => {
    for (const { until } of [...grants.filter(({ withheld }) => !withheld), ...findings])
      builder.changes.wakeAt(parseTime(until));
  };
  if (!canJudge) {
    builder.changes.inconclusive ||= snapshot.backoff !== undefined;
    builder.changes.wakeAt(snapshot.backoff?.until, false);
    if (!ending) builder.changes.wakeAt(parseTime(inputs.record?.expiresAt));
    setTimers(access);
    return builder.onlyClosing(wanted);
  }
  return builder.decision(wanted, (changes) => {
    serve(changes, evaluate(), wanted);
    setTimers(evaluate());
    // A request of this name may have vanished without its finalizer, and left a namespace that this one does not use.
    if (snapshot.owned(NAMESPACES, ownerKey(builder.owner)).every(({ name }) => name === inputs.namespace)) return;
    for (const claim of claimsOf(snapshot, builder.owner).filter(({ namespace }) => namespace !== inputs.namespace)) {
      release(changes, platform, claim, { cause: 'NamespaceLost' });
    }
  });
}

/** The request's inputs. If one cannot be trusted, their source is `partial`, and only certain removals happen. */
function trustedInputs(builder: DecisionBuilder, platform: Platform, request: Request): Inputs {
  const { snapshot, owner, changes } = builder;
  const partial = (): Inputs => inputsOf(platform, request, { ...snapshot, source: 'partial' });
  if (snapshot.source === 'files') return inputsOf(platform, request, snapshot);
  if (request.metadata.deletionTimestamp) return partial();
  const inputs = inputsOf(platform, request, snapshot);
  const { team, host, obstacle, namespace } = inputs;
  // Another kind that cannot be read matters only if a host that is missing may be of that kind.
  const hostKinds = host && !host.request ? platform.compositions.map(({ api }) => api) : [];
  const served = hostKinds.filter((api) => snapshot.unreadable(api)?.cause !== 'unserved');
  const types = [TEAMS, POLICIES, POLICY_EXCEPTIONS, LOCKOUTS, request, ...served];
  if (!types.map((type) => changes.canRead(snapshot, type)).every(Boolean)) return partial();

  const rivals = obstacle ? [namespace, owner.team, ...longerTeamNames(owner)] : [];
  changes.waitsFor.push(...rivals.map((name) => `namespace ${name}` as const));
  if ((!team || served.length > 0) && builder.isBeingRestored()) {
    changes.report(obstacle);
    return partial();
  }
  builder.absences.push(...absencesIn(inputs, served, builder.holdsAccess));
  return inputs;
}

/** The reads that confirm a missing Team, host or namespace before Berth removes anything because of it. */
function absencesIn(
  { team, owner, request, obstacle, namespace, snapshot }: Inputs,
  hostKinds: readonly Type[],
  holdsAccess: () => boolean,
): Read[] {
  const lost = obstacle?.reason === 'NamespaceLost' ? [reading(NAMESPACES, { name: namespace }, undefined)] : [];
  if (team && hostKinds.length === 0) return lost;
  if (!holdsAccess() && !(hostKinds.length > 0 && request.status?.namespaceUid !== undefined)) return lost;
  const host = { namespace: owner.team, name: String(request.spec.environment) };
  const hosts = hostKinds.map((type) => reading(type, host, snapshot.get(type, host)));
  return [...lost, ...hosts, ...(team ? [] : [reading(TEAMS, { name: owner.team }, undefined)])];
}

function explainEnding(
  changes: ChangeSet,
  { request, host, obstacle, snapshot }: Inputs,
  { cause }: Withholding,
): void {
  if (cause === 'HostEnded' && host?.ended === 'deleted') changes.report(obstacle);
  // The request's extension was refused. The next reconcile reports why, once the namespace is retained.
  if (cause === 'RequestExpired' && !asksToBeExpired(request, snapshot.now))
    Object.assign(changes, { again: 'now', inconclusive: true });
}

/** Creates a Team's namespace, and lets its owners file requests there. */
function onTeam(builder: DecisionBuilder, team: Team): Decision {
  const { owner, snapshot } = builder;
  const { obstacle, wanted, ...access } = evaluateTeam(team, snapshot);
  return builder.decision(wanted, (changes) => {
    revoke(changes, wanted, snapshot);
    const { hosts, conflicts } = claimHosts(team, snapshot);
    changes.hosts = hosts;
    changes.report(
      obstacle,
      deniedGrants(access),
      conflicts[0] && { reason: 'HostnameTaken', message: conflicts[0].message },
    );
    // A namespace that was there before is left as it is: whatever made it still manages it.
    if (!obstacle && !snapshot.namespace(owner.name)) {
      const record = { version: RECORD_VERSION, owner, state: 'active' } as const;
      storeRecord(changes, { snapshot, namespace: owner.name, hosted: false }, record, {
        step: 'record',
        reason: 'the team files its requests there',
      });
    }
    if (!obstacle && changes.canRead(snapshot, LOCKOUTS)) grant(changes, wanted, snapshot, team);
    verify(changes, wanted, snapshot);
  });
}

/** Removes the access of an owner that no longer exists. Its data is retained, since Delete needs the request. */
function onOrphan(builder: DecisionBuilder, platform: Platform): Decision {
  const { owner, snapshot } = builder;
  const isTeam = owner.kind === TEAMS.kind;
  // A Team's namespace is never torn down, so its record asks for nothing.
  const claims = (): Claim[] => (isTeam ? [] : claimsOf(snapshot, owner));
  const access = accessOfOrphan(platform, owner, snapshot, claims()[0]);
  const type = compositionFor(platform, owner.kind)?.api ?? { apiVersion: API_VERSION, kind: owner.kind };
  const cause = snapshot.unreadable(type)?.cause;
  const holdsAnything = builder.holdsAccess() || claims().some(({ record }) => record.state === 'active');
  const mayExist =
    cause === 'syncing' ||
    cause === 'failed' ||
    (holdsAnything && (snapshot.source === 'partial' || builder.isBeingRestored()));
  if (mayExist) return whileUnknown(builder, access);

  const ref = { namespace: isTeam ? undefined : owner.team, name: owner.name };
  if (holdsAnything && cause !== 'unwatched') builder.absences.push(reading(type, ref, undefined));
  const gone = isTeam ? 'TeamDeleted' : 'RequestDeleted';
  const ended = { cause: cause === 'unwatched' ? 'RemovedFromPlatform' : gone } as const;
  const wanted = { ...access, ended };
  return builder.decision(wanted, (changes) => {
    changes.ended = ended;
    revoke(changes, wanted, snapshot);
    verify(changes, wanted, snapshot);
    for (const claim of claims()) release(changes, platform, claim, ended);
  });
}

function accessOfOrphan(platform: Platform, owner: Owner, snapshot: Snapshot, claim: Claim | undefined): WantedAccess {
  if (owner.kind === TEAMS.kind) return { owner, namespace: owner.name, hosted: false, roles: TEAM_ROLES, grants: [] };
  const namespace = claim?.namespace ?? snapshot.owned(ROLE_BINDINGS, ownerKey(owner))[0]?.namespace;
  const roles = compositionFor(platform, owner.kind)?.roles ?? {};
  return { owner, namespace, hosted: claim?.hosted ?? false, roles, grants: [] };
}

/** A Lockout or an `until` ends access whether the owner exists or not. */
function whileUnknown(builder: DecisionBuilder, access: WantedAccess): Decision {
  const grants = boundGrants(ownBindings(access, builder.snapshot).map(readBinding), builder.snapshot);
  for (const { until, withheld } of grants) if (!withheld) builder.changes.wakeAt(parseTime(until));
  return builder.onlyClosing({ ...access, grants });
}
