import { digest } from '../../apis/digest.ts';
import type { KubeObject, Resource } from '../../apis/object.ts';
import { NAMESPACES, typeOf } from '../../apis/resources.ts';
import { Cache } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Discovery, type ServedResource } from '../../kube/discovery.ts';
import { ignoring, isApiError } from '../../kube/errors.ts';
import { describeObject } from '../../manifests/diagnostic.ts';

/** An object that is in the folder and could not be applied. Every reconcile tries it again. */
export interface Unapplied {
  readonly object: KubeObject;
  readonly missingNamespace?: string;
  readonly message: string;
}

interface Applied {
  readonly resource: Resource;
  readonly digest: string;
  readonly stored: KubeObject;
}

export const MANAGER = 'berth-dev';
const AT_ONCE = 16;

/** Keeps a set of objects applied, as a GitOps agent does: it applies, takes back drift, and prunes. */
export class Sync {
  readonly #discovery: Discovery;
  readonly #caches = new Map<string, Cache>();
  readonly #applied = new Map<string, Applied>();
  readonly #client: KubeClient;
  readonly #onChange: () => void;
  readonly #signal: AbortSignal;

  constructor(client: KubeClient, onChange: () => void, signal: AbortSignal) {
    this.#client = client;
    this.#onChange = onChange;
    this.#signal = signal;
    this.#discovery = new Discovery(client);
  }

  /** The watched copy of a kind, which is started on first use. */
  cacheOf(resource: Resource): Cache {
    return this.#caches.getOrInsertComputed(typeOf(resource), () => {
      const cache = new Cache(this.#client, resource);
      cache.onChange(this.#onChange);
      cache.onState(this.#onChange);
      cache.run(this.#signal);
      return cache;
    });
  }

  /** Applies what has changed or drifted since the last reconcile. `namespace` is for objects that name none. */
  async reconcile(
    objects: readonly KubeObject[],
    options: { prune: boolean; namespace?: string },
  ): Promise<Unapplied[]> {
    const unapplied: Unapplied[] = [];
    const wanted = new Map<string, [ServedResource, KubeObject]>();
    for (const written of objects) {
      const resource = await this.#discovery.resolve(written.apiVersion, written.kind, this.#signal);
      const object = forApply(written, resource?.namespaced === false ? undefined : (options.namespace ?? 'default'));
      if (resource) wanted.set(keyOf(object), [resource, object]);
      else
        unapplied.push({ object, message: `The cluster serves no ${typeOf(object)}. Add its CRD, or use --exclude.` });
    }
    const prune = options.prune ? [...this.#applied].filter(([key]) => !wanted.has(key)) : [];
    for (const [key, { resource, stored }] of prune) {
      await this.#client.delete(resource, stored.metadata, { uid: undefined }, this.#signal).catch(ignoring(403));
      this.#applied.delete(key);
    }
    // Teams, exceptions and lockouts go first, so that a request is judged with them in place.
    for (const namespaced of [false, true]) {
      const queue = [...wanted.values()].filter(([resource]) => resource.namespaced === namespaced).values();
      const work = async () => {
        for (const [resource, object] of queue) {
          const failure = await this.#apply(resource, object);
          if (failure) unapplied.push(failure);
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    }
    return unapplied;
  }

  async #apply(resource: Resource, object: KubeObject): Promise<Unapplied | undefined> {
    const { namespace } = object.metadata;
    if (namespace !== undefined && !this.cacheOf(NAMESPACES).has({ name: namespace })) {
      const message = `There is no namespace ${namespace}. Add a Team or a request that makes it, or fix metadata.namespace.`;
      return { object, message, missingNamespace: namespace };
    }
    const cache = this.cacheOf(resource);
    const last = this.#applied.get(keyOf(object));
    if (last?.digest === digest(object) && !hasDrifted(last.stored, cache)) return undefined;
    try {
      const send = () => this.#client.apply(resource, object, { manager: MANAGER, force: true }, this.#signal);
      const stored = await cache.write(object.metadata, send);
      this.#applied.set(keyOf(object), { resource, digest: digest(object), stored });
      return undefined;
    } catch (error) {
      if (!isApiError(error)) throw error;
      const message = `The API server refused it: ${error.message}. kubectl apply --server-side shows its full answer.`;
      return { object, message };
    }
  }
}

function keyOf(object: KubeObject): string {
  return `${object.apiVersion} ${describeObject(object)}`;
}

/** A file that was exported from another cluster carries that cluster's versions and status, which would be refused. */
function forApply({ status: _, ...object }: KubeObject, defaultNamespace: string | undefined): KubeObject {
  const { name, labels, annotations } = object.metadata;
  const namespace = defaultNamespace && (object.metadata.namespace || defaultNamespace);
  return { ...object, metadata: { name, namespace, labels, annotations } };
}

function hasDrifted({ metadata: then }: KubeObject, cache: Cache): boolean {
  if (cache.state.type !== 'synced') return false;
  const now = cache.get(then)?.metadata;
  if (!now || now.uid !== then.uid) return true;
  return then.generation === undefined
    ? now.resourceVersion !== then.resourceVersion
    : now.generation !== then.generation;
}
