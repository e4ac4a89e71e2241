import { once } from 'node:events';
import { at, backoff, type Cancel, type Clock, type Pace } from '../../kube/clock.ts';
import { describeError, type Logger } from '../../kube/log.ts';
import type { LoopMetrics, Metrics } from './metrics.ts';
import { EDIT_SHARE, type Item, type Priority, Queue } from './queue.ts';
import { type ReconcileContext, RunningReconcile } from './reconcile.ts';

export type { Priority, ReconcileContext };

/** Asks for another reconcile at a time of day, in milliseconds since the epoch. */
export interface Wake {
  readonly at: number;
  readonly priority: Priority;
}

/** Each outcome replaces the key's earlier wake. A retry keeps the priority of its reconcile, unless it names one. */
export type Outcome =
  | { readonly type: 'done'; readonly wake?: Wake }
  | {
      readonly type: 'retry';
      readonly pace: 'now' | 'backoff' | 'slow';
      readonly priority?: Priority;
      readonly wake?: Wake;
    };

export interface LoopOptions {
  readonly name: string;
  readonly reconcile: (key: string, context: ReconcileContext) => Promise<Outcome>;
  /** Groups take turns, so that one's backlog does not hold up another. */
  readonly groupOf: (key: string) => string;
  /** Reconciles at a time, not counting those reserved for removals. Default: 16. */
  readonly concurrency?: number;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Logger;
}

interface Retry {
  /** Counted separately, so that each kind of backoff starts from its shortest delay. */
  readonly failures: { quick: number; slow: number };
  readonly priority: Priority;
  readonly cancel: Cancel;
}

const RESERVED_FOR_REMOVALS = 4;
const IMMEDIATE_RETRIES = 2;
const BACKOFF: Pace = { firstMs: 100, capMs: 30_000 };
const SLOW: Pace = { firstMs: 2000, capMs: 60_000 };

/** Runs reconciles over keys: one at a time for a key, again if it was enqueued meanwhile, and never giving up. */
export class Loop {
  readonly name: string;
  readonly concurrency: number;
  readonly queue: Queue;
  readonly #options: LoopOptions;
  readonly #log: Logger;
  readonly #metrics: LoopMetrics;
  readonly #running = new Map<string, RunningReconcile>();
  readonly #retries = new Map<string, Retry>();
  readonly #wakes = new Map<string, { wake: Wake; cancel: Cancel }>();
  #signal?: AbortSignal;
  #firstRunAt?: number;
  #dispatching = false;
  #onDrained?: () => void;

  constructor(options: LoopOptions) {
    this.name = options.name;
    this.concurrency = options.concurrency ?? 16;
    this.queue = new Queue(options.groupOf);
    this.#options = options;
    this.#log = options.log.child({ controller: options.name });
    this.#metrics = options.metrics.track(this);
  }

  /** How long each running reconcile has taken so far. */
  get runningMs(): number[] {
    const now = this.#options.clock.elapsed();
    return Array.from(this.#running.values(), ({ startedAt }) => now - startedAt);
  }

  /**
   * `occurredAt` is when the change happened, in milliseconds since the epoch, where that is known. `cause` names the
   * kind of change: causes take turns, so that many changes of one kind do not hold up a change of another.
   */
  enqueue(key: string, priority: Priority, occurredAt?: number, cause?: string): void {
    const { clock } = this.#options;
    const item = { key, priority, since: clock.elapsed(), cause };
    const added = this.#running.get(key)?.follow(item) ?? this.queue.add(item);
    if (!added) return;
    this.#metrics.added(priority, occurredAt === undefined ? undefined : clock.now() - occurredAt);
    this.#dispatchSoon();
  }

  /** Resolves when `signal` has aborted and the last reconcile has ended. Unfinished work and wakes keep for the next run. */
  async run(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#signal = signal;
    this.#firstRunAt ??= this.#options.clock.elapsed();
    for (const [key, { wake }] of [...this.#wakes]) this.#setWake(key, wake);
    this.#dispatchSoon();
    await once(signal, 'abort');
    for (const reconcile of this.#running.values()) reconcile.preempt(signal.reason);
    if (this.#running.size > 0) {
      await new Promise<void>((resolve) => {
        this.#onDrained = resolve;
      });
    }
    for (const { cancel } of this.#wakes.values()) cancel();
    for (const [key, { priority, cancel }] of this.#retries) {
      cancel();
      this.enqueue(key, priority);
    }
    this.#retries.clear();
  }

  // Reconciles start from the event loop, so that a long queue of cheap ones cannot starve the watches or the lease.
  #dispatchSoon(): void {
    if (this.#dispatching || !this.#signal || this.#signal.aborted) return;
    this.#dispatching = true;
    this.#options.clock.after(0, () => {
      this.#dispatching = false;
      const signal = this.#signal;
      while (signal && !signal.aborted) {
        const item = this.#take();
        if (!item) return;
        void this.#work(item, signal);
      }
    });
  }

  #take(): Item | undefined {
    if (this.#running.size >= this.concurrency + RESERVED_FOR_REMOVALS) return undefined;
    // Edits that overtake removals get only their share of the workers, in case they are slow.
    const others = this.#running
      .values()
      .filter(({ item }) => item.priority !== 'removal')
      .toArray().length;
    const overtaking = others < this.concurrency / EDIT_SHARE ? this.queue.takeOvertakingEdit() : undefined;
    const urgent = overtaking ?? this.queue.take('removal');
    if (urgent || this.#running.size >= this.concurrency) return urgent;
    return this.queue.take('edit') ?? this.queue.take('backlog');
  }

  async #work(item: Item, signal: AbortSignal): Promise<void> {
    const { key, priority } = item;
    const reconcile = new RunningReconcile(item, signal, this.#options.clock, this.#log);
    this.#running.set(key, reconcile);
    this.#retries.get(key)?.cancel();
    // Time queued on a standby does not count as waiting, because another replica was serving the key.
    this.#metrics.started(priority, reconcile.startedAt - Math.max(item.since, this.#firstRunAt ?? 0));
    const outcome = await this.#attempt(reconcile);
    reconcile.finish();
    this.#running.delete(key);
    const ms = this.#options.clock.elapsed() - reconcile.startedAt;
    this.#metrics.finished(priority, resultOf(outcome), ms, reconcile.verifyMs);
    if (this.#log.isLevelEnabled('debug'))
      reconcile.log.debug({ priority, outcome, ms: Math.round(ms) }, 'reconcile ended');

    if (reconcile.next) this.queue.add(reconcile.next);
    if (signal.aborted) {
      this.queue.add(item);
      if (this.#running.size === 0) this.#onDrained?.();
    } else {
      // A reconcile that threw returned no wake time, so the earlier one is kept.
      if (outcome) this.#schedule(item, outcome);
      else this.#retry(item, priority, 'backoff');
      this.#dispatchSoon();
    }
  }

  /** Resolves to undefined if the reconcile threw. */
  async #attempt(reconcile: RunningReconcile): Promise<Outcome | undefined> {
    try {
      return await this.#options.reconcile(reconcile.item.key, reconcile);
    } catch (error) {
      if (reconcile.preempted.aborted && error === reconcile.preempted.reason) return undefined;
      if (!reconcile.signal.aborted) reconcile.log.error(describeError(error), 'reconcile failed');
      return undefined;
    }
  }

  #schedule(item: Item, outcome: Outcome): void {
    const { key, priority } = item;
    const { wake } = outcome;
    const overdue = wake && wake.at <= this.#options.clock.now();
    this.#setWake(key, overdue ? undefined : wake);
    // An overdue wake is scheduled as a retry, so that backoff prevents a hot loop.
    if (overdue) this.#retry(item, wake.priority, 'now');
    else if (outcome.type === 'retry') this.#retry(item, outcome.priority ?? priority, outcome.pace);
    else this.#retries.delete(key);
  }

  #retry({ key, cause }: Item, priority: Priority, pace: 'now' | 'backoff' | 'slow'): void {
    const failures = this.#retries.get(key)?.failures ?? { quick: 0, slow: 0 };
    const earlier = failures[pace === 'slow' ? 'slow' : 'quick']++;
    const immediate = pace === 'now' && earlier < IMMEDIATE_RETRIES;
    const delay = immediate ? 0 : backoff(pace === 'slow' ? SLOW : BACKOFF, earlier);
    const cancel = this.#options.clock.after(delay, () => this.enqueue(key, priority, undefined, cause));
    this.#retries.set(key, { failures, priority, cancel });
    this.#metrics.retried();
  }

  #setWake(key: string, wake: Wake | undefined): void {
    this.#wakes.get(key)?.cancel();
    this.#wakes.delete(key);
    if (!wake || !Number.isFinite(wake.at)) return;
    const cancel = at(this.#options.clock, wake.at, () => {
      this.#wakes.delete(key);
      this.enqueue(key, wake.priority, wake.at, 'deadline');
    });
    this.#wakes.set(key, { wake, cancel });
  }
}

function resultOf(outcome: Outcome | undefined): 'success' | 'requeue_after' | 'requeue' | 'error' {
  if (outcome?.type === 'done') return outcome.wake ? 'requeue_after' : 'success';
  return outcome?.pace === 'now' ? 'requeue' : 'error';
}
