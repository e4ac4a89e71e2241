import { beforeAll, expect, test } from 'vitest';
import { ALICE, as, BOB, environmentIn, FAR } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { WEB_IMAGE } from '../../support/pods/images.ts';
import { putSecret } from '../../support/postgres.ts';
import { eventually } from '../../support/wait.ts';
import { isReady, objectOf, podSpec, running, workload } from '../../support/workloads.ts';

const berth = useBerth({ platform: 'test/platforms/pods.ts', pods: 'run', controller: false });
const CI = { serviceAccount: 'default/ci' };
const AS_CI = 'system:serviceaccount:default:ci';

const controllers = async () => (await berth.list('Pod', 'berth-system')).filter(isReady);
const logsOf = async ({ metadata }) => (await berth.cluster.kubectl(['-n=berth-system', 'logs', metadata.name])).stdout;

beforeAll(() =>
  putSecret(berth, 'berth-system/registry', { '.dockerconfigjson': '{"auths":{}}' }, 'kubernetes.io/dockerconfigjson'),
);

test("Berth's Deployment runs two replicas under the restricted Pod Security level, and logs no warning of Node's", async () => {
  await eventually(async () => expect(await controllers()).toHaveLength(2));
  await berth.team();
  const logs = await Promise.all((await controllers()).map(logsOf));
  expect(logs.filter((log) => log.includes('"leading"'))).toHaveLength(1);
  for (const line of logs.join('').trim().split('\n')) expect(line).toMatch(/^\{.*\}$/);
});

test('a deployer installs, upgrades and uninstalls a chart, whose pods run with the pull Secret', async () => {
  const { namespace } = await environmentIn(berth, { access: [as('deployer', CI)] }, { hosts: ['shop.example.com'] });
  const helm = (...args: string[]) =>
    berth.cluster.helm([...args, `--kube-as-user=${AS_CI}`, '-n', namespace, '--wait']);
  const deliver = (...args: string[]) => helm('upgrade', '--install', 'shop', 'test/charts/shop', ...args);
  await berth.allowed(CI, namespace, 'create secrets');

  expect(await deliver()).toMatchObject({ code: 0 });
  const [first] = await running(berth, namespace, 'shop');
  const hooks = (await berth.list('Pod', namespace)).filter(({ status }) => status.phase === 'Succeeded');
  expect([first, ...hooks].map(({ spec }) => spec.imagePullSecrets)).toEqual(Array(2).fill([{ name: 'registry' }]));
  expect(await berth.get('NetworkPolicy', `${namespace}/shop`)).toBeDefined();

  expect(await deliver('--set=greeting=hi')).toMatchObject({ code: 0 });
  const [second] = await running(berth, namespace, 'shop');
  expect(second.spec.containers[0].env).toEqual([{ name: 'GREETING', value: 'hi' }]);

  const open = await deliver('--set=greeting=hi,networkPolicy.allowExternal=true');
  expect(open).toMatchObject({ code: 1, stderr: expect.stringContaining('set networkPolicy.enabled=false') });
  expect(await deliver('--set=greeting=hi,networkPolicy.enabled=false')).toMatchObject({ code: 0 });

  expect(await helm('uninstall', 'shop')).toMatchObject({ code: 0 });
  await running(berth, namespace, 'shop', 0);
});

test('a WebApp is Ready once its pods are, and not while they cannot run', async () => {
  const { team, namespace } = await environmentIn(berth);
  await berth.file('WebApp', `${team}/shop`, { environment: 'dev', image: WEB_IMAGE });
  await berth.ready('WebApp', `${team}/shop`);
  expect((await berth.list('Pod', namespace)).map(isReady)).toEqual([true, true]);

  await berth.file('WebApp', `${team}/deaf`, { environment: 'dev', image: WEB_IMAGE, port: 9, replicas: 1 });
  await eventually(
    async () => (await berth.list('Pod', namespace)).filter(({ status }) => status.phase === 'Running').length === 3,
  );
  await berth.reason('WebApp', `${team}/deaf`, 'Progressing', 'Deployment/deaf is not ready yet');
  for (const name of ['shop', 'deaf']) await berth.remove('WebApp', `${team}/${name}`);
});

test('a small environment runs its twenty pods, one of which requests 1Gi and names no limit', async () => {
  const { namespace } = await environmentIn(berth);
  // The node has two cores, and these would otherwise request both.
  const little = { resources: { requests: { cpu: '10m' } } };
  await berth.apply(workload('Deployment', `${namespace}/many`, podSpec({}, little), { replicas: 19 }));
  await berth.apply(
    workload('Deployment', `${namespace}/big`, podSpec({}, { resources: { requests: { memory: '1Gi' } } })),
  );
  await running(berth, namespace, 'many', 19);
  await running(berth, namespace, 'big');
  await berth.remove('Deployment', `${namespace}/many`);
  await running(berth, namespace, 'many', 0);
});

test('what ran before a rule is rolled, scaled and deleted as before', async () => {
  const env = await environmentIn(berth, { access: [as('deployer', CI)] }, {}, [
    'tolerations',
    'priority-classes',
    'node-name',
  ]);
  const pushy = podSpec({
    tolerations: [{ operator: 'Exists' }],
    priorityClassName: 'system-node-critical',
    nodeName: 'node',
  });
  await eventually(() => berth.apply(workload('Deployment', `${env.namespace}/old`, pushy)));
  const [before] = await running(berth, env.namespace, 'old');
  for (const { metadata } of await berth.list('PolicyException')) await berth.remove('PolicyException', metadata.name);
  await eventually(
    async () => (await berth.get('Namespace', env.namespace)).metadata.annotations['berth.dev/waived'] === '',
  );
  await expect(berth.apply(workload('Deployment', `${env.namespace}/new`, pushy))).rejects.toThrow('is not for teams');

  const kubectl = (...args: string[]) => berth.cluster.kubectl([...args, `--as=${AS_CI}`, '-n', env.namespace]);
  expect(await kubectl('set', 'env', 'deployment/old', 'A=b')).toMatchObject({ code: 0 });
  expect(await kubectl('scale', 'deployment/old', '--replicas=2')).toMatchObject({ code: 0 });
  await berth.gone('Pod', `${env.namespace}/${before.metadata.name}`);
  await running(berth, env.namespace, 'old', 2);
  expect(await kubectl('delete', 'deployment/old')).toMatchObject({ code: 0 });
});

test("a removal that is under way survives a rolling restart of Berth's Deployment", async () => {
  const env = await environmentIn(berth, { access: [as('viewer', ALICE), as('viewer', BOB)] });
  // The evidence is held back, so the removal is still unfinished when its controller ends.
  const spec = {
    matchConstraints: {
      resourceRules: [
        { apiGroups: ['berth.dev'], apiVersions: ['*'], resources: ['revocations'], operations: ['CREATE'] },
      ],
    },
    validations: [{ expression: 'false' }],
  };
  const type = 'admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy';
  await berth.apply(objectOf(type, 'hold', { spec }));
  await berth.apply(objectOf(`${type}Binding`, 'hold', { spec: { policyName: 'hold', validationActions: ['Deny'] } }));
  const probe = { apiVersion: 'berth.dev/v1alpha1', kind: 'Revocation', metadata: { name: 'probe' } };
  const evidence = {
    subject: ALICE,
    role: 'a',
    namespace: 'a',
    request: { kind: 'a', team: 'a', name: 'a' },
    cause: 'Lockout',
    outcome: 'Verified',
    checks: [],
    removedAt: FAR,
    verifiedAt: FAR,
  };
  const path = '/apis/berth.dev/v1alpha1/revocations?dryRun=All';
  await eventually(
    async () => (await berth.cluster.request('POST', path, { ...probe, spec: evidence })).status !== 201,
  );
  await env.file({ access: [] });
  await env.reason('Forbidden', 'hold');

  const before = (await controllers()).map(({ metadata }) => metadata.name);
  await berth.cluster.kubectl(['-n=berth-system', 'rollout', 'restart', 'deployment/berth']);
  for (const name of before) await berth.gone('Pod', `berth-system/${name}`);
  expect([await berth.can(ALICE, env.namespace), await berth.revocations(env.namespace)]).toEqual([false, []]);
  await berth.remove('ValidatingAdmissionPolicyBinding', 'hold');

  await env.evidence({ subject: ALICE, outcome: 'Verified' }, { subject: BOB, outcome: 'Verified' });
  await env.ready();
  expect(await controllers()).toHaveLength(2);
});
