import { CredentialsRefused, type OutsideCall } from 'berth';
import type { Client } from 'pg';
import { adminUri } from './uri.ts';

/** A wrong password, no entry in pg_hba.conf, no such database, or too few rights. */
const REFUSALS = new Set(['28P01', '28000', '3D000', '42501']);

const SETTINGS = [
  // A request's role may be able to create functions in `public`.
  'SET search_path = pg_catalog',
  // It can also lock its own row, which must not hold up the statement that ends its connections.
  "SET lock_timeout = '5s'",
  // A connection whose end the server never saw would keep its resource busy.
  "SET idle_session_timeout = '30s'",
].join('; ');

/** Runs `work` on a connection of its own, which `pg_stat_activity` lists under `name`, and which the signal cuts. */
export async function withSession<T>(
  call: OutsideCall,
  name: string,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const { default: pg } = await import('pg');
  const url = adminUri(call);
  url.searchParams.set('application_name', name);
  // So that sslmode means what it does to psql.
  url.searchParams.set('uselibpqcompat', 'true');
  const client = new pg.Client({ connectionString: url.href });
  // The statement that a broken connection interrupts rejects too.
  client.on('error', () => undefined);
  const cut = (): void => void client.connection.stream.destroy();
  call.signal.throwIfAborted();
  call.signal.addEventListener('abort', cut);
  try {
    await client.connect();
    await client.query(SETTINGS);
    return await work(client);
  } catch (error) {
    throw error instanceof pg.DatabaseError && REFUSALS.has(error.code ?? '') ? new CredentialsRefused() : error;
  } finally {
    await client.end();
    call.signal.removeEventListener('abort', cut);
  }
}
