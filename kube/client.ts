import type { KubeObject, Ref, Resource } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { ApiError, type Call, ignoring, isApiError, NoAnswer, unanswered } from './errors.ts';
import { ListReader } from './list-reader.ts';
import type { Selection } from './paths.ts';
import { collectionPath, isAddressable, objectPath, query } from './paths.ts';
import { Throttle } from './throttle.ts';
import type { Answer } from './transport.ts';
import { type Exchange, Transport, type TransportOptions } from './transport.ts';
import { bodyOf, encode, eventOf, refusalOf, type WatchEvent } from './wire.ts';

export type ConnectOptions = TransportOptions;

export interface WriteOptions {
  readonly manager: string;
}

export interface ListOptions extends Selection {
  /** Asks the server to return only `metadata`. */
  readonly metadataOnly?: boolean;
}

export interface Page<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface WatchOptions<T> extends Selection {
  readonly resourceVersion: string;
  /** The server ends the watch after this long. A watch that stays silent for longer is treated as dead. */
  readonly timeoutSeconds: number;
  onOpen(): void;
  onEvent(event: WatchEvent<T>): void;
}

const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
const PAGE_SIZE = 500;
const TRIES_WHEN_THROTTLED = 4;
const WATCH_GRACE_MS = 5000;

/** Plain JSON to and from the API server. A call rejects with an ApiError, or with its signal's reason. */
export class KubeClient {
  readonly #transport: Transport;
  readonly #throttle = new Throttle();
  readonly #beforeWrite?: () => void;
  readonly #openWatches = new Set<Call>();

  private constructor(transport: Transport, beforeWrite?: () => void) {
    this.#transport = transport;
    this.#beforeWrite = beforeWrite;
  }

  /** Rejects with a KubeconfigError if there is no usable kubeconfig. */
  static async connect(options: ConnectOptions = {}): Promise<KubeClient> {
    return new KubeClient(await Transport.open(options));
  }

  get server(): string {
    return this.#transport.target.cluster.server;
  }

  /** The namespace that the kubeconfig's context names. */
  get namespace(): string | undefined {
    return this.#transport.target.namespace;
  }

  /** Whether any watch is open, which shows that the server as a whole works. */
  get watching(): boolean {
    return this.#openWatches.size > 0;
  }

  /** Returns a client on the same connections that checks `mayWrite` immediately before it sends each write. */
  fenced(mayWrite: () => boolean): KubeClient {
    return new KubeClient(this.#transport, () => {
      if (!mayWrite()) throw new NoAnswer('not sent, since this replica does not hold the lease');
    });
  }

  close(): void {
    this.#transport.close();
  }

  get<T extends KubeObject>(resource: Resource, ref: Ref, signal: AbortSignal): Promise<T | undefined> {
    const exchange: Exchange = { method: 'GET', path: objectPath(resource, ref) };
    return this.#call<T>({ verb: 'get', resource, ref }, exchange, undefined, signal).catch(ignoring(404));
  }

  /** Reads a non-resource path, such as `/version`. `kind` names it in errors. */
  read<T>(kind: string, path: string, signal: AbortSignal): Promise<T | undefined> {
    const call: Call = { verb: 'get', resource: { apiVersion: '', kind, plural: path } };
    return this.#call<T>(call, { method: 'GET', path }, undefined, signal).catch(ignoring(404));
  }

  async list<T extends KubeObject, R = T>(
    resource: Resource,
    selection: ListOptions,
    signal: AbortSignal,
    project?: (item: T) => R | undefined,
  ): Promise<R[]> {
    const pages = await Array.fromAsync(this.pages(resource, selection, signal, project));
    return pages.flatMap(({ items }) => items);
  }

  /** One consistent list, a page at a time. Of each item, only what `project` returns is held in memory. */
  async *pages<T extends KubeObject, R = T>(
    resource: Resource,
    { namespace, labelSelector, fieldSelector, metadataOnly }: ListOptions,
    signal: AbortSignal,
    project = (item: T): R | undefined => item as unknown as R,
  ): AsyncGenerator<Page<R>> {
    type List = { items?: unknown; metadata?: { resourceVersion?: string; continue?: string } };
    const call: Call = { verb: 'list', resource };
    const { apiVersion, kind } = resource;
    const accept = metadataOnly ? METADATA_LIST : undefined;
    let next: string | undefined;
    do {
      const path =
        collectionPath(resource, namespace) + query({ labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next });
      const kept: R[] = [];
      const reader = new ListReader((item) => {
        // Watch events put `kind` and `apiVersion` first. Match that, so that equal objects give equal JSON.
        const projected = project(Object.assign({ kind, apiVersion }, item, { kind, apiVersion }) as T);
        if (projected !== undefined) kept.push(projected);
      });
      const exchange: Exchange = { method: 'GET', path, accept, onData: (piece) => reader.push(piece) };
      const { items, metadata } = await this.#call<List>(call, exchange, undefined, signal, reader);
      // A 200 from a proxy or a login page must not be mistaken for an empty list.
      if (items === undefined || !metadata) throw new ApiError(call, 0, { silence: 'the answer is not a list' });
      yield { items: kept, resourceVersion: metadata.resourceVersion ?? '' };
      next = metadata.continue;
    } while (next);
  }

  /** Resolves when the server ends the watch. An error inside the stream, such as a 410, rejects like any other. */
  async watch<T extends KubeObject>(resource: Resource, options: WatchOptions<T>, signal: AbortSignal): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, timeoutSeconds } = options;
    const call: Call = { verb: 'watch', resource };
    const parameters = { labelSelector, fieldSelector, resourceVersion, timeoutSeconds, allowWatchBookmarks: true };
    const path = collectionPath(resource, namespace) + query({ watch: true, ...parameters });
    let unfinished = '';
    const onData = (piece: string) => {
      if (piece === '') {
        this.#openWatches.add(call);
        options.onOpen();
      }
      const lines = piece.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      for (const line of lines) if (line) options.onEvent(eventOf<T>(call, line));
    };
    const deadlineMs = timeoutSeconds * 1000 + WATCH_GRACE_MS;
    const answer = await this.#send(call, { method: 'GET', path, deadlineMs, onData }, signal).finally(() =>
      this.#openWatches.delete(call),
    );
    if (answer.status !== 200) throw refusalOf(call, answer);
  }

  create<T extends KubeObject>(
    resource: Resource,
    object: { readonly metadata?: Partial<KubeObject['metadata']>; readonly [field: string]: unknown },
    { manager }: WriteOptions,
    signal: AbortSignal,
  ): Promise<T> {
    const { name, namespace } = object.metadata ?? {};
    const path = collectionPath(resource, namespace) + writeQuery(manager);
    const call: Call = { verb: 'create', resource, ref: name ? { name, namespace } : undefined };
    return this.#call(call, { method: 'POST', path }, object, signal);
  }

  apply<T extends KubeObject>(
    resource: Resource,
    object: KubeObject,
    { manager, force }: WriteOptions & { readonly force?: boolean },
    signal: AbortSignal,
  ): Promise<T> {
    const ref = object.metadata;
    const path = objectPath(resource, ref) + writeQuery(manager, force);
    const exchange: Exchange = { method: 'PATCH', path, contentType: 'application/apply-patch+yaml' };
    return this.#call({ verb: 'apply', resource, ref }, exchange, object, signal);
  }

  /** An array is sent as a JSON Patch, an object as a merge patch. */
  patch<T extends KubeObject>(
    resource: Resource,
    ref: Ref,
    patch: object,
    { manager, subresource }: WriteOptions & { readonly subresource?: string },
    signal: AbortSignal,
  ): Promise<T> {
    const path = `${objectPath(resource, ref)}${subresource ? `/${subresource}` : ''}${writeQuery(manager)}`;
    const contentType = `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`;
    return this.#call({ verb: 'patch', resource, ref }, { method: 'PATCH', path, contentType }, patch, signal);
  }

  /** Resolves to the object if finalizers hold it, and to undefined if it is gone. */
  async delete<T extends KubeObject>(
    resource: Resource,
    ref: Ref,
    { uid, resourceVersion }: { readonly uid: string | undefined; readonly resourceVersion?: string },
    signal: AbortSignal,
  ): Promise<T | undefined> {
    const options = { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } };
    const exchange: Exchange = { method: 'DELETE', path: objectPath(resource, ref) };
    const answer = await this.#call<T>({ verb: 'delete', resource, ref }, exchange, options, signal).catch(
      ignoring(404),
    );
    return answer?.metadata?.deletionTimestamp && !isFinalized(answer) ? answer : undefined;
  }

  /** Deletes a pod as far as its disruption budget allows. If that does not, it rejects with a 409. */
  async evict({ name, namespace, uid }: Ref & { readonly uid?: string }, signal: AbortSignal): Promise<void> {
    const [resource, ref] = [
      { apiVersion: 'v1', kind: 'Pod', plural: 'pods' },
      { name, namespace },
    ];
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: ref,
      deleteOptions: { preconditions: { uid } },
    };
    const exchange: Exchange = { method: 'POST', path: `${objectPath(resource, ref)}/eviction` };
    await this.#call({ verb: 'delete', resource, ref }, exchange, eviction, signal);
  }

  /** With a `reader`, a successful response is streamed through it, and the result is the list without its items. */
  async #call<T>(call: Call, exchange: Exchange, sent: unknown, signal: AbortSignal, reader?: ListReader): Promise<T> {
    if (call.ref && !isAddressable(call.ref)) throw new ApiError(call, 400, { fields: ['metadata.name'] });
    const whole = sent === undefined ? exchange : { ...exchange, body: encode(sent), beforeSend: this.#beforeWrite };
    for (let tries = 1; ; tries++) {
      await this.#throttle.enter(call.resource.plural, signal);
      try {
        const answer = await this.#send(call, whole, signal);
        const body = bodyOf<T>(call, { ...answer, text: reader?.envelope || answer.text }, sent);
        this.#throttle.accepted();
        return body;
      } catch (error) {
        if (!isApiError(error, 429)) throw error;
        this.#slowDown(error);
        if (tries === TRIES_WHEN_THROTTLED) throw error;
      } finally {
        this.#throttle.leave();
      }
    }
  }

  #slowDown({ verb, resource, retryAfterMs }: ApiError): void {
    this.#throttle.pause(resource.plural, retryAfterMs);
    // A kind with broken storage answers every list with a 429, which does not mean that the server is overloaded.
    if (verb !== 'list') this.#throttle.overloaded(retryAfterMs);
  }

  async #send(call: Call, exchange: Exchange, signal: AbortSignal): Promise<Answer> {
    try {
      return await this.#transport.send(exchange, signal);
    } catch (error) {
      signal.throwIfAborted();
      throw isApiError(error) ? error : unanswered(call, error);
    }
  }
}

/** Whether this is an object's final state: it was being deleted, and no finalizer remains. */
export function isFinalized(object: KubeObject): boolean {
  return (
    valueAt(object, ['metadata', 'deletionGracePeriodSeconds']) === 0 &&
    !object.metadata.finalizers?.length &&
    !(object.kind === 'Namespace' && valueAt(object, ['spec', 'finalizers', 0]))
  );
}

/** Field validation parses each body a second time only to warn, and an apply refuses unknown fields anyway. */
function writeQuery(fieldManager: string, force?: boolean): string {
  return query({ fieldManager, force, fieldValidation: 'Ignore' });
}
