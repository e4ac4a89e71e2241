import { fieldManager, type Owner, ownerKey } from '../apis/marks.ts';
import type { KubeObject, Ref } from '../apis/object.ts';
import { formatTime } from '../apis/time.ts';
import type { Cache } from './kube/cache.ts';
import { isApiError } from './kube/errors.ts';
import type { PassContext } from './runtime/loop.ts';
import type { Services } from './services.ts';
import { Report, Stale } from './status/report.ts';
import type { Secret } from './watch/secret-sources.ts';

export type JsonPatch = { op: 'add' | 'replace' | 'remove' | 'test'; path: string; value?: unknown }[];

/** One pass over one owner: its report, and writes that go through the caches and never act on a changed object. */
export class Work {
  readonly key: string;
  readonly manager: string;
  readonly now: number;
  readonly report: Report;
  readonly secretsRead = new Set<Cache<Secret>>();
  /** Yields to a removal that waits for this key. Removals themselves use `context.signal`. */
  readonly signal: AbortSignal;
  readonly services: Services;
  readonly owner: Owner;
  readonly context: PassContext;

  constructor(services: Services, owner: Owner, context: PassContext) {
    this.services = services;
    this.owner = owner;
    this.context = context;
    this.key = ownerKey(owner);
    this.manager = fieldManager(owner);
    this.report = new Report(context);
    this.now = services.clock.now();
    this.signal = context.preempted;
  }

  get time(): string {
    return formatTime(this.services.clock.now());
  }

  /** Creates the object if `live` is undefined, and otherwise changes exactly that version of it. */
  apply<T extends KubeObject>(
    cache: Cache<T>,
    object: T,
    live: T | undefined,
    force: boolean,
    signal = this.signal,
  ): Promise<T> {
    // No existing object has version 1, and the server ignores the version of a new one.
    const { uid, resourceVersion = '1' } = live?.metadata ?? {};
    const sent = { ...object, metadata: { ...object.metadata, uid, resourceVersion } };
    const send = (): Promise<T> =>
      this.services.client.apply<T>(cache.resource, sent, { manager: this.manager, force }, signal);
    return this.#unlessStale(cache, object.metadata, live, () => cache.write(object.metadata, send));
  }

  patch<T extends KubeObject>(cache: Cache<T>, live: T, operations: JsonPatch, subresource?: 'status'): Promise<T> {
    const { metadata } = live;
    // Unlike a failed test, a replaced version that is stale gives a 409.
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      ...operations,
    ];
    const options = { manager: this.manager, subresource };
    const send = (): Promise<T> => this.services.client.patch<T>(cache.resource, metadata, patch, options, this.signal);
    return this.#unlessStale(cache, metadata, live, () => cache.write(metadata, send));
  }

  /** Deletes exactly this version of the object. It is returned while a finalizer holds it. */
  remove<T extends KubeObject>(cache: Cache<T>, live: T, signal = this.signal): Promise<T | undefined> {
    const { uid = '', resourceVersion } = live.metadata;
    const send = (): Promise<T | undefined> =>
      this.services.client.delete<T>(cache.resource, live.metadata, { uid, resourceVersion }, signal);
    return this.#unlessStale(cache, live.metadata, live, () => cache.remove(live, send));
  }

  /** Reads an object live, and throws `Stale` unless it still means what the pass took it to mean, absent or not. */
  async confirm<T extends KubeObject>(cache: Cache<T>, ref: Ref, believed: T | undefined): Promise<true> {
    const live = await cache.refresh(ref, this.context.signal);
    const [is, was] = [live?.metadata, believed?.metadata];
    if (is?.uid !== was?.uid || is?.generation !== was?.generation) throw new Stale();
    return true;
  }

  async #unlessStale<T extends KubeObject, R>(
    cache: Cache<T>,
    ref: Ref,
    read: T | undefined,
    write: () => Promise<R>,
  ): Promise<R> {
    try {
      return await write();
    } catch (error) {
      // The server finds conflicts before it checks the version, so on a create they too mean that the object exists.
      if (!isApiError(error, 404, 409) || (error.fieldConflict && read)) throw error;
      const live = await cache.refresh(ref, this.context.signal);
      if (live?.metadata.resourceVersion === read?.metadata.resourceVersion) throw error;
      throw new Changed(live);
    }
  }
}

/** A write met another version of its object, which this carries: a cache does not hold what lacks Berth's label. */
export class Changed extends Stale {
  readonly live: KubeObject | undefined;

  constructor(live: KubeObject | undefined) {
    super();
    this.live = live;
  }
}
