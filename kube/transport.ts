import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { type Cancel, type Channel, Connections, type Outgoing, type Receiver, TurnedAway } from './connections.ts';
import { Credentials, type Identity } from './credentials.ts';
import type { Certificates } from './dial.ts';
import { isApiError, NoAnswer } from './errors.ts';
import { type KubeconfigOptions, loadTarget, type Target } from './kubeconfig.ts';

export interface TransportOptions extends KubeconfigOptions {
  /** How long a call may go without receiving anything. Default: 20 s. */
  readonly deadlineMs?: number;
  /** Called after every attempt. `code` is 0 if no response came. */
  readonly onResponse?: (method: string, code: number, host: string) => void;
}

export interface Exchange {
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly accept?: string;
  readonly contentType?: string;
  readonly body?: string;
  readonly deadlineMs?: number;
  /** Runs at the last moment before sending, and throws to prevent it. */
  readonly beforeSend?: () => void;
  /** Streams the body of a 200 instead of collecting it in `text`. The first call has an empty string. */
  readonly onData?: (text: string) => void;
}

const DEADLINE_MS = 20_000;
const TRIES_WHEN_TURNED_AWAY = 10;

/** Authenticated HTTP to one API server, with a deadline on every wait. */
export class Transport {
  readonly target: Target;
  readonly #options: TransportOptions;
  readonly #credentials: Credentials;
  readonly #prefix: string;
  readonly #host: string;
  #connections?: Connections;
  #closed = false;

  private constructor(options: TransportOptions) {
    this.target = loadTarget(options);
    this.#options = options;
    this.#credentials = new Credentials(options, this.target);
    const { pathname, host } = new URL(this.target.cluster.server);
    this.#prefix = pathname.replace(/\/+$/, '');
    this.#host = host;
  }

  /** Reads the credentials, so that a bad kubeconfig fails here. The first call makes the connection. */
  static async open(options: TransportOptions): Promise<Transport> {
    const transport = new Transport(options);
    await transport.#credentials.current();
    return transport;
  }

  /** Retries only what the server cannot have acted on: once after a 401, and after a refused HTTP/2 stream. */
  async send(exchange: Exchange, signal: AbortSignal): Promise<Answer> {
    let reread = false;
    for (let tries = 1; ; tries++) {
      const identity = this.#credentials.current();
      try {
        const answer = await this.#attempt(exchange, identity, signal);
        if (answer.status !== 401 || reread) return answer;
        reread = true;
        this.#credentials.reject(identity);
      } catch (error) {
        if (!(error instanceof TurnedAway) || tries >= TRIES_WHEN_TURNED_AWAY) throw error;
      }
    }
  }

  close(): void {
    this.#closed = true;
    this.#connections?.destroy();
  }

  async #attempt(exchange: Exchange, identity: Promise<Identity>, signal: AbortSignal): Promise<Answer> {
    signal.throwIfAborted();
    const { onResponse, deadlineMs = DEADLINE_MS } = this.#options;
    const attempt = new Attempt(exchange.deadlineMs ?? deadlineMs, signal, exchange.onData);
    this.#start(attempt, exchange, identity).catch(attempt.fail);
    try {
      const answer = await attempt.outcome.promise;
      onResponse?.(exchange.method, answer.status, this.#host);
      return answer;
    } catch (error) {
      if (!signal.aborted) onResponse?.(exchange.method, isApiError(error) ? error.code : 0, this.#host);
      throw error;
    }
  }

  async #start(attempt: Attempt, exchange: Exchange, identity: Promise<Identity>): Promise<void> {
    const { method, path, body, accept = 'application/json', contentType = 'application/json' } = exchange;
    const { headers: credentials, certificates } = await identity;
    const headers: OutgoingHttpHeaders = { ...credentials, accept, 'user-agent': 'berth' };
    if (body !== undefined) headers['content-type'] = contentType;
    const connections = this.#connectionsFor(certificates);
    while (attempt.pending) {
      if (this.#closed) throw new NoAnswer('the client is closed');
      const channel = connections.channel();
      if (channel) {
        exchange.beforeSend?.();
        attempt.send(channel, { method, path: this.#prefix + path, headers, body });
        return;
      }
      await connections.grow();
    }
  }

  #connectionsFor(certificates: Certificates): Connections {
    if (!this.#connections?.uses(certificates)) {
      this.#connections?.retire();
      this.#connections = new Connections(this.target.cluster, certificates);
    }
    return this.#connections;
  }
}

export interface Answer {
  readonly status: number;
  readonly retryAfter?: string;
  readonly text: string;
}

/** One request and its answer. It fails when the signal aborts, or when nothing arrives for `deadlineMs`. */
class Attempt implements Receiver {
  readonly outcome = Promise.withResolvers<Answer>();
  pending = true;
  readonly #signal: AbortSignal;
  readonly #deadline: NodeJS.Timeout;
  readonly #onData?: (text: string) => void;
  #cancel?: Cancel;
  #text = '';

  constructor(deadlineMs: number, signal: AbortSignal, onData?: (text: string) => void) {
    this.#signal = signal;
    this.#onData = onData;
    this.#deadline = setTimeout(() => this.#end(new NoAnswer(`silent for ${deadlineMs / 1000} s`), true), deadlineMs);
    setMaxListeners(0, signal);
    signal.addEventListener('abort', this.#abort);
  }

  send(channel: Channel, outgoing: Outgoing): void {
    this.#cancel = channel(outgoing, this);
  }

  response(status: number, headers: IncomingHttpHeaders, body: Readable): void {
    this.#take(status, '');
    body.setEncoding('utf8').on('data', (piece: string) => this.#take(status, piece));
    body.on('end', () => {
      this.#finish();
      this.outcome.resolve({ status, retryAfter: headers['retry-after'], text: this.#text });
    });
  }

  readonly fail = (error: unknown): void => this.#end(error, false);

  readonly #abort = (): void => this.#end(this.#signal.reason, false);

  #take(status: number, piece: string): void {
    if (!this.pending) return;
    this.#deadline.refresh();
    try {
      if (this.#onData && status === 200) this.#onData(piece);
      else this.#text += piece;
    } catch (error) {
      this.fail(error);
    }
  }

  #end(error: unknown, suspect: boolean): void {
    if (!this.pending) return;
    this.#finish();
    this.outcome.reject(error);
    this.#cancel?.(suspect);
  }

  #finish(): void {
    this.pending = false;
    clearTimeout(this.#deadline);
    this.#signal.removeEventListener('abort', this.#abort);
  }
}
