import { ownerOf } from '../../apis/marks.ts';
import { isDnsLabel } from '../../apis/names.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { Team } from '../../apis/team.ts';
import { type Access, ownerGrants, TEAM_ROLES } from '../access/grants.ts';
import type { WantedAccess } from '../access/wanted.ts';
import { takenFromTeam } from '../placement.ts';
import type { Snapshot } from '../snapshot.ts';

export interface TeamEvaluation extends Access {
  readonly wanted: WantedAccess;
  /** Why the Team cannot have its namespace, and its owners therefore gain nothing. */
  readonly obstacle?: Problem;
}

/** The one verdict on a Team that `check`, `plan` and the controller share. */
export function evaluateTeam(team: Team, snapshot: Snapshot): TeamEvaluation {
  const owner = ownerOf(team);
  const access = ownerGrants(team, snapshot);
  const obstacle = obstacleTo(owner.name, snapshot);
  const namespace = obstacle?.reason === 'NamespaceTaken' ? undefined : owner.name;
  return {
    ...access,
    obstacle,
    wanted: {
      owner,
      namespace,
      hosted: false,
      roles: TEAM_ROLES,
      grants: access.grants,
      source: snapshot.source === 'files' ? undefined : team,
    },
  };
}

function obstacleTo(name: string, snapshot: Snapshot): Problem | undefined {
  if (!isDnsLabel(name)) {
    return {
      reason: 'InvalidName',
      message: `${name} is no valid namespace name. Use at most 63 lower-case letters, digits and dashes.`,
    };
  }
  const holder = takenFromTeam(name, snapshot);
  if (holder)
    return {
      reason: 'NamespaceTaken',
      message: `The namespace ${name} belongs to ${holder}. Give the Team another name.`,
    };
  if (!snapshot.namespace(name)?.metadata.deletionTimestamp) return undefined;
  return {
    reason: 'NamespaceTerminating',
    message: `The namespace ${name} is being deleted. It is made again once it is gone.`,
  };
}
