import { API_VERSION } from '../apis/kind.ts';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { NAMESPACES, resourceNamed, typeOf } from '../apis/resources.ts';
import { onCluster, type Platform } from '../engine/platform.ts';
import { Discovery, type ServedResource } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import type { Session } from '../kube/listing.ts';
import { UsageError } from '../output/errors.ts';

/** A company's group may hold other controllers' kinds too, so the install names those that are the platform's. */
export function kindsAnnotation({ kinds }: Platform): Record<string, string> {
  const types = kinds.filter(({ apiVersion }) => apiVersion !== API_VERSION).map(typeOf);
  return types.length > 0 ? { [ANNOTATIONS.kinds]: types.join(',') } : {};
}

async function installAnnotations({ client, signal }: Session): Promise<Record<string, string>> {
  const system = await client.get(NAMESPACES, { name: SYSTEM_NAMESPACE }, signal).catch(ignoring(403));
  return system?.metadata.annotations ?? {};
}

/** The name that the install gives its cluster. Undefined if it has none, or the caller may not read it. */
export async function installedName(session: Session): Promise<string | undefined> {
  return (await installAnnotations(session))[ANNOTATIONS.cluster];
}

/** The platform as it is on this cluster. `asked` counts only where the install has no name yet. */
export async function platformOn(session: Session, platform: Platform, asked: string | undefined): Promise<Platform> {
  const name = Object.keys(platform.clusters).length > 0 ? await installedName(session) : undefined;
  if (name && asked && name !== asked)
    throw new UsageError(`This cluster was installed as ${name}, and --cluster says ${asked}.`);
  return onCluster(platform, name ?? asked);
}

/** The kinds of the platform that a cluster has installed, whichever that is. */
export async function installedKinds(session: Session): Promise<ServedResource[]> {
  const { client, signal } = session;
  const discovery = new Discovery(client);
  const named = (await installAnnotations(session))[ANNOTATIONS.kinds]?.split(',').map(resourceNamed) ?? [];
  const others = await Promise.all(named.map(({ apiVersion, kind }) => discovery.resolve(apiVersion, kind, signal)));
  return [...(await discovery.all(API_VERSION, signal)), ...others.filter((kind) => kind !== undefined)];
}
