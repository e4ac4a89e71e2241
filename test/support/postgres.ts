import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import pg from 'pg';
import { afterAll, beforeAll } from 'vitest';
import { outsideId } from '../../engine/render/child.ts';
import { startPostgres } from '../../local/postgres.ts';
import type { Berth } from './berth.ts';

export const PLATFORM = 'examples/postgres/berth.config.ts';
export const ADMIN_PASSWORD = 'adminCanary7f3a/p@ss';

/** Runs once the server has done a statement. If it gives `drop`, the client never hears of that. */
type Interference = (statement: string) => unknown;

export type TestPostgres = Awaited<ReturnType<typeof startTestPostgres>>;

/** A server that logs every statement, and that Berth reaches through `proxy` as an admin who is no superuser. */
export function usePostgres(berth: Berth, settings = {}): TestPostgres {
  const postgres = {} as TestPostgres;
  beforeAll(async () => {
    Object.assign(postgres, await startTestPostgres(settings));
    await putSecret(berth, 'berth-system/postgres', { uri: postgres.adminUri });
  });
  afterAll(() => postgres.stop?.());
  return postgres;
}

async function startTestPostgres(settings: Record<string, string>) {
  const server = await startPostgres({ settings: { log_statement: 'all', log_connections: 'on', ...settings } });
  const proxy = await startSqlProxy(Number(new URL(server.uri).port));
  const superuserOn = (database: string) => server.uri.replace(/postgres$/, database);
  const sql = (text: string, values?: unknown[]) => query(server.uri, text, values);
  await query(
    `${server.uri}?options=-c%20log_statement%3Dnone`,
    `CREATE ROLE keeper LOGIN CREATEROLE CREATEDB PASSWORD '${ADMIN_PASSWORD}'`,
  );
  return {
    ...server,
    proxy,
    adminUri: `postgresql://keeper:${encodeURIComponent(ADMIN_PASSWORD)}@127.0.0.1:${proxy.port}/postgres`,
    /** As the superuser. */
    sql,
    superuserOn,
    log: () => readFileSync(server.logFile, 'utf8'),
    /** The names of the databases and of the roles that start like those of one namespace's requests. */
    async holdings(namespace: string) {
      const names = async (select: string) =>
        (await sql(`SELECT name FROM (${select}) AS t(name) WHERE starts_with(name, $1) ORDER BY 1`, [prefix])).map(
          ({ name }) => name,
        );
      const prefix = `berth_${namespace.replaceAll('-', '_')}_`;
      return {
        databases: await names('SELECT datname FROM pg_database'),
        roles: await names('SELECT rolname FROM pg_roles'),
      };
    },
    async stop() {
      proxy.stop();
      await server.stop();
    },
  };
}

export async function login(uri: string) {
  const client = new pg.Client({ connectionString: uri });
  client.on('error', () => {});
  await client.connect();
  return client;
}

export async function query(uri: string, text: string, values?: unknown[]) {
  const client = await login(uri);
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export function putSecret(berth: Berth, id: string, values: Record<string, string>, type?: string) {
  const [namespace, name] = id.split('/');
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
  return berth.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type, data }, 'test', true);
}

/** A Secret's values, or undefined if it does not exist. */
export async function readSecret(berth: Berth, id: string): Promise<Record<string, string>> {
  const data = (await berth.get('Secret', id))?.data;
  return data && Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(String(value))]));
}

/** A new team with a Ready Environment, and short ways to deal with Databases in it. */
export async function tenantOf(berth: Berth, environmentSpec = {}, teamSpec = {}) {
  const team = await berth.team(teamSpec);
  const namespace = `${team}-dev`;
  await berth.file('Environment', `${team}/dev`, environmentSpec);
  await berth.ready('Environment', `${team}/dev`);
  const file = (name: string, spec = {}) => berth.file('Database', `${team}/${name}`, { environment: 'dev', ...spec });
  const secret = (name: string) => readSecret(berth, `${namespace}/${name}`);
  return {
    team,
    namespace,
    file,
    secret,
    idOf: (name: string) => outsideId({ kind: 'Database', team, name }, namespace),
    /** Files a Database, waits until it is Ready, and gives its Secret. */
    async provision(name: string, spec = {}) {
      await file(name, spec);
      await berth.ready('Database', `${team}/${name}`);
      return secret(name);
    },
    async remove(name: string) {
      await berth.remove('Database', `${team}/${name}`);
      await berth.gone('Database', `${team}/${name}`);
    },
    revocations: async () => (await berth.revocations(namespace)).filter(({ system }) => system),
  };
}

/** Calls back with each whole message of one direction of PostgreSQL's protocol. A client's first has no type. */
function onMessages(socket: Socket, startsUntyped: boolean, handle: (type: string, message: Buffer) => void) {
  let pending = Buffer.alloc(0);
  let offset = startsUntyped ? 0 : 1;
  socket.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= offset + 4 && pending.length >= offset + pending.readInt32BE(offset)) {
      const message = pending.subarray(0, offset + pending.readInt32BE(offset));
      pending = pending.subarray(message.length);
      handle(message.toString('latin1', 0, offset), message);
      // A request for TLS has no type either, and the real first message follows it.
      offset = offset === 0 && message.length === 8 ? 0 : 1;
    }
  });
}

/** A loopback relay that holds each statement's reply until the server is done with it. */
async function startSqlProxy(upstream: number) {
  const sockets = new Set<Socket>();
  const state: { interfere?: Interference; silent: boolean } = { silent: false };

  function relay(near: Socket, far: Socket) {
    let statement: string | undefined;
    let reply: Buffer[] = [];
    onMessages(near, true, (type, message) => {
      if (type === '' && message.length === 8) return void near.write('N');
      if (type === 'Q' || type === 'P') statement = message.toString('utf8', 5).replaceAll('\0', '').trim();
      far.write(message);
    });
    onMessages(far, false, async (type, message) => {
      if (statement === undefined) return void near.write(message);
      reply.push(message);
      if (type !== 'Z') return;
      const [done, whole] = [statement, Buffer.concat(reply)];
      [statement, reply] = [undefined, []];
      if ((await state.interfere?.(done)) === 'drop') far.destroy();
      else near.write(whole);
    });
    near.on('end', () => far.end()).on('close', () => far.destroy());
    far.on('close', () => near.end());
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    const far = state.silent ? undefined : connect({ port: upstream, host: '127.0.0.1', noDelay: true });
    for (const socket of far ? [near, far] : [near]) {
      sockets.add(socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket)));
    }
    if (far) relay(near, far);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: (server.address() as AddressInfo).port,
    /** Replaces the last interference. Without an argument there is none. */
    afterStatement(interfere?: Interference) {
      state.interfere = interfere;
    },
    /** Open connections break, and new ones are taken and never answered. */
    silence(silent: boolean) {
      state.silent = silent;
      if (silent) cut();
    },
    /** Breaks every open connection. */
    cut,
    stop() {
      server.close();
      cut();
    },
  };
}
