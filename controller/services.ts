import type { Counter } from '@prometheus-io/client';
import type { Removal } from '../engine/access/bindings.ts';
import type { Budgets } from '../engine/budget.ts';
import type { Platform } from '../engine/platform.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { WriteBackoff } from './execute/write-backoff.ts';
import type { OutsideTasks } from './outside/tasks.ts';
import type { Rollout } from './rollout.ts';
import type { Priority } from './runtime/queue.ts';
import type { Caches } from './watch/caches.ts';
import type { SecretSources } from './watch/secret-sources.ts';
import type { Wakeups } from './watch/wakeups.ts';

/** What all reconciles share. None of it is lost by a restart: it is rebuilt from the cluster by the first reconciles. */
export interface Services {
  readonly client: KubeClient;
  readonly discovery: Discovery;
  readonly platform: Platform;
  readonly revision: string;
  readonly clock: Clock;
  readonly caches: Caches;
  readonly secrets: SecretSources;
  readonly wakeups: Wakeups;
  readonly budgets: Budgets;
  readonly rollout: Rollout;
  readonly outside: OutsideTasks;
  /** The kinds whose platform code timed out. That blocks the process, so the code is not run during a backoff. */
  readonly slowKinds: Map<string, Snapshot['backoff']>;
  readonly repairs: WriteBackoff;
  readonly altered: WriteBackoff;
  /** By `ownerKey`: removals that the cluster would not let Berth note on a binding. These a restart does lose. */
  readonly unnoted: Map<string, (Removal & { readonly namespace: string })[]>;
  readonly revocationCount: Counter<'outcome'>;
  /** Asks for a reconcile of an owner, by its `ownerKey`. Causes take turns in the queue. */
  enqueue(key: string, priority: Priority, occurredAt?: number, cause?: string): void;
  /** Whether the caches hold that request or Team. */
  exists(key: string): boolean;
}
