import { ANNOTATIONS, MARK_PREFIX } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Revocation } from '../../apis/revocation.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import { berthEntry, isBerthManager } from '../../engine/fields.ts';

/** What the caches keep of each object. Memory goes mostly to managedFields, and little of that is ever read. */

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function withoutManagers<T extends KubeObject>(object: T): T {
  const { managedFields, ...metadata } = object.metadata;
  delete metadata.annotations?.[LAST_APPLIED];
  return { ...object, metadata };
}

/** Of a request's managers, only when someone else last wrote to it: the start of the recovery ledger's clock. */
export function withLastChange<T extends KubeObject>(request: T): T {
  const times = request.metadata.managedFields?.flatMap((entry) => (isBerthManager(entry) ? [] : (entry.time ?? [])));
  const slim = withoutManagers(request);
  slim.metadata.managedFields = [{ time: times?.sort().at(-1) }];
  return slim;
}

/** A sealed object is compared by value. Only other managers' fields matter, to name who changed it. */
function withForeignManagers<T extends KubeObject>(object: T): T {
  const managedFields = object.metadata.managedFields
    ?.filter((entry) => isBerthManager(entry) || entry.manager !== 'kube-controller-manager' || !entry.subresource)
    .map((entry) => (isBerthManager(entry) ? { manager: entry.manager, operation: entry.operation } : entry));
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

export function sealedChild<T extends KubeObject>(object: T): T {
  return { ...withForeignManagers(object), status: undefined };
}

/** Namespaces and bindings are all watched, so that Berth still knows its own when their marks are stripped. */
export function ownOrForeign<T extends KubeObject>(object: T): T {
  const marks = Object.keys(object.metadata.annotations ?? {}).filter((key) => key.startsWith(MARK_PREFIX));
  const own = marks.some((key) => key !== ANNOTATIONS.adopt) || berthEntry(object) || carriesGrants(object);
  return own ? withForeignManagers(object) : withoutManagers(object);
}

/** Evidence is kept for a long time, and the controller needs only its headline. */
export function revocationHeadline(revocation: Revocation): Revocation {
  const { groups, residual, uncheckedGroups, ...spec } = revocation.spec;
  const { name, uid, resourceVersion } = revocation.metadata;
  return { ...revocation, metadata: { name, uid, resourceVersion }, spec: { ...spec, checks: [] } };
}
