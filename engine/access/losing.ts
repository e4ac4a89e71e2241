import type { Policy } from '../../apis/policy.ts';
import type { Request } from '../../apis/request.ts';
import { inBatches } from '../deadline.ts';
import { inputsOf } from '../inputs.ts';
import { isDenial } from '../rules/findings.ts';
import type { Snapshot } from '../snapshot.ts';
import { effectiveGrants } from './grants.ts';

/** Nothing else runs meanwhile, so a slow Policy must not be asked about a whole fleet. */
const SCAN_MS = 2000;

/** The requests with a grant that one of these Policies denies, as far as a quick look finds them. */
export function losingAccess(policies: readonly Policy[], requests: readonly Request[], snapshot: Snapshot): Request[] {
  const onGrants = policies.filter(({ spec }) => spec.judges === 'Grant');
  if (onGrants.length === 0) return [];
  const platform = { ...snapshot.platform, rules: [] };
  const only = { ...snapshot, policies: () => onGrants };
  const end = performance.now() + SCAN_MS;
  return inBatches((each) => {
    const losing: Request[] = [];
    each(requests, (request) => {
      if (performance.now() > end || !request.spec?.access) return;
      if (effectiveGrants(inputsOf(platform, request, only)).findings.some(isDenial)) losing.push(request);
    });
    return losing;
  });
}
