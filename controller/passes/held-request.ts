import { FINALIZER } from '../../apis/marks.ts';
import { toJsonPointer } from '../../apis/path.ts';
import type { Request } from '../../apis/request.ts';
import { filedKey } from '../../engine/lifetime.ts';
import type { Cache } from '../kube/cache.ts';
import type { JsonPatch, Work } from '../work.ts';

/** A request as one pass holds it. Its own writes move `current` on; nothing else does. */
export class HeldRequest {
  current: Request;
  readonly #work: Work;
  readonly cache: Cache<Request>;

  constructor(work: Work, cache: Cache<Request>, request: Request) {
    this.#work = work;
    this.cache = cache;
    this.current = request;
  }

  get hasFinalizer(): boolean {
    return this.current.metadata.finalizers?.includes(FINALIZER) ?? false;
  }

  /** Adds the finalizer and, to a request with a lifetime, the note of when that began. */
  hold(): Promise<true> {
    const value = [...(this.current.metadata.finalizers ?? []), FINALIZER];
    const finalizer: JsonPatch = this.hasFinalizer ? [] : [{ op: 'add', path: '/metadata/finalizers', value }];
    return this.#write([...finalizer, ...filingNote(this.current)]);
  }

  letGo(): Promise<true> {
    const value = this.current.metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER);
    return this.#write(this.hasFinalizer ? [{ op: 'add', path: '/metadata/finalizers', value }] : []);
  }

  /** The write carries the version read, so a finalizer that someone adds meanwhile survives. */
  async #write(patch: JsonPatch): Promise<true> {
    if (patch.length > 0) this.current = await this.#work.patch(this.cache, this.current, patch);
    return true;
  }

  /** Throws `Stale` unless the server still has this very spec. */
  readonly confirm = (): Promise<true> => this.#work.confirm(this.cache, this.current.metadata, this.current);
}

/** It adds one key, since the cache does not hold all of a request's annotations. */
function filingNote(request: Request): JsonPatch {
  if (request.spec.expiresAfter === undefined) return [];
  const { annotations, creationTimestamp } = request.metadata;
  const key = filedKey(request);
  if (annotations?.[key]) return [];
  const map: JsonPatch = annotations ? [] : [{ op: 'add', path: '/metadata/annotations', value: {} }];
  return [...map, { op: 'add', path: toJsonPointer(['metadata', 'annotations', key]), value: creationTimestamp }];
}
