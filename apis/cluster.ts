import { isRecord } from './object.ts';
import type { Schema } from './schema.ts';

/** The cluster that is being served. `berth generate` adds the fields that the platform's `clusters` have. */
export interface Cluster {
  /** Its key in `clusters`, or `default` on a platform that has none. */
  readonly name: string;
}

/** By cluster: its values, as JSON. */
export type Clusters = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

/** The schema that one JSON value fits, or all of several. */
export function schemaOfValues(values: readonly unknown[]): Schema {
  if (values.length > 0 && values.every(Array.isArray)) return { type: 'array', items: schemaOfValues(values.flat()) };
  if (values.length > 0 && values.every(isRecord)) {
    const names = [...new Set(values.flatMap((value) => Object.keys(value)))];
    const fieldOf = (name: string): Schema =>
      schemaOfValues(values.map((value) => value[name]).filter((each) => each !== undefined));
    const required = names.filter((name) => values.every((value) => value[name] !== undefined));
    return { type: 'object', required, properties: Object.fromEntries(names.map((name) => [name, fieldOf(name)])) };
  }
  if (values.length > 0 && values.every(Number.isInteger)) return { type: 'integer' };
  const type = (['string', 'number', 'boolean'] as const).find(
    (name) => values.length > 0 && values.every((value) => typeof value === name),
  );
  return type ? { type } : { 'x-kubernetes-preserve-unknown-fields': true };
}
