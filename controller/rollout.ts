import { DEFAULT_TIER, type Request, TIERS } from '../apis/request.ts';
import { findCondition, type RequestStatus } from '../apis/status.ts';
import type { Evaluation } from '../engine/evaluate.ts';

export type Wave = NonNullable<RequestStatus['rollout']>;

/** A request leaves its wave once it is Ready. One that was not Ready before is not waited for. */
export function waveAfter(wave: Wave | undefined, ready: boolean, stalled: boolean): Wave | undefined {
  if (!wave || wave.state === 'Waiting') return wave;
  return ready || !wave.wasReady ? undefined : { ...wave, state: stalled ? 'Broken' : 'Moving' };
}

/**
 * Moves requests to a new platform in waves, lowest tier first. A wave starts when every request of the lower tiers
 * that was Ready is Ready again. Each request's place is in its status, from which the first passes rebuild this.
 */
export class Rollout {
  readonly #unheard = new Set<string>();
  readonly #heard = new Set<string>();
  readonly #current = new Set<string>();
  readonly #waves = new Map<string, Wave>();
  readonly #blocking = new Map<string, number>();
  #surveyed = false;
  readonly #revision: string;
  readonly #onOpen: (tier: string) => void;

  constructor(revision: string, onOpen: (tier: string) => void) {
    this.#revision = revision;
    this.#onOpen = onOpen;
  }

  get waves(): Iterable<Wave> {
    return this.#waves.values();
  }

  /** No wave starts before this request has said whether the platform changes it. */
  expect(key: string): void {
    if (!this.#heard.has(key)) this.#unheard.add(key);
  }

  /** Every request there is has been expected. Until then, an empty tier proves nothing. */
  surveyed(): void {
    this.#surveyed = true;
    this.#announce();
  }

  /** The request's wave, in the state `Waiting` if it must not be changed yet; undefined if it is part of none. */
  admit(key: string, { situation, verdict }: Evaluation): Wave | undefined {
    const { request, record, obstacle, tier = DEFAULT_TIER } = situation;
    const previous = request.status?.rollout;
    // Such a request says nothing about the platform, and must hold nobody up. It joins its wave when it can be served.
    if (obstacle && obstacle.reason !== 'InvalidRequest') return undefined;
    if (previous && previous.state !== 'Waiting') return { ...previous, tier, state: 'Moving' };
    if (!this.#isBehind(key, request) || record?.state !== 'active') return undefined;

    const wasReady = previous?.wasReady ?? isReady(request);
    const changes = verdict.type === 'accepted' ? verdict.record.rendered !== record.rendered : wasReady;
    if (!changes) return previous && { tier, wasReady, state: 'Moving' };
    // Waiting is always stored first, so that a crash while moving leaves the request in its wave.
    return { tier, wasReady, state: previous && this.#isOpen(tier) ? 'Moving' : 'Waiting' };
  }

  /** For a pass that ends before the platform's verdict. Its status must not forget that the request was Ready. */
  unjudged(key: string, request: Request): Wave | undefined {
    const waiting = { tier: request.spec?.tier ?? DEFAULT_TIER, wasReady: true, state: 'Waiting' } as const;
    return request.status?.rollout ?? (this.#isBehind(key, request) && isReady(request) ? waiting : undefined);
  }

  /** How a pass ended. `accepted`: the current platform has accepted the request. */
  note(key: string, wave: Wave | undefined, accepted: boolean): void {
    this.#count(this.#waves.get(key), -1);
    this.#count(wave, 1);
    const left = this.#waves.has(key) && !wave;
    if (wave) this.#waves.set(key, wave);
    else this.#waves.delete(key);
    if (accepted) this.#current.add(key);
    this.#heard.add(key);
    if (this.#unheard.delete(key) || left || wave?.state === 'Waiting') this.#announce();
  }

  forget(key: string): void {
    this.note(key, undefined, false);
    this.#heard.delete(key);
    this.#current.delete(key);
  }

  /** It has not been edited, and this platform has yet to accept it. */
  #isBehind(key: string, { metadata, status }: Request): boolean {
    const edited = status?.observedGeneration !== metadata.generation;
    return !edited && !this.#current.has(key) && status?.revision !== this.#revision;
  }

  #announce(): void {
    for (const tier of TIERS.filter((candidate) => this.#isOpen(candidate))) this.#onOpen(tier);
  }

  #isOpen(tier: string): boolean {
    const lower = TIERS.slice(0, (TIERS as readonly string[]).indexOf(tier));
    return this.#surveyed && this.#unheard.size === 0 && lower.every((each) => !this.#blocking.get(each));
  }

  #count(wave: Wave | undefined, step: number): void {
    if (wave?.wasReady) this.#blocking.set(wave.tier, (this.#blocking.get(wave.tier) ?? 0) + step);
  }
}

function isReady({ status }: Request): boolean {
  return findCondition(status, 'Ready')?.status === 'True';
}
