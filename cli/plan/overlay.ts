import { isDeepStrictEqual } from 'node:util';
import { LOCKOUTS } from '../../apis/lockout.ts';
import { ownerKey, ownerOf } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import type { Request } from '../../apis/request.ts';
import { isA } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { TEAMS } from '../../apis/team.ts';
import { formatTime } from '../../apis/time.ts';
import type { Admission } from '../check/admission.ts';
import { type Diagnostic, diagnose, type Remark } from '../check/diagnostic.ts';
import type { Fleet } from '../fleet/fleet.ts';

/** Whether a request or a Team is to be planned. */
export type Scope = (owner: KubeObject) => boolean;

export interface Overlay {
  readonly scope: Scope;
  /** Of objects that the API server would refuse. They are left as they are in the cluster. */
  readonly diagnostics: Diagnostic[];
}

/** Changes a snapshot as applying the files would, and tells what that can reach. */
export function overlay(fleet: Fleet, admissions: readonly Admission[], prunedTeams: ReadonlySet<string>): Overlay {
  const diagnostics: Diagnostic[][] = [];
  const named = new Set<string>();
  const wholeTeams = new Set<unknown>();
  let everyone = false;
  const policies = new Map(
    [...fleet.teams.values(), ...fleet.allExceptions, ...fleet.allLockouts].map((object) => [keyOf(object), object]),
  );

  for (const { manifest, state, remarks } of admissions) {
    const { object } = manifest;
    const live = fleet.requests.get(keyOf(object)) ?? policies.get(keyOf(object));
    const frozen = state === 'valid' && live ? immutableChanges(fleet, object, live) : [];
    diagnostics.push([...remarks, ...frozen].map((remark) => diagnose(manifest, remark)));
    named.add(keyOf(object));
    if (state !== 'valid' || frozen.length > 0 || !apply(fleet, object, live)) continue;
    everyone ||= isA(LOCKOUTS, object);
    for (const team of teamsReachedBy(object, live)) wholeTeams.add(team);
  }
  for (const [key, request] of fleet.requests) {
    if (named.has(key) || !prunedTeams.has(ownerOf(request).team)) continue;
    fleet.put({ ...request, metadata: { ...request.metadata, deletionTimestamp: formatTime(fleet.now) } });
    named.add(key);
  }
  const isReached = reach(fleet, named);
  return {
    diagnostics: diagnostics.flat(),
    scope: (owner) => everyone || wholeTeams.has(ownerOf(owner).team) || isReached(owner),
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

function teamsReachedBy(object: KubeObject, live: KubeObject | undefined): unknown[] {
  if (isA(TEAMS, object)) return [object.metadata.name];
  return isA(POLICY_EXCEPTIONS, object) ? [object, live].map((version) => valueAt(version, ['spec', 'team'])) : [];
}

/** The named, their guests, and their teams' stalled requests, which may be waiting for the budget that they free. */
function reach(fleet: Fleet, named: ReadonlySet<string>): Scope {
  const owners = [...fleet.requests].filter(([key]) => named.has(key)).map(([, request]) => ownerOf(request));
  const teams = new Set(owners.map(({ team }) => team));
  const hosts = new Set(owners.map(({ team, name }) => `${team}/${name}`));
  const follows = ({ metadata: { namespace = '' }, spec, status }: Request): boolean =>
    hosts.has(`${namespace}/${spec.environment}`) ||
    (teams.has(namespace) && findCondition(status, 'Stalled') !== undefined);
  return (owner) => named.has(keyOf(owner)) || (fleet.isRequest(owner) && follows(owner));
}
