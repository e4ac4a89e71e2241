import type { Kind } from './kind.ts';
import { LOCKOUTS } from './lockout.ts';
import { POLICIES } from './policy.ts';
import { POLICY_EXCEPTIONS } from './policy-exception.ts';
import { REVOCATIONS } from './revocation.ts';
import { TEAMS } from './team.ts';

/** The kinds that every platform has beside its own request kinds. */
export const BUILTIN_KINDS: readonly Kind[] = [TEAMS, POLICIES, POLICY_EXCEPTIONS, LOCKOUTS, REVOCATIONS];
