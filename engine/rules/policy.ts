import { Environment } from '@marcbachmann/cel-js';
import { memoized } from '../../apis/memo.ts';
import { isRecord, type KubeObject, nameOf } from '../../apis/object.ts';
import type { Policy } from '../../apis/policy.ts';
import { QUOTA_WAIVERS } from '../../apis/quota.ts';
import { isA, SECRETS } from '../../apis/resources.ts';
import type { Platform } from '../platform.ts';
import type { Snapshot } from '../snapshot.ts';
import { GATE, type GrantContext, type Mode, type RequestContext, type Rule } from './define-rule.ts';
import { CEL_OPTIONS, faultsOf, type PolicyFault } from './policy-types.ts';

export interface Compiled {
  /** It compiles if there is no fault. */
  readonly faults: readonly PolicyFault[];
  readonly doubts: readonly PolicyFault[];
  /** Its name is that of one of the platform's rules, so it has no effect. */
  readonly taken: boolean;
  readonly rule?: Rule;
}

/** By a Policy's text, since a cache gives a new copy of it at each read. */
const compilers = new WeakMap<Platform, (text: string) => Compiled>();
const REMEMBERED = 1000;

/** The platform's rules, and then the Policies. */
export function rulesIn(platform: Platform, snapshot: Pick<Snapshot, 'policies'>): readonly Rule[] {
  const policies = snapshot.policies();
  return policies.length === 0
    ? platform.rules
    : [...platform.rules, ...policies.flatMap((policy) => compile(platform, policy).rule ?? [])];
}

/** A Policy as an ordinary rule. One that denies and does not compile fails on all that it judges, so a slip opens nothing. */
export function compile(platform: Platform, { metadata, spec }: Policy): Compiled {
  const compiler = compilers.getOrInsertComputed(platform, () =>
    memoized(REMEMBERED, (text) => toRule(platform, JSON.parse(text))),
  );
  return compiler(JSON.stringify([metadata.name, spec]));
}

function toRule(platform: Platform, [name, spec]: [string, Policy['spec']]): Compiled {
  const { faults = [], doubts = [] } = Object.groupBy(faultsOf(platform, spec), ({ harmless }) =>
    harmless ? 'doubts' : 'faults',
  );
  const taken = [GATE, 'schema', ...Object.keys(QUOTA_WAIVERS), ...platform.rules.map((rule) => rule.name)].includes(
    name,
  );
  const mode: Mode = spec.warnUntil ? { warnUntil: spec.warnUntil } : spec.mode === 'Warn' ? 'warn' : 'deny';
  if (taken || (faults.length > 0 && mode === 'warn')) return { faults, doubts, taken };
  const kinds = faults.some(({ field }) => field === 'kinds') ? undefined : spec.kinds;
  const holds = faults.length > 0 ? broken : predicateOf(spec);
  return { faults, doubts, taken, rule: { name, description: spec.message, mode, kinds, ...judgeOf(spec, holds) } };
}

type Holds = (variables: Variables) => boolean;

const broken: Holds = () => {
  throw new Error('The Policy does not compile.');
};

const running = new Environment({ ...CEL_OPTIONS, unlistedVariablesAreDyn: true });

function predicateOf({ when = 'true', require }: Policy['spec']): Holds {
  const [applies, required] = [running.parse(when), running.parse(require)];
  const truth = (result: unknown): boolean => {
    if (typeof result === 'boolean') return result;
    throw new Error('The expression gave neither true nor false.');
  };
  return (variables) => {
    unread = undefined;
    try {
      return !truth(applies(variables)) || truth(required(variables));
    } catch (error) {
      throw unread ?? error;
    }
  };
}

function judgeOf(
  { judges, message, remedy = 'Ask security.' }: Policy['spec'],
  holds: Holds,
): Pick<Rule, 'grant' | 'request'> {
  const whole = (context: Context) => (holds(variablesOf(context)) ? undefined : { message, remedy });
  if (judges !== 'Object') return judges === 'Grant' ? { grant: whole } : { request: whole };
  return {
    request(context) {
      const variables = variablesOf(context);
      return context.objects
        .filter((object) => !holds(Object.assign(variables, { object: shown(object) })))
        .map((object) => ({ message: `${nameOf(object)}: ${message}`, remedy }));
    },
  };
}

type Context = GrantContext | RequestContext;
type Variables = Record<string, unknown>;

/** What reading an unknown input threw. CEL wraps errors, and this one must reach the engine, which then skips the rule. */
let unread: unknown;

/** All Policies share what is made of one context or object, and make only what one of them reads. */
const made = new WeakMap<object, Variables>();

function lazily(target: Variables, name: string, make: () => unknown): void {
  let value: unknown;
  const get = (): unknown => {
    try {
      value ??= make();
      return value;
    } catch (error) {
      unread = error;
      throw error;
    }
  };
  Object.defineProperty(target, name, { enumerable: true, get });
}

function variablesOf(context: Context): Variables {
  return made.getOrInsertComputed(context, () => {
    const variables: Variables = { object: null };
    const makers = {
      request: () => requestOf(context),
      tier: () => context.tier,
      tierName: () => context.tierName,
      team: () => ({ name: context.team.name, labels: context.team.labels }),
      cluster: () => asCel(context.cluster),
      now: () => new Date(context.now),
      grant: () => 'grant' in context && asCel(context.grant),
      objects: () => 'objects' in context && context.objects.map(shown),
    };
    for (const [name, make] of Object.entries(makers)) lazily(variables, name, make);
    return variables;
  });
}

function requestOf({ request }: Context): Variables {
  return made.getOrInsertComputed(request, () => {
    const { apiVersion, kind, metadata, spec } = request;
    const view = {
      apiVersion,
      kind,
      metadata: { name: metadata.name, namespace: metadata.namespace },
      spec: asCel(spec),
    };
    for (const section of ['labels', 'annotations'] as const)
      lazily(view.metadata, section, () => metadata[section] ?? {});
    return view;
  });
}

/** An object as a Policy sees it: with labels and annotations even if it has none, and a Secret with only its keys. */
function shown(object: KubeObject): Variables {
  return made.getOrInsertComputed(object, () => {
    const { name, namespace, labels = {}, annotations = {} } = object.metadata;
    const secret = isA(SECRETS, object);
    const blank = (data: unknown) =>
      isRecord(data) ? Object.fromEntries(Object.keys(data).map((key) => [key, ''])) : undefined;
    const values = secret && { data: blank(object.data), stringData: blank(object.stringData) };
    return asCel({ ...object, ...values, metadata: { name, namespace, labels, annotations } }) as Variables;
  });
}

/** CEL's integers are bigints, and a field that is undefined is missing. One whose value is unknown stays a getter. */
function asCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asCel);
  if (!isRecord(value)) return Number.isInteger(value) ? BigInt(value as number) : value;
  const copy: Variables = {};
  for (const key of Object.getOwnPropertyNames(value)) {
    if (!Object.prototype.propertyIsEnumerable.call(value, key)) lazily(copy, key, () => value[key]);
    else if (value[key] !== undefined && key !== '__proto__') copy[key] = asCel(value[key]);
  }
  return copy;
}
