import { isDeepStrictEqual } from 'node:util';
import { describeOwner, type Owner, ownerKey, ownerOf } from '../apis/marks.ts';
import type { NetworkPolicy } from '../apis/network-policy.ts';
import { valueAt } from '../apis/path.ts';
import { type Problem, REASONS } from '../apis/reasons.ts';
import { allRecords } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { NAMESPACES, NETWORK_POLICIES } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import { TEAMS, type Team } from '../apis/team.ts';
import { type Fleet, hostsFirst, simulate } from '../engine/fleet.ts';
import type { ChangeSet } from '../engine/lifecycle/change-set.ts';
import { changeSetOf } from '../engine/lifecycle/reconcile.ts';
import { networkChanges } from '../engine/network/paths.ts';
import { place } from '../engine/placement.ts';
import { compositionFor } from '../engine/platform.ts';
import { describeFinding } from '../engine/rules/findings.ts';
import { exists, objectsAt } from '../engine/snapshot.ts';
import { describeAction } from './actions.ts';
import { type Changes, noChanges, type ObjectChange, type Plan, SECTIONS, type Verdict } from './changes.ts';
import { foreseeContainment, foreseeEvidence, readEvidence } from './containment.ts';
import { settle } from './observed.ts';
import { type Overlay, serveUnderSchema } from './overlay.ts';
import { type Reading, readChildren } from './read.ts';

/** More than any chain of reconciles needs: a refusal, budget that is freed, a host, its dependents, and its release. */
const MOST_ROUNDS = 8;

interface Planned {
  readonly owner: Owner;
  readonly namespace: string;
  /** As it is in the cluster, if it is. */
  readonly object?: Team | Request;
  readonly changes: Changes;
}

/** What the controller would do to the owners in scope: their change sets, applied to the snapshot until it is at rest. */
export async function forecast(
  reading: Reading,
  fleet: Fleet,
  { scope, doomed, lockouts = [] }: Overlay,
): Promise<Plan> {
  const requests = hostsFirst(
    fleet.requests.filter((request) => scope(ownerOf(request))),
    (request) => request,
  );
  const orphans = orphansIn(fleet).filter(({ owner }) => scope(owner));
  const planned: Planned[] = [
    ...fleet
      .all<Team>(TEAMS)
      .filter((team) => scope(ownerOf(team)))
      .map((team) => planning(team, team.metadata.name)),
    ...requests.map((request) => planning(request, place(fleet.platform, request, fleet).namespace)),
    ...orphans,
  ];
  await readChildren(reading, fleet, new Set(planned.map(({ namespace }) => namespace).filter(fleet.namespace)));
  if (lockouts.length > 0) await readEvidence(reading, fleet);
  for (const { object, changes } of planned)
    if (object && fleet.isRequest(object)) serveUnderSchema(fleet, object, changes);

  let pending = planned;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const results = pending.map((each, index) => {
      if (round === 0) reading.progress?.update(`Planning ${index + 1} of ${planned.length}`);
      return { each, ...reconcile(fleet, each, round === 0) };
    });
    if (!results.some(({ progressed }) => progressed)) break;
    pending = results.filter(({ waits }) => waits).map(({ each }) => each);
  }
  for (const each of planned) if (doomed?.has(ownerKey(each.owner))) warnOfRace(each);
  const unknown = orphans.filter(
    ({ owner, active }) => active && owner.kind !== TEAMS.kind && !compositionFor(fleet.platform, owner.kind),
  );
  const unknownKinds = [...new Set(unknown.map(({ owner }) => owner.kind))].sort();
  const containment = await foreseeContainment(reading, fleet, lockouts);
  return {
    ...collect(planned),
    containment,
    considered: requests.length,
    unread: fleet.unread.toSorted(),
    unknownKinds,
  };
}

/** The other changes would have the data retained, but the controller may act on the deletion before it sees them. */
function warnOfRace({ owner, namespace, object, changes: { verdicts, deletions } }: Planned): void {
  const index = verdicts.findIndex(({ reason }) => reason === 'Retained');
  if (index < 0) return;
  const message =
    'Its data is deleted or retained, depending on the order in which the cluster takes these changes. Make them one after the other.';
  verdicts[index] = { severity: 'warning', reason: 'Retained', message };
  const hosted = valueAt(object, ['spec', 'environment']) !== undefined;
  deletions.push(hosted ? { kind: owner.kind, name: owner.name } : { kind: NAMESPACES.kind, name: namespace });
}

function planning(object: Team | Request, namespace: string): Planned {
  return { owner: ownerOf(object), namespace, object, changes: noChanges() };
}

/** Owners that are gone, or of a kind that this platform lacks, and that left a record or are a deleted Team. */
function orphansIn(fleet: Fleet): (Planned & { active: boolean })[] {
  const recorded = fleet.all(NAMESPACES).flatMap((live) =>
    allRecords(live).map(({ owner, state }) => ({
      owner,
      namespace: live.metadata.name,
      active: state === 'active',
    })),
  );
  const teams = fleet.deleted
    .filter(({ kind }) => kind === TEAMS.kind)
    .map((team) => ({ owner: ownerOf(team), namespace: team.metadata.name, active: true }));
  const gone = [...recorded, ...teams].filter(({ owner }) => !exists(fleet, owner));
  return [...new Map(gone.map((orphan) => [ownerKey(orphan.owner), { ...orphan, changes: noChanges() }])).values()];
}

/** One reconcile. It `waits` if another may do more, and has `progressed` if it changed what others see. */
function reconcile(fleet: Fleet, planned: Planned, isFirst: boolean): { waits: boolean; progressed: boolean } {
  const { owner, namespace, changes } = planned;
  const policies = (): NetworkPolicy[] =>
    objectsAt(fleet, NETWORK_POLICIES, fleet.namespace(namespace) ? fleet.within(NETWORK_POLICIES, namespace) : []);
  const [existed, before] = [fleet.namespace(namespace) !== undefined, policies()];
  let decided = changeSetOf(fleet.platform, owner, fleet);
  const { accepted, evaluation } = decided;
  const observes = accepted && evaluation && accepted.seen.size > 0;
  const foreseen = observes ? settle(fleet, evaluation.inputs.request, accepted) : [];
  if (observes) decided = changeSetOf(fleet.platform, owner, fleet);
  const { set, actions } = simulate(fleet, owner, decided, (action) => {
    describeAction(action, fleet, changes, planned.object?.status?.namespace !== undefined, namespace);
    foreseeEvidence(fleet, owner, action);
  });
  if (actions.length > 0) {
    const isOwn = fleet.request(owner)?.spec.environment === undefined && fleet.namespace(namespace) !== undefined;
    changes.network.push(...networkChanges(before, policies(), existed && isOwn));
  }
  changes.verdicts.splice(
    0,
    Number.POSITIVE_INFINITY,
    ...verdictsOf(set, isFirst ? planned.object : undefined),
    ...foreseen,
  );
  const progressed = actions.some(({ type }) => type !== 'apply' && type !== 'verify' && type !== 'close-outside');
  return { progressed, waits: set.again === 'now' || set.waitsFor.length > 0 };
}

function verdictsOf({ problems, evaluation, actions }: ChangeSet, live: Team | Request | undefined): Verdict[] {
  const refused = evaluation?.verdict.type === 'refused' ? evaluation.verdict.problem.reason : undefined;
  // If a Ready request's objects are untouched and now count as unready, its readiness check has changed.
  const wasReady =
    findCondition(live?.status, 'Ready')?.status === 'True' && !actions.some(({ type }) => type === 'delete');
  const isDenial = ({ reason }: Problem): boolean =>
    REASONS[reason][0] !== 'wait' || reason === refused || (wasReady && reason === 'Progressing');
  const warnings = evaluation?.findings.filter(({ severity }) => severity === 'warn') ?? [];
  return [
    ...problems.filter(isDenial).map(({ reason, message }): Verdict => ({ severity: 'denial', reason, message })),
    ...actions.flatMap(({ notice }): Verdict[] =>
      notice?.reason === 'Retained' ? [{ severity: 'warning', reason: 'Retained', message: notice.message }] : [],
    ),
    ...warnings.map(
      (finding): Verdict => ({ severity: 'warning', reason: 'PolicyWarning', message: describeFinding(finding) }),
    ),
  ];
}

function collect(planned: readonly Planned[]): Pick<Plan, keyof Changes | 'alreadyStalled'> {
  const plan: Pick<Plan, keyof Changes> = { access: [], network: [], deletions: [], objects: [], verdicts: [] };
  let alreadyStalled = 0;
  for (const { owner, namespace, object, changes } of planned) {
    const verdicts = changes.verdicts.filter((verdict) => !object || !isStanding(object, verdict));
    if (verdicts.length < changes.verdicts.length) alreadyStalled++;
    const objects = changes.deletions.some(({ kind }) => kind === NAMESPACES.kind) ? [] : netChanges(changes.objects);
    for (const section of SECTIONS) {
      // A reconcile that is repeated may say the same again.
      const items = new Map({ ...changes, verdicts, objects }[section].map((item) => [JSON.stringify(item), item]));
      const list: object[] = plan[section];
      for (const item of items.values()) list.push({ owner: describeOwner(owner), namespace, ...item });
    }
  }
  return { ...plan, alreadyStalled };
}

/** Several reconciles may write one object. Each field is told once, from its first value to its last. */
function netChanges(objects: readonly ObjectChange[]): ObjectChange[] {
  return [...Map.groupBy(objects, ({ kind, name, elsewhere }) => `${kind}/${name} ${elsewhere}`).values()].flatMap(
    ([first, ...later]) => {
      if (!first || later.length === 0 || first.change === 'create') return first ?? [];
      const steps = Map.groupBy(
        [first, ...later].flatMap(({ fields }) => fields),
        ({ path }) => path,
      );
      const fields = [...steps].map(([path, each]) => ({ ...each[0], path, after: each.at(-1)?.after }));
      const changed = fields.filter(({ before, after, hidden }) => hidden || !isDeepStrictEqual(before, after));
      return changed.length > 0 ? { ...first, fields: changed } : [];
    },
  );
}

/** A denial that the cluster already reports is not this change's doing, and must not fail it. */
function isStanding({ metadata, status }: Team | Request, { reason, message }: Verdict): boolean {
  const stalled = findCondition(status, 'Ready');
  const current = stalled?.reason === reason && stalled.observedGeneration === metadata.generation;
  return current && withoutFigures(stalled.message ?? '').includes(withoutFigures(message).slice(0, 500));
}

/** The figures of a budget's denial move with the team's other requests. */
const withoutFigures = (message: string): string => message.replace(/\d+\w*/g, '');
