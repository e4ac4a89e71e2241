import { once } from 'node:events';
import { connect, createServer, type Server } from 'node:net';

export type Address = { readonly path: string } | { readonly host: string; readonly port: number };

/** Passes each connection on. A Unix socket is reachable from every network namespace, so two relays can join two. */
export async function relay(from: Address, to: Address): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ ...to, allowHalfOpen: true, noDelay: true });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(server.listen(from), 'listening');
  return server;
}

if (import.meta.main) {
  for (const [from, to] of JSON.parse(process.argv[2] ?? '[]')) await relay(from, to);
  console.log('listening');
  // The pipe closes however the parent ends.
  process.stdin.on('close', () => process.exit()).resume();
}
