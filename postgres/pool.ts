import { EventEmitter, once } from 'node:events';
import type { Socket } from 'node:net';
import { CredentialsRefused, type OutsideCall } from 'berth';
import type { Client, ClientConfig } from 'pg';
import { connectionsTo } from './uri.ts';

const SETTINGS = [
  // A request's role may be able to create functions in `public`.
  'SET search_path = pg_catalog',
  // That role can also lock its own catalog row, which must not block the statement that ends its connections.
  "SET lock_timeout = '5s'",
  // This lets the server notice a kept connection whose client has vanished.
  'SET tcp_keepalives_idle = 60',
].join('; ');

const IDLE = "SET application_name = 'berth'; SET idle_session_timeout = 0";
const TOO_MANY_CONNECTIONS = '53300';
const NO_HBA_ENTRY = '28000';
const RECONNECT = { pauseMs: 1000, deadlineMs: 15_000 };

const socketOf = (client: Client): Socket => client.connection.stream as Socket;
const codeOf = (error: unknown): string => (error as { code?: string }).code ?? '';

/**
 * Connections with one login, of which one is always kept open. A server that is full admits only superusers, so
 * Berth could otherwise not end the very sessions that fill it. Calls then take turns on the connections that it has.
 */
export class Pool {
  readonly #ways: readonly ClientConfig[];
  readonly #released = new EventEmitter().setMaxListeners(0);
  #idle?: Client;
  #inUse = 0;
  #closed = false;
  #reconnecting?: NodeJS.Timeout;

  constructor(ways: readonly ClientConfig[]) {
    this.#ways = ways;
  }

  async use<T>(name: string, signal: AbortSignal, work: (client: Client) => Promise<T>): Promise<T> {
    const client = await this.#acquire(signal);
    const cut = (): void => void socketOf(client).destroy();
    signal.addEventListener('abort', cut);
    try {
      signal.throwIfAborted();
      // Without the timeout, a connection whose end the server never saw would keep its resource busy.
      await client.query(`SET application_name = ${client.escapeLiteral(name)}; SET idle_session_timeout = '30s'`);
      return await work(client);
    } finally {
      await this.#release(client);
      signal.removeEventListener('abort', cut);
    }
  }

  close(): void {
    this.#closed = true;
    void this.#idle?.end();
  }

  async #acquire(signal: AbortSignal): Promise<Client> {
    let full = false;
    for (;;) {
      signal.throwIfAborted();
      const kept = this.#idle;
      if (kept) {
        this.#idle = undefined;
        socketOf(kept).ref();
      }
      if (!kept && full && this.#inUse > 0) {
        await once(this.#released, 'released', { signal });
        continue;
      }
      const client = kept ?? (await this.#connect(signal).catch((error: unknown) => this.#unlessShared(error)));
      full = !client;
      if (!client) continue;
      this.#inUse++;
      return client;
    }
  }

  /** Ignores "too many connections" while the pool has a connection that the caller can wait for. */
  #unlessShared(error: unknown): undefined {
    if (codeOf(error) !== TOO_MANY_CONNECTIONS || (this.#inUse === 0 && !this.#idle)) throw error;
  }

  async #release(client: Client): Promise<void> {
    const works = await client.query(IDLE).then(Boolean, () => false);
    this.#inUse--;
    const keep = works && !this.#idle && !this.#closed;
    if (keep) {
      this.#idle = client;
      // A kept connection must not keep the process alive.
      socketOf(client).unref();
    }
    this.#released.emit('released');
    if (!works) this.#reconnectSoon();
    if (!keep) await client.end();
  }

  async #connect(signal: AbortSignal, [way, ...others] = this.#ways): Promise<Client> {
    const { default: pg } = await import('pg');
    const client = new pg.Client({ ...way, keepAlive: true, keepAliveInitialDelayMillis: 60_000 });
    const cut = (): void => void socketOf(client).destroy();
    const lose = (): void => {
      if (this.#idle !== client) return;
      this.#idle = undefined;
      cut();
      this.#reconnectSoon();
    };
    // The statement that a broken connection interrupts rejects too.
    client.on('error', lose).on('end', lose);
    signal.throwIfAborted();
    signal.addEventListener('abort', cut);
    try {
      await client.connect();
      await client.query(SETTINGS);
      return client;
    } catch (error) {
      cut();
      // As psql does, go on without TLS if the server has none, or has no entry for it in pg_hba.conf.
      const wantsPlain = codeOf(error) === NO_HBA_ENTRY || /does not support SSL/.test(String(error));
      if (wantsPlain && others.length > 0) return await this.#connect(signal, others);
      throw error;
    } finally {
      signal.removeEventListener('abort', cut);
    }
  }

  /** Reconnects in the background after a server restart, before the tenants can take every connection slot. */
  #reconnectSoon(): void {
    clearTimeout(this.#reconnecting);
    this.#reconnecting = setTimeout(() => {
      if (this.#closed || this.#idle || this.#inUse > 0) return;
      this.use('berth', AbortSignal.timeout(RECONNECT.deadlineMs), async () => undefined).catch((error: unknown) => {
        // Class 28 is a refused login, which trying again does not fix.
        if (!codeOf(error).startsWith('28')) this.#reconnectSoon();
      });
    }, RECONNECT.pauseMs).unref();
  }
}

/** A wrong password, no entry in pg_hba.conf, no such database, or too few rights. */
const REFUSALS = new Set(['28P01', NO_HBA_ENTRY, '3D000', '42501']);

/** Berth's sessions on the server that its credentials name. */
export class Sessions {
  #pool?: Pool;
  #credentials = '';

  /** Runs `work` alone on a connection, which `pg_stat_activity` lists under `name`, and which the signal cuts. */
  async run<T>(call: OutsideCall, name: string, work: (client: Client) => Promise<T>): Promise<T> {
    const credentials = JSON.stringify(call.credentials);
    if (!this.#pool || this.#credentials !== credentials) {
      const ways = connectionsTo(call);
      this.#pool?.close();
      [this.#pool, this.#credentials] = [new Pool(ways), credentials];
    }
    try {
      return await this.#pool.use(name, call.signal, work);
    } catch (error) {
      throw REFUSALS.has(codeOf(error)) || /CERT|SIGNATURE/.test(codeOf(error)) ? new CredentialsRefused() : error;
    }
  }
}
