import type { PolicyStatus } from '../../apis/generated/types.ts';
import type { Policy } from '../../apis/policy.ts';
import type { Request } from '../../apis/request.ts';
import { findCondition } from '../../apis/status.ts';
import { count } from '../../output/text.ts';
import type { Platform } from '../platform.ts';
import { compile } from '../rules/policy.ts';
import type { Statement } from './owner.ts';

/** What the rules last said of a request, each as `deny NAME`, `warn NAME` or `fail NAME`. */
export function verdictsOn({ status }: Request): string[] {
  const stalled = findCondition(status, 'Stalled');
  const failed = stalled?.reason === 'RuleFailed' && /^The rule (\S+) /.exec(stalled.message ?? '')?.[1];
  return [
    ...new Set(status?.findings?.map(({ severity, rule }) => `${severity} ${rule}`)),
    ...(failed ? [`fail ${failed}`] : []),
  ];
}

export function nameTakenBy({ metadata: { name } }: Policy): { message: string; remedy: string } {
  return { message: `The platform has a rule named ${name}, so this has no effect.`, remedy: 'Give it another name.' };
}

/** `tally` counts the requests under one of `verdictsOn`. */
export function policyStatement(policy: Policy, platform: Platform, tally: (verdict: string) => number): Statement {
  const { faults, doubts, taken, rule } = compile(platform, policy);
  const [denied = 0, warned = 0, failed = 0] = ['deny', 'warn', 'fail'].map((verdict) =>
    rule ? tally(`${verdict} ${policy.metadata.name}`) : 0,
  );
  const meanwhile = rule ? 'Until then, what it judges gets nothing new.' : 'Until then, it has no effect.';
  const invalid = taken
    ? [Object.values(nameTakenBy(policy)).join(' ')]
    : faults.map(({ field, message, remedy }) => `spec.${field}: ${message} ${remedy} ${meanwhile}`);
  const failing = `It fails on ${count(failed, 'request')}, which then get nothing new. berth check on one of them, with this Policy, says why.`;
  return {
    problems:
      invalid.length > 0
        ? invalid.map((message) => ({ reason: 'InvalidPolicy', message }))
        : failed > 0
          ? [{ reason: 'RuleFailed', message: failing }]
          : [],
    settled: { type: 'Ready', message: ['It is in force.', ...doubts.map(({ message }) => message)].join(' ') },
    details: (): Partial<PolicyStatus> => ({ compiled: faults.length === 0, denied, warned, failed }),
  };
}
