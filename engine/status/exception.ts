import type { PolicyExceptionStatus } from '../../apis/generated/types.ts';
import { describeOwner, type Owner } from '../../apis/marks.ts';
import { orNone } from '../../apis/object.ts';
import { covers, type PolicyException } from '../../apis/policy-exception.ts';
import { QUOTA_WAIVERS } from '../../apis/quota.ts';
import { didYouMean } from '../../apis/suggest.ts';
import { hasPassed } from '../../apis/time.ts';
import { ChangeSet } from '../lifecycle/change-set.ts';
import { claimsOf } from '../lifecycle/objects.ts';
import { closedNetworkOf } from '../lifecycle/teardown.ts';
import type { Platform } from '../platform.ts';
import { rulesIn } from '../rules/policy.ts';
import type { Snapshot } from '../snapshot.ts';
import { isAboutWorkloads, waiversOf } from '../workloads/allowances.ts';
import type { Statement } from './owner.ts';

const LISTED = 100;

export interface Flaw {
  /** The field of the exception's spec. */
  readonly field: string;
  readonly message: string;
  readonly remedy: string;
}

/** Why an exception that the API server accepts can never apply on this platform. */
export function flawsOf({ spec }: PolicyException, platform: Platform, snapshot: Snapshot): Flaw[] {
  const rules = rulesIn(platform, snapshot);
  const unknown = (field: 'rule' | 'kind', message: string, names: string[]): Flaw[] => {
    const value = spec[field];
    const remedy = didYouMean(value, names) ?? `These can: ${names.join(', ')}.`;
    return value === undefined || names.includes(value) ? [] : [{ field, message, remedy }];
  };
  const rule = rules.find(({ name }) => name === spec.rule);
  const whole = {
    field: 'subject',
    message: `The rule ${spec.rule} judges whole requests, so this waives nothing.`,
    remedy: 'Remove subject.',
  };
  return [
    ...unknown('rule', `No rule named ${spec.rule} can be waived.`, [
      ...new Set([...rules.map(({ name }) => name), ...Object.keys(QUOTA_WAIVERS)]),
    ]),
    ...unknown(
      'kind',
      `No kind named ${spec.kind} can be covered.`,
      platform.compositions.map(({ api }) => api.kind),
    ),
    ...(spec.subject && (rule ? !rule.grant : isAboutWorkloads(platform, spec.rule)) ? [whole] : []),
  ];
}

/**
 * What an exception waives, and why it may not do what was meant. It is Ready even if it waives nothing, since its
 * request may be filed later. `owners` are the team's requests and records.
 */
export function exceptionStatement(
  exception: PolicyException,
  platform: Platform,
  snapshot: Snapshot,
  owners: readonly Owner[],
): Statement {
  const { spec, metadata } = exception;
  const covered = owners.filter((owner) => covers(spec, owner));
  const dependsOnIt = (owner: Owner): boolean =>
    (waiversOf(snapshot, owner).some((waiver) => waiver.metadata.name === metadata.name) &&
      claimsOf(snapshot, owner).some(({ hosted }) => !hosted)) ||
    snapshot.request(owner)?.status?.exceptions?.some(({ name }) => name === metadata.name) ||
    claimsOf(snapshot, owner)
      .filter(({ record }) => record.state === 'retained')
      .flatMap((claim) => closedNetworkOf(new ChangeSet(owner), platform, claim).findings)
      .some((finding) => finding.exception === metadata.name);
  const waives = covered.filter(dependsOnIt).map(describeOwner).sort();
  const warnings = flawsOf(exception, platform, snapshot).map(({ message, remedy }) => `${message} ${remedy}`);
  if (!snapshot.team(spec.team)) warnings.push(`There is no Team ${spec.team}.`);
  else if (spec.request !== undefined && covered.length === 0)
    warnings.push(`Team ${spec.team} has no ${spec.kind ?? 'request'} named ${spec.request}.`);
  const kinds = [...new Set(covered.map(({ kind }) => kind))].sort();
  if (spec.request !== undefined && kinds.length > 1)
    warnings.push(`It covers the ${kinds.join(' and the ')} of that name. Set kind to choose one.`);
  const lapsed = hasPassed(spec.until, snapshot.now);
  const summary = lapsed ? `It lapsed at ${spec.until}.` : `It is in force until ${spec.until}.`;
  return {
    problems: [],
    settled: { type: lapsed ? 'Expired' : 'Ready', message: [summary, ...warnings].join(' ') },
    details: (): Partial<PolicyExceptionStatus> => ({
      waivesCount: waives.length,
      waives: orNone(waives.slice(0, LISTED)),
      warnings: orNone(warnings),
    }),
  };
}
