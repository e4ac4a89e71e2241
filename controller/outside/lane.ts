import { digest } from '../../apis/digest.ts';
import { parseOwnerKey } from '../../apis/marks.ts';
import type { OutsideCall, OutsideSystem } from '../../compositions/outside.ts';
import { backoff, type Pace } from '../runtime/backoff.ts';
import type { Clock } from '../runtime/clock.ts';
import { Queue } from '../runtime/queue.ts';
import type { Answer, Failure, Job } from './jobs.ts';

const RETRY: Pace = { firstMs: 250, capMs: 15_000 };
/** An outside system has no watch, so what is changed there is found by asking again. */
const RECHECK: Pace = { firstMs: 600_000, capMs: 600_000 };

/** One resource. `job` is the latest that a pass asked for, and `answer` is to that job. */
interface Slot {
  job: Job;
  answer?: Answer & { readonly askAgainAt: number };
  failures: number;
  running: boolean;
}

interface Outage {
  readonly failure: Failure;
  readonly credentials: string;
  readonly until: number;
  readonly failures: number;
}

/** It starts with the owner's key, so that it names the team in the same place. */
const keyOf = ({ owner, call }: Job): string => `${owner}/${call.id}`;

const sameJob = (one: Job, other: Job): boolean => one.goal === other.goal && digest(one.call) === digest(other.call);

/** One system's queue, deadline and backoff. A resource has one job at a time. A restart only makes each ask again. */
export class Lane {
  readonly #slots = new Map<string, Map<string, Slot>>();
  readonly #queue = new Queue((key) => parseOwnerKey(key).team);
  readonly #queued = new Map<string, Slot>();
  #workers = 0;
  #outage?: Outage;
  readonly #system: OutsideSystem;
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;

  constructor(system: OutsideSystem, clock: Clock, wake: (key: string) => void) {
    this.#system = system;
    this.#clock = clock;
    this.#wake = wake;
  }

  poll(job: Job): Answer | undefined {
    const owned = this.#slots.get(job.owner) ?? new Map<string, Slot>();
    const slot = owned.get(job.call.id) ?? { job, failures: 0, running: false };
    this.#slots.set(job.owner, owned.set(job.call.id, slot));
    // A job that still waits is replaced, so that a deletion which was taken back is never carried out.
    if (!sameJob(slot.job, job)) Object.assign(slot, { answer: undefined, failures: 0 });
    slot.job = job;
    const { answer } = slot;
    if (answer && answer.askAgainAt > this.#clock.now()) return answer;
    if (!slot.running) this.#enqueue(slot);
    return answer && { failure: answer.failure };
  }

  forget(owner?: string): void {
    for (const key of owner === undefined ? this.#slots.keys() : [owner]) {
      const slots = [...(this.#slots.get(key)?.values() ?? [])];
      for (const slot of slots) {
        this.#dequeue(slot);
        slot.answer = undefined;
      }
      if (!slots.some(({ running }) => running)) this.#slots.delete(key);
    }
  }

  #enqueue(slot: Slot): void {
    const { job, answer } = slot;
    // Asking again about what was in order is routine, and waits for everything else.
    const ordinary = answer && !answer.failure ? 'backlog' : 'edit';
    this.#queue.add({ key: keyOf(job), priority: job.urgent ? 'removal' : ordinary, since: this.#clock.elapsed() });
    this.#queued.set(keyOf(job), slot);
    if (this.#workers < this.#system.concurrency) void this.#work();
  }

  #dequeue({ job }: Slot): void {
    this.#queue.delete(keyOf(job));
    this.#queued.delete(keyOf(job));
  }

  async #work(): Promise<void> {
    this.#workers++;
    const queue = this.#queue;
    for (;;) {
      const item = queue.takeOvertakingEdit() ?? queue.take('removal') ?? queue.take('edit') ?? queue.take('backlog');
      const slot = item && this.#queued.get(item.key);
      if (!slot) break;
      this.#dequeue(slot);
      await this.#run(slot);
    }
    this.#workers--;
  }

  async #run(slot: Slot): Promise<void> {
    const { job } = slot;
    slot.running = true;
    const failure = this.#outageFor(job)?.failure ?? (await this.#attempt(job));
    slot.running = false;
    if (sameJob(slot.job, job) && !job.signal.aborted) {
      const pause = failure ? backoff(RETRY, slot.failures) : backoff(RECHECK, 0);
      slot.failures = failure ? slot.failures + 1 : 0;
      slot.answer = { failure, askAgainAt: Math.max(this.#clock.now() + pause, this.#outageFor(job)?.until ?? 0) };
    }
    this.#wake(job.owner);
  }

  /** Mended credentials are tried at once. */
  #outageFor({ call }: Job): Outage | undefined {
    const outage = this.#outage;
    return outage && outage.until > this.#clock.now() && outage.credentials === digest(call.credentials)
      ? outage
      : undefined;
  }

  async #attempt(job: Job): Promise<Failure | undefined> {
    const failures = this.#outage?.failures ?? 0;
    let answered = false;
    try {
      return await this.#withinDeadline(job, async (call) => {
        const found = await this.#system.find(call);
        call.signal.throwIfAborted();
        answered = true;
        this.#outage = undefined;
        if (!sameJob(this.#slots.get(job.owner)?.get(call.id)?.job ?? job, job)) return 'unfinished';
        return found.state === 'busy' ? 'busy' : job.run(call, found);
      });
    } catch (error) {
      const failure = error instanceof Error && error.name === 'CredentialsRefused' ? 'refused' : 'unavailable';
      // One resource's trouble is not the system's, so only a failed look-up makes the others wait.
      if (!answered && !job.signal.aborted) {
        const until = this.#clock.now() + backoff(RETRY, failures);
        this.#outage = { failure, credentials: digest(job.call.credentials), until, failures: failures + 1 };
      }
      return failure;
    }
  }

  /** The deadline holds even for a system that ignores its signal. */
  #withinDeadline<T>({ call, signal }: Job, work: (call: OutsideCall) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const deadline = new AbortController();
    const expire = (): void => deadline.abort();
    const cancel = this.#clock.after(this.#system.deadlineMs, expire);
    signal.addEventListener('abort', expire);
    return new Promise<T>((resolve, reject) => {
      deadline.signal.addEventListener('abort', () => reject(deadline.signal.reason));
      work({ ...call, signal: deadline.signal }).then(resolve, reject);
    }).finally(() => {
      cancel();
      signal.removeEventListener('abort', expire);
    });
  }
}
