import { sleep, systemClock, waitFor } from './clock.ts';

const MAX_IN_FLIGHT = 96;
const MIN_IN_FLIGHT = 2;

/** Bounds the calls in flight. A 429 halves the bound and pauses its kind; answers raise the bound again. */
export class Throttle {
  #limit = MAX_IN_FLIGHT;
  #inFlight = 0;
  #calmAt = 0;
  readonly #waiting = new Set<() => void>();
  readonly #pausedUntil = new Map<string, number>();

  /** Waits for a free slot. The caller must give it back with `leave`. */
  async enter(kind: string, signal: AbortSignal): Promise<void> {
    for (let pause = this.#pauseLeft(kind); pause > 0; pause = this.#pauseLeft(kind))
      await sleep(systemClock, pause, signal);
    signal.throwIfAborted();
    if (this.#inFlight + 1 <= this.#limit) {
      this.#inFlight++;
      return;
    }
    await waitFor((admit) => {
      this.#waiting.add(admit);
      return () => this.#waiting.delete(admit);
    }, signal);
    if (this.#pauseLeft(kind) <= 0) return;
    this.leave();
    return this.enter(kind, signal);
  }

  leave(): void {
    this.#inFlight--;
    for (const admit of this.#waiting) {
      if (this.#inFlight + 1 > this.#limit) return;
      this.#waiting.delete(admit);
      this.#inFlight++;
      admit();
    }
  }

  accepted(): void {
    this.#limit = Math.min(MAX_IN_FLIGHT, this.#limit + 1 / this.#limit);
  }

  pause(kind: string, retryAfterMs = 1000): void {
    this.#pausedUntil.set(kind, Math.max(performance.now() + retryAfterMs, this.#pausedUntil.get(kind) ?? 0));
  }

  /** Halves the bound at most once per retry period, since one overload rejects many requests at once. */
  overloaded(retryAfterMs = 1000): void {
    const now = performance.now();
    if (now < this.#calmAt) return;
    this.#calmAt = now + retryAfterMs;
    this.#limit = Math.max(MIN_IN_FLIGHT, this.#limit / 2);
  }

  #pauseLeft(kind: string): number {
    const until = this.#pausedUntil.get(kind);
    return until === undefined ? 0 : until - performance.now();
  }
}
