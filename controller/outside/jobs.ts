import type { Found, OutsideCall, OutsideSystem } from '../../compositions/outside.ts';
import type { Clock } from '../runtime/clock.ts';
import { Lane } from './lane.ts';

/** What was thrown is not kept: it could quote a password. */
export type Failure = 'unavailable' | 'refused' | 'busy' | 'foreign' | 'elsewhere' | 'unfinished' | 'unrecorded';

export interface Job {
  readonly system: OutsideSystem;
  readonly call: Omit<OutsideCall, 'signal'>;
  /** While this and the call stay the same, the job is the same, and its last answer holds. */
  readonly goal: string;
  /** It removes access, and goes ahead of those that do not. */
  readonly urgent?: boolean;
  /** The key whose pass is woken when the job ends. */
  readonly owner: string;
  readonly signal: AbortSignal;
  /** Returns why the goal was not reached, if it was not. */
  run(call: OutsideCall, found: Exclude<Found, { state: 'busy' }>): Promise<Failure | undefined>;
}

export interface Answer {
  readonly failure?: Failure;
  /** When to poll again. Unset while the job is already being run again. */
  readonly askAgainAt?: number;
}

/** Calls to outside systems run here, beside the passes, so that an outage holds no worker and no other system. */
export class OutsideJobs {
  readonly #lanes = new Map<string, Lane>();
  readonly #clock: Clock;
  readonly #wake: (key: string) => void;

  constructor(clock: Clock, wake: (key: string) => void) {
    this.#clock = clock;
    this.#wake = wake;
  }

  /** The job's last answer, if it has one. It is started unless it is under way or that answer is recent. */
  poll(job: Job): Answer | undefined {
    const lane = this.#lanes.get(job.system.name) ?? new Lane(job.system, this.#clock, this.#wake);
    this.#lanes.set(job.system.name, lane);
    return lane.poll(job);
  }

  /** Drops the answers for one owner or, when another replica may have acted meanwhile, for all. */
  forget(owner?: string): void {
    for (const lane of this.#lanes.values()) lane.forget(owner);
  }
}
