import type { Request } from '../../apis/request.ts';
import type { RequestStatus } from '../../apis/status.ts';
import { LISTED_IN_STATUS } from '../../apis/status.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { readBinding } from '../../engine/bindings.ts';
import type { Finding } from '../../policies/findings.ts';
import { ownBindings } from '../access/bindings.ts';
import type { Wave } from '../rollout.ts';
import type { Work } from '../work.ts';
import { accessStatusOf } from './access.ts';
import { shorten } from './conditions.ts';

/** What a pass learnt of a request. What it leaves out stays as the status has it. */
export type Learnt = Partial<
  Pick<RequestStatus, 'namespace' | 'namespaceUid' | 'expiresAt' | 'outputs' | 'notReady' | 'revision'>
> & {
  readonly findings?: readonly Finding[];
  readonly rollout?: Wave;
};

/** The status fields that a Team and a request share. */
export function sharedDetails(
  work: Work,
  previous: Pick<RequestStatus, 'access' | 'lastRepair'> = {},
  wanted: WantedAccess | undefined,
): Pick<RequestStatus, 'access' | 'lastRepair'> {
  const now = work.services.clock.now();
  const access = wanted
    ? accessStatusOf(previous.access, wanted, ownBindings(work, wanted).map(readBinding), now)
    : previous.access;
  const repair = work.report.repairs.findLast(({ manager }) => manager) ?? work.report.repairs.at(-1);
  return { access: orNone(access), lastRepair: repair ? { ...repair, at: work.time } : previous.lastRepair };
}

export function requestDetails(
  work: Work,
  { status }: Request,
  wanted: WantedAccess | undefined,
  { findings, ...learnt }: Learnt,
): object {
  const { observedGeneration, conditions, ...previous } = status ?? {};
  const merged = { ...previous, ...learnt, ...sharedDetails(work, status, wanted) };
  return {
    ...merged,
    outputs: Object.keys(merged.outputs ?? {}).length > 0 ? merged.outputs : undefined,
    notReady: orNone(merged.notReady?.toSorted().slice(0, LISTED_IN_STATUS)),
    findings: findings ? orNone(listed(findings)) : status?.findings,
  };
}

function listed(findings: readonly Finding[]): RequestStatus['findings'] {
  return (['deny', 'warn'] as const)
    .flatMap((severity) =>
      findings.filter((finding) => finding.severity === severity).map((finding) => ({ finding, severity })),
    )
    .slice(0, LISTED_IN_STATUS)
    .map(({ finding: { rule, path, message, remedy }, severity }) => ({
      rule,
      severity,
      path: shorten(String(path), 200),
      message: shorten(message, 300),
      remedy: shorten(remedy, 300),
    }));
}

function orNone<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}
