import { setMaxListeners } from 'node:events';

export interface Pace {
  readonly firstMs: number;
  readonly capMs: number;
}

/** Exponential backoff up to the cap. Up to a third is taken off at random, so that retries are spread out. */
export function backoff({ firstMs, capMs }: Pace, failures: number): number {
  return Math.min(capMs, firstMs * 2 ** failures) * (1 - Math.random() / 3);
}

export type Cancel = () => void;

export interface Clock {
  /** Milliseconds since the epoch. It may jump. */
  now(): number;
  /** Milliseconds since some start, for measuring durations. */
  elapsed(): number;
  /** Calls back once after `ms`. With 0, that is as soon as pending I/O has been served. */
  after(ms: number, callback: () => void): Cancel;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(ms, callback) {
    if (ms <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
};

const LONGEST_TIMER_MS = 60_000;

/** Calls back once `clock.now()` has reached `time`. It is never early, even if the clock jumps meanwhile. */
export function at(clock: Clock, time: number, callback: () => void): Cancel {
  const arm = (): Cancel =>
    clock.after(Math.min(time - clock.now(), LONGEST_TIMER_MS), () => {
      if (clock.now() >= time) callback();
      else cancel = arm();
    });
  let cancel = arm();
  return () => cancel();
}

/** Waits until `start` calls back. If the signal aborts first, it cancels the wait and rejects with the reason. */
export function waitFor(start: (done: () => void) => Cancel, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => {
      cancel();
      reject(signal.reason);
    };
    const cancel = start(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    });
    setMaxListeners(0, signal);
    signal.addEventListener('abort', abort, { once: true });
  });
}

export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return waitFor((done) => clock.after(ms, done), signal);
}
