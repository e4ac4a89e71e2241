import type { KubeObject, Ref } from '../../apis/object.ts';
import { SECRETS } from '../../apis/resources.ts';
import { Cache } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { withoutManagers } from './projections.ts';

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

interface Source {
  readonly cache: Cache<Secret>;
  readonly stop: AbortController;
  readonly readers: Set<string>;
}

/** Watches each referenced Secret alone, and only while a request refers to it: no other Secret is ever in memory. */
export class SecretSources {
  readonly #sources = new Map<string, Source>();
  readonly #read = new Map<string, ReadonlySet<Cache<Secret>>>();
  readonly #client: KubeClient;
  readonly #wake: (key: string) => void;

  constructor(client: KubeClient, wake: (key: string) => void) {
    this.#client = client;
    this.#wake = wake;
  }

  /** `reader` is woken when the Secret or the cache's state changes. */
  watch({ namespace, name }: Ref, reader: string): Cache<Secret> {
    const source = this.#sources.getOrInsertComputed(`${namespace}/${name}`, () => this.#start({ namespace, name }));
    source.readers.add(reader);
    this.#read.set(reader, new Set([...(this.#read.get(reader) ?? []), source.cache]));
    return source.cache;
  }

  /** Ends the reader's interest in every Secret that it no longer uses. */
  keepOnly(reader: string, used: ReadonlySet<Cache<Secret>>): void {
    if ((this.#read.get(reader)?.size ?? 0) === used.size) return;
    if (used.size > 0) this.#read.set(reader, used);
    else this.#read.delete(reader);
    for (const [id, { cache, readers, stop }] of this.#sources) {
      if (used.has(cache) || !readers.delete(reader) || readers.size > 0) continue;
      stop.abort();
      this.#sources.delete(id);
    }
  }

  stop(): void {
    for (const { stop } of this.#sources.values()) stop.abort();
  }

  #start({ namespace, name }: Ref): Source {
    const options = { namespace, fieldSelector: `metadata.name=${name}`, project: withoutManagers };
    const source = {
      cache: new Cache<Secret>(this.#client, SECRETS, options),
      stop: new AbortController(),
      readers: new Set<string>(),
    };
    const wakeReaders = (): void => {
      for (const reader of source.readers) this.#wake(reader);
    };
    source.cache.onChange(wakeReaders);
    source.cache.onState(wakeReaders);
    void source.cache.run(source.stop.signal);
    return source;
  }
}
