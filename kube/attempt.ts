import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import type { Cancel, Channel, Outgoing, Receiver } from './connections.ts';
import { NoAnswer } from './errors.ts';

export interface Answer {
  readonly status: number;
  readonly retryAfter?: string;
  readonly text: string;
}

/** One request and its answer. It fails when the signal aborts, or when nothing arrives for `deadlineMs`. */
export class Attempt implements Receiver {
  readonly answer: Promise<Answer>;
  readonly #signal: AbortSignal;
  readonly #deadline: NodeJS.Timeout;
  readonly #onData?: (text: string) => void;
  #settlers?: { resolve(answer: Answer): void; reject(error: unknown): void };
  #cancel?: Cancel;
  #text = '';

  constructor(deadlineMs: number, signal: AbortSignal, onData?: (text: string) => void) {
    this.answer = new Promise((resolve, reject) => {
      this.#settlers = { resolve, reject };
    });
    this.#signal = signal;
    this.#onData = onData;
    this.#deadline = setTimeout(() => this.#end(new NoAnswer(`silent for ${deadlineMs / 1000} s`), true), deadlineMs);
    setMaxListeners(0, signal);
    signal.addEventListener('abort', this.#abort);
  }

  get pending(): boolean {
    return this.#settlers !== undefined;
  }

  send(channel: Channel, outgoing: Outgoing): void {
    this.#cancel = channel(outgoing, this);
  }

  response(status: number, headers: IncomingHttpHeaders, body: Readable): void {
    this.#take(status, '');
    body.setEncoding('utf8').on('data', (piece: string) => this.#take(status, piece));
    body.on('end', () => this.#settle()?.resolve({ status, retryAfter: headers['retry-after'], text: this.#text }));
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
    this.#settle()?.reject(error);
    this.#cancel?.(suspect);
  }

  #settle() {
    const settlers = this.#settlers;
    this.#settlers = undefined;
    clearTimeout(this.#deadline);
    this.#signal.removeEventListener('abort', this.#abort);
    return settlers;
  }
}
