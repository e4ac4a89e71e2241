/**
 * A structural OpenAPI schema, as a CRD takes it. The three `x-berth` keywords define checks that the API server makes
 * in CEL and `berth check` makes offline, so that both give the same verdict.
 */
export interface Schema {
  readonly type?: 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
  readonly description?: string;
  readonly default?: unknown;
  readonly enum?: readonly (string | number | boolean)[];
  readonly format?: string;
  readonly pattern?: string;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly items?: Schema;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema;
  readonly maxProperties?: number;
  readonly required?: readonly string[];
  /** This property's earlier name. A request that uses it keeps its value, and gets a warning. */
  readonly renamedFrom?: string;
  readonly 'x-kubernetes-int-or-string'?: true;
  readonly 'x-kubernetes-preserve-unknown-fields'?: true;
  readonly 'x-kubernetes-list-type'?: 'atomic' | 'set' | 'map';
  readonly 'x-kubernetes-list-map-keys'?: readonly string[];
  /** Exactly one of these properties is set. */
  readonly 'x-berth-one-of'?: readonly string[];
  /** No two of these properties are set. */
  readonly 'x-berth-at-most-one-of'?: readonly string[];
  /** These properties cannot be set, changed or removed after creation. */
  readonly 'x-berth-immutable'?: readonly string[];
}

export type JsonSchema = Record<string, unknown>;

/** Rewrites a schema from its leaves up: `rewrite` gets each node, and that node's already rewritten children. */
export function mapSchema(schema: Schema, rewrite: (node: Schema, children: JsonSchema) => JsonSchema): JsonSchema {
  const children: JsonSchema = {};
  if (schema.items) children.items = mapSchema(schema.items, rewrite);
  if (schema.additionalProperties) children.additionalProperties = mapSchema(schema.additionalProperties, rewrite);
  if (schema.properties) {
    const properties = Object.entries(schema.properties).map(([key, child]) => [key, mapSchema(child, rewrite)]);
    children.properties = Object.fromEntries(properties);
  }
  return rewrite(schema, children);
}

export function withoutKeywords(schema: Schema, ...prefixes: string[]): JsonSchema {
  const isKept = (keyword: string): boolean => !prefixes.some((prefix) => keyword.startsWith(prefix));
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => isKept(keyword)));
}

export const exactlyOneMessage = (fields: readonly string[]): string => `set exactly one of ${fields.join(', ')}`;
export const atMostOneMessage = (fields: readonly string[]): string => `set at most one of ${fields.join(', ')}`;

export const text = (description: string): Schema => ({ type: 'string', description });

export const listOf = (description: string, items: Schema, maxItems?: number): Schema => ({
  type: 'array',
  description,
  items,
  ...(maxItems !== undefined && { maxItems }),
});

/** The type of the values that a schema allows, once defaults are filled in. */
export type ValueOf<S> = S extends { enum: readonly (infer Value)[] }
  ? Value
  : S extends { items: infer Item }
    ? ValueOf<Item>[]
    : S extends { properties: object }
      ? FieldsOf<S>
      : S extends { additionalProperties: infer Value }
        ? Record<string, ValueOf<Value>>
        : S extends { type: infer Type extends keyof Scalars }
          ? Scalars[Type]
          : unknown;

type Scalars = { string: string; integer: number; number: number; boolean: boolean };

export type FieldsOf<S> = S extends { properties: infer Fields }
  ? { readonly [Name in keyof Fields]: ValueOf<Fields[Name]> | Absent<S, Name, Fields[Name]> }
  : unknown;

type Absent<S, Name, Field> = Field extends { default: unknown }
  ? never
  : S extends { required: readonly (infer Required)[] }
    ? Name extends Required
      ? never
      : undefined
    : undefined;
