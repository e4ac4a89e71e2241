import { beforeAll, describe, expect, test } from 'vitest';
import { as, binding, clusterRole, environmentIn, group, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { contained, leftAre, review } from '../../support/containment.ts';
import { expectNoCanary, outwardText } from '../../support/outward.ts';
import { login, putSecret, query, readSecret, tenantOf, usePostgres } from '../../support/postgres.ts';
import { eventually } from '../../support/wait.ts';
import { objectOf, pod } from '../../support/workloads.ts';

const berth = useBerth({ platform: 'test/platforms/contained.ts' });
const postgres = usePostgres(berth);
const CONTROLLER = { serviceAccount: 'berth-system/berth' };
const ALL = ['Sessions', 'Tokens', 'Secrets', 'Credentials'];
const lockOut = (name: string, spec = {}) =>
  berth.file('Lockout', name.toLowerCase(), { subject: { user: name }, ...spec });
const developing = (name: string, role = 'developer') => environmentIn(berth, { access: [as(role, { user: name })] });

beforeAll(() => berth.apply(clusterRole('secret-reader', { apiGroups: [''], resources: ['secrets'], verbs: ['get'] })));

describe.concurrent('what is still held', () => {
  test.for([
    ['deployer', undefined, ALL],
    ['developer', 'viewer', ALL],
    ['deployer', 'developer', []],
    ['reader', undefined, ['Tokens', 'Secrets', 'Credentials']],
    ['viewer', undefined, []],
  ])('follows from the rights that a %s loses, keeping %s', async ([role, kept, mayHold]) => {
    const env = await developing('sam', role);
    await env.file({ access: kept ? [as(kept, { user: 'sam' })] : [] });
    await env.evidence({ role, mayHold });
    expect(berth.proxy.seen({ path: `/namespaces/${env.namespace}/pods` })).toEqual([]);
  });

  test('a developer can make no token Secret', async () => {
    const { namespace } = await developing('tom');
    const metadata = { name: 'forever', annotations: { 'kubernetes.io/service-account.name': 'default' } };
    const secret = { metadata, type: 'kubernetes.io/service-account-token' };
    await eventually(async () => {
      const path = `/api/v1/namespaces/${namespace}/secrets?dryRun=All`;
      const { body } = await berth.cluster.request('POST', path, secret, { headers: { 'impersonate-user': 'tom' } });
      expect(body.message).toContain('would work for ever');
    });
  });

  test("other people's Secrets are listed until their values change, and the controller's rights last only as long", async () => {
    const { namespace } = await developing('ann');
    const id = (name: string) => `${namespace}/${name}`;
    await eventually(() => putSecret(berth, id('stripe'), { key: 'stripeCanary51ab' }));
    await putSecret(berth, id('old'), { key: 'a' });
    await putSecret(berth, id('sh.helm.release.v1.a.v1'), { release: 'a' }, 'helm.sh/release.v1');
    expect(await berth.can(CONTROLLER, namespace, 'delete pods')).toBe(false);
    await lockOut('ann', { groups: [] });
    await leftAre(berth, 'ann', 'Secret/stripe the team', 'Secret/old the team');
    await contained(berth, 'ann', 'NeedsAction');
    expect([
      await berth.can(CONTROLLER, namespace, 'delete pods'),
      await berth.can(CONTROLLER, 'kube-system', 'delete pods'),
    ]).toEqual([true, false]);
    const open = await review(berth, '--user=ann', '--fail-on=high');
    expect([open.code, open.high]).toEqual([
      1,
      ['old', 'stripe'].map((name) => `uncontained Secret/${name} in ${namespace}`),
    ]);
    expectNoCanary(open.stdout + (await outwardText(berth)), ['stripeCanary51ab']);

    await berth.patch('Secret', id('stripe'), { metadata: { labels: { seen: 'yes' } } }, 'test');
    await berth.remove('Secret', id('old'));
    await leftAre(berth, 'ann', 'Secret/stripe the team');
    await putSecret(berth, id('stripe'), { key: 'new' });
    await contained(berth, 'ann');
    await berth.denied(CONTROLLER, namespace, 'delete pods');
    expect(await review(berth, '--user=ann', '--fail-on=high')).toMatchObject({
      code: 0,
      containment: [{ namespace, state: 'contained' }],
    });
  });

  test('generated values are replaced with no render, except those that would lose data, and copies are named', async () => {
    const { team, namespace } = await developing('bea');
    await putSecret(berth, `${team}/source`, { key: 'one' });
    const modes = ['throws', 'encrypts', 'copies'];
    for (const mode of modes)
      await berth.file('Keys', `${team}/${mode}`, { environment: 'dev', mode: mode.replace('throws', 'plain') });
    for (const mode of modes) await berth.ready('Keys', `${team}/${mode}`);
    await berth.file('Keys', `${team}/throws`, { environment: 'dev', mode: 'throws' });
    await berth.reason('Keys', `${team}/throws`, 'CompositionFailed');
    const values = () => Promise.all(modes.map((mode) => readSecret(berth, `${namespace}/${mode}`)));
    const before = await values();

    await lockOut('bea');
    await leftAre(berth, 'bea', 'Secret/encrypts the team', 'Secret/copies the team');
    const after = await values();
    for (const [index, { password, url, ...rest }] of after.entries()) {
      expect(password).toMatch(/^\w{32}$/);
      expect([password === before[index].password, url]).toEqual([false, `https://app:${password}@example.com`]);
      expect(before[index]).toMatchObject(rest);
    }

    await putSecret(berth, `${team}/source`, { key: 'two' });
    await berth.file('Keys', `${team}/throws`, { environment: 'dev' });
    await berth.ready('Keys', `${team}/throws`);
    await leftAre(berth, 'bea', 'Secret/encrypts the team');
    expect((await values()).map(({ password }) => password)).toEqual(after.map(({ password }) => password));
  });

  test("a role that a Database's login let in is shut out with the password", async () => {
    const tenant = await tenantOf(berth, { access: [as('developer', { user: 'cal' })] });
    const [own, friend] = [await tenant.provision('orders'), await (await tenantOf(berth)).provision('other')];
    await query(own.uri, `GRANT CONNECT ON DATABASE ${own.database} TO ${friend.username}`);
    const backDoor = friend.uri.replace(/\/\w+$/, `/${own.database}`);
    const session = await login(backDoor);

    await lockOut('cal');
    await contained(berth, 'cal');
    await expect(query(own.uri, 'SELECT 1')).rejects.toThrow('password authentication failed');
    await expect(session.query('SELECT 1')).rejects.toThrow();
    await expect(query(backDoor, 'SELECT 1')).rejects.toThrow('permission denied');
    for (const { uri } of [friend, await tenant.secret('orders')]) expect(await query(uri, 'SELECT 1')).toHaveLength(1);
    await berth.ready('Database', `${tenant.team}/orders`);
    expect((await review(berth, '--team', tenant.team)).access).toContainEqual(
      expect.objectContaining({ origin: 'login', subject: { user: own.username }, binding: 'Secret/orders' }),
    );
  });

  test("what a person's group lost earlier is contained too", async () => {
    const env = await environmentIn(berth, { access: [as('developer', { group: 'gil-devs' })] });
    await env.file({});
    await env.evidence({ subject: { group: 'gil-devs' } });
    await eventually(() => putSecret(berth, `${env.namespace}/stripe`, { key: 'a' }));
    await lockOut('gil', { formerGroups: ['gil-devs'] });
    await leftAre(berth, 'gil', 'Secret/stripe the team');
  });

  test('service accounts are named if the role could ask for their tokens', async () => {
    const { namespace } = await developing('dan', 'edit');
    await lockOut('dan');
    await leftAre(berth, 'dan', 'ServiceAccount/default the team');
    // One that was made in the second in which the containment began counts as old.
    const seen = Date.now();
    await eventually(() => Date.now() > seen + 1000);
    await berth.remove('ServiceAccount', `${namespace}/default`);
    await contained(berth, 'dan');
  });

  test("a group's access is on record and contained once the person has left it, however the Lockout says so", async () => {
    const env = await environmentIn(berth, {
      access: [as('developer', { group: 'eve-devs' }), as('viewer', { group: 'eve-readers' })],
    });
    await lockOut('eve', { groups: ['eve-devs'], formerGroups: ['eve-readers'] });
    await leftAre(berth, 'eve', 'RoleBinding/berth:developer security');
    await lockOut('eve', { groups: [] });
    await env.evidence(
      { subject: { user: 'eve' }, cause: 'LeftGroup', by: 'eve-readers', mayHold: [] },
      {
        subject: { user: 'eve' },
        cause: 'LeftGroup',
        by: 'eve-devs',
        role: 'developer',
        outcome: 'Verified',
        mayHold: ALL,
      },
    );
    expect((await contained(berth, 'eve')).formerGroups).toEqual(['eve-readers', 'eve-devs']);
    expect((await review(berth, '--user=eve')).containment).toMatchObject([
      { namespace: env.namespace, state: 'contained' },
    ]);
    await berth.allowed({ group: 'eve-devs' }, env.namespace);
  });

  test("the deletion of someone else's binding leaves a Revocation, and a cluster-wide one is never called contained", async () => {
    const env = await environmentIn(berth);
    await berth.apply(binding(`${env.namespace}/hotfix`, 'berth:developer', user('fay')));
    await berth.apply(binding('fay-everywhere', 'berth:developer', user('fay')));
    await lockOut('fay');
    await leftAre(berth, 'fay', 'RoleBinding/hotfix security', 'ClusterRoleBinding/fay-everywhere security');
    await berth.remove('ClusterRoleBinding', 'fay-everywhere');
    await berth.remove('RoleBinding', `${env.namespace}/hotfix`);
    await env.evidence({ subject: { user: 'fay' }, cause: 'RemovedByOthers', mayHold: ALL });
    const [{ why }] = await leftAre(berth, 'fay', 'ClusterRoleBinding/fay-everywhere security');
    expect(why).toContain('does not restart a whole cluster');
  });

  test('a name in another case passes neither as contained nor as clean', async () => {
    await developing('gus@example.com');
    await berth.file('Lockout', 'gus', { subject: { user: 'Gus@example.com' }, groups: [] });
    expect((await contained(berth, 'gus', 'NeedsAction')).left[0].why).toContain(
      'gus@example.com, which differs only in case',
    );
    expect(await review(berth, '--user=Gus@example.com', '--fail-on=access')).toMatchObject({
      code: 1,
      high: expect.arrayContaining(['lookalike user gus@example.com']),
    });
  });

  test('a deleted Lockout takes the rights of its containment along', async () => {
    const env = await developing('hal');
    await eventually(() => berth.apply(pod(`${env.namespace}/bare`)));
    await lockOut('hal');
    await leftAre(berth, 'hal', 'Pod/bare the team');
    await berth.remove('Lockout', 'hal');
    await berth.gone('RoleBinding', `${env.namespace}/berth:containment:controller`);
    expect(await berth.get('Pod', `${env.namespace}/bare`)).toBeDefined();
  });
});

test('a password stays while its server is away, since the workload would be cut off, and goes once it is back', async () => {
  const tenant = await tenantOf(berth, { access: [as('developer', { user: 'ida' })] });
  const before = await tenant.provision('orders');
  await postgres.stopServer();
  await berth.restart();
  await berth.reason('Database', `${tenant.team}/orders`, 'OutsideUnavailable');
  await lockOut('ida');
  await leftAre(berth, 'ida', 'Secret/orders the team');
  expect(await tenant.secret('orders')).toEqual(before);
  await postgres.startServer();
  await contained(berth, 'ida');
  await expect(query(before.uri, 'SELECT 1')).rejects.toThrow('password authentication failed');
});

test('a fleet is contained ten namespaces at a time, and costs no writes afterwards', async () => {
  const team = await berth.team();
  const names = Array.from({ length: 13 }, (_, index) => `e${index}`);
  for (const name of names)
    await berth.file('Environment', `${team}/${name}`, { access: [as('developer', { group: 'many' })] });
  for (const name of names) await berth.ready('Environment', `${team}/${name}`);
  // A finalizer stands in for a container that is slow to end.
  const token = { type: 'kubernetes.io/service-account-token' };
  const metadata = {
    finalizers: ['example.com/hold'],
    annotations: { 'kubernetes.io/service-account.name': 'default' },
  };
  for (const name of names)
    await eventually(() => berth.apply(objectOf('v1/Secret', `${team}-${name}/token`, { ...token, metadata })));
  const begun = async () =>
    (await berth.list('Secret')).filter(
      ({ metadata }) => metadata.namespace.startsWith(`${team}-`) && metadata.deletionTimestamp,
    );

  await berth.file('Lockout', 'many', { subject: { group: 'many' } });
  await eventually(
    async () =>
      (await berth.get('Lockout', 'many')).status.left?.filter(({ object }) => object === 'Secret/token').length === 10,
  );
  expect(await begun()).toHaveLength(10);
  for (const name of names) await berth.patch('Secret', `${team}-${name}/token`, { metadata: { finalizers: null } });
  await contained(berth, 'many');
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
});

describe('access that someone else removes', () => {
  const ANN = { user: 'ann-2' };
  const edit = (namespace: string, subjects) =>
    berth.patch('RoleBinding', `${namespace}/berth:viewer`, { subjects }, 'by-hand');

  test.for([
    ['by editing the binding', (namespace: string) => edit(namespace, [group('kept')]), 'by-hand', [ANN]],
    [
      'by deleting it',
      (namespace: string) => berth.remove('RoleBinding', `${namespace}/berth:viewer`),
      undefined,
      [ANN, { group: 'kept' }],
    ],
  ])('%s leaves a Revocation, and is put back with its first date', async ([, remove, by, lost]) => {
    const env = await environmentIn(berth, { access: [as('viewer', ANN), as('viewer', { group: 'kept' })] });
    const { access } = await env.status();
    await eventually(() => Date.now() > Date.parse(access[0].since) + 1000);
    await remove(env.namespace);
    const [evidence] = await env.evidence(
      ...lost.map((subject) => ({
        subject,
        cause: 'RemovedByOthers',
        outcome: 'Regranted',
        grantedAt: access[0].since,
      })),
    );
    await berth.settled();
    expect([evidence.by, (await env.status()).access, (await berth.revocations(env.namespace)).length]).toEqual([
      by,
      access,
      lost.length,
    ]);
  });

  test('while no controller runs, together with the grant, leaves one too', async () => {
    const env = await environmentIn(berth, { access: [as('viewer', ANN)] });
    await berth.killControllers();
    await berth.remove('RoleBinding', `${env.namespace}/berth:viewer`);
    await env.file({});
    await berth.restart();
    await env.evidence({ subject: ANN, cause: 'RemovedByOthers', outcome: 'Verified' });
  });

  test('with the namespace leaves one too', async () => {
    const env = await environmentIn(berth, { access: [as('viewer', ANN)] });
    await berth.remove('Namespace', env.namespace);
    await env.evidence({ subject: ANN, cause: 'NamespaceLost' });
  });
});
