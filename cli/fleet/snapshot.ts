import { LOCKOUTS } from '../../apis/lockout.ts';
import { MANAGED, markedOwner } from '../../apis/marks.ts';
import type { KubeObject, Resource } from '../../apis/object.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import { isA, isSealed, NAMESPACES, ROLE_BINDINGS, SECRETS, typeOf } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
import { isApiError } from '../../controller/kube/errors.ts';
import { ownOrForeign, sealedChild, withoutManagers } from '../../controller/watch/projections.ts';
import { childResources, type Platform } from '../../engine/platform.ts';
import { sortedBy } from '../collections.ts';
import { forEach } from '../listing.ts';
import { notInstalled, type Session } from '../session.ts';
import { Fleet } from './fleet.ts';

/** A snapshot only lists, so the role berth:reviewer is enough for it. */
export interface Reading extends Session {
  readonly platform: Platform;
}

/** Every Team, exception, Lockout, namespace and request of a cluster. A request kind with no CRD yet has none. */
export async function readFleet(reading: Reading, now: number): Promise<Fleet> {
  const { platform } = reading;
  const fleet = new Fleet(platform, 'cluster', now);
  const read = async (resource: Resource): Promise<void> => {
    const project = isA(NAMESPACES, resource) ? ownOrForeign : withoutManagers;
    try {
      await forEach(reading, resource, {}, (object) => fleet.put(project(object)));
    } catch (error) {
      if (!isApiError(error, 404)) throw error;
      if (resource === TEAMS) throw notInstalled(reading);
    }
  };
  await read(TEAMS);
  await Promise.all(
    [POLICY_EXCEPTIONS, LOCKOUTS, NAMESPACES, ...platform.compositions.map(({ api }) => api)].map(read),
  );
  return fleet;
}

/** The live objects of the types that a platform creates, and every RoleBinding: Berth's and others' alike. */
export class Children {
  readonly #byNamespace: Map<string, KubeObject[]>;
  readonly #byOwner: Map<string, KubeObject[]>;

  /** @param unread The types that the caller may not list, as `v1/Secret`. Of those, absence means nothing. */
  readonly all: readonly KubeObject[];
  readonly unread: readonly string[];

  constructor(all: readonly KubeObject[], unread: readonly string[]) {
    this.all = all;
    this.unread = unread;
    this.#byNamespace = Map.groupBy(all, ({ metadata }) => metadata.namespace ?? '');
    this.#byOwner = Map.groupBy(all, (object) => markedOwner(object) ?? '');
  }

  in(namespace: string): readonly KubeObject[] {
    return this.#byNamespace.get(namespace) ?? [];
  }

  /** Those that carry the mark of this `ownerKey`, wherever they are. */
  of(owner: string): readonly KubeObject[] {
    return this.#byOwner.get(owner) ?? [];
  }
}

/** The children in these namespaces. Of Secrets only Berth's own are read, and only their metadata is kept. */
export async function readChildren(reading: Reading, namespaces: ReadonlySet<string>): Promise<Children> {
  const others = childResources(reading.platform).filter((resource) => !isA(ROLE_BINDINGS, resource));
  const objects: KubeObject[] = [];
  const unread: string[] = [];
  const read = async (resource: Resource): Promise<void> => {
    const labelSelector = isA(SECRETS, resource) ? MANAGED : undefined;
    try {
      await forEach(reading, resource, { namespaces, labelSelector }, (object) => objects.push(projected(object)));
    } catch (error) {
      if (!isApiError(error, 403, 404) || (error.code === 403 && isSealed(resource))) throw error;
      if (error.code === 403) unread.push(typeOf(resource));
    }
  };
  await Promise.all([ROLE_BINDINGS, ...others].map(read));
  const ordered = sortedBy(objects, ({ kind, metadata }) => [kind, metadata.name]);
  return new Children(ordered, unread.sort());
}

function projected(object: KubeObject): KubeObject {
  if (isSealed(object)) return sealedChild(object);
  const { apiVersion, kind, metadata } = object;
  // kubectl copies a Secret's values into an annotation.
  delete metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
  return isA(SECRETS, object) ? { apiVersion, kind, metadata } : object;
}
