import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Registry } from '@prometheus-io/client';
import { failures, obstacles, unreadiness, type Workings } from './health.ts';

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
