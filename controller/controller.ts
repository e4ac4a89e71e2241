import { parseOwnerKey } from '../apis/marks.ts';
import { QUOTAS } from '../apis/resources.ts';
import { Budgets } from '../engine/budget.ts';
import type { Platform } from '../engine/platform.ts';
import type { Cache } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { Discovery } from '../kube/discovery.ts';
import type { Logger } from '../kube/log.ts';
import { WriteBackoff } from './execute/write-backoff.ts';
import { registerMetrics } from './gauges.ts';
import { OutsideTasks } from './outside/tasks.ts';
import { pruneRevocations, reconcileException, reconcileLockout, reconcilePolicy } from './reconcilers/audit.ts';
import { reconcileContainment, Turns } from './reconcilers/containment.ts';
import { reconcileOwner } from './reconcilers/owner.ts';
import { Rollout } from './rollout.ts';
import { Loop } from './runtime/loop.ts';
import type { Metrics } from './runtime/metrics.ts';
import type { Services } from './services.ts';
import { connectAudit, EXCEPTION_KEY, POLICY_KEY, RETENTION_KEY } from './watch/audit-triggers.ts';
import { Caches } from './watch/caches.ts';
import { SecretSources } from './watch/secret-sources.ts';
import { Triggers } from './watch/triggers.ts';
import { Wakeups } from './watch/wakeups.ts';

export interface ControllerOptions {
  readonly client: KubeClient;
  readonly platform: Platform;
  /** Changes with the platform's code. */
  readonly revision: string;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Logger;
}

/** How long the first resync waits for a slow list. Access can be removed without most of them. */
const SYNC_PATIENCE_MS = 2000;

/** Serves a platform: the caches, and the loops that their changes drive. */
export class Controller {
  readonly caches: readonly Cache[];
  readonly loops: readonly Loop[];
  readonly #services: Services;
  readonly #resync: () => void;

  constructor({ log, metrics, ...options }: ControllerOptions) {
    const shared = { clock: options.clock, metrics, log };
    const owners = new Loop({
      ...shared,
      name: 'requests',
      groupOf: (key) => parseOwnerKey(key).team,
      reconcile: (key, context) => reconcileOwner(services, key, context),
    });
    const audit = new Loop({
      ...shared,
      name: 'audit',
      concurrency: 2,
      groupOf: () => '',
      reconcile: (key, context) => {
        if (key === RETENTION_KEY) return pruneRevocations(services, context);
        if (key.startsWith(POLICY_KEY)) return reconcilePolicy(services, key.slice(POLICY_KEY.length), context);
        return key.startsWith(EXCEPTION_KEY)
          ? reconcileException(services, key.slice(EXCEPTION_KEY.length), context)
          : reconcileLockout(services, key, context);
      },
    });
    const turns = new Turns(options.clock, (namespace) => containment.enqueue(namespace, 'edit'));
    const containment: Loop = new Loop({
      ...shared,
      name: 'containment',
      concurrency: 4,
      groupOf: () => '',
      reconcile: (namespace, context) => reconcileContainment(services, turns, namespace, context),
    });
    const services = createServices(options, metrics, owners);
    const triggers = new Triggers(services);
    triggers.connect();
    const resyncAudit = connectAudit(services, audit, containment);
    this.#resync = () => {
      triggers.resync();
      resyncAudit();
    };
    this.#services = services;
    this.caches = services.caches.all;
    this.loops = [owners, audit, containment];
  }

  get #settled(): boolean {
    return this.caches.every(({ state }) => state.type !== 'syncing');
  }

  /** Keeps the caches and queues current, on a standby too. Resyncs whenever a kind becomes readable or unreadable. */
  async watch(signal: AbortSignal): Promise<void> {
    let patient = true;
    const resyncIfSettled = (): void => {
      if (!patient || this.#settled) this.#resync();
    };
    for (const cache of this.caches) cache.onState(resyncIfSettled);
    const cancel = this.#services.clock.after(SYNC_PATIENCE_MS, () => {
      patient = false;
      if (!this.#settled) this.#resync();
    });
    await Promise.all(this.caches.map((cache) => cache.run(signal)));
    cancel();
    this.#services.secrets.stop();
  }

  /** Runs the reconciles for one term as leader. */
  async lead(signal: AbortSignal): Promise<void> {
    this.#services.outside.forget();
    // The Lease was just written, so an outage is over.
    for (const cache of this.caches) cache.retryNow();
    if (this.#settled) {
      // A standby queues every binding that the leader wrote as a possible removal, so demote those. The resync finds
      // the real removals, including grants that expired while this replica had no timers.
      for (const { queue } of this.loops) queue.lower('removal', 'edit');
      this.#resync();
    }
    await Promise.all(this.loops.map((loop) => loop.run(signal)));
  }
}

function createServices(options: Omit<ControllerOptions, 'log' | 'metrics'>, metrics: Metrics, owners: Loop): Services {
  const { client, platform, revision, clock } = options;
  const wake = (key: string): void => owners.enqueue(key, 'edit');
  const caches = new Caches(client, platform);
  const wakeups = new Wakeups(wake);
  const budgets = new Budgets((team) => wakeups.fire(`budget ${team}`));
  const rollout = new Rollout(
    revision,
    (tier) => wakeups.fire(`wave ${tier}`),
    platform.tiers.map(({ name }) => name),
  );
  caches.namespaces.onChange((before, after) =>
    budgets.observeNamespace((after ?? before)?.metadata.name ?? '', after),
  );
  caches
    .of(QUOTAS)
    ?.onChange((before, after) => budgets.observeQuota((after ?? before)?.metadata ?? { name: '' }, after));
  return {
    ...options,
    caches,
    wakeups,
    budgets,
    rollout,
    discovery: new Discovery(client),
    secrets: new SecretSources(client, wake),
    outside: new OutsideTasks(clock, wake),
    slowKinds: new Map(),
    repairs: new WriteBackoff(clock, { firstMs: 250, capMs: 10_000 }, 3),
    altered: new WriteBackoff(clock, { firstMs: 2000, capMs: 60_000 }, 0),
    unnoted: new Map(),
    revocationCount: registerMetrics(metrics.registry, caches, rollout),
    enqueue: (...change) => owners.enqueue(...change),
    exists(key) {
      const { kind, team, name } = parseOwnerKey(key);
      return kind === 'Team'
        ? caches.teams.has({ name })
        : (caches.requests.get(kind)?.has({ namespace: team, name }) ?? false);
    },
  };
}
