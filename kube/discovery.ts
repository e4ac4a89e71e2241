import type { Resource } from '../apis/object.ts';
import type { KubeClient } from './client.ts';
import { groupPath } from './paths.ts';

export interface ServedResource extends Resource {
  readonly namespaced: boolean;
  /** It has a status subresource. */
  readonly hasStatus: boolean;
}

interface ResourceList {
  readonly resources?: { name: string; kind: string; namespaced: boolean }[];
}

/** Finds the URL and scope of a kind. Hits are remembered; a miss asks again, since a CRD may have arrived. */
export class Discovery {
  readonly #client: KubeClient;
  readonly #served = new Map<string, ServedResource[]>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  known(apiVersion: string, kind: string): ServedResource | undefined {
    return this.#served.get(apiVersion)?.find((resource) => resource.kind === kind);
  }

  /** Resolves to undefined if the server has no such kind. */
  async resolve(apiVersion: string, kind: string, signal: AbortSignal): Promise<ServedResource | undefined> {
    if (!this.known(apiVersion, kind)) await this.all(apiVersion, signal);
    return this.known(apiVersion, kind);
  }

  /** Every kind of an API group, each in the first version that serves it. */
  async inGroup(group: string, signal: AbortSignal): Promise<ServedResource[]> {
    type Group = { versions?: { groupVersion: string }[] };
    const found =
      group && (await this.#client.read<Group>(`API ${group}`, `/apis/${encodeURIComponent(group)}`, signal));
    const versions = found === '' ? ['v1'] : (found?.versions?.map(({ groupVersion }) => groupVersion) ?? []);
    const served = (await Promise.all(versions.map((version) => this.all(version, signal)))).flat();
    return served.filter(({ kind }, index) => served.findIndex((other) => other.kind === kind) === index);
  }

  /** Fetches every kind of one group version, and refreshes the remembered ones. */
  async all(apiVersion: string, signal: AbortSignal): Promise<ServedResource[]> {
    if (!/^([a-z\d][a-z\d.-]*\/)?[a-z\d]+$/.test(apiVersion)) return [];
    const list = await this.#client.read<ResourceList>(`API ${apiVersion}`, groupPath(apiVersion), signal);
    const names = new Set(list?.resources?.map(({ name }) => name));
    const served = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({
        apiVersion,
        kind,
        plural: name,
        namespaced,
        hasStatus: names.has(`${name}/status`),
      }));
    this.#served.set(apiVersion, served);
    return served;
  }
}
