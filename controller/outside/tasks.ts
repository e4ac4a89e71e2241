import { digest } from '../../apis/digest.ts';
import { parseOwnerKey } from '../../apis/marks.ts';
import type { Found, OutsideCall, OutsideSystem } from '../../compositions/outside.ts';
import type { Clock } from '../../kube/clock.ts';
import { backoff, type Pace } from '../../kube/clock.ts';
import { Queue } from '../runtime/queue.ts';

/** Why a task failed. The thrown error is not kept, because it could quote a password. */
export type Failure = 'unavailable' | 'refused' | 'busy' | 'foreign' | 'elsewhere' | 'unfinished' | 'unrecorded';

export interface OutsideTask {
  readonly system: OutsideSystem;
  readonly call: Omit<OutsideCall, 'signal'>;
  /** Two tasks with the same goal and call are the same task, so the earlier answer is reused. */
  readonly goal: string;
  /** It removes access, and goes ahead of those that do not. */
  readonly urgent?: boolean;
  /** The key whose reconcile is woken when the task ends. */
  readonly owner: string;
  readonly signal: AbortSignal;
  /** Returns why the goal was not reached, if it was not. */
  run(call: OutsideCall, found: Exclude<Found, { state: 'busy' }>): Promise<Failure | undefined>;
}

export interface Answer {
  readonly failure?: Failure;
  /** When to poll again. Unset while the task is already being run again. */
  readonly askAgainAt?: number;
}

/** Calls to outside systems run here, beside the reconciles, so that an outage holds no worker and no other system. */
export class OutsideTasks {
  readonly #queues = new Map<string, SystemQueue>();
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;

  constructor(clock: Clock, wake: (key: string) => void) {
    this.#clock = clock;
    this.#wake = wake;
  }

  /** The task's last answer, if it has one. It is started unless it is under way or that answer is recent. */
  poll(task: OutsideTask): Answer | undefined {
    const create = (): SystemQueue => new SystemQueue(task.system, this.#clock, this.#wake);
    return this.#queues.getOrInsertComputed(task.system.name, create).poll(task);
  }

  /** The goal that an owner's resource was last seen to have reached. */
  reachedGoal(system: string, owner: string): string | undefined {
    return this.#queues.get(system)?.reachedGoal(owner);
  }

  /** Drops the answers for one owner or, when another replica may have acted meanwhile, for all. */
  forget(owner?: string): void {
    for (const queue of this.#queues.values()) queue.forget(owner);
  }
}

const RETRY: Pace = { firstMs: 250, capMs: 15_000 };
/** An outside system has no watch, so what is changed there is found by asking again. */
const RECHECK: Pace = { firstMs: 600_000, capMs: 600_000 };

/** One resource. `task` is the latest that a reconcile asked for, and `answer` is to that task. */
interface Slot {
  task: OutsideTask;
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

/** The key starts with the owner's key, so that the queue can parse the team from it. */
const keyOf = ({ owner, call }: OutsideTask): string => `${owner}/${call.id}`;

const sameTask = (one: OutsideTask, other: OutsideTask): boolean =>
  one.goal === other.goal && digest(one.call) === digest(other.call);

/** One system's queue, deadline and backoff. A resource has one task at a time. A restart only makes each ask again. */
export class SystemQueue {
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

  poll(task: OutsideTask): Answer | undefined {
    const owned = this.#slots.getOrInsert(task.owner, new Map());
    const slot = owned.getOrInsert(task.call.id, { task, failures: 0, running: false });
    // A task that still waits is replaced, so that a deletion which was taken back is never carried out.
    if (!sameTask(slot.task, task)) Object.assign(slot, { answer: undefined, failures: 0 });
    slot.task = task;
    const { answer } = slot;
    if (answer && answer.askAgainAt > this.#clock.now()) return answer;
    if (!slot.running) this.#enqueue(slot);
    return answer && { failure: answer.failure };
  }

  reachedGoal(owner: string): string | undefined {
    return this.#slots
      .get(owner)
      ?.values()
      .find(({ answer }) => answer && !answer.failure)?.task.goal;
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
    const { task, answer } = slot;
    // A routine recheck of a healthy resource has the lowest priority.
    const ordinary = answer && !answer.failure ? 'backlog' : 'edit';
    this.#queue.add({ key: keyOf(task), priority: task.urgent ? 'removal' : ordinary, since: this.#clock.elapsed() });
    this.#queued.set(keyOf(task), slot);
    if (this.#workers < this.#system.concurrency) void this.#work();
  }

  #dequeue({ task }: Slot): void {
    this.#queue.delete(keyOf(task));
    this.#queued.delete(keyOf(task));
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
    const { task } = slot;
    slot.running = true;
    const failure = this.#outageFor(task)?.failure ?? (await this.#attempt(task));
    slot.running = false;
    if (sameTask(slot.task, task) && !task.signal.aborted) {
      const pause = failure ? backoff(RETRY, slot.failures) : backoff(RECHECK, 0);
      slot.failures = failure ? slot.failures + 1 : 0;
      slot.answer = { failure, askAgainAt: Math.max(this.#clock.now() + pause, this.#outageFor(task)?.until ?? 0) };
    }
    this.#wake(task.owner);
  }

  /** An outage applies only to the credentials that failed, so corrected ones are tried at once. */
  #outageFor({ call }: OutsideTask): Outage | undefined {
    const outage = this.#outage;
    return outage && outage.until > this.#clock.now() && outage.credentials === digest(call.credentials)
      ? outage
      : undefined;
  }

  async #attempt(task: OutsideTask): Promise<Failure | undefined> {
    const failures = this.#outage?.failures ?? 0;
    let answered = false;
    try {
      return await this.#withinDeadline(task, async (call) => {
        const found = await this.#system.find(call);
        call.signal.throwIfAborted();
        answered = true;
        this.#outage = undefined;
        if (!sameTask(this.#slots.get(task.owner)?.get(call.id)?.task ?? task, task)) return 'unfinished';
        return found.state === 'busy' ? 'busy' : task.run(call, found);
      });
    } catch (error) {
      const failure = error instanceof Error && error.name === 'CredentialsRefused' ? 'refused' : 'unavailable';
      // Only a failed look-up counts as an outage. A later failure concerns one resource, and must not delay others.
      if (!answered && !task.signal.aborted) {
        const until = this.#clock.now() + backoff(RETRY, failures);
        this.#outage = { failure, credentials: digest(task.call.credentials), until, failures: failures + 1 };
      }
      return failure;
    }
  }

  /** The deadline holds even for a system that ignores its signal. */
  #withinDeadline<T>({ call, signal }: OutsideTask, work: (call: OutsideCall) => Promise<T>): Promise<T> {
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
