import { isDeepStrictEqual } from 'node:util';
import { ANNOTATIONS, describeOwner, markedOwner, parseOwnerKey } from '../apis/marks.ts';
import { isRecord, type KubeObject } from '../apis/object.ts';
import { type Path, valueAt } from '../apis/path.ts';
import { isA, isSealed, NAMESPACES, SECRETS } from '../apis/resources.ts';
import { berthEntry, covers, foreignManagers, isRestored, leafPaths } from './fields.ts';
import { isImmutable, sameAmount, sealedDifferences } from './sealed.ts';

/** A field, and the other manager that changed or holds it where the server recorded one. */
export interface ForeignField {
  readonly path: Path;
  readonly manager?: string;
}

/** What it takes to make a live object the wanted one. `object` is what to apply: it leaves out what was yielded. */
export type Change =
  | { readonly type: 'none' }
  | { readonly type: 'create'; readonly object: KubeObject }
  | {
      /** `replace`: a sealed object differs in a field that cannot be changed. */
      readonly type: 'update' | 'replace';
      readonly object: KubeObject;
      /** The wanted fields whose live value differs. Of a sealed object, also those that must go. */
      readonly paths: readonly Path[];
      /** Of a sealed object: the foreign change that this takes back. Of another: a field that is shared. */
      readonly foreign?: ForeignField;
    }
  | ({ readonly type: 'conflict' } & ForeignField)
  /** An object of that name exists, and Berth did not make it for this owner. */
  | { readonly type: 'taken'; readonly by: string };

/** `wanted` carries its marks, and a Secret its values in `data`. */
export function diff(wanted: KubeObject, live: KubeObject | undefined, yields: readonly Path[] = []): Change {
  if (!live) return { type: 'create', object: wanted };
  const holder = markedOwner(live);
  const sealed = isSealed(wanted) || isA(NAMESPACES, wanted);
  const mine = holder === markedOwner(wanted);
  if (holder !== undefined && !mine && !isA(NAMESPACES, wanted)) {
    return { type: 'taken', by: describeOwner(parseOwnerKey(holder)) };
  }
  if (sealed) return diffSealed(wanted, live);
  if (mine || berthEntry(live) || isDefaultAccount(live)) return diffShared(wanted, live, yields);
  return { type: 'taken', by: live.metadata.managedFields?.[0]?.manager ?? 'another manager' };
}

/** Kubernetes makes this one in every namespace, and makes it again when it is deleted. */
function isDefaultAccount({ kind, metadata }: KubeObject): boolean {
  return kind === 'ServiceAccount' && metadata.name === 'default';
}

/** Whether the live object was last written from another render. */
function isOutdated(wanted: KubeObject, live: KubeObject): boolean {
  const key = isA(NAMESPACES, wanted) ? ANNOTATIONS.record : ANNOTATIONS.digest;
  const written = live.metadata.annotations?.[key];
  return written !== undefined && written !== wanted.metadata.annotations?.[key];
}

function diffSealed(wanted: KubeObject, live: KubeObject): Change {
  const paths = sealedDifferences(wanted, live);
  if (paths.length === 0) return { type: 'none' };
  const changes = paths.map((path): ForeignField => ({ path, manager: foreignManagers(live, path)[0] }));
  const tampered = isOutdated(wanted, live) ? undefined : changes[0];
  const foreign = (isRestored(live) ? undefined : changes.find(({ manager }) => manager)) ?? tampered;
  return { type: paths.some(isImmutable) ? 'replace' : 'update', object: wanted, paths, foreign };
}

/**
 * The server and its webhooks rewrite values, so values cannot tell whether an object is as rendered. Ownership can:
 * whoever changes or removes a field takes it out of Berth's entry in managedFields.
 */
function diffShared(rendered: KubeObject, live: KubeObject, yields: readonly Path[]): Change {
  const restored = isRestored(live);
  const rivalsAt = (path: Path, source: KubeObject): string[] => (restored ? [] : foreignManagers(live, path, source));
  const object = yields.filter((path) => rivalsAt(path, rendered).length > 0).reduce(without, rendered);
  const entry = berthEntry(live) ?? {};
  const leaves = leafPaths(object);
  const paths = leaves.filter((path) => !holdsValue(object, live, path));
  const lost = leaves.filter((path) => !covers(entry, object, path));
  // A Secret's values are not in its digest, and change with their sources.
  const resolvedAnew = isA(SECRETS, object) && paths.some(([section]) => section === 'data');
  if (lost.length === 0 && !resolvedAnew && !isOutdated(object, live)) return { type: 'none' };

  const contested = lost.flatMap((path) =>
    rivalsAt(path, object)
      .slice(0, 1)
      .map((manager) => ({ path, manager })),
  );
  const conflict = contested.find(({ path }) => paths.includes(path));
  if (conflict) return { type: 'conflict', ...conflict };
  const shared = paths.flatMap((path) => rivalsAt(path, object).map((manager) => ({ path, manager })));
  return { type: 'update', object, paths, foreign: shared[0] ?? contested[0] };
}

/** The live value of a wanted field. Others may add to a list, so an item with a name is found by it. */
export function liveValueAt(wanted: KubeObject, live: KubeObject, path: Path): unknown {
  let [own, theirs]: unknown[] = [wanted, live];
  for (const step of path) {
    own = valueAt(own, [step]);
    const name = typeof step === 'number' ? valueAt(own, ['name']) : undefined;
    const named = name !== undefined && Array.isArray(theirs) && theirs.find((item) => item?.name === name);
    theirs = named || valueAt(theirs, [step]);
  }
  return theirs;
}

function holdsValue(wanted: KubeObject, live: KubeObject, path: Path): boolean {
  const [own, theirs] = [valueAt(wanted, path), liveValueAt(wanted, live, path)];
  if (typeof own === 'object' || isDeepStrictEqual(own, theirs)) return true;
  // The server leaves out false, 0 and the empty string.
  if (theirs === undefined) return !own;
  return path.some((step) => step === 'resources' || step === 'sizeLimit') && sameAmount(own, theirs);
}

function without(object: KubeObject, path: Path): KubeObject {
  const copy = structuredClone(object);
  const parent = valueAt(copy, path.slice(0, -1));
  if (isRecord(parent)) delete parent[String(path.at(-1))];
  return copy;
}
