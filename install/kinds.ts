import { API_VERSION } from '../apis/kind.ts';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { NAMESPACES, resourceNamed, typeOf } from '../apis/resources.ts';
import type { Platform } from '../engine/platform.ts';
import { Discovery, type ServedResource } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import type { Session } from '../kube/listing.ts';

/** A company's group may hold other controllers' kinds too, so the install names those that are the platform's. */
export function kindsAnnotation({ kinds }: Platform): Record<string, string> {
  const types = kinds.filter(({ apiVersion }) => apiVersion !== API_VERSION).map(typeOf);
  return types.length > 0 ? { [ANNOTATIONS.kinds]: types.join(',') } : {};
}

/** The kinds of the platform that a cluster has installed, whichever that is. */
export async function installedKinds({ client, signal }: Session): Promise<ServedResource[]> {
  const discovery = new Discovery(client);
  const system = await client.get(NAMESPACES, { name: SYSTEM_NAMESPACE }, signal).catch(ignoring(403));
  const named = system?.metadata.annotations?.[ANNOTATIONS.kinds]?.split(',').map(resourceNamed) ?? [];
  const others = await Promise.all(named.map(({ apiVersion, kind }) => discovery.resolve(apiVersion, kind, signal)));
  return [...(await discovery.all(API_VERSION, signal)), ...others.filter((kind) => kind !== undefined)];
}
