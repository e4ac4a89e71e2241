import type { KubeObject, Ref, Resource } from '../apis/object.ts';
import { isFinalized, type KubeClient } from './client.ts';
import { type ApiError, isApiError } from './errors.ts';
import { type Change, type ChangeListener, Mirror, type Origin } from './mirror.ts';
import { matcher, type Selection } from './paths.ts';
import { type Indexes, keyOf, type Packed, pack, Store } from './store.ts';
import { Watcher } from './watcher.ts';
import type { WatchEvent } from './wire.ts';

export interface CacheOptions<T> extends Selection {
  /**
   * Drops what no reader needs, before an object is stored. It must keep the name, namespace and UID, or return
   * undefined to leave the object out of the cache.
   */
  readonly project?: (object: T) => T | undefined;
  readonly indexes?: Indexes<T>;
}

/**
 * `failed`: no list has succeeded and the last try failed, or the kind has vanished, or the cache is `stale`. The cache
 * keeps trying.
 */
export type CacheState = { type: 'syncing' } | { type: 'synced' } | { type: 'failed'; error: ApiError };

/**
 * An informer-style cache of one kind. A write made through it is visible to the next read, and is reported with the
 * origin `own`. The response holds the whole object, so an `own` change can include someone else's earlier edit.
 */
export class Cache<T extends KubeObject = KubeObject> {
  readonly resource: Resource;
  readonly #client: KubeClient;
  readonly #selection: Selection;
  readonly #project: (object: T) => T | undefined;
  readonly #matches: (object: T) => boolean;
  readonly #store: Store<T>;
  readonly #mirror: Mirror<T>;
  readonly #watcher: Watcher<T>;
  readonly #changeListeners: ChangeListener<T>[] = [];
  readonly #stateListeners: ((state: CacheState) => void)[] = [];
  readonly #errorListeners: ((error: unknown) => void)[] = [];
  #state: CacheState = { type: 'syncing' };
  #listed = false;

  constructor(client: KubeClient, resource: Resource, { project, indexes = {}, ...selection }: CacheOptions<T> = {}) {
    this.resource = resource;
    this.#client = client;
    this.#selection = selection;
    this.#project = project ?? ((object) => object);
    this.#matches = matcher(selection);
    // An index function that throws on one object must not stop the cache for all the others.
    const guarded = Object.entries(indexes).map(([name, valuesOf]) => [
      name,
      (object: T) => this.#guard(() => valuesOf(object)) ?? [],
    ]);
    this.#store = new Store<T>(Object.fromEntries(guarded));
    this.#mirror = new Mirror(this.#store, (before, after, origin) => {
      for (const listener of this.#changeListeners) this.#guard(() => listener(before, after, origin));
    });
    this.#watcher = new Watcher<T>(client, resource, selection, {
      list: (signal) => this.#list(signal),
      event: (event) => this.#observe(event),
      caughtUp: () => this.#mirror.sweep(),
      failed: (error) => this.#fail(error),
      stale: (error) => this.#enterFailed(error),
      working: () => this.#enterSynced(),
    });
  }

  /** Keeps the cache current, and resolves once `signal` aborts. */
  run(signal: AbortSignal): Promise<void> {
    return this.#watcher.run(signal);
  }

  /** Skips the current backoff. Call it when the server is known to be reachable again. */
  retryNow(): void {
    this.#watcher.retryNow();
  }

  get state(): CacheState {
    return this.#state;
  }

  /** The server has no such kind, as when its CRD is gone. */
  get unserved(): boolean {
    return this.#state.type === 'failed' && this.#state.error.code === 404;
  }

  /** The kind was listed, but its watch has since stopped working, so the contents may be out of date. */
  get stale(): boolean {
    return this.#listed && this.#state.type === 'failed' && !this.unserved;
  }

  /** How long ago the watch last proved to be working. */
  get silentMs(): number {
    return this.#watcher.silentMs;
  }

  /** Whether changes reach this cache as they happen. The first watch of a new CRD can be refused for seconds. */
  get watching(): boolean {
    return this.#watcher.open;
  }

  get size(): number {
    return this.#store.packed.size;
  }

  onState(listener: (state: CacheState) => void): void {
    this.#stateListeners.push(listener);
  }

  /** Listeners are called synchronously, after the store has changed. */
  onChange(listener: ChangeListener<T>): void {
    this.#changeListeners.push(listener);
  }

  /** The listener receives each list or watch failure, and any error that another listener or an index throws. */
  onError(listener: (error: unknown) => void): void {
    this.#errorListeners.push(listener);
  }

  get(ref: Ref): T | undefined {
    return this.#store.unpack(this.#store.packed.get(keyOf(ref)));
  }

  has(ref: Ref): boolean {
    return this.#store.packed.has(keyOf(ref));
  }

  *list(): Iterable<T> {
    for (const { json } of this.#store.packed.values()) yield JSON.parse(json);
  }

  find(index: string, value: string): T[] {
    return this.refs(index, value).flatMap((ref) => this.get(ref) ?? []);
  }

  refs(index: string, value: string): Ref[] {
    return this.#store.refs(index, value);
  }

  values(index: string): Iterable<string> {
    return this.#store.values(index);
  }

  /** Sends a write, and stores its answer. */
  write(ref: Ref, send: () => Promise<T>): Promise<T> {
    return this.#whileWriting(ref, async () => {
      const answer = await send();
      if (isFinalized(answer)) this.#forget(answer, 'own');
      else this.#mirror.answered(this.#changeOf(answer, this.#matches(answer)), 'own');
      return answer;
    });
  }

  /** Sends a delete of `object`. Once it is gone, no late event brings that UID back. */
  remove(object: T, send: () => Promise<T | undefined>): Promise<T | undefined> {
    return this.#whileWriting(object.metadata, async () => {
      const answer = await send();
      if (answer) this.#mirror.answered(this.#changeOf(answer, this.#matches(answer)), 'own');
      else this.#forget(object, 'own');
      return answer;
    });
  }

  /** Reads an object from the server and updates the cache. It is returned even if the selectors exclude it. */
  async refresh(ref: Ref, signal: AbortSignal): Promise<T | undefined> {
    // A 404 proves only that the object cached before the read is gone; another may have been created since.
    const known = this.get(ref);
    const live = await this.#client.get<T>(this.resource, ref, signal);
    if (live) this.#mirror.answered(this.#changeOf(live, this.#matches(live)), 'watch');
    else if (known) this.#forget(known, 'watch');
    return live;
  }

  async #whileWriting<R>(ref: Ref, work: () => Promise<R>): Promise<R> {
    const key = keyOf(ref);
    this.#mirror.hold(key);
    try {
      return await work();
    } finally {
      this.#mirror.release(key);
    }
  }

  #forget(object: T, origin: Origin): void {
    this.#mirror.deleted(keyOf(object.metadata), object.metadata.uid, versionOf(object), origin);
  }

  #changeOf(object: T, present: boolean): Change {
    const version = versionOf(object);
    const packing = (): Packed | undefined => this.#pack(object);
    let packed: Packed | undefined;
    return {
      key: keyOf(object.metadata),
      version,
      uid: object.metadata.uid,
      // Packed lazily, because each of our writes arrives twice (response and watch event) and is stored once.
      get packed() {
        if (present) packed ??= packing();
        return packed;
      },
    };
  }

  #pack(object: T): Packed | undefined {
    const projected = this.#project(object);
    return projected && pack(projected, versionOf(object));
  }

  #observe({ type, object }: WatchEvent<T>): void {
    if (type === 'BOOKMARK') this.#mirror.advance(versionOf(object));
    else this.#mirror.observe(this.#changeOf(object, type !== 'DELETED'));
  }

  async #list(signal: AbortSignal): Promise<string> {
    const entryOf = (object: T): [string, Packed] | undefined => {
      const key = keyOf(object.metadata);
      const stored = this.#store.packed.get(key);
      const packed = stored?.version === versionOf(object) ? stored : this.#pack(object);
      return packed && [key, packed];
    };
    const listed = new Map<string, Packed>();
    let listVersion = '';
    for await (const page of this.#client.pages(this.resource, this.#selection, signal, entryOf)) {
      listVersion = page.resourceVersion;
      for (const [key, packed] of page.items) listed.set(key, packed);
    }
    // A list can succeed while the watch still fails, so only a working watch makes a stale cache synced again.
    const { stale } = this;
    this.#mirror.replace(listed, Number(listVersion), this.#listed ? 'watch' : 'initial');
    this.#listed = true;
    if (!stale) this.#enterSynced();
    return listVersion;
  }

  #fail(error: unknown): void {
    for (const listener of this.#errorListeners) listener(error);
    if (isApiError(error) && (this.#state.type !== 'synced' || error.code === 404)) this.#enterFailed(error);
  }

  #enterSynced(): void {
    if (this.#state.type !== 'synced') this.#enter({ type: 'synced' });
  }

  /** A struggling server alternates between codes such as 429 and 500, so those count as the same state. */
  #enterFailed(error: ApiError): void {
    const meaningOf = ({ code }: ApiError): number => (code === 403 || code === 404 ? code : 500);
    if (this.#state.type === 'failed' && meaningOf(this.#state.error) === meaningOf(error)) return;
    this.#enter({ type: 'failed', error });
  }

  #enter(state: CacheState): void {
    this.#state = state;
    for (const listener of this.#stateListeners) this.#guard(() => listener(state));
  }

  #guard<R>(work: () => R): R | undefined {
    try {
      return work();
    } catch (error) {
      for (const listener of this.#errorListeners) listener(error);
      return undefined;
    }
  }
}

/** Within one kind, resource versions are increasing integers. */
function versionOf(object: KubeObject): number {
  return Number(object.metadata.resourceVersion ?? 0);
}
