import { once } from 'node:events';
import { request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Certificates } from './credentials.ts';
import { NoAnswer } from './errors.ts';
import type { Target } from './kubeconfig.ts';

const DIAL_DEADLINE_MS = 10_000;

/** Opens a socket to the cluster, through its proxy if it has one, and offers `protocols` if it speaks TLS. */
export async function dial(
  cluster: Target['cluster'],
  certificates: Certificates,
  protocols: string[],
): Promise<Socket> {
  const server = new URL(cluster.server);
  const secure = server.protocol === 'https:';
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const port = Number(server.port || (secure ? 443 : 80));
  const signal = AbortSignal.timeout(DIAL_DEADLINE_MS);
  let socket: Socket | undefined;
  try {
    socket = cluster.proxyUrl
      ? await tunnel(new URL(cluster.proxyUrl), `${server.hostname}:${port}`, signal)
      : connect({ host, port });
    // An idle connection must not keep the process alive. During a request, its deadline timer does that.
    socket.setNoDelay(true).unref();
    if (socket.connecting) await once(socket, 'connect', { signal });
    if (!secure) return socket;
    socket = connectTls({
      ...certificates,
      socket,
      host,
      servername: cluster.tlsServerName ?? (isIP(host) ? undefined : host),
      rejectUnauthorized: !cluster.skipTLSVerify,
      ALPNProtocols: protocols,
    });
    await once(socket, 'secureConnect', { signal });
    return socket;
  } catch (error) {
    socket?.destroy();
    throw signal.aborted ? new NoAnswer(`no connection within ${DIAL_DEADLINE_MS / 1000} s`) : error;
  }
}

async function tunnel(proxy: URL, path: string, signal: AbortSignal): Promise<Socket> {
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: path, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
  const asking = request(proxy.origin, { method: 'CONNECT', path, headers, agent: false }).end();
  try {
    const [response, socket] = await once(asking, 'connect', { signal });
    if (response.statusCode === 200) return socket;
    socket.destroy();
    throw new NoAnswer(`the proxy answered ${response.statusCode}`);
  } catch (error) {
    asking.on('error', () => {}).destroy();
    throw error;
  }
}
