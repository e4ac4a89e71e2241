import { expect, onTestFinished, test } from 'vitest';
import { database } from '../../../postgres/database.ts';
import { useBerth } from '../../support/berth.ts';
import { login, PLATFORM, query, tenantOf, usePostgres } from '../../support/postgres.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: PLATFORM });
const postgres = usePostgres(berth, { max_connections: '30' });

/** Opens sessions until the server refuses one. */
async function hoard(uri: string) {
  const sessions = [];
  onTestFinished(() => Promise.all(sessions.map((session) => session.end())));
  for (;;) {
    try {
      sessions.push(await login(uri));
    } catch (refusal) {
      return { sessions, refusal: refusal.message };
    }
  }
}

test('a login has a connection limit, which it cannot raise', async () => {
  const { uri, username } = await (await tenantOf(berth)).provision('orders');
  const { sessions, refusal } = await hoard(uri);
  expect([sessions.length, refusal]).toEqual([20, expect.stringContaining('too many connections for role')]);
  const raising = sessions[0].query(`ALTER ROLE ${username} CONNECTION LIMIT -1`);
  await expect(raising).rejects.toMatchObject({ code: '42501' });
});

test('a login from before the limit gets it, and keeps its password and its sessions', async () => {
  const { uri, username } = await (await tenantOf(berth)).provision('orders');
  await postgres.sql(`ALTER ROLE ${username} CONNECTION LIMIT -1`);
  const session = await login(uri);
  onTestFinished(() => session.end());
  const role = async () =>
    (await postgres.sql('SELECT rolpassword, rolconnlimit FROM pg_authid WHERE rolname = $1', [username]))[0];
  const before = await role();
  await berth.restart();
  await eventually(async () => expect(await role()).toEqual({ ...before, rolconnlimit: 20 }));
  expect((await session.query('SELECT 1')).rowCount).toBe(1);
});

test.for(['', ' again after a restart'])(
  'with every connection of the server taken%s, Databases are still made and revoked',
  async (restarted) => {
    const tenant = await tenantOf(berth);
    const [one, other] = [await tenant.provision('one'), await tenant.provision('other')];
    if (restarted) {
      await postgres.stopServer();
      await postgres.startServer();
      await eventually(
        async () => (await postgres.sql("SELECT FROM pg_stat_activity WHERE usename = 'keeper'")).length === 1,
      );
    }
    const { sessions } = await hoard(one.uri);
    expect((await hoard(other.uri)).refusal).toMatch(/connection slots are reserved/);

    const names = ['a', 'b', 'c', 'd'];
    await Promise.all(names.map((name) => tenant.provision(name)));
    await tenant.remove('one');
    await expect(sessions[0].query('SELECT 1')).rejects.toThrow();
    expect(await tenant.revocations()).toMatchObject([{ subject: { user: one.username }, outcome: 'Verified' }]);
    expect(await query((await tenant.secret('a')).uri, 'SELECT 1')).toHaveLength(1);
  },
);

test('a limit that is no whole number is refused as the platform loads', () => {
  expect(() => database({ connectionLimit: 0 })).toThrow('connectionLimit is 0');
});

test("Databases count against their Team's budget", async () => {
  const tenant = await tenantOf(berth, {}, { budget: { databases: 1 } });
  await tenant.provision('one', { deletionPolicy: 'Delete' });
  await tenant.file('other');
  await berth.reason(
    'Database',
    `${tenant.team}/other`,
    'PolicyDenied',
    'would use databases: 2, over its budget of 1',
  );
  await tenant.remove('one');
  await berth.ready('Database', `${tenant.team}/other`);
});
