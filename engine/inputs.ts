import type { Cluster } from '../apis/cluster.ts';
import { type Owner, ownerOf } from '../apis/marks.ts';
import { formatPath } from '../apis/path.ts';
import type { Problem } from '../apis/reasons.ts';
import { hasRenames, type Rename, renameFields } from '../apis/renames.ts';
import type { Request, Tier } from '../apis/request.ts';
import type { Team } from '../apis/team.ts';
import { type NamedTier, tierLike, tierNamed } from '../apis/tiers.ts';
import type { Violation } from '../apis/validate.ts';
import type { Composition } from '../compositions/define-composition.ts';
import { deepFreeze } from './deadline.ts';
import { type Placement, place, takenFromTeam } from './placement.ts';
import { compositionFor, type Platform } from './platform.ts';
import type { Snapshot } from './snapshot.ts';

/** A request with its Team and placement, from which its grants and render are computed. No platform code has run. */
export interface Inputs extends Placement {
  readonly platform: Platform;
  readonly cluster: Cluster;
  readonly composition: Composition;
  readonly snapshot: Snapshot;
  /** With its defaults, and frozen. It may be invalid: then `obstacle` is set. */
  readonly request: Request;
  readonly violations: readonly Violation[];
  readonly owner: Owner;
  readonly team: Team | undefined;
  /** Unknown only for a dependent whose host is. */
  readonly tier: Tier | undefined;
  /** The platform's own name for it. */
  readonly tierName: string | undefined;
  /** The fields that the stored request has under an earlier name. `request` has them under the current one. */
  readonly renames: readonly Rename[];
}

/** Fills in defaults on `request` and freezes its spec. It must be of a platform kind and have a namespace. */
export function inputsOf(platform: Platform, stored: Request, snapshot: Snapshot): Inputs {
  const composition = compositionFor(platform, stored.kind);
  if (!composition) throw new Error(`${stored.kind} is no request kind of this platform`);
  const { cluster } = platform;
  if (!cluster) throw new Error('This platform has several clusters, and none was chosen');
  const { spec } = composition.api;
  const request = hasRenames(spec) ? { ...stored, spec: structuredClone(stored.spec) } : stored;
  const renames = renameFields(spec, request.spec);
  const violations = platform.validator.validate(composition.api, request);
  request.spec ??= {};
  deepFreeze(request.spec);
  const owner = ownerOf(request);
  const placement = place(platform, request, snapshot);
  const team = snapshot.team(owner.team);
  const obstacle = invalidity(violations) ?? teamObstacle(owner, team, snapshot) ?? placement.obstacle;
  const { like: tier, name: tierName } = tierOf(platform, request, placement) ?? {};
  return {
    ...placement,
    platform,
    cluster,
    composition,
    snapshot,
    request,
    violations,
    renames,
    owner,
    team,
    tier,
    tierName,
    obstacle,
  };
}

function invalidity([first]: readonly Violation[]): Problem | undefined {
  return (
    first && { reason: 'InvalidRequest', message: `${formatPath(first.path)} ${first.message}. Edit the request.` }
  );
}

function teamObstacle({ team: name }: Owner, team: Team | undefined, snapshot: Snapshot): Problem | undefined {
  const holder = takenFromTeam(name, snapshot);
  if (holder) {
    const message = `The namespace ${name} belongs to ${holder}. File requests in your team's namespace.`;
    return { reason: 'TeamNotFound', message };
  }
  if (team || snapshot.source !== 'cluster') return undefined;
  const message = `There is no Team ${name}. File the request in your team's namespace, or ask the platform team for one.`;
  return { reason: 'TeamNotFound', message };
}

function tierOf({ tiers }: Platform, request: Request, { host }: Placement): NamedTier | undefined {
  const declared = ({ spec }: Request): NamedTier => tierNamed(tiers, spec.tier) ?? tierLike(tiers);
  if (!host) return declared(request);
  const { tier, tierName } = host.record ?? {};
  return tier ? { name: tierName ?? tier, like: tier } : host.request && declared(host.request);
}
