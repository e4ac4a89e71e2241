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
    'spec type data stringData binaryData immutable rules subjects roleRef imagePullSecrets automountServiceAccountToken',
  ),
});
const GRANT = fieldsOf({ subject: fieldsOf(all(TEXT, 'user group serviceAccount')), ...all(TEXT, 'role until') });

/** One schema with the fields of all of these. A field on whose type they disagree can be anything. */
function union(schemas: readonly Schema[]): Schema {
  const [first = ANY, second] = schemas;
  if (!second) return first;
  if (schemas.some(({ type }) => type !== first.type)) return ANY;
  if (first.items) return { type: 'array', items: union(schemas.map(({ items = ANY }) => items)) };
  if (first.type !== 'object') return first;
  if (schemas.some(({ properties }) => !properties)) return ANY;
  const byName = Map.groupBy(
    schemas.flatMap(({ properties = {} }) => Object.entries(properties)),
    ([name]) => name,
  );
  return fieldsOf(
    Object.fromEntries([...byName].map(([name, fields]) => [name, union(fields.map(([, field]) => field))])),
  );
}

function variablesOf({ compositions, clusters }: Platform, { judges, kinds }: Policy['spec']): Record<string, Schema> {
  const specs = compositions.filter(({ api }) => kinds?.includes(api.kind) ?? true).map(({ api }) => api.spec);
  return {
    request: fieldsOf({ ...HEAD, spec: union(specs) }),
    ...all(TEXT, 'tier tierName'),
    team: fieldsOf({ name: TEXT, labels: TEXTS }),
    cluster: fieldsOf({ ...schemaOfValues(Object.values(clusters)).properties, name: TEXT }),
    ...(judges === 'Grant' ? { grant: GRANT } : { objects: { type: 'array', items: OBJECT } }),
    ...(judges === 'Object' && { object: OBJECT }),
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
    // `has` does not check its field, so a function of the same length stands in for it.
    const results = [expression, expression.replaceAll(/\bhas(?=\s*\()/g, 'hAs')].map((text) =>
      environment.check(text),
    );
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
    return unknownTier(platform, expression).map((fault) => ({ field, ...fault }));
  });
}

/** A comparison with a tier that does not exist is valid CEL, and would switch the Policy off in silence. */
function unknownTier({ tiers }: Platform, expression: string): Omit<PolicyFault, 'field'>[] {
  const own = tiers.map(({ name }) => name);
  const comparisons = expression.matchAll(
    /(?<![.\w])(tier|tierName)\s*(?:[=!]=\s*(['"][^'"]*['"])|in\s*(\[[^\]]*\]))/g,
  );
  return [...comparisons].flatMap(([, variable, one, list]) => {
    const known: readonly string[] = variable === 'tier' ? TIERS : own;
    const [, name] =
      [...(one ?? list ?? '').matchAll(/['"]([^'"]*)['"]/g)].find(([, each = '']) => !known.includes(each)) ?? [];
    if (name === undefined) return [];
    const remedy = own.includes(name) ? 'Compare tierName with it.' : `It is one of ${known.join(', ')}.`;
    return { message: `${variable} is never "${name}".`, remedy };
  });
}
