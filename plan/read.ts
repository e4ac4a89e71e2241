import { LOCKOUTS } from '../apis/lockout.ts';
import { MANAGED } from '../apis/marks.ts';
import type { KubeObject, Resource } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { POLICIES } from '../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../apis/policy-exception.ts';
import {
  isA,
  isSealed,
  NAMESPACES,
  QUOTAS,
  ROLE_BINDINGS,
  SECRETS,
  STORAGE_CLASSES,
  typeOf,
} from '../apis/resources.ts';
import { TEAMS } from '../apis/team.ts';
import { ownOrForeign, sealedChild, withoutManagers } from '../controller/watch/projections.ts';
import { Fleet } from '../engine/fleet.ts';
import { childResources, type Platform, placesElsewhere } from '../engine/platform.ts';
import { Discovery } from '../kube/discovery.ts';
import { isApiError } from '../kube/errors.ts';
import { forEach, type Session } from '../kube/listing.ts';
import { notInstalled } from '../output/errors.ts';
import { sortedBy } from '../output/text.ts';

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
      if (resource === STORAGE_CLASSES && isApiError(error, 403)) fleet.unread.push(typeOf(resource));
      else if (!isApiError(error, 404)) throw error;
      if (resource === TEAMS) throw notInstalled(reading.client.server);
    }
  };
  await read(TEAMS);
  // An install from before Policies gives no right to list them, and the server checks rights first.
  const policies = (await new Discovery(reading.client).resolve(POLICIES.apiVersion, POLICIES.kind, reading.signal))
    ? [POLICIES]
    : [];
  await Promise.all(
    [
      ...policies,
      POLICY_EXCEPTIONS,
      LOCKOUTS,
      NAMESPACES,
      STORAGE_CLASSES,
      ...platform.compositions.map(({ api }) => api),
    ].map(read),
  );
  return fleet;
}

/** Adds the children in these namespaces. Of Secrets only Berth's own are read, and only their metadata is kept. */
export async function readChildren(reading: Reading, fleet: Fleet, namespaces: ReadonlySet<string>): Promise<void> {
  const others = childResources(reading.platform).filter((resource) => !isA(ROLE_BINDINGS, resource));
  const objects: KubeObject[] = [];
  const read = async (resource: Resource, within: ReadonlySet<string> | undefined): Promise<void> => {
    const labelSelector = isA(SECRETS, resource) ? MANAGED : undefined;
    // A budget counts the quotas of all a team's namespaces.
    const where = isA(QUOTAS, resource) ? undefined : within;
    try {
      await forEach(reading, resource, { namespaces: where, labelSelector }, (object) =>
        objects.push(projected(object)),
      );
    } catch (error) {
      if (!isApiError(error, 403, 404) || (error.code === 403 && isSealed(resource))) throw error;
      if (error.code === 403) fleet.unread.push(typeOf(resource));
    }
  };
  await Promise.all([
    ...[ROLE_BINDINGS, ...others].map((resource) => read(resource, namespaces)),
    ...placesElsewhere(reading.platform).map(({ namespace, ...resource }) =>
      read(resource, namespace === undefined ? undefined : new Set([namespace])),
    ),
  ]);
  for (const object of sortedBy(objects, ({ kind, metadata }) => [kind, metadata.name])) fleet.put(object);
}

function projected(object: KubeObject): KubeObject {
  if (isA(QUOTAS, object)) return { ...sealedChild(object), status: { used: valueAt(object, ['status', 'used']) } };
  if (isSealed(object)) return sealedChild(object);
  const { apiVersion, kind, metadata } = object;
  // kubectl copies a Secret's values into an annotation.
  delete metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
  return isA(SECRETS, object) ? { apiVersion, kind, metadata, type: object.type } : object;
}
