import { defineKind, GROUP, type Kind, type KindProps, VERSION } from './kind.ts';
import { isDnsLabel, isDnsSubdomain } from './names.ts';
import { formatPath, type Path } from './path.ts';
import { PlatformError, refuseUnknownOptions } from './platform-error.ts';
import { checkRenames } from './renames.ts';
import { DEFAULT_TIER, fields } from './request.ts';
import type { Schema } from './schema.ts';
import { READY_COLUMNS, requestStatus } from './status.ts';

/** A kind that app teams can file. */
export interface Api<Spec = unknown> extends Kind {
  /** Never set: it carries the spec's type from the schema to the composition. */
  readonly specType?: Spec;
  /** `spec.tier` as it was written, where a platform has put its own tiers there. */
  readonly declaredTier?: Schema;
}

const IMMUTABLE_FIELDS = ['environment', 'namespace'];
const COMMON_TYPES: Record<string, Schema['type']> = {
  access: 'array',
  environment: 'string',
  namespace: 'string',
  expiresAfter: 'string',
  expiresAt: 'string',
  deletionPolicy: 'string',
  tier: 'string',
};

/** Defines a request kind. `Spec` is the type that `berth generate` writes for it. */
export function defineApi<Spec = Record<string, unknown>>(props: KindProps): Api<Spec> {
  const has = (field: string): boolean => props.spec.properties?.[field] !== undefined;
  checkApi(props);
  return defineKind({
    ...props,
    scope: 'Namespaced',
    spec: {
      description: `What the team asks of this ${props.kind}.`,
      ...props.spec,
      'x-berth-immutable': [...new Set([...IMMUTABLE_FIELDS.filter(has), ...(props.spec['x-berth-immutable'] ?? [])])],
      ...(has('expiresAfter') && has('expiresAt') && { 'x-berth-at-most-one-of': ['expiresAfter', 'expiresAt'] }),
    },
    status: requestStatus,
    columns: [...(props.columns ?? []), { name: 'Target', jsonPath: '.status.namespace' }, ...READY_COLUMNS],
  });
}

function checkApi(props: KindProps): void {
  const { kind, plural, shortNames = [], columns = [], spec } = props;
  refuseUnknownOptions(`API ${kind}`, props, [
    'group',
    'version',
    'kind',
    'description',
    'spec',
    'plural',
    'shortNames',
    'columns',
  ]);
  for (const column of columns)
    refuseUnknownOptions(`A column of ${kind}`, column, ['name', 'jsonPath', 'type', 'wide']);
  const fail = (mistake: string, remedy: string): never => {
    throw new PlatformError(`API ${kind}`, mistake, remedy);
  };
  if (!/^[A-Z][A-Za-z0-9]{0,39}$/.test(kind ?? '')) fail('this is no valid kind', 'Use a name such as WebApp');
  checkGroup(props, fail);
  for (const name of [...(plural === undefined ? [] : [plural]), ...shortNames]) {
    if (!isDnsLabel(name)) fail(`"${name}" is no valid resource name`, 'Use lower-case letters and digits');
  }
  if (spec?.type !== 'object') fail('spec is not an object schema', "Write spec: { type: 'object', properties: {…} }");
  for (const [field, type] of Object.entries(COMMON_TYPES)) {
    const declared = spec.properties?.[field];
    if (declared && declared.type !== type) {
      fail(`Berth itself reads spec.${field}, as ${type}`, `Use fields.${field}, or give your field another name`);
    }
  }
  checkSchema(spec, ['spec'], fail);
  checkRenames(spec, Object.keys(COMMON_TYPES), fail);
  checkCommonValues(spec, fail);
}

type Fail = (mistake: string, remedy: string) => never;

function checkGroup({ group = GROUP, version = VERSION }: KindProps, fail: Fail): void {
  if (!isDnsSubdomain(group) || !group.includes('.'))
    fail(
      `"${group}" is no valid group`,
      "Write a domain, and the version apart: group: 'platform.example.com', version: 'v1'",
    );
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group)) fail(`the group ${group} is Kubernetes' own`, 'Use a domain of yours');
  if (!/^v[1-9]\d*((alpha|beta)[1-9]\d*)?$/.test(version))
    fail(`"${version}" is no valid version`, 'Write one such as v1 or v1beta2');
  if (group === GROUP && version !== VERSION)
    fail(`${GROUP} has only the version ${VERSION}`, 'Set a group of your own');
}

/** Refuses values that Berth does not know, since they would escape the rules: `tier: prod` is not production. */
function checkCommonValues(spec: Schema, fail: Fail): void {
  if (spec.additionalProperties || spec['x-kubernetes-preserve-unknown-fields']) {
    const remedy = 'Declare its properties, and put free-form values under one of them';
    fail('spec takes any field, so a request could set tier or access unchecked', remedy);
  }
  const { tier, deletionPolicy, expiresAfter, expiresAt, access } = spec.properties ?? {};
  const compared = [
    // Its values are compared with the platform's tiers, by definePlatform.
    ['tier', tier?.enum ? undefined : tier, fields.tier],
    ['deletionPolicy', deletionPolicy, fields.deletionPolicy],
    ['expiresAfter', expiresAfter, fields.expiresAfter],
    ['expiresAt', expiresAt, fields.expiresAt],
    ['access[*].until', access?.items?.properties?.until, fields.expiresAt],
  ] as const;
  for (const [path, declared, known] of compared) {
    const excess = declared && excessOf(declared, known);
    if (!excess) continue;
    const choices = known.enum ? `, or an enum from ${known.enum.join(', ')}` : '';
    const remedy = `Use fields.${path.replace(/\[.*/, '')}${choices}, or give your field another name`;
    fail(`spec.${path} allows ${excess}, which Berth does not know`, remedy);
  }
  if (tier && tier.default === undefined && !spec.required?.includes('tier') && !tier.enum?.includes(DEFAULT_TIER)) {
    fail(`a request with no spec.tier would count as ${DEFAULT_TIER}`, 'Give the field a default, or require it');
  }
}

/** What `declared` allows and `known` does not, in words. Two patterns cannot be compared, so they must be equal. */
function excessOf(declared: Schema, known: Schema): string | undefined {
  const isKnown = (value: unknown): boolean =>
    known.enum ? known.enum.some((one) => one === value) : new RegExp(known.pattern ?? '').test(String(value));
  const unknown = [...(declared.enum ?? []), declared.default].filter(
    (value) => value !== undefined && !isKnown(value),
  );
  if (unknown.length > 0) return [...new Set(unknown)].join(', ');
  return declared.enum || (known.pattern && declared.pattern === known.pattern) ? undefined : 'other values';
}

const KEYWORDS = new Set<string>([
  ...['type', 'description', 'default', 'enum', 'format', 'pattern', 'minLength', 'maxLength', 'minimum', 'maximum'],
  ...[
    'items',
    'minItems',
    'maxItems',
    'properties',
    'additionalProperties',
    'maxProperties',
    'required',
    'renamedFrom',
  ],
  ...['int-or-string', 'preserve-unknown-fields', 'list-type', 'list-map-keys'].map((name) => `x-kubernetes-${name}`),
  ...['one-of', 'at-most-one-of', 'immutable'].map((name) => `x-berth-${name}`),
]);

/** Finds at load what the API server would otherwise refuse at install, or `berth check` could not judge. */
function checkSchema(schema: Schema, path: Path, fail: Fail): void {
  const where = formatPath(path);
  const unknown = Object.keys(schema).find((keyword) => !KEYWORDS.has(keyword));
  if (unknown)
    fail(`${where} uses the keyword ${unknown}`, 'Use those of the Schema type, or refuse() while rendering');
  const untyped = schema['x-kubernetes-int-or-string'] || schema['x-kubernetes-preserve-unknown-fields'];
  if (!schema.type && !untyped) fail(`${where} has no type`, 'Give it one');
  if (schema.format && !/^(date-time|int32|int64|float|double)$/.test(schema.format)) {
    fail(`${where} has the format ${schema.format}, which berth check cannot judge`, 'Use a pattern');
  }
  if (schema.type === 'array' && !schema.items) fail(`${where} is an array with no items`, 'Give it an items schema');
  if (schema.properties && schema.additionalProperties) {
    fail(`${where} has both properties and additionalProperties`, 'Keep one of them');
  }
  const named = [
    schema.required,
    schema['x-berth-one-of'],
    schema['x-berth-at-most-one-of'],
    schema['x-berth-immutable'],
  ];
  const missing = named.flatMap((names) => names ?? []).find((name) => !schema.properties?.[name]);
  if (missing) fail(`${where} names ${missing}, which is not among its properties`, 'Add it, or fix the spelling');

  for (const [key, child] of Object.entries(schema.properties ?? {})) checkSchema(child, [...path, key], fail);
  const element = schema.items ?? schema.additionalProperties;
  if (element) checkSchema(element, [...path, '*'], fail);
}
