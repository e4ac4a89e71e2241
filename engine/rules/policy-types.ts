import { Environment } from '@marcbachmann/cel-js';
import { schemaOfValues } from '../../apis/cluster.ts';
import type { Policy } from '../../apis/policy.ts';
import { TIERS } from '../../apis/request.ts';
import type { Schema } from '../../apis/schema.ts';
import { didYouMean } from '../../apis/suggest.ts';
import type { Platform } from '../platform.ts';

/** What is wrong with one field of a Policy. */
export interface PolicyFault {
  readonly field: 'when' | 'require' | 'kinds';
  readonly message: string;
  readonly remedy: string;
  /** It compiles all the same. A platform that drops a role or a size must not break the Policies that name it. */
  readonly harmless?: boolean;
}

export const CEL_OPTIONS = { homogeneousAggregateLiterals: false, enableOptionalTypes: true } as const;

const ANY: Schema = {};
const TEXT: Schema = { type: 'string' };
const TEXTS: Schema = { type: 'object', additionalProperties: TEXT };
const fieldsOf = (properties: Record<string, Schema>): Schema => ({ type: 'object', properties });
const all = (schema: Schema, names: string): Record<string, Schema> =>
  Object.fromEntries(names.split(' ').map((name) => [name, schema]));

const HEAD = {
  ...all(TEXT, 'apiVersion kind'),
  metadata: fieldsOf({ ...all(TEXT, 'name namespace'), ...all(TEXTS, 'labels annotations') }),
};
const OBJECT = fieldsOf({
  ...HEAD,
  ...all(
    ANY,
    'spec type data stringData binaryData immutable rules subjects roleRef secrets imagePullSecrets automountServiceAccountToken',
  ),
});

/** One schema with the fields of all of these. A field on whose type they disagree can be anything. */
function union(schemas: readonly Schema[]): Schema {
  const [first = ANY, second] = schemas;
  if (!second) return first;
  if (schemas.some(({ type }) => type !== first.type)) return ANY;
  if (first.items) return { type: 'array', items: union(schemas.map(({ items = ANY }) => items)) };
  if (first.type !== 'object')
    return {
      ...first,
      enum: schemas.every((each) => each.enum) ? [...new Set(schemas.flatMap((each) => each.enum ?? []))] : undefined,
    };
  if (schemas.some(({ properties }) => !properties)) return ANY;
  const byName = Map.groupBy(
    schemas.flatMap(({ properties = {} }) => Object.entries(properties)),
    ([name]) => name,
  );
  return fieldsOf(
    Object.fromEntries([...byName].map(([name, fields]) => [name, union(fields.map(([, field]) => field))])),
  );
}

const oneOf = (values: readonly string[]): Schema => ({ ...TEXT, enum: [...new Set(values)] });

function variablesOf(
  { compositions, clusters, tiers }: Platform,
  { judges, kinds }: Policy['spec'],
): Record<string, Schema> {
  const judged = compositions.filter(({ api }) => kinds?.includes(api.kind) ?? true);
  const created = judged.flatMap(({ creates, createsElsewhere }) => [...creates, ...createsElsewhere]);
  const object = fieldsOf({ ...OBJECT.properties, kind: oneOf(['Namespace', ...created.map(({ kind }) => kind)]) });
  const role = oneOf(judged.flatMap(({ roles }) => Object.keys(roles)));
  const grant = fieldsOf({ subject: fieldsOf(all(TEXT, 'user group serviceAccount')), role, until: TEXT });
  const names = Object.keys(clusters);
  return {
    request: fieldsOf({
      ...HEAD,
      kind: oneOf(judged.map(({ api }) => api.kind)),
      spec: union(judged.map(({ api }) => api.spec)),
    }),
    tier: oneOf(TIERS),
    tierName: oneOf(tiers.map(({ name }) => name)),
    team: fieldsOf({ name: TEXT, labels: TEXTS }),
    cluster: fieldsOf({
      ...schemaOfValues(Object.values(clusters)).properties,
      name: oneOf(names.length > 0 ? names : ['default']),
    }),
    ...(judges === 'Grant' ? { grant } : { objects: { type: 'array', items: object } }),
    ...(judges === 'Object' && { object }),
  };
}

const SCALARS = { string: 'string', integer: 'int', boolean: 'bool' } as const;

/** An environment that only checks. `names` gathers every variable and field, to suggest one. */
function typedEnvironment(variables: Record<string, Schema>, names: Set<string>): Environment {
  const environment = new Environment(CEL_OPTIONS)
    .registerVariable('now', 'google.protobuf.Timestamp')
    .registerFunction('hAs(dyn): bool', Boolean);
  const types = new Map<Schema, string>();
  const typeOf = (schema: Schema): string => {
    const { type, items, properties, additionalProperties } = schema;
    if (items) return `list<${typeOf(items)}>`;
    if (additionalProperties) return `map<string, ${typeOf(additionalProperties)}>`;
    if (!properties || schema['x-kubernetes-preserve-unknown-fields'])
      return SCALARS[type as keyof typeof SCALARS] ?? 'dyn';
    return types.getOrInsertComputed(schema, () => {
      const fields = Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, typeOf(field)]));
      for (const name of Object.keys(fields)) names.add(name);
      environment.registerType(`Object${types.size}`, { fields });
      return `Object${types.size}`;
    });
  };
  for (const [name, schema] of Object.entries(variables)) environment.registerVariable(name, typeOf(schema));
  for (const name of Object.keys(variables)) names.add(name);
  return environment;
}

/** Checks a Policy's expressions against the platform's schemas. */
export function faultsOf(platform: Platform, spec: Policy['spec']): PolicyFault[] {
  const kinds = platform.compositions.map(({ api }) => api.kind);
  const unknown = spec.kinds?.find((kind) => !kinds.includes(kind));
  if (unknown)
    return [
      { field: 'kinds', message: `This platform has no kind ${unknown}.`, remedy: `It has ${kinds.join(', ')}.` },
    ];
  const variables = variablesOf(platform, spec);
  const names = new Set<string>();
  const environment = typedEnvironment(variables, names);
  return (['when', 'require'] as const).flatMap((field) => {
    const expression = spec[field];
    if (expression === undefined) return [];
    const results = [expression, ...unguarded(expression)].map((text) => environment.check(text));
    const error = results.find((result) => result.error)?.error?.message.split('\n')[0];
    const meant = didYouMean(/: (\w+)$/.exec(error ?? '')?.[1], [...names]);
    if (error)
      return {
        field,
        message: `${error}.`,
        remedy: meant ?? `It can read ${[...Object.keys(variables), 'now'].join(', ')}.`,
      };
    const type = results[0]?.type;
    if (type !== 'bool' && type !== 'dyn')
      return { field, message: `It gives ${type}, and must give true or false.`, remedy: 'Compare it with something.' };
    return [...badPatterns(expression), ...impossibleComparisons(variables, expression)].map((fault) => ({
      field,
      ...fault,
    }));
  });
}

/** Expressions that check the fields which `has(a.b)` and `a.?b` let pass. `hAs` is a function of the same shape. */
function unguarded(expression: string): string[] {
  const chains = expression.match(/(?<![.\w'"])(request|grant|team|cluster|object)(\.\??\w+\b(?!\())+/g) ?? [];
  const optional = chains.filter((chain) => chain.includes('?')).map((chain) => chain.replaceAll('?', ''));
  return [expression.replaceAll(/\bhas(?=\s*\()/g, 'hAs'), ...optional];
}

type Words = Omit<PolicyFault, 'field'>;

/** `matches` takes JavaScript's patterns here, where Kubernetes takes RE2's. These two of RE2's forms would not work. */
function badPatterns(expression: string): Words[] {
  const patterns = [...expression.matchAll(/\.matches\(\s*[rR]?(['"])(.*?)\1/g)].map(([, , pattern = '']) => pattern);
  return patterns
    .filter((pattern) => /\[:\w+:\]|\(\?[a-zA-Z]+\)/.test(pattern))
    .map((pattern) => ({
      message: `The pattern ${pattern} is not supported.`,
      remedy: 'Write a class such as [a-z], and use lowerAscii() in place of (?i).',
    }));
}

const TEXT_LITERAL = `['"][^'"]*['"]`;
const FIELD = String.raw`(?<![.\w'"])[a-z][\w.]*`;
const COMPARISON = new RegExp(
  String.raw`(${FIELD})\s*(?:[=!]=\s*(${TEXT_LITERAL})|in\s*(\[[^\]]*\]))|(${TEXT_LITERAL})\s*[=!]=\s*(${FIELD})`,
  'g',
);

/** A comparison with a value that does not exist is valid CEL, and would switch the Policy off in silence. */
function impossibleComparisons(variables: Record<string, Schema>, expression: string): Words[] {
  return [...expression.matchAll(COMPARISON)].flatMap(([, left, one, list, reversed, right]) => {
    const path = left ?? right ?? '';
    const known = path
      .split('.')
      .reduce<Schema | undefined>((schema, name) => schema?.properties?.[name], fieldsOf(variables))?.enum;
    const values = (one ?? list ?? reversed ?? '').match(new RegExp(TEXT_LITERAL, 'g')) ?? [];
    const name = known && values.map((value) => value.slice(1, -1)).find((value) => !known.includes(value));
    if (name === undefined) return [];
    const isOwnTier = path === 'tier' && variables.tierName?.enum?.includes(name);
    const remedy = isOwnTier ? 'Compare tierName with it.' : `It is one of ${known?.join(', ')}.`;
    return { message: `${path} is never "${name}".`, remedy, harmless: path !== 'tier' };
  });
}
