import type { Topic } from '../../engine/lifecycle/change-set.ts';

/** One-shot subscriptions. A restart loses them harmlessly: every key then gets a reconcile, and subscribes again. */
export class Wakeups {
  readonly #waiting = new Map<Topic, Set<string>>();
  readonly #topics = new Map<string, Topic[]>();
  readonly #wake: (key: string) => void;

  constructor(wake: (key: string) => void) {
    this.#wake = wake;
  }

  on(topic: Topic, key: string): void {
    this.#waiting.getOrInsert(topic, new Set()).add(key);
    this.#topics.getOrInsert(key, []).push(topic);
  }

  fire(topic: Topic): void {
    for (const key of this.#waiting.get(topic) ?? []) {
      this.forget(key);
      this.#wake(key);
    }
  }

  forget(key: string): void {
    for (const topic of this.#topics.get(key) ?? []) {
      const keys = this.#waiting.get(topic);
      keys?.delete(key);
      if (keys?.size === 0) this.#waiting.delete(topic);
    }
    this.#topics.delete(key);
  }
}
