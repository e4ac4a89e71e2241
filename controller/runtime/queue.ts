export const PRIORITIES = ['removal', 'edit', 'backlog'] as const;
export type Priority = (typeof PRIORITIES)[number];

export function higher(a: Priority, b: Priority): Priority {
  return PRIORITIES.indexOf(a) <= PRIORITIES.indexOf(b) ? a : b;
}

export interface Item {
  readonly key: string;
  readonly priority: Priority;
  /** When the key began to wait at this priority. */
  readonly since: number;
  /** What kind of change brought it, such as a deletion. Items without one share a turn. */
  readonly cause?: string;
}

/** More waiting keys than this are bulk work, which a lone key must not wait behind. */
const BULK = 16;
/** Edits get one in so many turns while removals wait in bulk. */
export const EDIT_SHARE = 4;

/**
 * Keys that wait for a reconcile, each at most once. The highest priority goes first. Within it the causes take turns, and
 * within a cause the groups do. So a lone key overtakes bulk work, and the bulk work still advances.
 */
export class Queue {
  readonly #items = new Map<string, Item>();
  readonly #lines: Record<Priority, Turns<Turns<Line>>>;
  #turn = 0;

  constructor(groupOf: (key: string) => string) {
    const byGroup = () =>
      new Turns(
        ({ key }) => groupOf(key),
        () => new Line(),
      );
    const byCause = () => new Turns(({ cause = '' }) => cause, byGroup);
    this.#lines = { removal: byCause(), edit: byCause(), backlog: byCause() };
  }

  get size(): number {
    return this.#items.size;
  }

  depth(priority: Priority): number {
    return this.#lines[priority].size;
  }

  /** Returns whether the key is new to the queue or moved up in it. */
  add(item: Item): boolean {
    const waiting = this.#items.get(item.key);
    const movesUp = !waiting || higher(waiting.priority, item.priority) !== waiting.priority;
    const [kept, other] = movesUp ? [item, waiting] : [waiting, item];
    const next = this.#withRarerCause(kept, other);
    if (next === waiting) return false;
    this.delete(item.key);
    this.#items.set(item.key, next);
    this.#lines[next.priority].push(next);
    return movesUp;
  }

  delete(key: string): void {
    const item = this.#items.get(key);
    if (item) this.#lines[item.priority].delete(item);
    this.#items.delete(key);
  }

  /** Moves every key that waits at one priority to a lower one. */
  lower(from: Priority, to: Priority): void {
    for (let item = this.take(from); item; item = this.take(from)) this.add({ ...item, priority: to });
  }

  take(priority: Priority): Item | undefined {
    const item = this.#lines[priority].shift();
    if (item) this.#items.delete(item.key);
    return item;
  }

  /** Takes an edit if it is the edits' turn among bulk removals. Ask once before each removal is taken. */
  takeOvertakingEdit(): Item | undefined {
    return this.depth('removal') > BULK && ++this.#turn % EDIT_SHARE === 0 ? this.take('edit') : undefined;
  }

  /** A key that waits for two reasons, such as a bulk Lockout and an edit of its own, joins the shorter line. */
  #withRarerCause(item: Item, other: Item | undefined): Item {
    if (!other || other.priority === 'backlog') return item;
    const lines = this.#lines[item.priority];
    return lines.sizeFor(other) < lines.sizeFor(item) ? { ...item, cause: other.cause } : item;
  }
}

interface Waiting {
  readonly size: number;
  push(item: Item): void;
  shift(): Item | undefined;
  delete(item: Item): void;
}

/** Sorts items into named parts, which take turns. */
class Turns<Part extends Waiting> implements Waiting {
  size = 0;
  /** In the order of their turns. None is empty. */
  readonly #parts = new Map<string, Part>();
  readonly #nameOf: (item: Item) => string;
  readonly #newPart: () => Part;

  constructor(nameOf: (item: Item) => string, newPart: () => Part) {
    this.#nameOf = nameOf;
    this.#newPart = newPart;
  }

  /** The size of the part that `item` belongs in. */
  sizeFor(item: Item): number {
    return this.#parts.get(this.#nameOf(item))?.size ?? 0;
  }

  push(item: Item): void {
    this.#parts.getOrInsertComputed(this.#nameOf(item), this.#newPart).push(item);
    this.size++;
  }

  shift(): Item | undefined {
    const [first] = this.#parts;
    if (!first) return undefined;
    const [name, part] = first;
    const item = part.shift();
    this.#parts.delete(name);
    if (part.size > 0) this.#parts.set(name, part);
    this.size--;
    return item;
  }

  delete(item: Item): void {
    const name = this.#nameOf(item);
    const part = this.#parts.get(name);
    part?.delete(item);
    if (part?.size === 0) this.#parts.delete(name);
    this.size--;
  }
}

/** First in, first out. A long line is served from both ends in turn, since its newest item may be a lone one. */
class Line implements Waiting {
  readonly #items: Item[] = [];
  #fromEnd = false;

  get size(): number {
    return this.#items.length;
  }

  push(item: Item): void {
    this.#items.push(item);
  }

  shift(): Item | undefined {
    this.#fromEnd = !this.#fromEnd && this.size > BULK;
    return this.#fromEnd ? this.#items.pop() : this.#items.shift();
  }

  delete(item: Item): void {
    this.#items.splice(this.#items.indexOf(item), 1);
  }
}
