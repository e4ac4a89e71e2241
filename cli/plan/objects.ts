import { ANNOTATIONS, markedOwner } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { formatPath, type Path, valueAt } from '../../apis/path.ts';
import { type OwnerRecord, readRecord } from '../../apis/record.ts';
import { isA, isSealed, NAMESPACES, SECRETS } from '../../apis/resources.ts';
import { namespaceOf } from '../../engine/acceptance.ts';
import type { Child } from '../../engine/child.ts';
import { diff, liveValueAt } from '../../engine/diff.ts';
import { berthEntry, covers, leafPaths } from '../../engine/fields.ts';
import { BOOKKEEPING } from '../check/rendered.ts';
import type { Changes, FieldChange, ObjectChange } from './changes.ts';

/** Notes what applying a child would do. */
export function compareChild({ object, yields }: Child, live: KubeObject | undefined, into: Changes): void {
  const named = { kind: object.kind, name: object.metadata.name };
  const conflict = (message: string): void => {
    into.verdicts.push({ severity: 'denial', reason: 'FieldConflict', message });
  };
  // A Secret's values are never read, so only the digest of its render can tell that it changes.
  if (live && isA(SECRETS, object) && markedOwner(live) === markedOwner(object)) {
    const [before, after] = [live, object].map(({ metadata }) => metadata.annotations?.[ANNOTATIONS.digest]);
    if (before !== after) into.objects.push({ change: 'update', ...named, fields: [{ path: 'data', hidden: true }] });
    return;
  }
  const change = diff(object, live, yields);
  if (change.type === 'create') into.objects.push({ change: 'create', ...named, fields: [] });
  else if (change.type === 'taken') conflict(`${nameOf(object)} already exists and belongs to ${change.by}.`);
  else if (change.type === 'conflict') {
    conflict(`${nameOf(object)}: ${change.manager} holds ${formatPath(change.path)} with another value.`);
  } else if (change.type !== 'none' && live) {
    into.objects.push({ change: change.type, ...named, fields: fieldChanges(change.object, live, change.paths) });
  }
}

function isShown([first, second, key]: Path): boolean {
  return !(first === 'metadata' && second === 'annotations' && BOOKKEEPING.includes(String(key)));
}

function fieldChanges(wanted: KubeObject, live: KubeObject, paths: readonly Path[]): FieldChange[] {
  const entry = berthEntry(live) ?? {};
  const sealed = isSealed(wanted);
  const changed = paths.filter(isShown).map((path): FieldChange => {
    const [before, after] = [liveValueAt(wanted, live, path), valueAt(wanted, path)];
    // What another manager wrote could be anything, a password too.
    const ours =
      before === undefined || (sealed && path[0] !== 'metadata') || covers(entry, wanted, path) || isLabel(path);
    return { path: formatPath(path), after, ...(ours ? { before } : { hidden: true }) };
  });
  const dropped = (sealed ? [] : leafPaths(live))
    .filter((path) => isShown(path) && liveValueAt(live, wanted, path) === undefined && covers(entry, live, path))
    .filter((path) => typeof valueAt(live, path) !== 'object')
    .map((path) => ({ path: formatPath(path), before: valueAt(live, path) }));
  return [...changed, ...dropped];
}

function isLabel([first, second]: Path): boolean {
  return first === 'metadata' && second === 'labels';
}

/** The namespace's labels and annotations, and the promises of its record, which no object shows. */
export function compareNamespace(name: string, live: KubeObject | undefined, record: OwnerRecord): ObjectChange[] {
  const named = { kind: NAMESPACES.kind, name };
  if (!live) return [{ change: 'create', ...named, fields: [] }];
  const previous = readRecord(live);
  const wanted = namespaceOf(name, record);
  const paths = [...leafPaths(wanted), ...(previous ? leafPaths(namespaceOf(name, previous)) : [])].filter(isShown);
  const marks = [...new Map(paths.map((path) => [formatPath(path), path]))].map(([text, path]) => ({
    path: text,
    before: valueAt(live, path),
    after: valueAt(wanted, path),
  }));
  const promises = (['state', 'deletionPolicy', 'expiresAt'] as const).map((field) => ({
    path: `record.${field}`,
    before: previous?.[field],
    after: record[field],
  }));
  const fields = [...marks, ...promises].filter(({ before, after }) => before !== after);
  return fields.length > 0 ? [{ change: 'update', ...named, fields }] : [];
}
