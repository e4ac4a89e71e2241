import { TEAMS, type Team } from '../../apis/team.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';

const covers = (pattern: string, host: string): boolean =>
  pattern === host || (pattern.startsWith('*.') && host.endsWith(pattern.slice(1)));

export const overlaps = (hosts: readonly string[] | undefined, host: string): boolean =>
  hosts?.some((other) => covers(other, host) || covers(host, other)) ?? false;

/** The hosts that a Team lists and has won. Files have no status, so there a Team holds all that it lists. */
export function heldHosts(team: Team | undefined, { source }: Snapshot): string[] {
  return team?.spec.hosts?.filter((host) => source === 'files' || team.status?.hosts?.includes(host)) ?? [];
}

/** Decides which hosts a Team gets. Whoever holds a host keeps it, and otherwise the older Team wins. */
export function claimHosts(team: Team, snapshot: Snapshot): { hosts: string[]; conflicts: HostConflict[] } {
  const listed = team.spec.hosts ?? [];
  const others = listed.length === 0 ? [] : objectsAt<Team>(snapshot, TEAMS, snapshot.indexed(TEAMS, 'hosts', ''));
  const holds = (one: Team, host: string): boolean => overlaps(heldHosts(one, snapshot), host);
  const age = ({ metadata }: Team): string => `${metadata.creationTimestamp ?? '~'} ${metadata.name}`;
  const conflicts = listed.flatMap((host, index) => {
    const held = heldHosts(team, snapshot).includes(host);
    const rival = others.find((other) => {
      if (other.metadata.name === team.metadata.name || !overlaps(other.spec.hosts, host)) return false;
      return holds(other, host) === held ? age(other) < age(team) : !held;
    });
    const message = `${host} overlaps a host of Team ${rival?.metadata.name}, so this team may not route it. Narrow it, or remove it from one of the two Teams.`;
    return rival ? [{ index, message }] : [];
  });
  return { hosts: listed.filter((_, index) => !conflicts.some((each) => each.index === index)), conflicts };
}

export interface HostConflict {
  /** In `spec.hosts`. */
  readonly index: number;
  readonly message: string;
}
