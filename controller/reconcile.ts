import { fieldManager, type Owner, ownerKey } from '../apis/marks.ts';
import type { KubeObject, Ref } from '../apis/object.ts';
import { formatTime } from '../apis/time.ts';
import type { Snapshot, Unreadable } from '../engine/snapshot.ts';
import { lookupsIn } from '../engine/snapshot.ts';
import type { Cache } from '../kube/cache.ts';
import { isApiError } from '../kube/errors.ts';
import type { ReconcileContext } from './runtime/reconcile.ts';
import type { Services } from './services.ts';
import { problemOf, Stale, StatusReport } from './status/report.ts';
import type { Secret } from './watch/secret-sources.ts';

export type JsonPatch = { op: 'add' | 'replace' | 'remove' | 'test'; path: string; value?: unknown }[];

/** One reconcile of one owner. Its writes update the caches, and fail if the object changed since it was read. */
export class Reconcile {
  readonly key: string;
  readonly manager: string;
  readonly snapshot: Snapshot;
  readonly report: StatusReport;
  readonly secretsRead = new Set<Cache<Secret>>();
  /** Aborts when a removal is waiting for this key. Removals use `context.signal`, so they are not preempted. */
  readonly signal: AbortSignal;
  readonly services: Services;
  readonly owner: Owner;
  readonly context: ReconcileContext;
  /** The result of each of this reconcile's writes, keyed by the UID and version that it replaced. */
  readonly #successors = new Map<string, KubeObject>();

  constructor(services: Services, owner: Owner, context: ReconcileContext) {
    this.services = services;
    this.owner = owner;
    this.context = context;
    this.key = ownerKey(owner);
    this.manager = fieldManager(owner);
    this.report = new StatusReport(context);
    this.snapshot = snapshotOf(services, owner, services.clock.now());
    this.signal = context.preempted;
  }

  get time(): string {
    return formatTime(this.services.clock.now());
  }

  /** The object after this reconcile's own writes. It holds nobody else's change, since each write names a version. */
  latest<T extends KubeObject | undefined>(object: T): T {
    const next = object && this.#successors.get(versionKey(object));
    return next ? this.latest(next as T) : object;
  }

  /** Creates the object if `live` is undefined, and otherwise changes exactly that version of it. */
  apply<T extends KubeObject>(
    cache: Cache<T>,
    object: T,
    read: T | undefined,
    { force = false, manager = this.manager, signal = this.signal } = {},
  ): Promise<T> {
    const live = this.latest(read);
    // Version 1 makes the apply create-only: no existing object has it, and the server ignores it on a create.
    const { uid, resourceVersion = '1' } = live?.metadata ?? {};
    const sent = { ...object, metadata: { ...object.metadata, uid, resourceVersion } };
    const send = (): Promise<T> => this.services.client.apply<T>(cache.resource, sent, { manager, force }, signal);
    return this.#unlessStale(cache, object.metadata, live, () => cache.write(object.metadata, send));
  }

  patch<T extends KubeObject>(cache: Cache<T>, read: T, operations: JsonPatch, subresource?: 'status'): Promise<T> {
    const live = this.latest(read);
    const { metadata } = live;
    // Use `replace` rather than `test`, so that a stale resourceVersion gives a 409.
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      ...operations,
    ];
    const options = { manager: this.manager, subresource };
    const send = (): Promise<T> => this.services.client.patch<T>(cache.resource, metadata, patch, options, this.signal);
    return this.#unlessStale(cache, metadata, live, () => cache.write(metadata, send));
  }

  /** Deletes exactly this version of the object. It is returned while a finalizer holds it. */
  remove<T extends KubeObject>(cache: Cache<T>, read: T, signal = this.signal): Promise<T | undefined> {
    const live = this.latest(read);
    const { uid = '', resourceVersion } = live.metadata;
    const send = (): Promise<T | undefined> =>
      this.services.client.delete<T>(cache.resource, live.metadata, { uid, resourceVersion }, signal);
    return this.#unlessStale(cache, live.metadata, live, () => cache.remove(live, send));
  }

  async #unlessStale<T extends KubeObject, R extends T | undefined>(
    cache: Cache<T>,
    ref: Ref,
    read: T | undefined,
    write: () => Promise<R>,
  ): Promise<R> {
    try {
      const written = await write();
      if (read && written && versionKey(read) !== versionKey(written)) this.#successors.set(versionKey(read), written);
      return written;
    } catch (error) {
      // The server finds conflicts before it checks the version, so on a create they too mean that the object exists.
      if (!isApiError(error, 404, 409) || (error.fieldConflict && read)) throw error;
      const live = await cache.refresh(ref, this.context.signal);
      if (live?.metadata.resourceVersion === read?.metadata.resourceVersion) throw error;
      throw new Changed(live);
    }
  }
}

const versionKey = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`;

/** A write found another version of its object. The error carries it, since caches drop unlabelled objects. */
export class Changed extends Stale {
  readonly live: KubeObject | undefined;

  constructor(live: KubeObject | undefined) {
    super();
    this.live = live;
  }
}

/** The engine's view of the caches. It reads them as they are when it is asked, so it shows a reconcile's own writes. */
export function snapshotOf(services: Services, { kind }: Pick<Owner, 'kind'>, now: number): Snapshot {
  const { caches, budgets, rollout, slowKinds, unnoted, discovery } = services;
  const backoff = slowKinds.get(kind);
  return {
    ...lookupsIn({
      get: (type, ref) => caches.of(type, ref)?.get(ref),
      indexed: (type, index, value) => caches.allOf(type).flatMap((cache) => cache.refs(index, value)),
    }),
    now,
    platform: services.platform,
    source: 'cluster',
    request: ({ kind, team, name }) => {
      const request = caches.requests.get(kind)?.get({ namespace: team, name });
      return request && { ...request, spec: request.spec ?? {} };
    },
    usage: (owner, namespace) => budgets.usage(owner, namespace),
    unreadable(type): Unreadable | undefined {
      const all = caches.allOf(type);
      const cache = all.find(({ state }) => state.type !== 'synced') ?? all[0];
      if (!cache) return { cause: 'unwatched' };
      const { state, stale, unserved } = cache;
      if (state.type !== 'failed') return state.type === 'syncing' ? { cause: 'syncing' } : undefined;
      return { cause: unserved ? 'unserved' : stale ? 'stale' : 'failed', problem: problemOf(state.error) };
    },
    lags: (type) => !caches.of(type)?.watching,
    hasStatus: (type) => discovery.known(type.apiVersion, type.kind)?.hasStatus ?? false,
    hasUnnotedRemovals: (key) => unnoted.has(key),
    waves: rollout,
    backoff: backoff && backoff.until > now ? backoff : undefined,
  };
}
