import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { toJsonSchema } from './json-schema.ts';
import { documentSchema, type Kind } from './kind.ts';
import { isRecord } from './object.ts';
import { formatPath, type Path, valueAt } from './path.ts';
import { exactlyOneMessage, type Schema } from './schema.ts';
import { requirementOf } from './schema-messages.ts';
import { parseTime } from './time.ts';

export interface Violation {
  /** `unknown`: the field should not be there. `missing`: it, or one of its fields, should. */
  readonly type: 'unknown' | 'missing' | 'invalid';
  readonly path: Path;
  /** Never quotes the value. */
  readonly message: string;
  /** The fields or values that would have been right, for suggesting a near one. */
  readonly choices?: readonly string[];
}

/** Validates and defaults manifests as the API server does with the kinds' CRDs. */
export class Validator {
  readonly #compiled = new Map<Kind, { schema: Schema; validate: ValidateFunction }>();
  readonly #ajv = new Ajv({
    allErrors: true,
    useDefaults: true,
    verbose: true,
    strict: false,
    meta: false,
    validateSchema: false,
    logger: false,
    formats: { 'date-time': (text: string): boolean => parseTime(text) !== undefined },
    keywords: [
      { keyword: 'exactlyOne', type: 'object', validate: (keys: string[], data: object) => countSet(keys, data) === 1 },
      { keyword: 'atMostOne', type: 'object', validate: (keys: string[], data: object) => countSet(keys, data) <= 1 },
      { keyword: 'distinctBy', type: 'array', validate: isDistinctBy },
    ],
  });

  /** Like the API server, this drops the manifest's nulls and fills in its defaults, in place. */
  validate(kind: Kind, manifest: unknown): Violation[] {
    const { schema, validate } = this.#compiled.getOrInsertComputed(kind, () => {
      const schema = documentSchema(kind);
      return { schema, validate: this.#ajv.compile(toJsonSchema(schema, ownKeywords)) };
    });
    dropNulls(manifest, schema);
    if (validate(manifest)) return [];
    const errors = validate.errors ?? [];
    const tooLong = new Set(errors.filter(({ keyword }) => keyword === 'maxItems').map((error) => error.instancePath));
    // A list that is over its limit gets one error, rather than one for each of its items.
    const telling = errors.filter(({ instancePath }) => !parentsOf(instancePath).some((parent) => tooLong.has(parent)));
    // A value of the wrong type or form fails several keywords, and one of them says enough.
    const violations = new Map<string, Violation>();
    for (const one of telling.map((error) => toViolation(error, manifest)))
      violations.getOrInsert(formatPath(one.path), one);
    return [...violations.values()];
  }
}

function parentsOf(pointer: string): string[] {
  return [...pointer.matchAll(/\//g)].map(({ index }) => pointer.slice(0, index));
}

function ownKeywords(node: Schema): Record<string, unknown> {
  return {
    exactlyOne: node['x-berth-one-of'],
    atMostOne: node['x-berth-at-most-one-of'],
    distinctBy: node['x-kubernetes-list-type'] === 'set' ? [] : node['x-kubernetes-list-map-keys'],
  };
}

/** With no keys, items are compared by their whole value. */
function isDistinctBy(keys: string[], items: unknown[]): boolean {
  const identities = items.map((item) =>
    JSON.stringify(keys.length > 0 ? keys.map((key) => valueAt(item, [key])) : item),
  );
  return new Set(identities).size === items.length;
}

function countSet(fields: string[], data: object): number {
  return fields.filter((field) => Object.hasOwn(data, field)).length;
}

/** A null in a field that the schema does not know stays, since the server refuses that field all the same. */
function dropNulls(value: unknown, { items, properties, additionalProperties }: Schema): void {
  if (Array.isArray(value) && items) for (const item of value) dropNulls(item, items);
  if (!isRecord(value)) return;
  for (const [key, child] of Object.entries(value)) {
    const schema = properties && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
    if (schema && child === null) delete value[key];
    else if (schema) dropNulls(child, schema);
  }
}

function toViolation(error: ErrorObject, manifest: unknown): Violation {
  const path: (string | number)[] = [];
  for (const step of error.instancePath.split('/').slice(1)) {
    path.push(Array.isArray(valueAt(manifest, path)) ? Number(step) : step.replaceAll('~1', '/').replaceAll('~0', '~'));
  }
  const listed = Array.isArray(error.schema) ? error.schema.map(String) : [];
  switch (error.keyword) {
    case 'additionalProperties': {
      const choices = Object.keys(error.parentSchema?.properties ?? {});
      const field = [...path, error.params.additionalProperty];
      return { type: 'unknown', path: field, message: 'is not a known field', choices };
    }
    case 'required':
      return { type: 'missing', path: [...path, error.params.missingProperty], message: 'is required' };
    case 'exactlyOne': {
      const none = isRecord(error.data) && countSet(listed, error.data) === 0;
      return { type: none ? 'missing' : 'invalid', path, message: `must ${exactlyOneMessage(listed)}` };
    }
    case 'enum':
      return { type: 'invalid', path, message: `must be one of ${listed.join(', ')}`, choices: listed };
    default:
      return { type: 'invalid', path, message: requirementOf(error) };
  }
}
