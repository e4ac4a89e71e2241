import { isRecord } from './object.ts';
import { formatPath, type Path } from './path.ts';
import { mapSchema, type Schema, withoutKeywords } from './schema.ts';

/** One use of a field's earlier name. */
export interface Rename {
  /** The field, as it was written. */
  readonly from: Path;
  readonly to: Path;
  /** The new name is set too, and wins. */
  readonly overridden: boolean;
}

const renamedIn = ({ properties = {} }: Schema): string[] =>
  Object.keys(properties).filter((name) => properties[name]?.renamedFrom);

const renaming = new WeakMap<Schema, boolean>();

export function hasRenames(schema: Schema): boolean {
  const { properties = {}, items, additionalProperties } = schema;
  return renaming.getOrInsertComputed(
    schema,
    () =>
      renamedIn(schema).length > 0 ||
      [...Object.values(properties), items, additionalProperties].some((child) => child && hasRenames(child)),
  );
}

/**
 * The schema for the API server, which drops the fields that it does not know. A renamed field has no default there, since
 * that would hide the value under the earlier name. Berth fills the default in, and checks whether the field is required.
 */
export function withEarlierNames(spec: Schema): Schema {
  if (!hasRenames(spec)) return spec;
  const names = new Map<object, string>();
  return mapSchema(spec, (node, children) => {
    const renamed = renamedIn(node);
    const properties = Object.entries((children.properties ?? {}) as Record<string, Schema>).flatMap(
      ([name, field]) => {
        const earlier = names.get(field);
        if (!earlier) return [[name, field]];
        const { default: _, ...bare } = field;
        return [
          [name, bare],
          [earlier, { ...bare, description: `Deprecated: write ${name}.` }],
        ];
      },
    );
    const choices = (['x-berth-one-of', 'x-berth-at-most-one-of'] as const).filter((keyword) =>
      node[keyword]?.some((name) => renamed.includes(name)),
    );
    const required = node.required?.filter((name) => !renamed.includes(name));
    const stored = {
      ...withoutKeywords(node, 'renamedFrom', 'required', ...choices),
      ...children,
      ...(node.properties && { properties: Object.fromEntries(properties) }),
      ...(required?.length && { required }),
    };
    if (node.renamedFrom) names.set(stored, node.renamedFrom);
    return stored;
  });
}

/** Moves each value from a field's earlier name to its current one, in place. */
export function renameFields(schema: Schema, value: unknown, from: Path = ['spec'], to: Path = from): Rename[] {
  if (!hasRenames(schema)) return [];
  const within = (child: Schema | undefined, item: unknown, was: string | number, is = was): Rename[] =>
    child ? renameFields(child, item, [...from, was], [...to, is]) : [];
  if (Array.isArray(value)) return value.flatMap((item, index) => within(schema.items, item, index));
  if (!isRecord(value)) return [];
  if (!schema.properties)
    return Object.entries(value).flatMap(([key, item]) => within(schema.additionalProperties, item, key));
  return Object.entries(schema.properties).flatMap(([name, field]) => {
    const earlier = field.renamedFrom;
    if (earlier === undefined || !Object.hasOwn(value, earlier)) return within(field, value[name], name);
    const overridden = value[name] != null;
    value[name] ??= value[earlier];
    delete value[earlier];
    const rename = { from: [...from, earlier], to: [...to, name], overridden };
    return [rename, ...within(field, value[name], overridden ? name : earlier, name)];
  });
}

export function describeRename({ from, to, overridden }: Rename): { message: string; remedy: string } {
  const [earlier, name] = [formatPath(from), to.at(-1)];
  return overridden
    ? {
        message: `${earlier} is the earlier name of ${name}, which is set too and wins.`,
        remedy: `Remove ${from.at(-1)}.`,
      }
    : { message: `${earlier} has been renamed to ${name}.`, remedy: `Write ${name}, or run berth check --fix.` };
}

/** `reserved` are the fields of `spec` that Berth reads itself, before any renaming. */
export function checkRenames(
  schema: Schema,
  reserved: readonly string[],
  fail: (mistake: string, remedy: string) => never,
  path: Path = ['spec'],
): void {
  const { properties = {}, items, additionalProperties } = schema;
  const element = items ?? additionalProperties;
  if (element?.renamedFrom !== undefined || (path.length === 1 && schema.renamedFrom !== undefined))
    fail(
      `${formatPath(path)} has renamedFrom where there is no property`,
      'Put it on the property that has the new name',
    );
  for (const [name, field] of Object.entries(properties)) {
    const fault = faultOfRename(schema, name, field, reserved);
    if (fault) fail(`${formatPath([...path, name])} ${fault[0]}`, fault[1]);
    checkRenames(field, [], fail, [...path, name]);
  }
  const key = schema['x-kubernetes-list-map-keys']?.find((name) => items?.properties?.[name]?.renamedFrom);
  if (key) fail(`${key} is a key of the list ${formatPath(path)}, so it cannot be renamed`, 'Keep the earlier name');
  if (element) checkRenames(element, [], fail, [...path, '*']);
}

function faultOfRename(
  parent: Schema,
  name: string,
  field: Schema,
  reserved: readonly string[],
): [string, string] | undefined {
  const { renamedFrom: earlier } = field;
  if ((earlier || hasRenames(field)) && [name, earlier].some((each) => reserved.includes(each ?? '')))
    return ['renames a field that Berth itself reads', 'Leave renamedFrom out there'];
  if (earlier === undefined) return undefined;
  const taken = Object.entries(parent.properties ?? {}).flatMap(([other, { renamedFrom }]) =>
    other === name ? [other] : [other, renamedFrom],
  );
  if (typeof earlier !== 'string' || earlier === '' || taken.includes(earlier))
    return [
      `is renamed from "${earlier}", which is no free name`,
      'Give one earlier name, and remove the property of that name',
    ];
  return parent['x-berth-immutable']?.includes(name)
    ? ['is immutable, so a request could never move to the new name', 'Keep the earlier name']
    : undefined;
}
