import type { Cancel, Clock } from '../../kube/clock.ts';
import type { Logger } from '../../kube/log.ts';
import { higher, type Item } from './queue.ts';

export interface ReconcileContext {
  /** Aborts when the loop stops. */
  readonly signal: AbortSignal;
  /** Aborts with `signal`, and also when a removal waits for this key and the reconcile has run for a second. */
  readonly preempted: AbortSignal;
  /** Whether the key was enqueued again since the reconcile began. */
  superseded(): boolean;
  /** Its lines carry the key and an id for this reconcile. */
  readonly log: Logger;
  /** Counts the time of `work` in the metric `berth_recovery_verify_seconds`, rather than in the one for acting. */
  time<T>(phase: 'verify', work: () => Promise<T>): Promise<T>;
}

const PREEMPT_AFTER_MS = 1000;

/** One running reconcile. Most reconciles use neither their logger nor `preempted`, so both are made on demand. */
export class RunningReconcile implements ReconcileContext {
  readonly item: Item;
  readonly signal: AbortSignal;
  readonly startedAt: number;
  /** What was enqueued for the key meanwhile. */
  next?: Item;
  verifyMs?: number;
  readonly #clock: Clock;
  readonly #parentLog: Logger;
  readonly #preemption = new AbortController();
  #cancelPreemption?: Cancel;
  #log?: Logger;
  #verifying = 0;
  #verifyingSince = 0;

  constructor(item: Item, signal: AbortSignal, clock: Clock, log: Logger) {
    this.item = item;
    this.signal = signal;
    this.startedAt = clock.elapsed();
    this.#clock = clock;
    this.#parentLog = log;
  }

  get preempted(): AbortSignal {
    return this.#preemption.signal;
  }

  get log(): Logger {
    this.#log ??= this.#parentLog.child({ key: this.item.key, pass: crypto.randomUUID().slice(0, 8) });
    return this.#log;
  }

  readonly superseded = (): boolean => this.next !== undefined;

  readonly time = async <T>(_phase: 'verify', work: () => Promise<T>): Promise<T> => {
    // Work that overlaps is counted once.
    if (this.#verifying++ === 0) this.#verifyingSince = this.#clock.elapsed();
    try {
      return await work();
    } finally {
      if (--this.#verifying === 0) this.verifyMs = (this.verifyMs ?? 0) + this.#clock.elapsed() - this.#verifyingSince;
    }
  };

  /** Marks the key to run again. Returns whether it was not yet marked, or its priority rose. */
  follow(item: Item): boolean {
    const { next } = this;
    const news = !next || higher(next.priority, item.priority) !== next.priority;
    this.next = { ...(news ? item : next), cause: item.cause ?? next?.cause };
    if (!news) return false;
    if (item.priority === 'removal') {
      const left = this.startedAt + PREEMPT_AFTER_MS - this.#clock.elapsed();
      this.#cancelPreemption = this.#clock.after(left, () => this.preempt());
    }
    return true;
  }

  preempt(reason?: unknown): void {
    this.#preemption.abort(reason);
  }

  finish(): void {
    this.#cancelPreemption?.();
  }
}
