import { type Owner, ownerOf } from '../apis/marks.ts';
import { formatPath } from '../apis/path.ts';
import type { Problem } from '../apis/reasons.ts';
import { DEFAULT_TIER, type Request, TIERS, type Tier } from '../apis/request.ts';
import type { Team } from '../apis/team.ts';
import type { Violation } from '../apis/validate.ts';
import type { Composition } from '../compositions/define-composition.ts';
import { deepFreeze } from './deadline.ts';
import { type Placement, place, takenFromTeam } from './placement.ts';
import { compositionFor, type Platform } from './platform.ts';
import type { Snapshot } from './snapshot.ts';

/** A request with its Team and placement, from which its grants and render are computed. No platform code has run. */
export interface Inputs extends Placement {
  readonly platform: Platform;
  readonly composition: Composition;
  readonly snapshot: Snapshot;
  /** With its defaults, and frozen. It may be invalid: then `obstacle` is set. */
  readonly request: Request;
  readonly violations: readonly Violation[];
  readonly owner: Owner;
  readonly team: Team | undefined;
  /** Unknown only for a dependent whose host is. */
  readonly tier: Tier | undefined;
}

/** Fills in defaults on `request` and freezes its spec. It must be of a platform kind and have a namespace. */
export function inputsOf(platform: Platform, request: Request, snapshot: Snapshot): Inputs {
  const composition = compositionFor(platform, request.kind);
  if (!composition) throw new Error(`${request.kind} is no request kind of this platform`);
  const violations = platform.validator.validate(composition.api, request);
  request.spec ??= {};
  deepFreeze(request.spec);
  const owner = ownerOf(request);
  const placement = place(platform, request, snapshot);
  const team = snapshot.team(owner.team);
  const obstacle = invalidity(violations) ?? teamObstacle(owner, team, snapshot) ?? placement.obstacle;
  const tier = tierOf(request, placement);
  return { ...placement, platform, composition, snapshot, request, violations, owner, team, tier, obstacle };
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

function tierOf(request: Request, { host }: Placement): Tier | undefined {
  const declared = ({ spec }: Request): Tier => TIERS.find((tier) => tier === spec.tier) ?? DEFAULT_TIER;
  return host ? (host.record?.tier ?? (host.request && declared(host.request))) : declared(request);
}
