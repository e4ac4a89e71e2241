import { type Owner, ownerOf } from '../apis/marks.ts';
import { formatPath } from '../apis/path.ts';
import type { Problem } from '../apis/reasons.ts';
import { DEFAULT_TIER, type Request, TIERS, type Tier } from '../apis/request.ts';
import type { Team } from '../apis/team.ts';
import type { Violation } from '../apis/validate.ts';
import type { Composition } from '../compositions/define-composition.ts';
import { deepFreeze } from './deadline.ts';
import type { Facts } from './facts.ts';
import { type Placement, place, takenFromTeam } from './placement.ts';
import { compositionFor, type Platform } from './platform.ts';

/** A request in its surroundings: what both its grants and its render start from. No platform code has run yet. */
export interface Situation extends Placement {
  readonly platform: Platform;
  readonly composition: Composition;
  readonly facts: Facts;
  /** With its defaults, and frozen. It may be invalid: then `obstacle` is set. */
  readonly request: Request;
  readonly violations: readonly Violation[];
  readonly owner: Owner;
  readonly team: Team | undefined;
  /** Unknown only for a guest whose host is. */
  readonly tier: Tier | undefined;
}

/** Takes over `request`, which must be of one of the platform's kinds and have a namespace. */
export function situate(platform: Platform, request: Request, facts: Facts): Situation {
  const composition = compositionFor(platform, request.kind);
  if (!composition) throw new Error(`${request.kind} is no request kind of this platform`);
  const violations = platform.validator.validate(composition.api, request);
  request.spec ??= {};
  deepFreeze(request.spec);
  const owner = ownerOf(request);
  const placement = place(platform, request, facts);
  const team = facts.team(owner.team);
  const obstacle = invalidity(violations) ?? teamObstacle(owner, team, facts) ?? placement.obstacle;
  const tier = tierOf(request, placement);
  return { ...placement, platform, composition, facts, request, violations, owner, team, tier, obstacle };
}

function invalidity([first]: readonly Violation[]): Problem | undefined {
  return (
    first && { reason: 'InvalidRequest', message: `${formatPath(first.path)} ${first.message}. Edit the request.` }
  );
}

function teamObstacle({ team: name }: Owner, team: Team | undefined, facts: Facts): Problem | undefined {
  const holder = takenFromTeam(name, facts);
  if (holder) {
    const message = `The namespace ${name} belongs to ${holder}. File requests in your team's namespace.`;
    return { reason: 'TeamNotFound', message };
  }
  if (team || facts.source !== 'cluster') return undefined;
  const message = `There is no Team ${name}. File the request in your team's namespace, or ask the platform team for one.`;
  return { reason: 'TeamNotFound', message };
}

function tierOf(request: Request, { host }: Placement): Tier | undefined {
  const declared = ({ spec }: Request): Tier => TIERS.find((tier) => tier === spec.tier) ?? DEFAULT_TIER;
  return host ? (host.record?.tier ?? (host.request && declared(host.request))) : declared(request);
}
