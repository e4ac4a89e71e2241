import { Counter, Gauge, type Registry } from '@prometheus-io/client';
import { OUTCOMES } from '../apis/revocation.ts';
import type { Rollout } from './rollout.ts';
import type { Caches } from './watch/caches.ts';

/** Berth's own metrics, beside the runtime's. Gauges are read when scraped. Returns the count of Revocations. */
export function registerMetrics(registry: Registry, caches: Caches, rollout: Rollout): Counter<'outcome'> {
  const registers = [registry];
  new Gauge({
    name: 'berth_requests',
    help: 'Requests, by the reason of their first condition.',
    labelNames: ['kind', 'reason'],
    registers,
    collect() {
      this.reset();
      for (const [kind, cache] of caches.requests) {
        for (const reason of cache.values('reason')) this.set({ kind, reason }, cache.refs('reason', reason).length);
      }
    },
  });
  new Gauge({
    name: 'berth_requests_removing_access',
    help: 'Requests with a grant that is no longer wanted, and still bound.',
    labelNames: ['kind'],
    registers,
    collect() {
      for (const [kind, cache] of caches.requests) this.set({ kind }, cache.refs('access', 'Removing').length);
    },
  });
  new Gauge({
    name: 'berth_rollout_requests',
    help: 'Requests that a platform change has yet to reach, is moving, or broke.',
    labelNames: ['tier', 'state'],
    registers,
    collect() {
      for (const tier of rollout.tiers)
        for (const state of ['Waiting', 'Moving', 'Broken']) this.set({ tier, state }, 0);
      for (const { tier, state } of rollout.waves) this.inc({ tier, state });
    },
  });
  const revocations = new Counter({
    name: 'berth_revocations_total',
    help: 'Revocations written, by outcome.',
    labelNames: ['outcome'] as const,
    registers,
  });
  for (const outcome of OUTCOMES) revocations.inc({ outcome }, 0);
  return revocations;
}
