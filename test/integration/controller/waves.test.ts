import { beforeAll, describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { deliverTo } from '../../support/deliver.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();

const TIERS = ['development', 'staging', 'production'];
const access = ['ada', 'bo'].map((user) => ({ user, role: 'viewer' }));
const BREAKS_DEVELOPMENT =
  "{ labels({ tier }) { if (tier === 'development') throw new Error('broken'); return { edition: 'four' }; } }";
let team: string;
let apart: string;

const deliver = (options: string, rest?: string) => deliverTo(berth, options, rest);

const label = async (name) => (await berth.get('Namespace', `${team}-${name}`)).metadata.labels.edition;
const waveOf = async (name) => (await berth.get('Environment', `${team}/${name}`)).status.rollout?.state;
const allArrived = (edition) =>
  eventually(async () => {
    for (const name of TIERS) expect([await label(name), await waveOf(name)]).toEqual([edition, undefined]);
    for (const name of TIERS) await berth.ready('Environment', `${team}/${name}`);
    expect((await berth.ready('Environment', `${apart}/production`)).status.rollout).toBeUndefined();
  });

async function expectHalted(reason) {
  await berth.reason('Environment', `${team}/development`, reason);
  await berth.settled();
  expect(await Promise.all(TIERS.map(waveOf))).toEqual(['Broken', 'Waiting', 'Waiting']);
  for (const name of ['staging', 'production']) await berth.ready('Environment', `${team}/${name}`);
}

beforeAll(async () => {
  team = await berth.team();
  for (const tier of TIERS) await berth.file('Environment', `${team}/${tier}`, { tier, access });
  apart = await berth.team();
  await berth.file('Environment', `${apart}/production`, { tier: 'production' });
  await berth.ready('Environment', `${apart}/production`);
  await allArrived(undefined);
});

describe('a new platform', () => {
  test('that renders the same writes nothing', async () => {
    expect(await berth.writesDuring(() => deliver('{ peers: { unused: { peers: [] } } }'))).toEqual([]);
  });

  test('reaches the tiers one after another, lowest first', async () => {
    const slow = berth.proxy.hold({ write: true, path: new RegExp(`/namespaces/${team}-development$`) });
    const start = berth.writes().length;
    await deliver("{ labels: { edition: 'one' } }");
    await slow.reached;
    await eventually(async () =>
      expect(await Promise.all(TIERS.map(waveOf))).toEqual(['Waiting', 'Waiting', 'Waiting']),
    );
    slow.release();
    await allArrived('one');
    const moves = berth
      .writes()
      .slice(start)
      .flatMap(({ path }) => new RegExp(`/namespaces/${team}-(\\w+)$`).exec(path)?.[1] ?? []);
    expect(moves).toEqual(TIERS);
  });

  test('that breaks development halts there, across a restart too, while the others keep their guardrails and lose access as ever', async () => {
    await deliver(
      "{ labels: { edition: 'two' }, sizes: { small: { quota: { ...DEFAULT_SIZES.small.quota, pods: '1.5' } } } }",
    );
    await expectHalted('Rejected');
    const controller = await berth.restart();
    await expectHalted('Rejected');
    expect(await controller.metric('berth_rollout_requests{tier="development",state="Broken"}')).toBe(1);
    expect(await controller.metric('berth_rollout_requests{tier="production",state="Waiting"}')).toBe(2);

    const namespace = `${team}-production`;
    await berth.file('Lockout', 'ada', { subject: { user: 'ada' } });
    await berth.remove('ResourceQuota', `${namespace}/berth`);
    await berth.denied({ user: 'ada' }, namespace);
    await eventually(async () => (await berth.get('ResourceQuota', `${namespace}/berth`))?.spec.hard.pods === '20');
    await berth.remove('Lockout', 'ada');
    await berth.allowed({ user: 'ada' }, namespace);
    await expectHalted('Rejected');
    expect([await label('staging'), await label('production')]).toEqual(['one', 'one']);
  });

  test.for([
    ['throws', "{ labels() { throw new Error('broken'); } }", '', 'CompositionFailed'],
    [
      'denies everything',
      '{}',
      "rules: [defineRule({ name: 'no', description: '', request: () => ({ message: 'No.', remedy: 'None.' }) })]",
      'PolicyDenied',
    ],
    ['drops a size that is in use', '{ sizes: { large: DEFAULT_SIZES.large } }', '', 'InvalidRequest'],
  ])('that %s stays halted too', async ([, options, rest, reason]) => {
    await deliver(options, rest);
    await expectHalted(reason);
  });

  test('that is halted stays so while a list is slow, and across a passing refusal', async () => {
    await deliver(BREAKS_DEVELOPMENT);
    await expectHalted('CompositionFailed');
    const slow = berth.proxy.hold({ method: 'GET', path: /\/revocations$/ });
    const controller = await berth.restart();
    await eventually(() => /"kind":"Environment","state":"synced"/.test(controller.log()));
    await berth.patch('Environment', `${team}/production`, { metadata: { annotations: { touched: 'early' } } });
    await eventually(async () => (await controller.metric('controller_runtime_reconcile_total')) > 0);
    slow.release();
    await expectHalted('CompositionFailed');

    const other = `${apart}/production`;
    await berth.remove('Team', apart);
    await berth.reason('Environment', other, 'TeamNotFound');
    await berth.file('Team', apart);
    await berth.reason('Environment', other, 'WaitingForRollout');
    expect((await berth.get('Namespace', `${apart}-production`)).metadata.labels.edition).toBe('one');
  });

  test('that fixes it resumes the waves', async () => {
    await deliver("{ labels: { edition: 'three' } }");
    await allArrived('three');
  });

  test('that is halted still reaches a request that is edited, and going back frees the rest', async () => {
    // The controller's first look at the Teams fails, which must not make it forget who was Ready.
    const failure = berth.proxy.answer({ method: 'GET', path: /\/teams$/ }, { status: 500 });
    await deliver(BREAKS_DEVELOPMENT);
    await berth.reason('Environment', `${team}/development`, 'Retrying');
    await berth.reason('Environment', `${team}/production`, 'Retrying');
    failure.remove();
    await expectHalted('CompositionFailed');
    await berth.file('Environment', `${team}/staging`, { tier: 'staging', access, application: 'shop' });
    await berth.ready('Environment', `${team}/staging`);
    expect([await label('staging'), await label('production')]).toEqual(['four', 'three']);

    await deliver("{ labels: { edition: 'three' } }");
    await allArrived('three');
  });
});

test('a platform configures the Environment without forking it', async () => {
  await berth.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'auditor' },
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }],
  });
  await deliver(`{
    sizes: { tiny: { quota: { 'requests.cpu': '0.5', 'requests.memory': '1024Mi' }, containerLimits: { cpu: '1000m' } }, ...DEFAULT_SIZES },
    roles: { viewer: 'berth:viewer', auditor: 'auditor' },
    standingAccess: [{ group: 'sre', role: 'viewer' }, { group: 'audit', role: 'auditor', tiers: ['production'] }],
    peers: { monitoring: { peers: [inNamespace('monitoring')], ports: [9090] }, nobody: { peers: [] } },
    defaultPeers: { allowFrom: ['monitoring'] },
    extend: { creates: ['v1/ConfigMap'], render: (chart, { team }) => new k8s.KubeConfigMap(chart, 'about', { metadata: { name: 'about' }, data: { team: team.name } }) },
  }`);
  const namespace = `${team}-custom`;
  await eventually(() =>
    berth.file('Environment', `${team}/custom`, {
      access: [{ user: 'cy', role: 'auditor' }],
      network: { allowTo: [{ peer: 'nobody' }] },
    }),
  );
  const { status } = await berth.ready('Environment', `${team}/custom`);

  expect(status.access).toMatchObject([
    { user: 'cy', state: 'Granted' },
    { group: 'sre', standing: true, state: 'Granted' },
  ]);
  await berth.allowed({ user: 'cy' }, namespace, 'list configmaps');
  await berth.allowed({ group: 'audit' }, `${team}-production`, 'list configmaps');
  expect((await berth.get('ResourceQuota', `${namespace}/berth`)).spec.hard).toMatchObject({
    'requests.cpu': '500m',
    'requests.memory': '1Gi',
  });
  expect((await berth.get('ConfigMap', `${namespace}/about`)).data).toEqual({ team });
  const { ingress, egress } = (await berth.get('NetworkPolicy', `${namespace}/berth-peers`)).spec;
  expect([ingress.length, ingress[0].ports, egress]).toEqual([1, [{ port: 9090, protocol: 'TCP' }], undefined]);
  await allArrived(undefined);
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
});
