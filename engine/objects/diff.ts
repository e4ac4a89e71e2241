import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../apis/digest.ts';
import { ANNOTATIONS, describeOwner, jsonAnnotation, markedOwner, parseOwnerKey } from '../../apis/marks.ts';
import { isRecord, type KubeObject } from '../../apis/object.ts';
import { formatPath, type Path, valueAt } from '../../apis/path.ts';
import { isA, isSealed, NAMESPACES, SECRETS } from '../../apis/resources.ts';
import { berthEntry, covers, foreignManagers, isBerthManager, isRestored, leafPaths } from './fields.ts';
import { loosenings } from './loosening.ts';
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
      /** For a sealed object, the foreign change that this reverts. Otherwise, a field shared with another manager. */
      readonly foreign?: ForeignField;
    }
  | ({ readonly type: 'conflict' } & ForeignField)
  /** An object of that name exists, and Berth did not make it for this owner. */
  | { readonly type: 'taken'; readonly by: string };

/** `wanted` carries its marks, and a Secret its values in `data`. */
export function diff(wanted: KubeObject, live: KubeObject | undefined, yields: readonly Path[] = []): Change {
  if (!live) return { type: 'create', object: wanted };
  if (isA(NAMESPACES, wanted)) return diffSealed(wanted, live);
  const holder = markedOwner(live);
  const mine = holder === markedOwner(wanted);
  if (holder !== undefined && !mine) return { type: 'taken', by: describeOwner(parseOwnerKey(holder)) };
  if (mine || berthEntry(live) || isDefaultAccount(live)) {
    return isSealed(wanted) ? diffSealed(wanted, live) : diffShared(wanted, live, yields);
  }
  return {
    type: 'taken',
    by: live.metadata.managedFields?.find(({ subresource }) => !subresource)?.manager ?? 'another manager',
  };
}

/** Kubernetes makes this one in every namespace, and makes it again when it is deleted. */
export function isDefaultAccount({ kind, metadata }: KubeObject): boolean {
  return kind === 'ServiceAccount' && metadata.name === 'default';
}

export function pullSecretsOf({ imagePullSecrets }: KubeObject): string[] {
  return Array.isArray(imagePullSecrets) ? imagePullSecrets.map(({ name }) => name) : [];
}

/** Whether the live object was last written from another render. */
export function isOutdated(wanted: KubeObject, live: KubeObject): boolean {
  const key = isA(NAMESPACES, wanted) ? ANNOTATIONS.record : ANNOTATIONS.digest;
  const written = live.metadata.annotations?.[key];
  return written !== undefined && written !== wanted.metadata.annotations?.[key];
}

function diffSealed(wanted: KubeObject, live: KubeObject): Change {
  const paths = sealedDifferences(wanted, live);
  if (paths.length === 0) return { type: 'none' };
  const changes = paths.map((path): ForeignField => ({ path, manager: foreignManagers(live, path)[0] }));
  const outdated = isOutdated(wanted, live);
  // No manager is recorded for what an admission webhook changes. If it only tightens, writing again would not help.
  const byWebhook = changes.every(({ path, manager }) => !manager && valueAt(live, path) !== undefined);
  if (!outdated && byWebhook && loosenings(wanted, live).length === 0) return { type: 'none' };
  const tampered = outdated ? undefined : changes[0];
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
  const entry = berthEntry(live) ?? {};
  // The scale subresource records no manager for a zero, so a field that Berth set and no longer holds was taken too.
  const wasZeroed = (path: Path): boolean =>
    !restored && !covers(entry, rendered, path) && valueAt(rendered, path) !== 0 && valueAt(live, path) === 0;
  const yielded = yields.filter((path) => rivalsAt(path, rendered).length > 0 || wasZeroed(path));
  const object = leavingAdditions(yielded.reduce(without, rendered), live, rivalsAt);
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
  const zeroed = isOutdated(object, live) ? undefined : lost.find(wasZeroed);
  if (zeroed) return { type: 'conflict', path: zeroed };
  const shared = paths.flatMap((path) => rivalsAt(path, object).map((manager) => ({ path, manager })));
  return { type: 'update', object, paths, foreign: shared[0] ?? contested[0] };
}

/**
 * Whoever adds to an atomic list or map, such as a service account's pull secrets or a Service's selector, takes all of
 * it. While it still holds all that Berth rendered, it is left to them. A digest tells when the render has moved on.
 */
function leavingAdditions(
  rendered: KubeObject,
  live: KubeObject,
  rivalsAt: (path: Path, source: KubeObject) => string[],
): KubeObject {
  if (live.metadata.managedFields?.every((each) => isBerthManager(each) || each.subresource)) return rendered;
  const entry = berthEntry(live) ?? {};
  const noted = jsonAnnotation(live, ANNOTATIONS.shared);
  const extended = (own: unknown, path: Path): Path[] => {
    if (typeof own !== 'object' || own === null) return [];
    const theirs = liveValueAt(rendered, live, path);
    const unchanged = valueAt(noted, [formatPath(path)]) === digest(own) || !isOutdated(rendered, live);
    // Only a manager that owns the whole value covers a key that does not exist, so probe with an empty key.
    const takenWhole = !covers(entry, rendered, path) && rivalsAt([...path, ''], rendered).length > 0;
    if (takenWhole) return unchanged && holdsAll(theirs, own) ? [path] : [];
    const children = Array.isArray(own) ? [...own.entries()] : Object.entries(own);
    return children.flatMap(([step, child]) => extended(child, [...path, step]));
  };
  const { metadata, ...body } = rendered;
  const paths = Object.entries(body).flatMap(([field, value]) => extended(value, [field]));
  if (paths.length === 0) return rendered;
  const digests = Object.fromEntries(paths.map((path) => [formatPath(path), digest(valueAt(rendered, path))]));
  const annotations = { ...metadata.annotations, [ANNOTATIONS.shared]: JSON.stringify(digests) };
  return paths.reduce(without, { ...rendered, metadata: { ...metadata, annotations } });
}

/** Whether `theirs` contains `own`. Lists of scalars, such as a container's arguments, must be exactly equal. */
function holdsAll(theirs: unknown, own: unknown): boolean {
  if (isRecord(own)) return isRecord(theirs) && Object.keys(own).every((key) => holdsAll(theirs[key], own[key]));
  if (!Array.isArray(own) || !own.every(isRecord)) return isDeepStrictEqual(theirs, own);
  return Array.isArray(theirs) && own.every((item) => theirs.some((other) => holdsAll(other, item)));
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
