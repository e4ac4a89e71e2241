import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Server } from 'node:http';
import { hostname } from 'node:os';
import { collectDefaultMetrics } from '@prometheus-io/client';
import { LEASE } from '../apis/marks.ts';
import { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { isApiError, systemCode } from '../kube/errors.ts';
import { Election } from '../kube/lease.ts';
import { createLogger, describeError, type Logger, type LogLevel } from '../kube/log.ts';
import { UsageError } from '../output/errors.ts';
import { Controller } from './controller.ts';
import { Metrics } from './runtime/metrics.ts';
import { type Address, serve } from './runtime/probes.ts';
import type { Services } from './services.ts';

interface ReplicaOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly listen?: Address;
  readonly logLevel: LogLevel;
  readonly leaseDuration: number;
  readonly leaderElection: boolean;
}

/** Runs one replica until SIGTERM or SIGINT. It watches all the while, so that a standby can lead at once. */
export async function runReplica(
  { platform, revision }: Pick<Services, 'platform' | 'revision'>,
  options: ReplicaOptions,
): Promise<void> {
  const log = createLogger(options.logLevel);
  const metrics = new Metrics();
  const { kubeconfig, context, as } = options;
  const client = await KubeClient.connect({ kubeconfig, context, as, onResponse: metrics.countCall });
  const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
  const election = options.leaderElection
    ? new Election(client, { lease: LEASE, identity, durationSeconds: options.leaseDuration, manager: 'berth', log })
    : undefined;
  const fenced = election ? client.fenced(() => election.held) : client;
  const controller = new Controller({ client: fenced, platform, revision, clock: systemClock, metrics, log });
  observeCaches(controller, metrics, log);
  metrics.setLeading(LEASE.name, false);
  const server = options.listen && (await listen(options.listen, metrics, controller));

  const stop = new AbortController();
  // Each cache listens to it.
  setMaxListeners(0, stop.signal);
  // A second signal finds no listener, and ends the process at once.
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  const lead = async (term: AbortSignal) => {
    metrics.setLeading(LEASE.name, true);
    await controller.lead(term).finally(() => metrics.setLeading(LEASE.name, false));
  };

  log.info({ server: client.server, revision, address: server && addressOf(server) }, 'started');
  const parts = [controller.watch(stop.signal), election ? election.run(lead, stop.signal) : lead(stop.signal)];
  const fail = (error: unknown) => {
    log.fatal(describeError(error), 'the controller failed');
    process.exitCode = 1;
    stop.abort();
  };
  await Promise.all(parts.map((part) => part.catch(fail)));
  server?.close().closeAllConnections();
  client.close();
  log.info('stopped');
}

function observeCaches({ caches }: Controller, metrics: Metrics, log: Logger): void {
  for (const cache of caches) {
    const { kind } = cache.resource;
    metrics.trackCache(cache);
    cache.onState(({ type }) => log.debug({ kind, state: type, objects: cache.size }, 'cache changed state'));
    cache.onError((error) => {
      // A version that is too old is routine, and only costs a list.
      const level = isApiError(error, 410) ? 'debug' : isApiError(error) ? 'warn' : 'error';
      log[level]({ kind, ...describeError(error) }, 'watch interrupted');
    });
  }
}

async function listen(address: Address, { registry }: Metrics, controller: Controller): Promise<Server> {
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  try {
    return await serve(address, registry, controller);
  } catch (error) {
    const where = `${address.host ?? ''}:${address.port}`;
    throw new UsageError(`Cannot listen on ${where} (${systemCode(error)}). Choose another --listen address.`);
  }
}

function addressOf(server: Server): string | undefined {
  const bound = server.address();
  if (typeof bound !== 'object' || bound === null) return undefined;
  return `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}
