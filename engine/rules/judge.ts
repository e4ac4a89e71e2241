import { type Owner, ownerOf } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { covers } from '../../apis/policy-exception.ts';
import { higherTier, type Tier } from '../../apis/request.ts';
import { matchesSubject, type Subject, subjectKey } from '../../apis/subject.ts';
import type { Team } from '../../apis/team.ts';
import { recordedUsage } from '../../apis/usage.ts';
import { attempt, deepFreeze, synchronous } from '../deadline.ts';
import type { Inputs } from '../inputs.ts';
import { asksToBeExpired } from '../lifetime.ts';
import type { Accepted } from '../render/acceptance.ts';
import { workloadObjections } from '../workloads/judge.ts';
import type { GrantContext, Objection, RequestContext, Rule, TeamView } from './define-rule.ts';
import { type Finding, weigh } from './findings.ts';
import { rulesIn } from './policy.ts';

export type Input = 'team' | 'host' | 'record';

export interface Judgement {
  readonly findings: Finding[];
  /** Rules that read an input which the files do not give. */
  readonly skipped: { readonly rule: string; readonly input: Input }[];
  /** Rules that threw or timed out. `cause` may hold a secret, so only offline commands show it. */
  readonly failed: { readonly rule: string; readonly timedOut: boolean; readonly cause?: unknown }[];
}

export type JudgedGrant = GrantContext['grant'] & { readonly path: string };

interface RuleCall {
  readonly rule: Rule;
  readonly path: string;
  readonly subject?: Subject;
  /** Whose exceptions count. @default the request's */
  readonly holder?: Owner;
  run(): ReturnType<NonNullable<Rule['grant']>>;
}

/** Runs the grant rules. Each finding gets its grant's path, whatever the rule returns, to identify the grant. */
export function judgeGrants(inputs: Inputs, grants: readonly JudgedGrant[]): Judgement {
  const tier = inputs.tier && higherTier(inputs.tier, inputs.record?.tier);
  const shared = sharedContext(inputs, tier);
  const contexts = grants.map(({ path, ...grant }) => ({
    path,
    context: extend(shared, { grant: deepFreeze(grant) }),
  }));
  const calls = rulesFor(inputs, 'grant').flatMap((rule) =>
    contexts.map(({ path, context }) => ({
      rule,
      path,
      subject: context.grant.subject,
      run: () => rule.grant?.(context),
    })),
  );
  return judge(inputs, calls);
}

/** `accepted` is what accepting the request would store. Without it, the request takes no more budget. */
export function judgeRequest(inputs: Inputs, objects: readonly KubeObject[], accepted?: Accepted): Judgement {
  const next = accepted?.record;
  const { snapshot, namespace, host, record, owner, request } = inputs;
  const context: RequestContext = extend(sharedContext(inputs, inputs.tier), {
    namespace,
    ownsNamespace: !host,
    objects: deepFreeze(objects),
    namedPeers: inputs.composition.namedPeers,
    get record() {
      return snapshot.source === 'files' && !record ? unknown('record') : deepFreeze(record);
    },
    get usage() {
      const { others, own: before } = snapshot.usage(owner, namespace);
      // A request that has already expired takes nothing more.
      return { others, before, after: next && !asksToBeExpired(request, snapshot.now) ? recordedUsage(next) : before };
    },
  });
  const calls = rulesFor(inputs, 'request').map((rule) => ({
    rule,
    path: 'spec',
    run: () => rule.request?.(context),
  }));
  // The API server waives a workload rule for a whole namespace, so the exceptions of its owner count.
  const holder = host?.request && ownerOf(host.request);
  const workloads = rulesFor(inputs, 'workload').map((rule) => ({
    rule,
    path: 'spec',
    holder,
    run: () => accepted && workloadObjections(rule, inputs, accepted, unknown),
  }));
  return judge(inputs, [...calls, ...workloads]);
}

export function viewOf({ metadata, spec }: Team): TeamView {
  return {
    name: metadata.name,
    labels: deepFreeze(spec.labels ?? {}),
    budget: deepFreeze(spec.budget ?? {}),
    hasMember: (subject) => spec.members?.some((pattern) => matchesSubject(pattern, subject)) ?? false,
    hasOwner: (subject) => spec.owners?.some((owner) => subjectKey(owner) === subjectKey(subject)) ?? false,
  };
}

class UnknownInput {
  readonly input: Input;

  constructor(input: Input) {
    this.input = input;
  }
}

function unknown(input: Input): never {
  throw new UnknownInput(input);
}

/** A copy with fields that make a rule be skipped if it reads them. */
export function withUnknown<T extends object>(known: T, fields: readonly string[]): T {
  return Object.defineProperties(
    { ...known },
    Object.fromEntries(fields.map((field) => [field, { get: () => unknown('record') }])),
  );
}

function sharedContext(inputs: Inputs, tier: Tier | undefined): Omit<GrantContext, 'grant'> {
  const { request, team, snapshot, record, cluster } = inputs;
  const view = team && viewOf(team);
  return {
    request,
    cluster,
    now: snapshot.now,
    get tier() {
      return tier ?? unknown('host');
    },
    get tierName() {
      return (tier === inputs.tier ? inputs.tierName : record?.tierName) ?? this.tier;
    },
    get team() {
      return view ?? unknown('team');
    },
  };
}

/** Unlike a spread, this reads no getter: an unknown input must matter only to the rules that ask for it. */
function extend<Base extends object, Own extends object>(base: Base, own: Own): Base & Own {
  return Object.setPrototypeOf(own, base);
}

function rulesFor({ platform, request, snapshot }: Inputs, type: 'grant' | 'request' | 'workload'): Rule[] {
  const rules = rulesIn(platform, snapshot).filter(
    (rule) => rule[type] && (rule.kinds?.includes(request.kind) ?? true),
  );
  return rules.filter(({ name }) => !snapshot.backoff?.loopingRules.includes(name));
}

/** Runs all calls under one deadline, which is far cheaper than one each. A rule that times out is not run again. */
function judge(inputs: Inputs, calls: readonly RuleCall[]): Judgement {
  const judgement: Judgement = { findings: [], skipped: [], failed: [] };
  for (let pending = calls; pending.length > 0; ) {
    let current: Rule | undefined;
    const lists = [judgement.findings, judgement.skipped, judgement.failed];
    const lengths = lists.map(({ length }) => length);
    const run = attempt(() => {
      // `attempt` may restart this function, so discard the results of the interrupted run.
      for (const [index, list] of lists.entries()) list.length = lengths[index] ?? 0;
      for (const call of pending) {
        current = call.rule;
        runRule(inputs, call, judgement);
      }
    });
    if (run.type === 'returned') break;
    judgement.failed.push({ rule: (current ?? pending[0]?.rule)?.name ?? '', timedOut: true });
    pending = pending.slice(pending.findLastIndex(({ rule }) => rule === current) + 1 || pending.length);
  }
  return judgement;
}

function runRule(
  { snapshot, owner }: Inputs,
  { rule, path, subject, holder = owner, run }: RuleCall,
  judgement: Judgement,
): void {
  try {
    const objections = toList(synchronous(run()));
    if (objections.length === 0) return;
    const exceptions = snapshot
      .exceptions(owner.team)
      .filter(({ spec }) => spec.rule === rule.name && covers(spec, holder));
    const weight = weigh(rule.mode ?? 'deny', exceptions, subject, snapshot.now);
    for (const { message, remedy, path: own = path } of objections) {
      judgement.findings.push({ rule: rule.name, ...weight, path: subject ? path : own, message, remedy, subject });
    }
  } catch (cause) {
    if (cause instanceof UnknownInput) judgement.skipped.push({ rule: rule.name, input: cause.input });
    else judgement.failed.push({ rule: rule.name, timedOut: false, cause });
  }
}

/** Anything but objections is a failure: a rule that returns `false` must not count as consent. */
function toList(result: Objection | Iterable<Objection> | undefined): Objection[] {
  if (result === undefined) return [];
  const objections = Symbol.iterator in result ? [...result] : [result];
  if (objections.every(({ message, remedy }) => typeof message === 'string' && typeof remedy === 'string')) {
    return objections;
  }
  throw new Error('A rule returns undefined, or objections that each have a message and a remedy.');
}
