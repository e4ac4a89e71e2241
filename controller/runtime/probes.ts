import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Registry } from '@prometheus-io/client';
import type { Cache } from '../../kube/cache.ts';
import type { Loop } from './loop.ts';

export interface Workings {
  readonly caches: readonly Pick<Cache, 'resource' | 'state' | 'silentMs'>[];
  readonly loops: readonly Pick<Loop, 'name' | 'runningMs'>[];
}

/** A healthy watch shows activity at least every 35 s. */
const SILENT_WATCH_MS = 40_000;
const STUCK_RECONCILE_MS = 300_000;

type Watched = Workings['caches'][number];

const failsWith = ({ state }: Watched, ...codes: number[]): boolean =>
  state.type === 'failed' && codes.includes(state.error.code);

/** Why a restart might help; empty if it would not. */
export function obstacles({ caches, loops }: Workings): string[] {
  // A restart cannot fix a missing or forbidden kind, and the requests' statuses already report it.
  const watches = caches.filter((cache) => !failsWith(cache, 403, 404));
  // One working watch proves the connection, so liveness fails only if all of them are silent.
  const silent = watches.every(({ silentMs }) => silentMs > SILENT_WATCH_MS) ? watches : [];
  return [
    ...silent.map(
      ({ resource, silentMs }) => `the watch on ${resource.kind} has not worked for ${seconds(silentMs)} s`,
    ),
    ...loops
      .filter(({ runningMs }) => runningMs.some((ms) => ms > STUCK_RECONCILE_MS))
      .map(({ name }) => `a reconcile of ${name} has run for over ${seconds(STUCK_RECONCILE_MS)} s`),
  ];
}

/**
 * Why this replica could not serve yet if it led; empty if it could. A kind that the server fails to serve does not
 * count, since no replica could do better. A forbidden one does, so that an install that lacks a right does not roll out.
 */
export function unreadiness(workings: Workings): string[] {
  const { caches } = workings;
  const someWork = caches.some(({ state }) => state.type === 'synced');
  const listing = caches.filter(
    ({ state, silentMs }) => state.type === 'syncing' && (!someWork || silentMs <= SILENT_WATCH_MS),
  );
  return [
    ...listing.map(({ resource }) => `${resource.kind} is still being listed`),
    ...failures({ ...workings, caches: caches.filter((cache) => !someWork || failsWith(cache, 403)) }),
  ];
}

/** The error of each kind that cannot be read. */
function failures({ caches }: Workings): string[] {
  return caches.flatMap(({ state }) => (state.type === 'failed' ? state.error.message : []));
}

function seconds(ms: number): number {
  return Math.round(ms / 1000);
}

export interface Address {
  /** Default: every interface. */
  readonly host?: string;
  readonly port: number;
}

/** Serves /metrics, /healthz and /readyz. Rejects if the address cannot be bound. */
export async function serve(address: Address, registry: Registry, workings: Workings): Promise<Server> {
  const server = createServer(({ url = '' }, response) => {
    switch (url.split('?')[0]) {
      case '/metrics':
        return void registry.metrics().then(
          (text) => send(response, 200, text, registry.contentType),
          () => send(response, 500, 'cannot collect the metrics\n'),
        );
      case '/healthz':
        return verdict(response, obstacles(workings));
      case '/readyz':
        return verdict(response, [...unreadiness(workings), ...obstacles(workings)], failures(workings));
      default:
        return send(response, 404, 'try /metrics, /healthz or /readyz\n');
    }
  });
  await once(server.listen(address), 'listening');
  return server;
}

function verdict(response: ServerResponse, problems: string[], remarks: string[] = []): void {
  if (problems.length === 0) send(response, 200, `${['ok', ...remarks].join('\n')}\n`);
  else send(response, 503, `${problems.join('\n')}\n`);
}

function send(response: ServerResponse, status: number, text: string, type = 'text/plain; charset=utf-8'): void {
  response.writeHead(status, { 'content-type': type }).end(text);
}
