import type { Cluster } from '../../apis/cluster.ts';
import type { TeamSpec } from '../../apis/generated/types.ts';
import { isDnsLabel } from '../../apis/names.ts';
import type { NamedPeers } from '../../apis/network-policy.ts';
import type { KubeObject } from '../../apis/object.ts';
import { PlatformError, refuseUnknownOptions } from '../../apis/platform-error.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import type { Request, Tier } from '../../apis/request.ts';
import type { Subject } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import type { Usage } from '../../apis/usage.ts';
import { syntaxErrorIn } from './cel.ts';

/** The rule name of the checks that cannot be waived. */
export const GATE = 'gate';

/** What a rule returns for each thing that it finds. */
export interface Objection {
  /** The field of the request. @default the grant, or `spec` */
  readonly path?: string;
  readonly message: string;
  readonly remedy: string;
}

/** `{ warnUntil }` warns until that time, such as 2030-01-31T00:00:00Z, and then denies. */
export type Mode = 'deny' | 'warn' | { readonly warnUntil: string };

/** A Team, as rules see it. Its lists are exposed as predicates, so that an edit wakes only the affected requests. */
export interface TeamView {
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly budget: NonNullable<TeamSpec['budget']>;
  hasMember(subject: Subject): boolean;
  hasOwner(subject: Subject): boolean;
}

/** Offline, an input may be unknown. A rule that reads one is skipped, and `berth check` names it. */
interface SharedContext {
  readonly request: Request;
  /** The shipped tier that the request's own, or its host's, is like. */
  readonly tier: Tier;
  /** That tier as the platform names it. */
  readonly tierName: string;
  readonly team: TeamView;
  readonly cluster: Cluster;
  /** The time of this evaluation. The rule is not run again merely because time passes. */
  readonly now: number;
}

/** Its tier is the higher of the request's and the recorded one, so a refused downgrade loosens nothing. */
export interface GrantContext extends SharedContext {
  readonly grant: { readonly subject: Subject; readonly role: string; readonly until?: string };
}

export interface RequestContext extends SharedContext {
  readonly namespace: string;
  /** False for a request that lives in another's namespace. */
  readonly ownsNamespace: boolean;
  /** The whole rendered set, with stand-ins for secret values. */
  readonly objects: readonly KubeObject[];
  /** What each `peer` in `spec.network` stands for. */
  readonly namedPeers: NamedPeers;
  /** What was last accepted, also from a request of this name that has since been deleted. */
  readonly record: OwnerRecord | undefined;
  /** What the team's other requests and namespaces use, what this one uses now, and what it would. */
  readonly usage: { readonly others: Usage; readonly before: Usage; readonly after: Usage };
}

type Objections = Objection | Iterable<Objection> | undefined;

export interface RuleOptions {
  /** @default 'deny' */
  readonly mode?: Mode;
  /** The request kinds that it judges. @default all */
  readonly kinds?: readonly string[];
}

/** A check that the API server makes on what anyone puts into a request's namespace. */
export interface WorkloadCheck {
  /**
   * By type, such as `v1/Service`: CEL that gives the list of strings that offend in the object `it`. Under `pods`, `it`
   * is the spec of a pod, or of the pods of a built-in workload.
   */
  readonly offences: Readonly<Record<string, string>>;
  /** `{}` stands for the first offence. */
  readonly message: string;
  readonly remedy: string;
}

/** Pure and synchronous. A denied grant is withheld; a denied request gets nothing new. */
export interface Rule extends RuleOptions {
  readonly name: string;
  readonly description: string;
  readonly grant?: (context: GrantContext) => Objections;
  readonly request?: (context: RequestContext) => Objections;
  readonly workload?: WorkloadCheck;
}

export function defineRule(rule: Rule): Rule {
  const fail = (mistake: string, remedy: string): never => {
    throw new PlatformError(`Rule ${rule.name}`, mistake, remedy);
  };
  const { name, mode = 'deny' } = rule;
  refuseUnknownOptions(`Rule ${name}`, rule, ['name', 'description', 'mode', 'kinds', 'grant', 'request', 'workload']);
  if (!isDnsLabel(name ?? '') || name === GATE) fail('this is no valid name', 'Use one such as approved-registries');
  if ([rule.grant, rule.request].filter((judge) => typeof judge === 'function').length !== (rule.workload ? 0 : 1)) {
    fail('it needs exactly one of grant and request, or else workload', 'Give it one, and split a rule that needs two');
  }
  if (rule.workload) checkWorkload(rule, rule.workload, fail);
  if (mode !== 'deny' && mode !== 'warn' && parseTime(mode.warnUntil) === undefined) {
    fail('its mode is not known', "Use 'deny', 'warn' or { warnUntil: '2030-01-31T00:00:00Z' }");
  }
  return rule;
}

function checkWorkload(
  { name, mode, kinds }: Rule,
  workload: WorkloadCheck,
  fail: (mistake: string, remedy: string) => never,
): void {
  refuseUnknownOptions(`Rule ${name}`, workload, ['offences', 'message', 'remedy']);
  if (typeof mode === 'object' || kinds)
    fail('the API server knows neither warnUntil nor kinds', "Leave kinds out, and use the mode 'deny' or 'warn'");
  if (!workload.message || !workload.remedy || Object.keys(workload.offences ?? {}).length === 0)
    fail('workload lacks one of offences, message and remedy', 'Give all three');
  for (const [type, expression] of Object.entries(workload.offences)) {
    if (type !== 'pods' && !type.includes('/'))
      fail(`"${type}" is not a full type`, 'Write pods, or one such as v1/Service');
    const error = syntaxErrorIn(expression);
    if (error) fail(`its offences for ${type} are no CEL: ${error}`, 'Fix the expression');
  }
}
