import type { KubeObject, Resource } from '../apis/object.ts';
import type { KubeClient } from './client.ts';
import { backoff, sleep, systemClock } from './clock.ts';
import { ApiError, isApiError } from './errors.ts';
import type { Selection } from './paths.ts';
import type { WatchEvent } from './wire.ts';

export interface Sink<T> {
  /** Reads a whole list, and resolves to the version to watch from. */
  list(signal: AbortSignal): Promise<string>;
  event(event: WatchEvent<T>): void;
  /** A watch ended normally, so everything that happened before it began has been delivered. */
  caughtUp(): void;
  failed(error: unknown): void;
  /** This kind keeps failing while the server serves others, so what was delivered may be out of date. */
  stale(error: ApiError): void;
  /** A watch has stayed open for `STEADY_MS`. */
  working(): void;
}

const RETRY = { firstMs: 100, capMs: 10_000 };
/** A watch that ends sooner than this did not work, whatever its status. */
const STEADY_MS = 1000;
/** A server that has just started needs a few seconds for each kind, so a shorter failure is not reported. */
const STALE_AFTER_MS = 10_000;
/** The version is too old, the kind is gone, or the version is newer than a restored server's. */
const NEEDS_LIST = [410, 404, 504];

/**
 * Lists, then watches from the list's version, for ever. The server is asked to end each watch after about 30 s,
 * which proves the whole path alive even where a proxy answers pings or there are none.
 */
export class Watcher<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #resource: Resource;
  readonly #selection: Selection;
  readonly #sink: Sink<T>;
  #version?: string;
  #failures = 0;
  /** The last failure was a version that is too old. */
  #relisting = false;
  /** When this kind started failing while another kind's watch was open. */
  #failingAloneSince?: number;
  #pause?: AbortController;
  #heardAt = performance.now();
  /** Whether a watch is open now. Between a list and its watch, changes go unseen. */
  open = false;

  constructor(client: KubeClient, resource: Resource, selection: Selection, sink: Sink<T>) {
    this.#client = client;
    this.#resource = resource;
    this.#selection = selection;
    this.#sink = sink;
  }

  /** How long ago the watch last proved to be working. This stays under 36 s while all is well. */
  get silentMs(): number {
    return performance.now() - this.#heardAt;
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', this.retryNow);
    while (!signal.aborted) {
      const wait = await this.#round(signal).catch((error) => (signal.aborted ? 0 : this.#fail(error)));
      this.#pause = new AbortController();
      if (wait > 0 && !signal.aborted) await sleep(systemClock, wait, this.#pause.signal).catch(() => {});
    }
    signal.removeEventListener('abort', this.retryNow);
  }

  /** Retries at once. The server may still be starting, so the backoff is reset too. */
  readonly retryNow = (): void => {
    this.#failures = 0;
    this.#pause?.abort();
  };

  /** Resolves to the time to wait before the next round. */
  async #round(signal: AbortSignal): Promise<number> {
    if (this.#version === undefined) {
      this.#version = await this.#sink.list(signal);
      this.#heardAt = performance.now();
    }
    let steady = false;
    let steadying: NodeJS.Timeout | undefined;
    const onOpen = () => {
      this.open = true;
      steadying ??= setTimeout(() => {
        steady = true;
        this.#failures = 0;
        this.#failingAloneSince = undefined;
        this.#heardAt = performance.now();
        this.#sink.working();
      }, STEADY_MS);
    };
    const onEvent = (event: WatchEvent<T>) => {
      this.#sink.event(event);
      this.#version = event.object.metadata.resourceVersion;
      this.#heardAt = performance.now();
    };
    const timeoutSeconds = 25 + Math.floor(Math.random() * 10);
    const options = { ...this.#selection, resourceVersion: this.#version, timeoutSeconds, onOpen, onEvent };
    await this.#client.watch<T>(this.#resource, options, signal).finally(() => {
      this.open = false;
      clearTimeout(steadying);
    });
    if (!steady) {
      this.#judge(new ApiError({ verb: 'watch', resource: this.#resource }, 0, { silence: 'it ends at once' }));
      return backoff(RETRY, this.#failures++);
    }
    this.#heardAt = performance.now();
    this.#sink.caughtUp();
    return 0;
  }

  #fail(error: unknown): number {
    if (isApiError(error, ...NEEDS_LIST)) this.#version = undefined;
    // A restarted server answers 410. It is reachable again, so reset the backoff that built up during the outage.
    if (isApiError(error, 410) && !this.#relisting) this.#failures = 0;
    this.#relisting = isApiError(error, 410);
    this.#sink.failed(error);
    if (isApiError(error)) this.#judge(error);
    return Math.max(backoff(RETRY, this.#failures++), (isApiError(error) && error.retryAfterMs) || 0);
  }

  /** A kind is stale only if others work. Otherwise every status would need rewriting after a server outage. */
  #judge(error: ApiError): void {
    const now = performance.now();
    this.#failingAloneSince = this.#client.watching ? (this.#failingAloneSince ?? now) : undefined;
    if (now - (this.#failingAloneSince ?? now) >= STALE_AFTER_MS) this.#sink.stale(error);
  }
}
