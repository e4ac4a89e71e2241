import { describeOwner, type Owner, ownerOf } from '../../apis/marks.ts';
import { allRecords } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { NAMESPACES } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import type { Team } from '../../apis/team.ts';
import { deniedGrants } from '../../engine/evaluate.ts';
import { place } from '../../engine/placement.ts';
import { compositionFor } from '../../engine/platform.ts';
import { evaluateTeam } from '../../engine/team.ts';
import { type Fleet, hostsFirst } from '../fleet/fleet.ts';
import { type Children, type Reading, readChildren } from '../fleet/snapshot.ts';
import { accessChanges } from './access.ts';
import { noChanges, type Plan, type Verdict } from './changes.ts';
import type { Scope } from './overlay.ts';
import { denials, type Planned, planRequest } from './request.ts';

/** What the controller would do to the requests and Teams in scope, if it ran this platform over this fleet. */
export async function forecast(reading: Reading, fleet: Fleet, scope: Scope): Promise<Plan> {
  const teams = [...fleet.teams.values()].filter(scope);
  const requests = hostsFirst([...fleet.requests.values()].filter(scope), (request) => request);
  const strays = formerOwners(fleet).filter(({ owner }) =>
    scope({ apiVersion: '', kind: owner.kind, metadata: { name: owner.name, namespace: owner.team } }),
  );
  const namespaces = [
    ...teams.map(({ metadata }) => metadata.name),
    ...requests.map((request) => place(fleet.platform, request, fleet).namespace),
    ...strays.map(({ namespace }) => namespace),
  ];
  const children = await readChildren(reading, new Set(namespaces.filter((name) => fleet.namespace(name))));

  const planned = new Map<Team | Request, Planned>(teams.map((team) => [team, planTeam(fleet, children, team)]));
  const planAll = (some: readonly Request[]): void => {
    for (const request of some) {
      planned.set(request, planRequest(fleet, children, request));
      reading.progress?.update(`Planning ${planned.size} of ${teams.length + requests.length}`);
    }
  };
  const hosts = requests.filter(({ spec }) => spec.environment === undefined);
  planAll(hosts);
  // A request that was refused may fit the budget that a later one has freed, and the controller would wake it.
  planAll(hosts.filter((host) => planned.get(host)?.refused));
  planAll(requests.slice(hosts.length));

  const plan = {
    ...emptyPlan(children),
    considered: requests.length,
    unknownKinds: [...new Set(strays.map(({ owner }) => owner.kind))].sort(),
  };
  for (const [object, { namespace, changes }] of planned) {
    const verdicts = changes.verdicts.filter((verdict) => !isStanding(object, verdict));
    if (verdicts.length < changes.verdicts.length) plan.alreadyStalled++;
    add(plan, ownerOf(object), { namespace, changes: { ...changes, verdicts } });
  }
  for (const stray of strays) add(plan, stray.owner, planStray(fleet, children, stray));
  return plan;
}

function emptyPlan({ unread }: Children): Omit<Plan, 'considered' | 'unknownKinds'> {
  return {
    access: [],
    network: [],
    deletions: [],
    objects: [],
    verdicts: [],
    alreadyStalled: 0,
    unread,
  };
}

function add(plan: Plan, owner: Owner, { namespace, changes }: Planned): void {
  const located = <T>(items: readonly T[]) =>
    items.map((item) => ({ owner: describeOwner(owner), namespace, ...item }));
  plan.access.push(...located(changes.access));
  plan.network.push(...located(changes.network));
  plan.deletions.push(...located(changes.deletions));
  plan.objects.push(...located(changes.objects));
  plan.verdicts.push(...located(changes.verdicts));
}

/** A denial that the cluster already reports is not this change's doing, and must not fail it. */
function isStanding({ metadata, status }: Team | Request, { reason, message }: Verdict): boolean {
  const stalled = findCondition(status, 'Stalled');
  const current = stalled?.reason === reason && stalled.observedGeneration === metadata.generation;
  return current && withoutFigures(stalled.message ?? '').includes(withoutFigures(message).slice(0, 500));
}

/** The figures of a budget's denial move with the team's other requests. */
const withoutFigures = (message: string): string => message.replace(/\d+\w*/g, '');

function planTeam(fleet: Fleet, children: Children, team: Team): Planned {
  const { name } = team.metadata;
  const { obstacle, wanted, ...access } = evaluateTeam(team, fleet);
  const changes = noChanges();
  changes.access.push(...accessChanges(wanted, children, fleet, !obstacle));
  changes.verdicts.push(...denials(obstacle, deniedGrants(access)));
  if (!obstacle && !fleet.namespace(name))
    changes.objects.push({ change: 'create', kind: NAMESPACES.kind, name, fields: [] });
  return { namespace: name, changes };
}

interface Stray {
  readonly owner: Owner;
  readonly namespace: string;
}

/** Requests of a kind that this platform does not have. They lose their access, and keep everything else. */
function formerOwners({ namespaces, platform }: Fleet): Stray[] {
  return [...namespaces].flatMap(([namespace, live]) =>
    allRecords(live)
      .filter(
        ({ owner, state }) => state === 'active' && owner.kind !== 'Team' && !compositionFor(platform, owner.kind),
      )
      .map(({ owner }) => ({ owner, namespace })),
  );
}

function planStray(fleet: Fleet, children: Children, { owner, namespace }: Stray): Planned {
  const wanted = {
    owner,
    namespace: undefined,
    hosted: false,
    roles: {},
    grants: [],
    ended: { cause: 'RemovedFromPlatform' },
  } as const;
  return { namespace, changes: { ...noChanges(), access: accessChanges(wanted, children, fleet, false) } };
}
