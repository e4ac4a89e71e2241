import type { Withholding } from '../../apis/revocation.ts';
import type { AccessStatus } from '../../apis/status.ts';
import { readSubject } from '../../apis/subject.ts';
import { formatTime, parseTime } from '../../apis/time.ts';
import type { GrantBinding } from '../access/bindings.ts';
import { grantKey } from '../access/grants.ts';
import type { WantedAccess } from '../access/wanted.ts';

const MAX_ENTRIES = 500;

/** Each grant's state, by what is wanted and what is bound. */
export function accessStatusOf(
  previous: readonly AccessStatus[] = [],
  wanted: WantedAccess,
  bindings: readonly GrantBinding[],
  now: number,
): AccessStatus[] {
  const earlier = new Map(
    previous.map((entry) => [grantKey({ subject: readSubject(entry) ?? {}, role: entry.role }), entry]),
  );
  const sinceOf = (key: string, state: AccessStatus['state']): string =>
    earlier.get(key)?.state === state ? (earlier.get(key)?.since ?? formatTime(now)) : formatTime(now);
  const bound = new Map(
    bindings.flatMap(({ role, holders }) =>
      holders.map((holder) => [grantKey({ ...holder, role }), { ...holder, role }] as const),
    ),
  );
  const asked = wanted.grants.map((grant): AccessStatus => {
    const { subject, role, until, standing } = grant;
    const key = grantKey(grant);
    const withheld = wanted.ended ?? grant.withheld;
    const holder = bound.get(key);
    bound.delete(key);
    const state = stateOf(withheld, holder !== undefined);
    const lapse = withheld?.cause === 'GrantExpired' && !holder ? parseTime(until) : undefined;
    const known = state === 'Granted' ? holder?.since : lapse && formatTime(lapse);
    return {
      ...subject,
      role,
      state,
      since: known || sinceOf(key, state),
      until: sooner(until, holder?.until),
      standing,
      by: withheld?.by,
    };
  });
  const unwanted = [...bound].map(
    ([key, { subject, role }]): AccessStatus => ({
      ...subject,
      role,
      state: 'Removing',
      since: sinceOf(key, 'Removing'),
    }),
  );
  return [...asked, ...unwanted].slice(0, MAX_ENTRIES);
}

/** Whether the bindings are not yet as wanted. A status that says so is never a settled one. */
export function isInFlux(access: readonly AccessStatus[] = []): boolean {
  return access.some(({ state }) => state === 'Pending' || state === 'Removing');
}

function sooner(one: string | undefined, other: string | undefined): string | undefined {
  return (parseTime(other) ?? Number.POSITIVE_INFINITY) < (parseTime(one) ?? Number.POSITIVE_INFINITY) ? other : one;
}

function stateOf(withheld: Withholding | undefined, bound: boolean): AccessStatus['state'] {
  if (!withheld) return bound ? 'Granted' : 'Pending';
  if (bound) return 'Removing';
  if (withheld.cause === 'Lockout') return 'LockedOut';
  return withheld.cause === 'PolicyDenied' || withheld.cause === 'TeamDeleted' ? 'Denied' : 'Expired';
}
