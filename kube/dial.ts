import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { BlockList, connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls, getCACertificates } from 'node:tls';
import { NoAnswer } from './errors.ts';
import type { Target } from './kubeconfig.ts';

export interface Certificates {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

type Server = Pick<Target['cluster'], 'server' | 'proxyUrl' | 'tlsServerName'> & { readonly skipTLSVerify?: boolean };

const DIAL_DEADLINE_MS = 10_000;
const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');
/** The system's store follows SSL_CERT_FILE and SSL_CERT_DIR, as kubectl does. */
const trustedRoots = (): string[] => [...getCACertificates('system'), ...getCACertificates('default')];

/** Opens a socket to a server, through its proxy if it has one, and offers `protocols` if it speaks TLS. */
export async function dial(cluster: Server, certificates: Certificates, protocols: string[]): Promise<Socket> {
  const server = new URL(cluster.server);
  const secure = server.protocol === 'https:';
  const host = hostOf(server);
  const port = Number(server.port || (secure ? 443 : 80));
  const proxy = cluster.proxyUrl ?? proxyFor(server, port);
  const signal = AbortSignal.timeout(DIAL_DEADLINE_MS);
  let socket: Socket | undefined;
  try {
    socket = proxy ? await tunnel(new URL(proxy), server, port, signal) : connectTcp({ host, port });
    // An idle connection must not keep the process alive. During a request, its deadline timer does that.
    socket.setNoDelay(true).unref();
    if (socket.connecting) await once(socket, 'connect', { signal });
    if (!secure) return socket;
    socket = connectTls({
      ...certificates,
      ca: certificates.ca ?? trustedRoots(),
      // A kubeconfig may name an intermediate authority without its root.
      allowPartialTrustChain: true,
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

/** The proxy that kubectl would use. Unlike Node.js, it takes blocks of addresses in NO_PROXY, which clusters rely on. */
export function proxyFor(server: URL, port: number, env = process.env): string | undefined {
  const variable = (name: string): string | undefined => env[name.toUpperCase()] || env[name];
  const proxy = variable(`${server.protocol.slice(0, -1)}_proxy`);
  const host = hostOf(server);
  const exempts = (entry: string): boolean => {
    const [, address = '', prefix] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(address) && isIP(host)) {
      const block = new BlockList();
      block.addSubnet(address, Number(prefix), isIP(address) === 4 ? 'ipv4' : 'ipv6');
      return block.check(host, isIP(host) === 4 ? 'ipv4' : 'ipv6');
    }
    const name = entry.replace(new RegExp(`(?<!:):${port}$`), '').replace(/^\*(?=\.)|^\[|\]$/g, '');
    return name === '*' || name === host || host.endsWith(name.startsWith('.') ? name : `.${name}`);
  };
  const entries = [
    'localhost',
    '127.0.0.0/8',
    '::1',
    ...(variable('no_proxy')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? []),
  ];
  return proxy && !entries.some(exempts) ? proxy.replace(/^(?!\w+:\/\/)/, 'http://') : undefined;
}

async function tunnel(proxy: URL, server: URL, port: number, signal: AbortSignal): Promise<Socket> {
  const [userId, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  if (proxy.protocol.startsWith('socks5')) {
    const { SocksClient } = await import('socks');
    const { socket } = await SocksClient.createConnection({
      command: 'connect',
      proxy: { type: 5, host: hostOf(proxy), port: Number(proxy.port || 1080), userId, password },
      destination: { host: hostOf(server), port },
      timeout: DIAL_DEADLINE_MS,
    });
    return socket;
  }
  const path = `${server.hostname}:${port}`;
  const login = Buffer.from(`${userId}:${password}`).toString('base64');
  const options = {
    method: 'CONNECT',
    path,
    headers: { host: path, ...(userId && { 'proxy-authorization': `Basic ${login}` }) },
    agent: false,
  };
  const asking =
    proxy.protocol === 'https:'
      ? httpsRequest(proxy.origin, {
          ...options,
          ca: trustedRoots(),
          servername: isIP(hostOf(proxy)) ? '' : hostOf(proxy),
        })
      : httpRequest(proxy.origin, options);
  try {
    const [response, socket] = await once(asking.end(), 'connect', { signal });
    if (response.statusCode === 200) return socket;
    socket.destroy();
    throw new NoAnswer(`the proxy answered ${response.statusCode}`);
  } catch (error) {
    asking.on('error', () => {}).destroy();
    throw error;
  }
}
