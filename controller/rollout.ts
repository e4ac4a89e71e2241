import { type Owner, ownerKey, parseOwnerKey } from '../apis/marks.ts';
import { TIERS } from '../apis/request.ts';
import type { Wave } from '../engine/lifecycle/change-set.ts';
import type { Waves } from '../engine/snapshot.ts';

/**
 * Counts the requests in each wave, so that the engine can tell which waves are open. A wave opens when every request
 * of the lower tiers that was Ready is Ready again. The first reconciles rebuild this from the requests' statuses.
 */
export class Rollout implements Waves {
  readonly revision: string;
  /** In the order of their waves. */
  readonly tiers: readonly string[];
  readonly #onOpen: (tier: string) => void;
  readonly #unreported = new Set<string>();
  readonly #reported = new Set<string>();
  readonly #accepted = new Set<string>();
  /** By team, then by `ownerKey`. */
  readonly #waves = new Map<string, Map<string, Wave>>();
  readonly #blocking = new Map<string, number>();
  #resynced = false;

  constructor(revision: string, onOpen: (tier: string) => void, tiers: readonly string[] = TIERS) {
    this.revision = revision;
    this.tiers = tiers;
    this.#onOpen = onOpen;
  }

  get waves(): Iterable<Wave> {
    return this.#waves.values().flatMap((waves) => waves.values());
  }

  hasAccepted(key: string): boolean {
    return this.#accepted.has(key);
  }

  isOpen(tier: string): boolean {
    const lower = this.tiers.slice(0, this.tiers.indexOf(tier));
    return this.#resynced && this.#unreported.size === 0 && lower.every((each) => !this.#blocking.get(each));
  }

  mayFreeBudget(owner: Owner): boolean {
    const isPending = ([key, { state, acceptedBy, shrinks }]: [string, Wave]): boolean =>
      key !== ownerKey(owner) && state !== 'Broken' && acceptedBy === this.revision && shrinks === true;
    return this.#waves.get(owner.team)?.entries().some(isPending) ?? false;
  }

  /** Keeps every wave closed until this request's first reconcile has shown whether the platform changes it. */
  expect(key: string): void {
    if (!this.#reported.has(key)) this.#unreported.add(key);
  }

  /** Call this once `expect` has been called for every request. No wave opens before that. */
  resynced(): void {
    this.#resynced = true;
    this.#announce();
  }

  /** Records a request's wave after a reconcile. `accepted` means that the running platform has accepted it. */
  note(key: string, wave: Wave | undefined, accepted: boolean): void {
    const { team } = parseOwnerKey(key);
    const waves = this.#waves.getOrInsert(team, new Map());
    const before = waves.get(key);
    this.#count(before, -1);
    this.#count(wave, 1);
    if (wave) waves.set(key, wave);
    else waves.delete(key);
    if (accepted) this.#accepted.add(key);
    this.#reported.add(key);
    const moved = before && (before.tier !== wave?.tier || (wave.state === 'Broken' && before.state !== 'Broken'));
    if (this.#unreported.delete(key) || moved) this.#announce();
  }

  forget(key: string): void {
    this.note(key, undefined, false);
    this.#reported.delete(key);
    this.#accepted.delete(key);
  }

  #announce(): void {
    for (const tier of this.tiers.filter((candidate) => this.isOpen(candidate))) this.#onOpen(tier);
  }

  #count(wave: Wave | undefined, step: number): void {
    if (wave?.wasReady) this.#blocking.set(wave.tier, (this.#blocking.get(wave.tier) ?? 0) + step);
  }
}
