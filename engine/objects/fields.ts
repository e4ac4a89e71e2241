import { MARK_PREFIX } from '../../apis/marks.ts';
import { isRecord, type KubeObject, type ManagedFieldsEntry } from '../../apis/object.ts';
import { type Path, valueAt } from '../../apis/path.ts';

/** The path of every scalar and every empty map or list that a field manager can own in an object. */
export function leafPaths(object: KubeObject): Path[] {
  const { apiVersion, kind, metadata, status, ...body } = object;
  const { labels, annotations, finalizers } = metadata;
  const paths: Path[] = [];
  const visit = (value: unknown, path: Path): void => {
    const children = Array.isArray(value) ? [...value.entries()] : Object.entries(isRecord(value) ? value : {});
    if (children.length === 0 && value !== undefined) paths.push(path);
    for (const [step, child] of children) visit(child, [...path, step]);
  };
  visit({ metadata: { labels, annotations, finalizers }, ...body }, []);
  return paths;
}

/**
 * Whether a managedFields entry covers the field at `path`, or something within it. `object` is what the path was
 * taken from: it tells which item a position in a list stands for.
 */
export function covers({ fieldsV1 = {} }: ManagedFieldsEntry, object: KubeObject, path: Path): boolean {
  let fields: unknown = fieldsV1;
  let value: unknown = object;
  for (const step of path) {
    if (!isRecord(fields)) return false;
    // An entry that lists nothing within a field owns it as one value.
    if (fields !== fieldsV1 && Object.keys(fields).length === 0) return true;
    value = valueAt(value, [step]);
    fields = typeof step === 'number' ? itemFields(fields, value) : fields[`f:${step}`];
  }
  return isRecord(fields);
}

function itemFields(list: Record<string, unknown>, item: unknown): unknown {
  if (!isRecord(item)) return list[`v:${JSON.stringify(item)}`];
  // A key field that the item leaves out has its default, as a port's protocol does.
  const identifies = (key: string): boolean =>
    key.startsWith('k:') &&
    Object.entries(JSON.parse(key.slice(2))).every(([name, value]) => (item[name] ?? value) === value);
  return list[Object.keys(list).find(identifies) ?? ''];
}

export function isBerthManager({ manager }: ManagedFieldsEntry): boolean {
  return manager?.startsWith('berth/') ?? false;
}

export function berthEntry(live: KubeObject): ManagedFieldsEntry | undefined {
  return live.metadata.managedFields?.find((entry) => isBerthManager(entry) && entry.operation === 'Apply');
}

/** The managers other than Berth that hold a field of the live object, latest first. */
export function foreignManagers(live: KubeObject, path: Path, pathSource: KubeObject = live): string[] {
  return (live.metadata.managedFields ?? [])
    .filter((entry) => !isBerthManager(entry) && covers(entry, pathSource, path))
    .sort((a, b) => (b.time ?? '').localeCompare(a.time ?? ''))
    .map(({ manager }) => manager ?? 'an unnamed manager');
}

/** It carries Berth's marks, but Berth never wrote it: it was loaded from a backup. */
export function isRestored(live: KubeObject): boolean {
  return !berthEntry(live) && Object.keys(live.metadata.annotations ?? {}).some((key) => key.startsWith(MARK_PREFIX));
}
