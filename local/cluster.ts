import { generateKeyPairSync, randomBytes, randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { controlPlane } from './catalog.ts';
import { createCertificate, type Endpoint, kubeconfigFor } from './credentials.ts';
import { apiServerFlags, ETCD_ENV, ETCD_FLAGS, FILES, MANAGER_FLAGS } from './flags.ts';
import { type FindOptions, findPrograms } from './programs.ts';
import { call } from './request.ts';
import { type Supervisor, startSupervisor } from './supervisor.ts';

export interface ClusterOptions extends FindOptions {
  /** Default: `BERTH_KUBERNETES_VERSION`, else the newest that Berth knows. */
  readonly version?: string;
  /** More flags for kube-apiserver. */
  readonly apiServerFlags?: readonly string[];
  readonly managerFlags?: readonly string[];
  /** Runs the servers on another network, such as one where pods run. */
  readonly host?: ClusterHost;
}

export interface ClusterHost extends Supervisor {
  /** More addresses at which the API server is reached there. */
  readonly addresses: readonly string[];
  /** Makes a port of its loopback reachable at the same port of this machine's. */
  forward(port: number): Promise<void>;
}

export interface LocalCluster extends Endpoint {
  readonly adminToken: string;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** Holds credentials, data and logs. Closed to other users, and removed with the cluster. */
  readonly directory: string;
  /** Resolves if one of the servers ends without being asked to. */
  readonly crashed: Promise<Error>;
  /** A token for a ServiceAccount that exists. */
  tokenFor(namespace: string, name: string): Promise<string>;
  stopApiServer(): Promise<void>;
  /** Starts the API server again at the same address, on the same data. */
  startApiServer(): Promise<void>;
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}

const TOKEN_SECONDS = 365 * 86_400;
const PORT_ATTEMPTS = 10;

/** Starts etcd, kube-apiserver and kube-controller-manager. `signal` cancels the start; `stop` ends the cluster. */
export async function startCluster(options: ClusterOptions = {}): Promise<LocalCluster> {
  const programs = await findPrograms(controlPlane(options.version), options);
  const supervisor = options.host ?? (await startSupervisor('cluster'));
  await using onFailure = new AsyncDisposableStack();
  onFailure.defer(supervisor.stop);
  options.onProgress?.('Starting a local cluster');
  const { directory } = supervisor;
  const { ca, adminToken, managerToken } = await writeCredentials(directory, options.host?.addresses);
  const endpointAt = (port: number) => ({ url: `https://127.0.0.1:${port}`, ca });
  const answers = async (port: number, path: string) =>
    (await call(endpointAt(port), path, { token: adminToken, signal: AbortSignal.timeout(5000) })).status === 200;

  const crash = Promise.withResolvers<Error>();
  async function launch(name: keyof typeof programs, flags: readonly string[], isReady: () => Promise<boolean>) {
    const server = supervisor.run(programs[name], flags, { env: name === 'etcd' ? ETCD_ENV : {} });
    await server.until(isReady, options.signal);
    server.crashed.then(crash.resolve);
    return server;
  }
  const launchApiServer = (port: number) =>
    launch('kube-apiserver', [...apiServerFlags(port), ...(options.apiServerFlags ?? [])], () =>
      answers(port, '/readyz'),
    );

  await launch('etcd', ETCD_FLAGS, async () => existsSync(join(directory, FILES.etcdSocket)));
  let [port, apiServer] = await onFreePort(async (free) => {
    await options.host?.forward(free);
    return launchApiServer(free);
  });
  const endpoint = endpointAt(port);
  const kubeconfig = join(directory, FILES.kubeconfig);
  await writePrivate(kubeconfig, kubeconfigFor(endpoint, { token: adminToken }));
  await writePrivate(join(directory, FILES.managerKubeconfig), kubeconfigFor(endpoint, { token: managerToken }));
  await launch('kube-controller-manager', [...MANAGER_FLAGS, ...(options.managerFlags ?? [])], () =>
    answers(port, '/api/v1/namespaces/default/serviceaccounts/default'),
  );

  async function startApiServer(): Promise<void> {
    apiServer = await launchApiServer(port);
  }
  onFailure.move();
  return {
    ...endpoint,
    adminToken,
    kubeconfig,
    directory,
    crashed: crash.promise,
    tokenFor: (namespace, name) => requestToken(endpoint, adminToken, namespace, name),
    stopApiServer: () => apiServer.stop(),
    startApiServer,
    restartApiServer: () => apiServer.stop().then(startApiServer),
    stop: supervisor.stop,
  };
}

/**
 * Starts a server on a random port, and retries if that is in use: a port checked beforehand could be taken before the
 * server binds. The range lies below the ephemeral ports, which keeps the port free across a restart.
 */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<[number, T]> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(20_000, 30_000);
    try {
      return [port, await start(port)];
    } catch (error) {
      if (attempt === PORT_ATTEMPTS || !/address already in use/i.test(String(error))) throw error;
    }
  }
}

function writePrivate(path: string, content: string | Buffer): Promise<void> {
  return writeFile(path, content, { mode: 0o600 });
}

async function writeCredentials(directory: string, addresses?: readonly string[]) {
  const { cert, key } = await createCertificate(addresses);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const adminToken = randomBytes(24).toString('hex');
  const managerToken = randomBytes(24).toString('hex');
  const tokens = `${adminToken},admin,admin,system:masters\n${managerToken},system:kube-controller-manager,manager\n`;
  await writePrivate(join(directory, FILES.cert), cert);
  await writePrivate(join(directory, FILES.key), key);
  await writePrivate(join(directory, FILES.serviceAccountKey), privateKey.export({ type: 'sec1', format: 'pem' }));
  await writePrivate(join(directory, FILES.tokens), tokens);
  return { ca: cert, adminToken, managerToken };
}

async function requestToken(endpoint: Endpoint, token: string, namespace: string, name: string): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const body = { spec: { expirationSeconds: TOKEN_SECONDS } };
  const reply = await call(endpoint, path, { method: 'POST', token, body });
  if (reply.status !== 201) throw new Error(`No token for the ServiceAccount ${namespace}/${name}: ${reply.status}.`);
  return JSON.parse(reply.text).status.token;
}
