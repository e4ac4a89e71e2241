import { afterEach, expect, test } from 'vitest';
import { ALICE, as, environmentIn, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { deliverTo } from '../../support/deliver.ts';
import { berth as command } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();
afterEach(() => berth.proxy.clearRules());

let editions = 0;
/** Delivers a platform that changes a label on every namespace, and gives the checks on where it has arrived. */
async function deliver(options = '') {
  // Some of these platforms render a ConfigMap, and the next must be able to prune it.
  const pruning = options.includes('extend') ? '' : "extend: { creates: ['v1/ConfigMap'], render() {} },";
  const edition = `edition-${++editions}`;
  const file = await deliverTo(berth, `{ labels: { edition: '${edition}' }, ${pruning} ${options} }`);
  const hasReached = async (namespace) => (await berth.get('Namespace', namespace)).metadata.labels.edition === edition;
  return {
    hasReached,
    reaches: (namespace) =>
      eventually(async () => {
        const held = (await berth.list('Environment')).filter(({ status }) =>
          /Moving|Broken/.test(status.rollout?.state),
        );
        expect(await hasReached(namespace), held.map(({ status }) => status.conditions[0].message).join()).toBe(true);
      }),
    async doctor() {
      const { stdout } = await command([
        'doctor',
        '--platform',
        file,
        '--kubeconfig',
        berth.cluster.kubeconfig,
        '-o',
        'json',
      ]);
      return JSON.parse(stdout).checks.flatMap(({ diagnoses }) => diagnoses);
    },
  };
}

const skipWaves = (namespace) =>
  berth.patch('Namespace', namespace, { metadata: { annotations: { 'berth.dev/skip-waves': 'true' } } });
const production = () => environmentIn(berth, { tier: 'production' });

test("a request that its own Team's edit has stalled halts nobody's rollout", async () => {
  const [stalled, bystander] = [await environmentIn(berth, { access: [as('viewer', ALICE)] }), await production()];
  // The Team changes while the platform does, so the request is Ready until its wave begins.
  await berth.killControllers();
  await berth.patch('Team', stalled.team, { spec: { members: [] } });
  const rollout = await deliver();
  await rollout.reaches(bystander.namespace);
  await rollout.reaches(stalled.namespace);
  await stalled.reason('PolicyDenied', 'team-members');

  await (await deliver()).reaches(bystander.namespace);
});

test("a tenant's own conflict on an object that the rollout does not change halts nobody", async () => {
  const extend = `extend: { creates: ['v1/ConfigMap'], render: (chart) => new k8s.KubeConfigMap(chart, 'a', { metadata: { name: 'a' }, data: { by: 'berth' } }) }`;
  await deliver(extend);
  const [edited, bystander] = [await environmentIn(berth), await production()];
  await berth.killControllers();
  await berth.patch('ConfigMap', `${edited.namespace}/a`, { data: { by: 'tenant' } });
  await (await deliver(extend)).reaches(bystander.namespace);
  await edited.reason('FieldConflict');
});

test('a rollout finishes in which one environment can grow only once a later one has shrunk', async () => {
  const small = await environmentIn(berth, {}, { budget: { cpu: 18 } });
  await berth.file('Environment', `${small.team}/live`, { tier: 'production', size: 'large' });
  await berth.ready('Environment', `${small.team}/live`);
  const size = (name, cpu) => `${name}: { quota: { ...DEFAULT_SIZES.${name}.quota, 'requests.cpu': ${cpu} } }`;
  const rollout = await deliver(`sizes: { ${size('small', 4)}, ${size('large', 12)} }`);
  for (const [name, cpu] of Object.entries({ live: '12', dev: '4' })) {
    await rollout.reaches(`${small.team}-${name}`);
    await berth.ready('Environment', `${small.team}/${name}`);
    expect((await berth.get('ResourceQuota', `${small.team}-${name}/berth`)).spec.hard['requests.cpu']).toBe(cpu);
  }
  await berth.remove('Team', small.team);
});

const slowFor = (team) => `extend: { creates: ['v1/ConfigMap'], render(chart, { team }) {
  const settings = new k8s.KubeConfigMap(chart, 'settings', { metadata: { name: 'settings' } });
  readiness(settings, { check: () => team.name !== '${team}' });
} }`;

test.for([
  ['never becomes Ready', 'is not ready yet', (env) => deliver(slowFor(env.team))],
  [
    'has a status that cannot be written',
    'refuses writes to its status',
    (env) => {
      berth.proxy.answer({ write: true, path: `/${env.team}/environments/dev/status` }, { status: 403 });
      return deliver();
    },
  ],
])('a request that %s is named by doctor, and an annotation lets the rollout past it', async ([, why, start]) => {
  const [stuck, bystander] = [await environmentIn(berth), await production()];
  const rollout = await start(stuck);
  await eventually(async () =>
    expect(await rollout.doctor()).toContainEqual({
      code: 'RolloutWaiting',
      subject: `Environment ${stuck.id}`,
      problem: expect.stringContaining(why),
      fix: expect.stringContaining(`kubectl annotate namespace ${stuck.namespace} berth.dev/skip-waves=true`),
    }),
  );
  expect(await rollout.hasReached(bystander.namespace)).toBe(false);
  await skipWaves(stuck.namespace);
  await rollout.reaches(bystander.namespace);
});

test('a readiness check that has changed goes out in waves, and one that throws is blamed on the platform', async () => {
  const checking = (check) =>
    deliverTo(
      berth,
      `{ extend: { creates: ['v1/ConfigMap'], render: (chart) => readiness(new k8s.KubeConfigMap(chart, 'a', { metadata: { name: 'a' } }), { check: ${check} }) } }`,
    );
  await checking('() => true');
  const [early, late] = [await environmentIn(berth), await production()];
  await checking('(live) => live.status.done');
  await early.reason('CompositionFailed', 'The readiness check of ConfigMap/a threw');
  await berth.settled();
  expect((await late.ready()).status.rollout.state).toBe('Waiting');
});

test('in a halted rollout, a failed write does not reopen the path that a refused edit dropped', async () => {
  const [cache, db] = [{ namespace: 'cache' }, { namespace: 'db' }];
  await deliver();
  const env = await environmentIn(berth, { tier: 'production', network: { allowTo: [cache, db] } });
  await deliverTo(berth, "{ labels({ tier }) { if (tier === 'development') throw new Error('Broken'); return {}; } }");
  await berth.settled();
  const failure = berth.proxy.answer(
    { write: true, path: new RegExp(`/namespaces/${env.namespace}$`) },
    { status: 500 },
    { times: 1 },
  );
  await env.file({ tier: 'production', deletionPolicy: 'Delete', network: { allowTo: [db] } });
  await failure.reached;
  await eventually(async () => expect(JSON.stringify(await recordOf(berth, env.namespace))).not.toContain('cache'));
  await env.paths('to db all');
});
