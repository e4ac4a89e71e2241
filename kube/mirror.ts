import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../apis/object.ts';
import type { Packed, Store } from './store.ts';

export type Origin = 'initial' | 'watch' | 'own';

export type ChangeListener<T> = (before: T | undefined, after: T | undefined, origin: Origin) => void;

/** The state of one key at one resource version. Without `packed`, the object left the cache. */
export interface Change {
  readonly key: string;
  readonly version: number;
  readonly uid?: string;
  readonly packed?: Packed;
}

/** Marks a key that was removed before the watch reported it, so that late events cannot bring the object back. */
interface Tombstone {
  readonly version: number;
  /** Set if this object is known to be deleted, at whatever version. */
  readonly uid?: string;
  age: number;
}

interface Hold {
  writers: number;
  changes: Change[];
}

/**
 * Merges two sources into a store: the watch, which is complete and ordered but lags, and the responses to our own
 * requests, which arrive early. A key never moves back to an older version, and each change is reported once.
 */
export class Mirror<T extends KubeObject> {
  readonly #store: Store<T>;
  readonly #report: ChangeListener<T>;
  readonly #tombstones = new Map<string, Tombstone>();
  readonly #holds = new Map<string, Hold>();
  /** The watch has delivered everything up to this version. */
  #position = 0;

  constructor(store: Store<T>, report: ChangeListener<T>) {
    this.#store = store;
    this.#report = report;
  }

  advance(version: number): void {
    this.#position = version;
  }

  observe(change: Change): void {
    this.#position = change.version;
    const hold = this.#holds.get(change.key);
    if (hold) hold.changes.push(change);
    else this.#apply(change, 'watch');
  }

  /** Swaps in a whole list before reporting any of its differences. */
  replace(listed: ReadonlyMap<string, Packed>, version: number, origin: Origin): void {
    // Versions go backwards only after the server is restored from a backup. The list then overrides everything.
    const rewound = version < this.#position;
    if (rewound) this.#tombstones.clear();
    this.#position = version;
    const differences: [before: Packed | undefined, after: Packed | undefined][] = [];
    for (const key of new Set([...this.#store.packed.keys(), ...this.#holds.keys(), ...listed.keys()])) {
      const before = this.#store.packed.get(key);
      const packed = listed.get(key);
      const hold = rewound ? undefined : this.#holds.get(key);
      const change = { key, packed, uid: this.#uidIfNeeded(key, packed), version: packed?.version ?? version };
      if (hold) hold.changes.push(change);
      else if (before !== packed && (rewound || this.#isNews(change))) {
        this.#store.set(key, packed);
        differences.push([before, packed]);
      }
    }
    for (const [before, after] of differences)
      this.#tell(this.#store.unpack(before), this.#store.unpack(after), origin);
  }

  /** Defers a key's watch events until `release`, since one of them may turn out to be our own write. */
  hold(key: string): void {
    this.#holds.getOrInsert(key, { writers: 0, changes: [] }).writers++;
  }

  release(key: string): void {
    const hold = this.#holds.get(key);
    if (!hold || --hold.writers > 0) return;
    this.#holds.delete(key);
    for (const change of hold.changes) this.#apply(change, 'watch');
  }

  /** Stores the response to one of our own requests, unless the watch has already delivered something newer. */
  answered(answer: Change, origin: Origin): void {
    const earlier = this.#takeHeld(answer.key, ({ version }) => version <= answer.version);
    for (const change of earlier) this.#apply(change, change.version === answer.version ? origin : 'watch');
    if (answer.version <= this.#position || !this.#isNews(answer)) return;
    if (!answer.packed) this.#tombstones.set(answer.key, { version: answer.version, age: 0 });
    this.#apply(answer, origin, true);
  }

  /** Records that the object with `uid`, last seen at `version`, no longer exists. */
  deleted(key: string, uid: string | undefined, version: number, origin: Origin): void {
    for (const change of this.#takeHeld(key, (held) => held.uid === uid)) {
      this.#apply(change, change.packed ? 'watch' : origin);
    }
    const stored = this.#store.packed.get(key);
    if (stored && stored.version > version && this.#store.unpack(stored)?.metadata.uid !== uid) return;
    const known = Math.max(version, stored?.version ?? 0, this.#tombstones.get(key)?.version ?? 0);
    this.#tombstones.set(key, { version: known, uid, age: 0 });
    this.#tell(...this.#store.set(key, undefined), origin);
  }

  /** Call this when a watch ends normally. After two full watches no late event can arrive, so tombstones expire. */
  sweep(): void {
    for (const [key, tombstone] of this.#tombstones) if (++tombstone.age > 2) this.#tombstones.delete(key);
  }

  #uidIfNeeded(key: string, packed: Packed | undefined): string | undefined {
    return this.#tombstones.has(key) || this.#holds.has(key) ? this.#store.unpack(packed)?.metadata.uid : undefined;
  }

  #takeHeld(key: string, wanted: (change: Change) => boolean): Change[] {
    const changes = this.#holds.get(key)?.changes ?? [];
    return changes.splice(0, changes.findLastIndex(wanted) + 1);
  }

  #isNews({ key, version, uid }: Change): boolean {
    const tombstone = this.#tombstones.get(key);
    if (tombstone && (version <= tombstone.version || (uid !== undefined && uid === tombstone.uid))) return false;
    return version > (this.#store.packed.get(key)?.version ?? 0);
  }

  #apply(change: Change, origin: Origin, known = false): void {
    if (known || this.#isNews(change)) this.#tell(...this.#store.set(change.key, change.packed), origin);
  }

  #tell(before: T | undefined, after: T | undefined, origin: Origin): void {
    const same =
      before?.metadata.resourceVersion === after?.metadata.resourceVersion && isDeepStrictEqual(before, after);
    if (!same) this.#report(before, after, origin);
  }
}
