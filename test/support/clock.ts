import { setImmediate as settle } from 'node:timers/promises';
import type { Clock } from '../../kube/clock.ts';

/** A clock that moves only when told to. */
export class VirtualClock implements Clock {
  #elapsed = 0;
  #epoch = Date.parse('2030-01-01T00:00:00Z');
  readonly #timers = new Set<{ due: number; callback: () => void }>();

  now = () => this.#epoch + this.#elapsed;
  elapsed = () => this.#elapsed;

  get pending() {
    return this.#timers.size;
  }

  after(ms: number, callback: () => void) {
    if (ms >= 2 ** 31) throw new RangeError('a real timer would overflow');
    const timer = { due: this.#elapsed + Math.max(0, ms), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Sets the time of day without letting any time pass. */
  jump(ms: number) {
    this.#epoch += ms;
  }

  /** Fires the timers that fall due, in order, letting promises settle after each. */
  async advance(ms = 0) {
    const end = this.#elapsed + ms;
    for (;;) {
      await settle();
      const [next] = [...this.#timers].filter(({ due }) => due <= end).sort((a, b) => a.due - b.due);
      if (!next) break;
      this.#timers.delete(next);
      this.#elapsed = next.due;
      next.callback();
    }
    this.#elapsed = end;
  }
}
