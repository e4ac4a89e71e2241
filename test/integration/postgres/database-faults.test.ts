import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { startBerth, useBerth } from '../../support/berth.ts';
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
import { berth as cli } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: PLATFORM });
const postgres = usePostgres(berth);

const CHANGES = /^(CREATE|ALTER|REVOKE|GRANT|DROP|SELECT pg_terminate)/;
const whoAmI = async (uri) => (await query(uri, 'SELECT current_database() AS name'))[0].name;
const setAdmin = (uri, on = berth) => putSecret(on, 'berth-system/postgres', { uri });

afterEach(async () => {
  postgres.proxy.afterStatement();
  postgres.proxy.silence(false);
  berth.proxy.clearRules();
  await setAdmin(postgres.adminUri);
});

/**
 * Takes a Database through its life again and again, with a fault at the first step of each phase, then at the second,
 * and so on until none has that many. `inject` arms one, and returns a function that disarms it and says if it struck.
 */
async function atEachStep(inject: (step: number) => () => boolean) {
  const tenant = await tenantOf(berth);
  const struck = { create: 0, rotate: 0, remove: 0 };
  for (let step = 1; Math.max(...Object.values(struck)) === step - 1; step++) {
    const name = `db${step}`;
    const id = tenant.idOf(name);
    const during = async (phase: keyof typeof struck, action: () => Promise<unknown>) => {
      const disarm = inject(step);
      await action();
      if (disarm()) struck[phase]++;
    };

    await during('create', () => tenant.provision(name, { deletionPolicy: 'Delete' }));
    const first = await tenant.secret(name);
    expect(await postgres.holdings(tenant.namespace)).toEqual({ databases: [id], roles: [id] });
    expect(await whoAmI(first.uri)).toBe(id);

    await during('rotate', () => tenant.provision(name, { deletionPolicy: 'Delete', credentialsVersion: 2 }));
    expect(await whoAmI((await tenant.secret(name)).uri)).toBe(id);
    await expect(login(first.uri)).rejects.toThrow('password authentication failed');

    await during('remove', () => tenant.remove(name));
    expect(await postgres.holdings(tenant.namespace)).toEqual({ databases: [], roles: [] });
    expect(await tenant.secret(name)).toBeUndefined();
    expect((await tenant.revocations()).filter(({ subject }) => subject.user === id)).toHaveLength(1);
  }
  return struck;
}

describe('there is exactly one database, whose Secret logs in, and at its end one Revocation', () => {
  test('when the reply to each statement in turn is lost', { timeout: 600_000 }, async () => {
    const lost = new Set<string>();
    await atEachStep((step) => {
      let seen = 0;
      postgres.proxy.afterStatement((statement) => {
        // How many settings are sent depends on whether a connection was kept, so each is lost once and not counted.
        const setting = statement.startsWith('SET ') && statement.replace(/'berth_\w+'/, 'ID');
        if (setting ? lost.has(setting) : ++seen !== step) return undefined;
        lost.add(setting || statement.split(/\s+/, 2).join(' '));
        return 'drop';
      });
      return () => {
        postgres.proxy.afterStatement();
        return seen >= step;
      };
    });
    const changes = ['CREATE ROLE', 'CREATE DATABASE', 'REVOKE ALL', 'ALTER ROLE', 'DROP DATABASE', 'DROP ROLE'];
    expect([...lost]).toEqual(expect.arrayContaining(changes));
  });

  test('when the controller is killed after each change in turn', { timeout: 600_000 }, async () => {
    const struck = await atEachStep((step) => {
      let seen = 0;
      const count = async () => void (++seen === step && (await berth.restart()));
      postgres.proxy.afterStatement((statement) => CHANGES.test(statement) && count());
      const isStep = ({ write, path }) => write && !/\/(status|events)\b/.test(path);
      const rule = berth.proxy.intercept(isStep, ({ forward }) => forward(count));
      return () => {
        rule.remove();
        postgres.proxy.afterStatement();
        return seen >= step;
      };
    });
    expect(Math.min(...Object.values(struck))).toBeGreaterThanOrEqual(5);
  });
});

describe('creation', () => {
  test('is on record, with its password stored, before PostgreSQL is changed, and is never open to others', async () => {
    const tenant = await tenantOf(berth);
    const neighbour = await tenant.provision('billing');
    const id = tenant.idOf('orders');
    const atEachChange = [];
    postgres.proxy.afterStatement(async (statement) => {
      if (!CHANGES.test(statement)) return;
      const { annotations } = (await berth.get('Namespace', tenant.namespace)).metadata;
      atEachChange.push({
        listed: Object.values(annotations).some((record) => record.includes('"secret":"orders"')),
        stored: (await tenant.secret('orders')) !== undefined,
        reachable: await whoAmI(neighbour.uri.replace(/[^/]+$/, id)).then(Boolean, () => false),
      });
    });
    await tenant.provision('orders');
    expect(atEachChange).toEqual(Array(3).fill({ listed: true, stored: true, reachable: false }));
  });

  test('that is still running on a dead connection is awaited, not started again', async () => {
    const tenant = await tenantOf(berth);
    const id = tenant.idOf('orders');
    const blocker = await login(postgres.uri);
    await blocker.query("BEGIN; COMMENT ON DATABASE template0 IS 'held'; ALTER DATABASE template0 RENAME TO held");
    await tenant.file('orders');
    const waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'CREATE DATABASE%'";
    await eventually(async () => expect(await postgres.sql(waiting)).toHaveLength(1));
    postgres.proxy.cut();
    await berth.reason('Database', `${tenant.team}/orders`, 'OutsideUnavailable', `still at work on ${id}`);
    await blocker.end();
    await berth.ready('Database', `${tenant.team}/orders`);
    expect(postgres.log().split(`statement: CREATE DATABASE "${id}"`)).toHaveLength(2);
  });
});

describe('while PostgreSQL', () => {
  test.for(['is down', 'never answers'])('%s, all else goes on, and Databases then recover unaided', async (how) => {
    const ada = { user: 'ada' };
    const tenant = await tenantOf(berth, { access: [{ ...ada, role: 'developer' }] });
    const { team, namespace } = tenant;
    const [leaving, rotating] = [await tenant.provision('leaving'), await tenant.provision('rotating')];
    if (how === 'is down') await postgres.stopServer();
    else postgres.proxy.silence(true);

    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    for (const name of names) await tenant.file(name);
    await tenant.file('rotating', { credentialsVersion: 2 });
    await berth.remove('Database', `${team}/leaving`);
    await berth.file('Environment', `${team}/dev`, { access: [] });
    await berth.file('Environment', `${team}/new`);
    await berth.denied(ada, namespace);
    await berth.ready('Environment', `${team}/new`);
    for (const name of ['a', 'leaving', 'rotating']) {
      await berth.reason('Database', `${team}/${name}`, 'OutsideUnavailable', 'postgres does not answer');
    }
    expect(await berth.revocations(namespace)).toMatchObject([{ subject: ada }]);
    expect(await tenant.secret('rotating')).toEqual(rotating);

    if (how === 'is down') await postgres.startServer();
    postgres.proxy.silence(false);
    postgres.proxy.cut();
    for (const name of [...names, 'rotating']) {
      await berth.ready('Database', `${team}/${name}`);
      expect(await whoAmI((await tenant.secret(name)).uri)).toBe(tenant.idOf(name));
    }
    await berth.gone('Database', `${team}/leaving`);
    await expect(login(leaving.uri)).rejects.toThrow('password authentication failed');
  });
});

describe("Berth's own credentials", () => {
  test.for([
    ['have a wrong password', () => postgres.adminUri.replace('@127', 'x@127')],
    ['are no URI', () => `keeper ${ADMIN_PASSWORD}`],
    ['name a database that does not exist', () => `${postgres.adminUri}x`],
    ['lack the right to make roles', async () => (await (await tenantOf(berth)).provision('plain')).uri],
  ])('stall a Database when they %s, until they are fixed', async ([, uri]) => {
    const tenant = await tenantOf(berth);
    await setAdmin(await uri());
    await tenant.file('orders');
    const { status } = await berth.reason(
      'Database',
      `${tenant.team}/orders`,
      'OutsideRefused',
      'berth-system/postgres',
    );
    expect(status.conditions[1].type).toBe('Stalled');
    // As `echo` leaves it.
    await setAdmin(`${postgres.adminUri}\n`);
    await berth.ready('Database', `${tenant.team}/orders`);
  });

  test('are waited for when their Secret is missing', async () => {
    const tenant = await tenantOf(berth);
    await berth.remove('Secret', 'berth-system/postgres');
    await tenant.file('orders');
    await berth.reason('Database', `${tenant.team}/orders`, 'SecretNotFound', 'berth-system/postgres');
    await setAdmin(postgres.uri);
    await berth.ready('Database', `${tenant.team}/orders`);
    expect(await whoAmI((await tenant.secret('orders')).uri)).toBe(tenant.idOf('orders'));
    await tenant.remove('orders');
  });
});

test('data is not deleted until the Revocation is stored', async () => {
  const tenant = await tenantOf(berth);
  const { uri, database } = await tenant.provision('orders', { deletionPolicy: 'Delete' });
  const refusal = berth.proxy.answer({ method: 'POST', path: '/revocations' }, { status: 500 });
  await berth.remove('Database', `${tenant.team}/orders`);
  await berth.reason('Database', `${tenant.team}/orders`, 'RemovingAccess', 'did not take its Revocation');
  await expect(login(uri)).rejects.toThrow('password authentication failed');
  expect((await postgres.holdings(tenant.namespace)).databases).toEqual([database]);
  refusal.remove();
  await berth.gone('Database', `${tenant.team}/orders`);
  expect(await tenant.revocations()).toHaveLength(1);
});

test.for([400, 422, 500])('a %i that quotes the Secret gives away neither password', async (status) => {
  const tenant = await tenantOf(berth);
  const generated = [];
  for (const credentialsVersion of [1, 2]) {
    const rule = berth.proxy.answer({ method: 'PATCH', path: `${tenant.namespace}/secrets/` }, ({ body }) => {
      const { uri, password } = JSON.parse(body).data;
      generated.push(atob(password));
      return { status, body: { kind: 'Status', code: status, message: `${body} ${atob(uri)}` } };
    });
    await tenant.file('orders', { credentialsVersion });
    await berth.reason('Database', `${tenant.team}/orders`, status === 500 ? 'Retrying' : 'Rejected');
    rule.remove();
    generated.push((await tenant.provision('orders', { credentialsVersion, expiresAfter: '7d' })).password);
  }
  const metadata = { name: 'orders', namespace: tenant.team };
  const edit = { apiVersion: 'berth.dev/v1alpha1', kind: 'Database', metadata, spec: { environment: 'dev' } };
  const flags = ['--platform', PLATFORM, '--kubeconfig', berth.cluster.kubeconfig, '-o', 'json'];
  const plan = await cli(['plan', '-', ...flags], { input: JSON.stringify(edit) });
  expect(plan).toMatchObject({ code: 0, stdout: expect.stringContaining('Secret') });
  const outward = [await outwardText(berth), postgres.log(), plan.stdout, plan.stderr];
  expectNoCanary(outward.join('\n'), [ADMIN_PASSWORD, ...generated]);
});

test('a second cluster on the server leaves a database alone, unless it is a restore or is told to take over', async () => {
  const tenant = await tenantOf(berth);
  const { team, namespace } = tenant;
  const originals = {};
  for (const name of ['twin', 'restored', 'rebuilt']) {
    originals[name] = await tenant.provision(name);
    await query(originals[name].uri, 'CREATE TABLE kept ()');
  }
  const second = await startBerth({ platform: PLATFORM, controller: false });
  onTestFinished(second.stop);
  await setAdmin(postgres.adminUri, second);
  const file = (name, spec = {}) => second.file('Database', `${team}/${name}`, { environment: 'dev', ...spec });
  const expectData = async (name) => {
    await second.ready('Database', `${team}/${name}`);
    await query((await readSecret(second, `${namespace}/${name}`)).uri, 'TABLE kept');
  };

  // A backup that holds one of the three, and no Secrets.
  const backup = [`Team ${team}`, `Namespace ${team}`, `Namespace ${namespace}`, `Environment ${team}/dev`];
  for (const entry of [...backup, `Database ${team}/restored`]) {
    const { status, metadata, ...object } = await berth.get(...entry.split(' '));
    const { uid, resourceVersion, managedFields, creationTimestamp, ...kept } = metadata;
    const marks = Object.entries(kept.annotations ?? {}).filter(([, value]) => !/"secret":"(twin|rebuilt)/.test(value));
    await second.apply({ ...object, metadata: { ...kept, annotations: Object.fromEntries(marks) } }, 'restore');
  }
  await berth.killControllers();
  await second.restart();
  await expectData('restored');

  await file('twin', { deletionPolicy: 'Delete' });
  await second.reason('Database', `${team}/twin`, 'OutsideNameTaken', 'Another cluster uses');
  await second.remove('Database', `${team}/twin`);
  await second.gone('Database', `${team}/twin`);
  await query(originals.twin.uri, 'TABLE kept');
  expect(await second.revocations(namespace)).toEqual([]);

  await file('rebuilt');
  await second.reason('Database', `${team}/rebuilt`, 'OutsideNameTaken', 'exclusive');
  await putSecret(second, 'berth-system/postgres', { uri: postgres.adminUri, exclusive: 'true' });
  await expectData('rebuilt');
});
