import { isDeepStrictEqual } from 'node:util';
import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import { type Owner, ownerKey, ownerOf } from '../apis/marks.ts';
import { isRecord, type KubeObject } from '../apis/object.ts';
import { formatPath, type Path, valueAt } from '../apis/path.ts';
import { POLICIES, type Policy } from '../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../apis/policy-exception.ts';
import { renameFields } from '../apis/renames.ts';
import type { Request } from '../apis/request.ts';
import { isA } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import { TEAMS, type Team } from '../apis/team.ts';
import { formatTime } from '../apis/time.ts';
import { remarksOnPolicy } from '../check/remarks.ts';
import type { Fleet } from '../engine/fleet.ts';
import { inputsOf } from '../engine/inputs.ts';
import { ChangeSet } from '../engine/lifecycle/change-set.ts';
import { endingOf } from '../engine/lifecycle/ending.ts';
import { claimsOf } from '../engine/lifecycle/objects.ts';
import { fateOf } from '../engine/lifecycle/retention.ts';
import { leafPaths } from '../engine/objects/fields.ts';
import { compositionFor } from '../engine/platform.ts';
import { overlaps } from '../engine/workloads/hosts.ts';
import type { Admission } from '../manifests/admission.ts';
import { type Diagnostic, diagnose, type Remark } from '../manifests/diagnostic.ts';
import type { Changes } from './changes.ts';

/** Whether a request or a Team, or what is left of one, is to be planned. */
export type Scope = (owner: Owner) => boolean;

export interface Overlay {
  readonly scope: Scope;
  /** The `ownerKey`s of deleted requests whose data goes if the cluster takes their deletion before the other changes. */
  readonly doomed?: ReadonlySet<string>;
  /** The Lockouts that are new or changed. */
  readonly lockouts?: readonly Lockout[];
  /** Of objects that the API server would refuse. They are left as they are in the cluster. */
  readonly diagnostics: Diagnostic[];
}

export interface Edits {
  readonly applied: readonly Admission[];
  /** Each must be in the cluster. */
  readonly deleted: readonly KubeObject[];
  /** The teams whose requests are deleted unless they are applied. */
  readonly pruned: ReadonlySet<string>;
}

/** Changes a snapshot as applying and deleting these objects would, and tells what that can reach. */
export function overlay(fleet: Fleet, { applied, deleted, pruned }: Edits): Overlay {
  const diagnostics: Diagnostic[][] = [];
  const named = new Map(applied.map(({ manifest: { object } }) => [keyOf(object), ownerOf(object)]));
  const dropped = fleet.requests.filter((request) => !named.has(keyOf(request)) && pruned.has(ownerOf(request).team));
  const changed = [...deleted, ...dropped];
  const doomed = new Set<string>();
  for (const live of changed.filter((object) => fleet.isRequest(object))) {
    // A request stays, under its finalizer, until it is torn down.
    const request = { ...live, metadata: { ...live.metadata, deletionTimestamp: formatTime(fleet.now) } };
    fleet.put(request);
    const inputs = inputsOf(fleet.platform, request, fleet);
    const ending = endingOf(inputs, () => false);
    const fates = claimsOf(fleet, inputs.owner).map((claim) =>
      fateOf(new ChangeSet(inputs.owner), claim, ending && { inputs, ending }),
    );
    if (fates.some(({ type }) => type === 'destroy')) doomed.add(keyOf(request));
  }
  for (const live of changed) {
    named.set(keyOf(live), ownerOf(live));
    if (!fleet.isRequest(live)) fleet.delete(live);
  }
  for (const { manifest, state, remarks } of applied) {
    const { object } = manifest;
    const live = fleet.get(object, object.metadata);
    const frozen = state === 'valid' && live ? immutableChanges(fleet, object, live) : [];
    diagnostics.push(
      [...remarks, ...frozen, ...faultsIfPolicy(fleet, object, state)].map((remark) => diagnose(manifest, remark)),
    );
    if (state === 'valid' && frozen.length === 0 && apply(fleet, object, live)) changed.push(object, live ?? object);
  }
  const lockouts = changed.filter((object) => isA(LOCKOUTS, object)).map(({ metadata }) => metadata.name);
  const everyone = lockouts.length > 0 || changed.some((object) => isA(POLICIES, object));
  const wholeTeams = new Set(changed.flatMap((object) => teamsReachedBy(object, fleet)));
  const isReached = reach(fleet, named);
  return {
    doomed,
    lockouts: fleet.all<Lockout>(LOCKOUTS).filter(({ metadata }) => lockouts.includes(metadata.name)),
    diagnostics: diagnostics.flat(),
    scope: (owner) => everyone || wholeTeams.has(owner.team) || isReached(owner),
  };
}

const keyOf = (object: KubeObject): string => ownerKey(ownerOf(object));

/**
 * The server keeps its own metadata and status, whatever an exported file says, and the labels and annotations that
 * others added. Returns whether the spec changed.
 */
function apply(fleet: Fleet, object: KubeObject, live: KubeObject | undefined): boolean {
  const changed = !isDeepStrictEqual(live?.spec, object.spec);
  const { name, namespace } = object.metadata;
  const [labels, annotations] = (['labels', 'annotations'] as const).map((section) => ({
    ...live?.metadata[section],
    ...object.metadata[section],
  }));
  const generation = (live?.metadata.generation ?? 0) + Number(changed);
  const metadata = { ...live?.metadata, name, namespace, labels, annotations, generation };
  fleet.put({ ...object, metadata, status: live?.status });
  return changed;
}

function faultsIfPolicy({ platform }: Fleet, object: KubeObject, state: Admission['state']): Remark[] {
  return state === 'valid' && isA(POLICIES, object) ? remarksOnPolicy(object as Policy, platform) : [];
}

function immutableChanges({ platform }: Fleet, object: KubeObject, live: KubeObject): Remark[] {
  const fields = platform.kinds.find(({ kind }) => kind === object.kind)?.spec['x-berth-immutable'] ?? [];
  return fields
    .map((field) => ['spec', field])
    .filter((path) => !isDeepStrictEqual(valueAt(object, path), valueAt(live, path)))
    .map((path) => ({
      severity: 'error',
      rule: 'schema',
      path,
      message: `${path.join('.')} cannot be changed.`,
      remedy: 'File a new request instead.',
    }));
}

function teamsReachedBy(object: KubeObject, fleet: Fleet): unknown[] {
  if (isA(POLICY_EXCEPTIONS, object)) return [valueAt(object, ['spec', 'team'])];
  if (!isA(TEAMS, object)) return [];
  // A host that one Team gives up goes to the next that lists it.
  const hosts = (object as Team).spec.hosts ?? [];
  const rivals = fleet.all<Team>(TEAMS).filter(({ spec }) => hosts.some((host) => overlaps(spec.hosts, host)));
  return [object, ...rivals].map(({ metadata }) => metadata.name);
}

/** The named, their dependents, and their teams' stalled requests, which may be waiting for the budget that they free. */
function reach(fleet: Fleet, named: ReadonlyMap<string, Owner>): Scope {
  const owners = [...named.values()].filter(fleet.request);
  const teams = new Set(owners.map(({ team }) => team));
  const hosts = new Set(owners.map(({ team, name }) => `${team}/${name}`));
  return (owner) => {
    const { spec, status } = fleet.request(owner) ?? {};
    const waits = teams.has(owner.team) && findCondition(status, 'Stalled') !== undefined;
    return named.has(ownerKey(owner)) || hosts.has(`${owner.team}/${spec?.environment}`) || waits;
  };
}

/**
 * Under a new schema, the API server serves a stored request without the fields that the schema no longer has, and with
 * the defaults of new ones. So a renamed field loses its value in silence. This does the same, and says so.
 */
export function serveUnderSchema(fleet: Fleet, request: Request, into: Changes): void {
  const { platform } = fleet;
  const api = compositionFor(platform, request.kind)?.api;
  const renamed = structuredClone(request);
  if (api) renameFields(api.spec, renamed.spec);
  const served = structuredClone(renamed);
  const dropped: Path[] = (api ? platform.validator.validate(api, served) : [])
    .filter(({ type }) => type === 'unknown')
    .map(({ path }) => path);
  if (dropped.length === 0) return;
  for (const path of dropped) {
    const parent = valueAt(served, path.slice(0, -1));
    if (isRecord(parent)) delete parent[String(path.at(-1))];
  }
  const defaulted = leafPaths(served).filter((path) => valueAt(renamed, path) === undefined);
  const fields = [...dropped, ...defaulted].map((path) => ({
    path: formatPath(path),
    before: valueAt(renamed, path),
    after: valueAt(served, path),
  }));
  into.objects.push({ change: 'update', kind: request.kind, name: request.metadata.name, fields });
  into.deletions.push(...dropped.map((path) => ({ kind: 'field', name: formatPath(path) })));
  fleet.put(served);
}
