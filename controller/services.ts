import type { Counter } from '@prometheus-io/client';
import type { Platform } from '../engine/platform.ts';
import type { BudgetLedger } from './budget-ledger.ts';
import type { KubeClient } from './kube/client.ts';
import type { Discovery } from './kube/discovery.ts';
import type { OutsideJobs } from './outside/jobs.ts';
import type { Rest } from './passes/resting.ts';
import type { Rollout } from './rollout.ts';
import type { Clock } from './runtime/clock.ts';
import type { Priority } from './runtime/loop.ts';
import type { Caches } from './watch/caches.ts';
import type { SecretSources } from './watch/secret-sources.ts';
import type { Wakeups } from './watch/wakeups.ts';

/** What all passes share. None of it is lost by a restart: it is rebuilt from the cluster by the first passes. */
export interface Services {
  readonly client: KubeClient;
  readonly discovery: Discovery;
  readonly platform: Platform;
  readonly revision: string;
  readonly clock: Clock;
  readonly caches: Caches;
  readonly secrets: SecretSources;
  readonly wakeups: Wakeups;
  readonly ledger: BudgetLedger;
  readonly rollout: Rollout;
  readonly outside: OutsideJobs;
  /** By kind. */
  readonly resting: Map<string, Rest>;
  readonly revocationCount: Counter<'outcome'>;
  /** Asks for a pass of an owner, by its `ownerKey`. Causes take turns in the queue. */
  enqueue(key: string, priority: Priority, occurredAt?: number, cause?: string): void;
  /** Whether the caches hold that request or Team. */
  exists(key: string): boolean;
}
