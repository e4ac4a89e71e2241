import type { KubeObject, Ref, Resource } from '../apis/object.ts';
import { Cache } from './cache.ts';
import type { KubeClient } from './client.ts';
import { sleep, systemClock } from './clock.ts';
import { isApiError } from './errors.ts';
import { describeError, type Logger } from './log.ts';

export const LEASES: Resource = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' };

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface ElectionOptions {
  readonly lease: Ref;
  /** Unique to this process. */
  readonly identity: string;
  /** How long others wait for a silent leader. The leader gives up after two thirds of it. */
  readonly durationSeconds: number;
  readonly manager: string;
  readonly log: Logger;
}

const RELEASE_DEADLINE_MS = 3000;

/**
 * Leader election on a Lease. Expiry is measured on the local monotonic clock, from when a renewal was seen,
 * so the replicas' clocks need not agree. A standby watches the Lease and takes a released one at once.
 */
export class Election {
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #cache: Cache<Lease>;
  readonly #retryMs: number;
  readonly #tenureMs: number;
  #heldUntil = 0;
  #othersUntil = 0;
  #changed = new AbortController();

  constructor(client: KubeClient, options: ElectionOptions) {
    const { lease, durationSeconds } = options;
    this.#client = client;
    this.#options = options;
    this.#retryMs = (durationSeconds * 2000) / 15;
    this.#tenureMs = (durationSeconds * 2000) / 3;
    this.#cache = new Cache(client, LEASES, {
      namespace: lease.namespace,
      fieldSelector: `metadata.name=${lease.name}`,
    });
    this.#cache.onChange((_, after, origin) => {
      if (origin !== 'own') this.#notice(after);
    });
  }

  /** True while no other replica can have taken over. It expires by the clock, even if the process was paused. */
  get held(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /**
   * Calls `lead` for each term, with a signal that aborts when the term ends. After a lost term it stands by again.
   * When `signal` aborts it waits for `lead`, then releases the Lease.
   */
  async run(lead: (term: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    const done = new AbortController();
    const watching = this.#cache.run(done.signal);
    try {
      while (await this.#acquire(signal)) await this.#serve(lead, signal);
    } finally {
      await this.#release();
      done.abort();
      await watching;
    }
  }

  #notice(lease: Lease | undefined): void {
    const { holderIdentity, leaseDurationSeconds = this.#options.durationSeconds } = lease?.spec ?? {};
    if (holderIdentity === this.#options.identity) return;
    // Deleting the Lease does not release it: its holder may not have noticed, so the others wait for the expiry.
    if (lease) {
      this.#heldUntil = 0;
      this.#othersUntil = holderIdentity ? performance.now() + leaseDurationSeconds * 1000 : 0;
    }
    this.#changed.abort();
  }

  async #acquire(signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted) {
      const wait = this.#othersUntil - performance.now();
      if (wait <= 0 && (await this.#claim(this.#tenureMs, signal))) return true;
      await this.#wait(wait > 0 ? wait : this.#retryMs, signal);
    }
    return false;
  }

  async #serve(lead: (term: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    const { log, identity } = this.#options;
    log.info({ identity }, 'leading');
    const term = new AbortController();
    const leading = lead(term.signal).finally(() => term.abort());
    const renewing = this.#renew(term.signal).finally(() => term.abort());
    const stop = () => term.abort();
    signal.addEventListener('abort', stop);
    if (signal.aborted) stop();
    await Promise.all([leading, renewing]).finally(() => signal.removeEventListener('abort', stop));
    if (!signal.aborted) log.warn({ identity }, 'lost the lease; standing by');
  }

  async #renew(term: AbortSignal): Promise<void> {
    const left = () => this.#heldUntil - performance.now();
    while (!term.aborted && this.held) {
      await this.#wait(Math.min(this.#retryMs, left()), term);
      if (!term.aborted && this.held) await this.#claim(Math.min(left(), this.#tenureMs / 2), term);
    }
    this.#heldUntil = 0;
  }

  /** Takes or renews the Lease, on the condition that it is still as last seen. */
  async #claim(deadlineMs: number, outer: AbortSignal): Promise<boolean> {
    const { lease: ref, log } = this.#options;
    const sentAt = performance.now();
    const signal = AbortSignal.any([outer, AbortSignal.timeout(Math.ceil(Math.max(0, deadlineMs)))]);
    try {
      const lease = this.held ? this.#cache.get(ref) : await this.#cache.refresh(ref, signal);
      if (performance.now() < this.#othersUntil) return false;
      try {
        await this.#cache.write(ref, () => this.#write(lease, signal));
      } catch (error) {
        if (!isApiError(error, 404, 409)) throw error;
        await this.#cache.refresh(ref, signal);
        return false;
      }
      if (performance.now() >= this.#othersUntil) this.#heldUntil = sentAt + this.#tenureMs;
      return this.held;
    } catch (error) {
      if (!outer.aborted) log.warn(describeError(error), 'cannot claim the lease');
      return false;
    }
  }

  #write(lease: Lease | undefined, signal: AbortSignal): Promise<Lease> {
    const { lease: ref, identity, durationSeconds, manager } = this.#options;
    const now = new Date().toISOString().replace('Z', '000Z');
    const taking = lease?.spec?.holderIdentity !== identity && {
      acquireTime: now,
      leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + 1 : 0,
    };
    const spec = { holderIdentity: identity, leaseDurationSeconds: durationSeconds, renewTime: now, ...taking };
    if (!lease) {
      const { apiVersion, kind } = LEASES;
      return this.#client.create(LEASES, { apiVersion, kind, metadata: ref, spec }, { manager }, signal);
    }
    const metadata = { resourceVersion: lease.metadata.resourceVersion };
    return this.#client.patch(LEASES, ref, { metadata, spec }, { manager }, signal);
  }

  async #release(): Promise<void> {
    const { lease: ref, identity, manager, log } = this.#options;
    this.#heldUntil = 0;
    if (this.#cache.get(ref)?.spec?.holderIdentity !== identity) return;
    const patch = [
      { op: 'test', path: '/spec/holderIdentity', value: identity },
      { op: 'remove', path: '/spec/holderIdentity' },
    ];
    await this.#client.patch(LEASES, ref, patch, { manager }, AbortSignal.timeout(RELEASE_DEADLINE_MS)).then(
      () => log.info({ identity }, 'released the lease'),
      (error) => log.warn(describeError(error), 'cannot release the lease; it will expire'),
    );
  }

  /** Waits for `ms`, or until someone else changes the Lease. */
  async #wait(ms: number, signal: AbortSignal): Promise<void> {
    this.#changed = new AbortController();
    await sleep(systemClock, ms, AbortSignal.any([signal, this.#changed.signal])).catch(() => {});
  }
}
