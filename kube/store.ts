import type { KubeObject, Ref } from '../apis/object.ts';

export type Indexes<T> = Readonly<Record<string, (object: T) => readonly string[]>>;

/** An object stored as JSON text, which takes far less memory and gives the garbage collector nothing to trace. */
export interface Packed {
  readonly json: string;
  readonly version: number;
}

export function pack(object: unknown, version: number): Packed {
  // JSON.stringify returns a rope of many small strings. Copying it through a Buffer flattens it.
  return { json: Buffer.from(JSON.stringify(object)).toString(), version };
}

export function keyOf({ namespace, name }: Ref): string {
  return `${namespace ?? ''}/${name}`;
}

function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return slash === 0 ? { name: key.slice(1) } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Most index values belong to one object, which then needs no set. */
type Keys = string | Set<string>;

/** Packed objects and their indexes. Every read yields a fresh copy. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, Packed>();
  readonly #indexes: Map<string, { valuesOf: (object: T) => readonly string[]; keys: Map<string, Keys> }>;

  constructor(indexes: Indexes<T>) {
    this.#indexes = new Map(Object.entries(indexes).map(([name, valuesOf]) => [name, { valuesOf, keys: new Map() }]));
  }

  get packed(): ReadonlyMap<string, Packed> {
    return this.#objects;
  }

  unpack(packed: Packed | undefined): T | undefined {
    return packed && JSON.parse(packed.json);
  }

  /** Stores `packed`, or with undefined removes the key. Returns the object before and after. */
  set(key: string, packed: Packed | undefined): [before: T | undefined, after: T | undefined] {
    const before = this.unpack(this.#objects.get(key));
    const after = this.unpack(packed);
    if (packed) this.#objects.set(key, packed);
    else this.#objects.delete(key);
    for (const { valuesOf, keys } of this.#indexes.values()) {
      const wanted = new Set(after && valuesOf(after));
      for (const value of before ? valuesOf(before) : []) if (!wanted.has(value)) unlink(keys, value, key);
      for (const value of wanted) link(keys, value, key);
    }
    return [before, after];
  }

  refs(index: string, value: string): Ref[] {
    const keys = this.#index(index).get(value) ?? [];
    return typeof keys === 'string' ? [refOf(keys)] : Array.from(keys, refOf);
  }

  values(index: string): Iterable<string> {
    return this.#index(index).keys();
  }

  #index(name: string): Map<string, Keys> {
    const index = this.#indexes.get(name);
    if (!index) throw new RangeError(`no index named ${name}`);
    return index.keys;
  }
}

function link(index: Map<string, Keys>, value: string, key: string): void {
  const keys = index.get(value);
  if (keys === undefined) index.set(value, key);
  else if (typeof keys !== 'string') keys.add(key);
  else if (keys !== key) index.set(value, new Set([keys, key]));
}

function unlink(index: Map<string, Keys>, value: string, key: string): void {
  const keys = index.get(value);
  const emptied = typeof keys === 'string' ? keys === key : keys?.delete(key) && keys.size === 0;
  if (emptied) index.delete(value);
}
