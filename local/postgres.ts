import { randomBytes } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { SECRETS } from '../apis/resources.ts';
import type { Platform } from '../engine/platform.ts';
import type { KubeClient } from '../kube/client.ts';
import { condaPackage } from './catalog.ts';
import { onFreePort } from './cluster.ts';
import { type FindOptions, findPrograms } from './programs.ts';
import { type Supervisor, startSupervisor } from './supervisor.ts';

export interface PostgresOptions extends FindOptions {
  /** More of the server's settings, such as `{ log_statement: 'all' }`. */
  readonly settings?: Readonly<Record<string, string>>;
}

export interface LocalPostgres {
  /** The superuser's connection URI. */
  readonly uri: string;
  /** Holds what the server has logged since it last started. */
  readonly logFile: string;
  /** Resolves if the server ends without being asked to. */
  readonly crashed: Promise<Error>;
  stopServer(): Promise<void>;
  /** Starts the server again at the same address, on the same data. */
  startServer(): Promise<void>;
  stop(): Promise<void>;
}

export const POSTGRESQL = condaPackage('postgresql', '17.10', ['initdb', 'postgres']);
const DATA = 'data';

/** If the platform provisions on PostgreSQL, starts a server and tells the cluster of it. */
export async function servePostgres(
  { compositions }: Platform,
  client: KubeClient,
  options: FindOptions & { readonly signal: AbortSignal },
): Promise<LocalPostgres | undefined> {
  const system = compositions.flatMap(({ outsideSystems }) => outsideSystems).find(({ name }) => name === 'postgres');
  if (!system) return undefined;
  const server = await startPostgres(options);
  const { apiVersion, kind } = SECRETS;
  const metadata = { name: system.credentialsSecret, namespace: SYSTEM_NAMESPACE };
  const secret = { apiVersion, kind, metadata, stringData: { uri: server.uri } };
  try {
    await client.apply(SECRETS, secret, { manager: 'berth-dev', force: true }, options.signal);
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}

/** Starts PostgreSQL on loopback. Every login needs a password, so other users of this machine stay out. */
export async function startPostgres(options: PostgresOptions = {}): Promise<LocalPostgres> {
  const programs = await findPrograms(POSTGRESQL, options);
  const supervisor = await startSupervisor('postgres', { unprivileged: true });
  await using onFailure = new AsyncDisposableStack();
  onFailure.defer(supervisor.stop);
  options.onProgress?.('Starting PostgreSQL');
  const password = await initialize(supervisor, programs.initdb);
  const pidFile = join(supervisor.directory, DATA, 'postmaster.pid');
  const crash = Promise.withResolvers<Error>();
  async function launch(port: number) {
    const own = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'off' };
    const flags = Object.entries({ ...own, ...options.settings }).map(([name, value]) => `--${name}=${value}`);
    const server = supervisor.run(programs.postgres, ['-D', DATA, ...flags], { stopSignal: 'QUIT' });
    await server.until(async () => /^ready/m.test(await readFile(pidFile, 'utf8')), options.signal);
    server.crashed.then(crash.resolve);
    return server;
  }
  let [port, server] = await onFreePort(launch);
  onFailure.move();
  return {
    uri: `postgresql://postgres:${password}@127.0.0.1:${port}/postgres`,
    logFile: join(supervisor.directory, 'postgres.log'),
    crashed: crash.promise,
    stopServer: () => server.stop(),
    async startServer() {
      server = await launch(port);
    },
    stop: supervisor.stop,
  };
}

/** Returns the superuser's password. */
async function initialize(supervisor: Supervisor, initdb: string): Promise<string> {
  const password = randomBytes(24).toString('hex');
  const file = join(supervisor.directory, 'password');
  // The server may run as another user, so the file is readable. The private folder protects it.
  await writeFile(file, password);
  const flags = ['--username=postgres', `--pwfile=${file}`, '--auth=scram-sha-256', '--encoding=UTF8', '--no-locale'];
  const run = supervisor.run(initdb, [...flags, '--no-sync', DATA]);
  if ((await run.exited) !== 0) throw run.failure();
  await rm(file);
  return password;
}
