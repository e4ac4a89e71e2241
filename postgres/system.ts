import { defineOutsideSystem, type Found, type OutsideAccess, type OutsideCall, type OutsideSystem } from 'berth';
import type { Client } from 'pg';
import { type CatalogState, inspect, markOf } from './catalog.ts';
import { Sessions } from './pool.ts';
import { scramVerifier } from './scram.ts';
import { connectionKeys } from './uri.ts';

export interface PostgresOptions
  extends Partial<Pick<OutsideSystem, 'name' | 'credentialsSecret' | 'deadlineMs' | 'concurrency'>> {
  /** How many connections each login may hold at once. @default 20 */
  readonly connectionLimit?: number;
}

/** A role and a database of the same name for each request, on PostgreSQL 14 or later. */
export function postgres({ name = 'postgres', connectionLimit = 20, ...options }: PostgresOptions = {}): OutsideSystem {
  if (!Number.isInteger(connectionLimit) || connectionLimit < 1 || connectionLimit >= 2 ** 31) {
    throw new RangeError(`connectionLimit is ${connectionLimit}. Give a whole number above 0, or leave it out.`);
  }
  const sessions = new Sessions();
  return defineOutsideSystem({
    name,
    credentialsSecret: name,
    ...options,
    connection: connectionKeys,
    find: (call) =>
      sessions.run(call, 'berth', async (client) => describe(await inspect(client, call.id), connectionLimit)),
    create: (call, access) => change(sessions, call, (writer) => create(writer, access, connectionLimit)),
    revoke: (call) => change(sessions, call, revoke),
    delete: (call) => change(sessions, call, drop),
  });
}

function isForeign({ role, database }: CatalogState): boolean {
  return !role?.marked && (role ?? database) !== undefined;
}

function describe(found: CatalogState | 'busy', connectionLimit: number): Found {
  if (found === 'busy') return { state: 'busy' };
  const { role, database } = found;
  if (!role?.marked) return { state: isForeign(found) ? 'foreign' : 'absent' };
  const ours = { state: 'ours', open: role.open, version: role.version } as const;
  if (database && !database.owned) return { ...ours, flaw: 'foreign' };
  return database?.restricted && role.connectionLimit === connectionLimit ? ours : { ...ours, flaw: 'incomplete' };
}

interface Writer extends CatalogState {
  readonly client: Client;
  readonly id: string;
  /** The id as a quoted identifier. */
  readonly name: string;
}

/** Each writer appears in pg_stat_activity before it looks for others, so two can never proceed together. */
function change(sessions: Sessions, call: OutsideCall, write: (writer: Writer) => Promise<void>): Promise<void> {
  const { id } = call;
  return sessions.run(call, id, async (client) => {
    const found = await inspect(client, id);
    if (found === 'busy' || isForeign(found)) throw new Error(`${id} has changed meanwhile.`);
    const name = client.escapeIdentifier(id);
    if (found.role?.joined === false) await client.query(`GRANT ${name} TO CURRENT_USER`);
    await write({ ...found, client, id, name });
  });
}

/** Statements that are sent together are one transaction. */
async function atomically(client: Client, ...statements: string[]): Promise<void> {
  await client.query(statements.join('; '));
}

async function create(writer: Writer, access: OutsideAccess, connectionLimit: number): Promise<void> {
  const { password, version, replacesPassword, compromised } = access;
  const { client, name, role, database } = writer;
  if (database && !database.owned) throw new Error(`The database ${name} is someone else's.`);
  const mark = (text: string): string => `COMMENT ON ROLE ${name} IS ${client.escapeLiteral(text)}`;
  if (!role) await atomically(client, `CREATE ROLE ${name} NOLOGIN`, mark(markOf()), `GRANT ${name} TO CURRENT_USER`);
  // Everyone may connect to a new database, so it starts closed. A connection to template1 would block the copy.
  if (!database) await client.query(`CREATE DATABASE ${name} OWNER ${name} TEMPLATE template0 ALLOW_CONNECTIONS false`);
  if (replacesPassword) await shutOut(writer, 'PASSWORD NULL');
  if (compromised && database) await shutOutGrantees(writer);
  // A login that is already at this version keeps its password while the other settings are repaired.
  const current = role?.canLogIn && role.version === version;
  const login = current ? '' : `LOGIN PASSWORD ${client.escapeLiteral(await scramVerifier(password))}`;
  await atomically(
    client,
    `REVOKE ALL ON DATABASE ${name} FROM PUBLIC`,
    `ALTER DATABASE ${name} ALLOW_CONNECTIONS true`,
    `ALTER ROLE ${name} CONNECTION LIMIT ${connectionLimit} ${login}`,
    mark(markOf(version)),
  );
}

async function revoke(writer: Writer): Promise<void> {
  const { role, database } = writer;
  if (!role) return;
  // A role can give itself a new password, but not LOGIN.
  await shutOut(writer, 'NOLOGIN PASSWORD NULL');
  if (database?.owned) await shutOutGrantees(writer);
}

/** A database's owner can let any other role in. Without CONNECT, what it granted inside is out of that role's reach. */
async function shutOutGrantees({ client, id, name }: Writer): Promise<void> {
  const { rows } = await client.query<{ grantee: string }>(
    'SELECT DISTINCT pg_get_userbyid(grantee) AS grantee FROM pg_database, aclexplode(datacl) WHERE datname = $1 AND grantee NOT IN (0, datdba)',
    [id],
  );
  const grantees = ['PUBLIC', ...rows.map(({ grantee }) => client.escapeIdentifier(grantee))];
  await client.query(`REVOKE ALL ON DATABASE ${name} FROM ${grantees.join(', ')} CASCADE`);
  // Before PostgreSQL 16, a login could also make another role a member of its own.
  const members = await client.query<{ member: string }>(
    'SELECT pg_get_userbyid(member) AS member FROM pg_auth_members WHERE pg_get_userbyid(roleid) = $1 AND pg_get_userbyid(member) <> current_user',
    [id],
  );
  for (const { member } of members.rows) await client.query(`REVOKE ${name} FROM ${client.escapeIdentifier(member)}`);
  // Berth can end the sessions of its own logins and, as a member of pg_signal_backend, of any but a superuser.
  await client.query(
    `SELECT pg_terminate_backend(pid, 2000) FROM pg_stat_activity JOIN pg_roles ON pg_roles.oid = usesysid
      WHERE datname = $1 AND pid <> pg_backend_pid() AND NOT rolsuper AND usename <> current_user
        AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE'))`,
    [id],
  );
}

/** Connections are ended before the change too, since an open transaction of the role's own could block it. */
async function shutOut({ client, id, name }: Writer, change: string): Promise<void> {
  const sessions = 'FROM pg_stat_activity WHERE usename = $1';
  await client.query(`SELECT pg_terminate_backend(pid) ${sessions}`, [id]);
  await client.query(`ALTER ROLE ${name} ${change}`);
  await client.query(`SELECT pg_terminate_backend(pid, 2000) ${sessions}`, [id]);
}

const STILL_OWNS_OBJECTS = '2BP01';

/** The role goes last, since it carries the mark. */
async function drop({ client, name, role, database }: Writer): Promise<void> {
  if (database?.owned) {
    if (database.template) await client.query(`ALTER DATABASE ${name} IS_TEMPLATE false`);
    await client.query(`DROP DATABASE ${name} WITH (FORCE)`);
  }
  if (!role) return;
  // If the role owns objects in other databases, Berth leaves them, and the role stays without its login.
  await client.query(`DROP ROLE ${name}`).catch((error: { code?: string }) => {
    if (error.code !== STILL_OWNS_OBJECTS) throw error;
  });
}
