import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { expectNoCanary, outwardText } from '../../support/outward.ts';
import {
  ADMIN_PASSWORD,
  login,
  PLATFORM,
  putSecret,
  query,
  readSecret,
  tenantOf,
  usePostgres,
} from '../../support/postgres.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: PLATFORM });
const postgres = usePostgres(berth);

const PAST = '2020-01-01T00:00:00Z';
const NOTHING = { databases: [], roles: [] };
const store = (uri) => query(uri, "CREATE TABLE orders AS SELECT 'first' AS item");
const stored = (uri) => query(uri, 'SELECT item FROM orders');
const DATA = [{ item: 'first' }];
const expectRefused = (uri) => expect(login(uri)).rejects.toMatchObject({ code: expect.stringMatching(/^28/) });
const expectEnded = (session) => expect(session.query('SELECT 1')).rejects.toThrow();
const onDatabase = (uri, name) => uri.replace(/[^/]+$/, name);

describe.concurrent('a Database', () => {
  test('gets a Secret in its environment that logs in and can store data', async () => {
    const tenant = await tenantOf(berth);
    const secret = await tenant.provision('orders');
    const id = tenant.idOf('orders');
    const { port } = postgres.proxy;
    expect(secret).toEqual({
      type: 'postgresql',
      host: '127.0.0.1',
      port: String(port),
      database: id,
      username: id,
      password: expect.stringMatching(/^\w{32}$/),
      uri: `postgresql://${id}:${secret.password}@127.0.0.1:${port}/${id}`,
    });
    await store(secret.uri);
    expect(await stored(secret.uri)).toEqual(DATA);
  });

  test("cannot reach another request's database, or make roles or databases", async () => {
    const [one, other] = [await tenantOf(berth), await tenantOf(berth)];
    const own = await one.provision('orders');
    for (const { database } of [await one.provision('billing'), await other.provision('orders')]) {
      await expect(login(onDatabase(own.uri, database))).rejects.toMatchObject({ code: '42501' });
      await expect(query(own.uri, `SET ROLE ${database}`)).rejects.toMatchObject({ code: '42501' });
    }
    for (const statement of ['CREATE ROLE more', 'CREATE DATABASE more', `COMMENT ON ROLE ${own.username} IS ''`]) {
      await expect(query(own.uri, statement)).rejects.toMatchObject({ code: '42501' });
    }
  });

  test('is told apart from one whose long name differs only at its end', async () => {
    const tenant = await tenantOf(berth);
    for (const last of 'ab') await tenant.provision('x'.repeat(62) + last);
    expect((await postgres.holdings(tenant.namespace)).databases).toHaveLength(2);
  });

  test.for([
    ['ROLE', 'roles'],
    ['DATABASE', 'databases'],
  ])('never takes over or drops a %s of its name that Berth did not make', async ([type, list]) => {
    const tenant = await tenantOf(berth);
    const id = tenant.idOf('orders');
    await postgres.sql(`CREATE ${type} ${id}`);
    await tenant.file('orders', { deletionPolicy: 'Delete' });
    await berth.reason('Database', `${tenant.team}/orders`, 'OutsideNameTaken', id);
    expect(await tenant.secret('orders')).toBeUndefined();
    await tenant.remove('orders');
    expect(await postgres.holdings(tenant.namespace)).toEqual({ ...NOTHING, [list]: [id] });
    expect(await tenant.revocations()).toEqual([]);
  });

  test('loses its login but not its data if an administrator has given the database to someone else', async () => {
    const tenant = await tenantOf(berth);
    const { uri, database } = await tenant.provision('orders', { deletionPolicy: 'Delete' });
    await postgres.sql(`ALTER DATABASE ${database} OWNER TO postgres`);
    await tenant.remove('orders');
    await expectRefused(uri);
    expect((await postgres.holdings(tenant.namespace)).databases).toEqual([database]);
  });

  test("is not made while someone else's Secret has its name", async () => {
    const tenant = await tenantOf(berth);
    await putSecret(berth, `${tenant.namespace}/orders`, { password: 'theirs' });
    await tenant.file('orders');
    await berth.reason('Database', `${tenant.team}/orders`, 'FieldConflict', 'Secret/orders already exists');
    await tenant.remove('orders');
    expect(await tenant.secret('orders')).toEqual({ password: 'theirs' });
    expect(await postgres.holdings(tenant.namespace)).toEqual(NOTHING);
  });

  test('gets a new password on request, which ends the old one and its connections', async () => {
    const tenant = await tenantOf(berth);
    const before = await tenant.provision('orders');
    await store(before.uri);
    const session = await login(before.uri);
    const after = await tenant.provision('orders', { credentialsVersion: 2 });
    await expectRefused(before.uri);
    await expectEnded(session);
    expect(await stored(after.uri)).toEqual(DATA);
  });

  test('keeps its password and its connections through any other edit', async () => {
    const tenant = await tenantOf(berth);
    const before = await tenant.provision('orders');
    const session = await login(before.uri);
    expect(await tenant.provision('orders', { expiresAfter: '7d', deletionPolicy: 'Delete' })).toEqual(before);
    await session.query('SELECT 1');
    await session.end();
  });

  test('gets a Secret that works when its Secret is deleted', async () => {
    const tenant = await tenantOf(berth);
    await store((await tenant.provision('orders')).uri);
    await berth.remove('Secret', `${tenant.namespace}/orders`);
    await eventually(async () => expect(await stored((await tenant.secret('orders')).uri)).toEqual(DATA));
  });
});

describe.concurrent('when a Database ends', () => {
  test('its login and connections end, a Revocation says so, and filing it again gets the data back', async () => {
    const tenant = await tenantOf(berth);
    const { uri, username } = await tenant.provision('orders');
    await store(uri);
    const sessions = [await login(uri), await login(onDatabase(uri, 'postgres'))];
    await tenant.remove('orders');

    await expectRefused(uri);
    for (const session of sessions) await expectEnded(session);
    expect(await tenant.secret('orders')).toBeUndefined();
    expect(await tenant.revocations()).toMatchObject([
      {
        subject: { user: username },
        system: 'postgres',
        request: { kind: 'Database', team: tenant.team, name: 'orders' },
        cause: 'RequestDeleted',
        outcome: 'Verified',
        grantedAt: expect.any(String),
      },
    ]);

    expect(await stored((await tenant.provision('orders')).uri)).toEqual(DATA);
    await expectRefused(uri);
    await tenant.remove('orders');
    expect(await tenant.revocations()).toHaveLength(2);
  });

  test('its retained data does not follow the name into another environment', async () => {
    const tenant = await tenantOf(berth);
    const { uri, database } = await tenant.provision('orders');
    await store(uri);
    await tenant.remove('orders');
    await berth.file('Environment', `${tenant.team}/preview`);
    await tenant.provision('orders', { environment: 'preview', deletionPolicy: 'Delete' });
    const moved = await readSecret(berth, `${tenant.team}-preview/orders`);
    await expect(stored(moved.uri)).rejects.toThrow('does not exist');
    await tenant.remove('orders');
    expect(await stored(postgres.superuserOn(database))).toEqual(DATA);
  });

  test('Delete drops the database and the role, whoever is connected', async () => {
    const tenant = await tenantOf(berth);
    const { uri, database } = await tenant.provision('orders', { deletionPolicy: 'Delete' });
    const session = await login(uri);
    await session.query(`ALTER DATABASE ${database} IS_TEMPLATE true`);
    await tenant.remove('orders');
    await expectEnded(session);
    expect(await postgres.holdings(tenant.namespace)).toEqual(NOTHING);
    expect(await tenant.revocations()).toHaveLength(1);
  });

  test('Delete finishes when the role owns something in another database', async () => {
    const tenant = await tenantOf(berth);
    const { uri, username } = await tenant.provision('orders', { deletionPolicy: 'Delete' });
    await query(onDatabase(uri, 'postgres'), 'SELECT lo_create(0)');
    await tenant.remove('orders');
    await expectRefused(uri);
    expect(await postgres.holdings(tenant.namespace)).toEqual({ databases: [], roles: [username] });
  });

  test('nothing that the role did to itself keeps it in', async () => {
    const tenant = await tenantOf(berth);
    const neighbour = await tenant.provision('billing');
    const { uri, username, password } = await tenant.provision('orders');
    const session = await login(uri);
    await session.query(`ALTER ROLE ${username} PASSWORD 'chosen'; GRANT CONNECT ON DATABASE ${username} TO PUBLIC`);
    await session.query(`SET application_name = ${username}`);
    await session.query(`BEGIN; ALTER ROLE ${username} PASSWORD 'uncommitted'`);
    await tenant.remove('orders');
    await expectEnded(session);
    await expectRefused(uri.replace(password, 'chosen'));
    await expect(login(onDatabase(neighbour.uri, username))).rejects.toMatchObject({ code: '42501' });
  });

  test('by expiry, the request stays, and a later expiry revives it with its data', async () => {
    const tenant = await tenantOf(berth);
    const { uri } = await tenant.provision('orders');
    await store(uri);
    const session = await login(uri);
    await tenant.file('orders', { expiresAt: new Date(Date.now() + 2000).toISOString() });
    await eventually(async () => expect(await tenant.secret('orders')).toBeUndefined());
    await berth.reason('Database', `${tenant.team}/orders`, 'Expired');
    await expectRefused(uri);
    await expectEnded(session);
    expect(await tenant.revocations()).toMatchObject([{ cause: 'RequestExpired' }]);
    expect(await stored((await tenant.provision('orders', { expiresAfter: '7d' })).uri)).toEqual(DATA);
  });

  test.for([
    ['is deleted', 'Retain', 'Delete', 1],
    ['is deleted', 'Delete', 'Retain', 1],
    ['is deleted', 'Delete', 'Delete', 0],
    ['expires', 'Retain', 'Retain', 1],
    ['expires', 'Delete', 'Delete', 0],
  ])('because its environment %s (its own policy %s, the host %s), %i stays', async ([how, own, host, left]) => {
    const tenant = await tenantOf(berth, { deletionPolicy: host });
    const { uri } = await tenant.provision('orders', { deletionPolicy: own });
    const session = await login(uri);
    const environment = `${tenant.team}/dev`;
    if (how === 'expires') {
      await berth.file('Environment', environment, { deletionPolicy: host, expiresAt: PAST });
      await berth.reason('Database', `${tenant.team}/orders`, 'Expired');
    } else {
      await berth.remove('Environment', environment);
      await berth.gone('Environment', environment);
    }
    await expectRefused(uri);
    await expectEnded(session);
    expect(await tenant.revocations()).toMatchObject([{ cause: 'HostEnded' }]);
    expect((await postgres.holdings(tenant.namespace)).databases).toHaveLength(left);
    await tenant.remove('orders');
    expect(await tenant.revocations()).toHaveLength(1);
  });

  test('without its finalizer, its login still ends and its data stays', async () => {
    const tenant = await tenantOf(berth);
    const { uri, database } = await tenant.provision('orders', { deletionPolicy: 'Delete' });
    const held = berth.proxy.hold({ method: 'PATCH', path: `/${tenant.team}/databases/orders` });
    await berth.patch('Database', `${tenant.team}/orders`, { metadata: { finalizers: null } });
    await tenant.remove('orders');
    held.release();
    await eventually(async () => expect(await tenant.revocations()).toHaveLength(1));
    await expectRefused(uri);
    expect((await postgres.holdings(tenant.namespace)).databases).toEqual([database]);
  });

  test("an administrator's deletion of the namespace costs neither its data nor its revocation", async () => {
    const tenant = await tenantOf(berth);
    const before = await tenant.provision('orders');
    await store(before.uri);
    const { metadata } = await berth.remove('Namespace', tenant.namespace);
    const annotations = { 'berth.dev/recreate': metadata.uid };
    await berth.patch('Environment', `${tenant.team}/dev`, { metadata: { annotations } });
    const after = await eventually(async () => {
      const secret = await tenant.secret('orders');
      expect(secret.password).not.toBe(before.password);
      expect(await stored(secret.uri)).toEqual(DATA);
      return secret;
    });
    await tenant.remove('orders');
    await expectRefused(after.uri);
  });
});

describe('afterwards', () => {
  test("no password is in the server's log, or in any text that left the controller", async () => {
    const passwords = berth
      .writes()
      .filter(({ method, path }) => method === 'PATCH' && path.includes('/secrets/'))
      .map(({ body }) => atob(JSON.parse(body).data.password));
    expect(passwords.length).toBeGreaterThan(0);
    expect(postgres.log()).toContain("LOGIN PASSWORD 'SCRAM-SHA-256$");
    expectNoCanary(postgres.log() + (await outwardText(berth)), [ADMIN_PASSWORD, ...passwords]);
  });

  test('a restart writes nothing, to the cluster or to PostgreSQL', async () => {
    await berth.settled();
    const before = postgres.log().length;
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
    expect(postgres.log().slice(before)).toContain('pg_database');
    expect(postgres.log().slice(before)).not.toMatch(/ALTER|CREATE|DROP|GRANT|REVOKE/);
  });

  test('a database that was opened to everyone is closed again at the next look', async () => {
    const tenant = await tenantOf(berth);
    const [own, neighbour] = [await tenant.provision('orders'), await tenant.provision('billing')];
    const session = await login(own.uri);
    await session.query(`GRANT CONNECT ON DATABASE ${own.database} TO PUBLIC`);
    await berth.restart();
    await eventually(() => expect(query(onDatabase(neighbour.uri, own.database), 'SELECT 1')).rejects.toThrow());
    await session.query('SELECT 1');
    await session.end();
  });
});
