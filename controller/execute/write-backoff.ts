import type { Problem } from '../../apis/reasons.ts';
import type { Clock } from '../../kube/clock.ts';
import { backoff, type Pace } from '../../kube/clock.ts';

interface Entry {
  /** A digest of what the write was meant to store. A write with different content skips the backoff. */
  readonly intent: string;
  readonly count: number;
  readonly at: number;
  readonly notBefore: number;
  readonly problem: Problem;
}

const FORGET_AFTER_MS = 300_000;

/** Spaces out writes that keep being undone, so that Berth and another controller or a webhook cannot spin. */
export class WriteBackoff {
  readonly #clock: Clock;
  readonly #pace: Pace;
  readonly #free: number;
  /** Oldest first. */
  readonly #entries = new Map<string, Entry>();

  /** The first `free` writes to an object are followed by no pause. */
  constructor(clock: Clock, pace: Pace, free: number) {
    this.#clock = clock;
    this.#pace = pace;
    this.#free = free;
  }

  has(key: string): boolean {
    return this.#entries.has(key);
  }

  /** Set if the same write must wait. */
  pause(key: string, intent: string): Pick<Entry, 'notBefore' | 'problem'> | undefined {
    const entry = this.#entries.get(key);
    return entry?.intent === intent && entry.notBefore > this.#clock.now() ? entry : undefined;
  }

  /** Counts a write, and returns when the next one may be made. `problem` is what to report until then. */
  note(key: string, intent: string, problem: Problem): number {
    const at = this.#clock.now();
    for (const [old, entry] of this.#entries) {
      if (entry.at > at - FORGET_AFTER_MS) break;
      this.#entries.delete(old);
    }
    const count = (this.#entries.get(key)?.count ?? 0) + 1;
    const notBefore = count > this.#free ? at + backoff(this.#pace, count - this.#free - 1) : at;
    this.#entries.delete(key);
    this.#entries.set(key, { intent, count, at, notBefore, problem });
    return notBefore;
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }
}
