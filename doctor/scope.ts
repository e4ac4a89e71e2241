import type { Kind } from '../apis/kind.ts';
import { POLICY_EXCEPTIONS } from '../apis/policy-exception.ts';
import type { Request } from '../apis/request.ts';
import { TEAMS } from '../apis/team.ts';
import type { Platform } from '../engine/platform.ts';
import { ignoring, isApiError } from '../kube/errors.ts';
import { NotHere, UsageError } from '../output/errors.ts';
import type { Examination } from './diagnosis.ts';

/** Which requests and Teams to examine. */
export interface Scope {
  readonly kinds: readonly Kind[];
  readonly team?: string;
  readonly name?: string;
}

/** Reads `[KIND/][TEAM/]NAME`. A kind is written in any way that kubectl takes. */
export function parseScope(platform: Platform, text: string | undefined, team: string | undefined): Scope {
  const kinds = platform.kinds.filter((kind) => kind.status && kind !== POLICY_EXCEPTIONS);
  if (text === undefined) return { kinds, team };
  const parts = text.trim().split('/');
  const word = parts.length > 1 ? parts[0]?.toLowerCase().split('.')[0] : undefined;
  const named = kinds.find(({ kind, plural, shortNames = [] }) =>
    [kind.toLowerCase(), plural, ...shortNames].some((name) => name === word),
  );
  const [name, written, ...extra] = parts.slice(named ? 1 : 0).reverse();
  if (!name || extra.length > 0 || !parts.every((part) => /^[\w.-]+$/.test(part))) {
    const known = kinds.map(({ kind }) => kind).join(', ');
    throw new UsageError(`"${text}" names no request. Write [KIND/][TEAM/]NAME, where KIND is one of ${known}.`);
  }
  return { kinds: named ? [named] : kinds.filter(({ scope }) => scope === 'Namespaced'), team: written ?? team, name };
}

export async function readScope({ client, signal }: Examination, { kinds, team, name }: Scope): Promise<Request[]> {
  const lists = kinds.map(async (kind) => {
    const namespaced = kind.scope === 'Namespaced';
    const only = namespaced ? name : (name ?? team);
    const selection = { namespace: namespaced ? team : undefined, fieldSelector: only && `metadata.name=${only}` };
    try {
      return await client.list<Request>(kind, selection, signal);
    } catch (error) {
      // A missing CRD has a diagnosis of its own, and a team's members need not be able to read their Team.
      if (isApiError(error, 404) || (isApiError(error, 403) && !namespaced && team && !name)) return [];
      throw error;
    }
  });
  return (await Promise.all(lists)).flat();
}

/** Call this when a scope matched nothing, so that a misspelt name is an error rather than a healthy result. */
export async function requireNamed({ client, signal }: Examination, { team, name }: Scope): Promise<void> {
  if (name !== undefined) throw new NotHere(`There is no request named ${name}${team ? ` in the team ${team}` : ''}.`);
  if (team === undefined) return;
  // A caller who may not read the Team cannot tell whether it exists.
  const exists = await client.get(TEAMS, { name: team }, signal).then(Boolean, ignoring(403));
  if (exists === false) throw new NotHere(`There is no Team ${team}.`);
}
