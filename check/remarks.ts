import { parsePath } from '../apis/path.ts';
import type { Policy } from '../apis/policy.ts';
import type { PolicyException } from '../apis/policy-exception.ts';
import type { Reason } from '../apis/reasons.ts';
import { describeSubject } from '../apis/subject.ts';
import type { Team } from '../apis/team.ts';
import { hasPassed } from '../apis/time.ts';
import type { Grant } from '../engine/access/grants.ts';
import type { Evaluation } from '../engine/evaluate.ts';
import type { Fleet } from '../engine/fleet.ts';
import type { Inputs } from '../engine/inputs.ts';
import { evaluateTeam } from '../engine/lifecycle/team.ts';
import { asksToBeExpired } from '../engine/lifetime.ts';
import type { Platform } from '../engine/platform.ts';
import type { Refused } from '../engine/render/child.ts';
import type { Finding } from '../engine/rules/findings.ts';
import type { Judgement } from '../engine/rules/judge.ts';
import { compile } from '../engine/rules/policy.ts';
import { flawsOf } from '../engine/status/exception.ts';
import { nameTakenBy } from '../engine/status/policy.ts';
import { claimHosts } from '../engine/workloads/hosts.ts';
import type { Remark } from '../manifests/diagnostic.ts';
import { messageOf } from '../output/errors.ts';

/** Formats an error that platform code threw. */
export type Describe = (cause: unknown) => string;

const NAME = ['metadata', 'name'];
/** Refusals that are not printed, because the findings, failed rules and schema violations give more detail. */
const TOLD_ELSEWHERE: readonly Reason[] = ['PolicyDenied', 'RuleFailed', 'InvalidRequest'];

export function remarksOn(evaluation: Evaluation, describe: Describe = messageOf): Remark[] {
  const { inputs, verdict, findings, failed, grants } = evaluation;
  const failures = new Map(failed.map((failure) => [failure.rule, failure]));
  return [
    ...(verdict.type === 'refused' ? fromRefusal(inputs, verdict, describe) : []),
    ...findings.map(fromFinding),
    ...[...failures.values()].map((failure) => fromFailure(failure, describe)),
    ...grants.flatMap(fromGrant),
    ...(verdict.type === 'accepted' ? fromExpiry(inputs) : []),
  ];
}

export function fromFinding({ rule, severity, path, message, remedy, exception, until }: Finding): Remark {
  const remark = { rule, path: parsePath(path), message, remedy };
  if (severity === 'deny') return { ...remark, severity: 'error' };
  if (severity === 'waived') {
    return { ...remark, severity: 'note', remedy: `The PolicyException ${exception} allows it until ${until}.` };
  }
  return { ...remark, severity: 'warning', message: until ? `${message} From ${until} this is denied.` : message };
}

function fromRefusal({ request, obstacle }: Inputs, refused: Refused, describe: Describe): Remark[] {
  const { problem, path, cause } = refused;
  const remark = { severity: 'error', rule: 'composition', path: ['spec'], message: problem.message } as const;
  if (TOLD_ELSEWHERE.includes(problem.reason)) return [];
  if (obstacle) {
    const claim = request.spec.namespace === undefined ? NAME : ['spec', 'namespace'];
    return [
      { ...remark, rule: 'placement', path: problem.reason === 'TeamNotFound' ? ['metadata', 'namespace'] : claim },
    ];
  }
  if (path !== undefined)
    return [{ ...remark, path: parsePath(path), message: problem.message.slice(path.length + 2) }];
  if (!('cause' in refused)) return [remark];
  return [{ ...remark, message: `The composition of ${request.kind} threw an error.`, remedy: describe(cause) }];
}

function fromFailure({ rule, timedOut, cause }: Judgement['failed'][number], describe: Describe): Remark {
  const message = `The rule ${rule} ${timedOut ? 'ran out of time' : 'threw an error'}, so nothing new would be applied.`;
  return { severity: 'error', rule, path: ['spec'], message, remedy: timedOut ? undefined : describe(cause) };
}

function fromGrant({ subject, role, path, until, withheld, standing }: Grant): Remark[] {
  const note = (why: string): Remark[] => [
    {
      severity: 'note',
      rule: 'lifetime',
      path: parsePath(path),
      message: `The ${describeSubject(subject)} does not get ${role}: ${why}.`,
    },
  ];
  if (withheld?.cause === 'GrantExpired') return note(`the grant ended at ${until}`);
  return withheld?.cause === 'Lockout' && !standing ? note(`the Lockout ${withheld.by} names it`) : [];
}

function fromExpiry({ request, snapshot }: Inputs): Remark[] {
  if (!asksToBeExpired(request, snapshot.now)) return [];
  const path = ['spec', request.spec.expiresAfter === undefined ? 'expiresAt' : 'expiresAfter'];
  const remedy = 'Give it a later expiry, or remove the file.';
  return [{ severity: 'warning', rule: 'lifetime', path, message: 'The request has already expired.', remedy }];
}

export function remarksOnTeam(team: Team, fleet: Fleet): Remark[] {
  const { obstacle, findings } = evaluateTeam(team, fleet);
  const placement: Remark[] = obstacle
    ? [{ severity: 'error', rule: 'placement', path: NAME, message: obstacle.message }]
    : [];
  const taken = claimHosts(team, fleet).conflicts.map(
    ({ index, message }): Remark => ({ severity: 'error', rule: 'hosts', path: ['spec', 'hosts', index], message }),
  );
  return [...placement, ...taken, ...findings.map(fromFinding)];
}

export function remarksOnException(exception: PolicyException, fleet: Fleet): Remark[] {
  const { platform, now } = fleet;
  const lapsed = { field: 'until', message: 'The exception has lapsed.', remedy: 'Remove it, or renew it.' };
  const flaws = [...flawsOf(exception, platform, fleet), ...(hasPassed(exception.spec.until, now) ? [lapsed] : [])];
  return flaws.map(({ field, ...words }) => ({
    severity: 'warning',
    rule: 'exception',
    path: ['spec', field],
    ...words,
  }));
}

export function remarksOnPolicy(policy: Policy, platform: Platform): Remark[] {
  const { faults, doubts, taken } = compile(platform, policy);
  const about = { severity: 'error', rule: 'policy' } as const;
  return [
    ...(taken ? [{ ...about, path: NAME, ...nameTakenBy(policy) }] : []),
    ...[...faults, ...doubts].map(
      ({ field, harmless, ...words }): Remark => ({
        ...about,
        ...(harmless && { severity: 'warning' }),
        path: ['spec', field],
        ...words,
      }),
    ),
  ];
}
