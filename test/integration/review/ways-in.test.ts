import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ALICE, as, BOB, binding, clusterRole, environmentIn, group, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { useChromium } from '../../support/chromium.ts';
import { AUDITED } from '../../support/cluster.ts';
import { contained, leftAre, review } from '../../support/containment.ts';
import { expectNoCanary } from '../../support/outward.ts';
import { putSecret } from '../../support/postgres.ts';
import { berth as command, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { objectOf } from '../../support/workloads.ts';

const berth = useBerth({ audited: true });
const open = useChromium();
let env: Awaited<ReturnType<typeof environmentIn>>;
const account = (namespace: string) => ({ kind: 'ServiceAccount', name: 'default', namespace });
const [POLICY, BINDING] = ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'];

beforeAll(async () => {
  env = await environmentIn(berth, {
    access: [as('developer', ALICE)],
    network: { allowTo: [{ cidr: '203.0.113.0/24' }] },
  });
});

/** The high concerns while these objects exist. */
async function highWith(...objects) {
  for (const object of objects) await berth.apply(object);
  const { high, code } = await review(berth, '--fail-on=high');
  for (const { kind, metadata } of objects)
    await berth.remove(kind, [metadata.namespace, metadata.name].filter(Boolean).join('/'));
  expect(code).toBe(Number(high.length > 0));
  return high;
}

test('a fresh install has no high concern, nor has one with what charts and add-ons usually bring', async () => {
  const inside = {
    podSelector: {},
    ingress: [{ from: [{ podSelector: {} }] }],
    egress: [{ to: [{ ipBlock: { cidr: '203.0.113.7/32' } }] }],
  };
  expect(
    await highWith(
      binding(`${env.namespace}/chart`, 'berth:developer', account(env.namespace)),
      binding('add-on', 'cluster-admin', account('kube-system')),
      binding('berth-system/look', 'berth:viewer', user('sre')),
      objectOf('networking.k8s.io/v1/NetworkPolicy', `${env.namespace}/inside`, { spec: inside }),
    ),
  ).toEqual([]);
});

test("every way to Berth's rights or to other tenants is high, whatever its role is called", async () => {
  const other = await environmentIn(berth);
  const rule = (apiGroup: string, resource: string, verb: string) => ({
    apiGroups: [apiGroup],
    resources: [resource],
    verbs: [verb],
  });
  const levers = [
    rule('', 'configmaps', 'create'),
    rule('', 'serviceaccounts/token', 'create'),
    rule('', 'users', 'impersonate'),
    rule('', 'nodes/proxy', 'get'),
    rule('berth.dev', 'lockouts', 'delete'),
    rule('berth.dev', 'guards', 'delete'),
    rule('rbac.authorization.k8s.io', 'clusterroles', 'escalate'),
  ];
  const tenant = `escalation serviceAccount ${env.namespace}/default`;
  const high = await highWith(
    binding('berth-system/edit', 'edit', user('mallory')),
    binding('tenant', 'cluster-admin', account(env.namespace)),
    binding('everyone', 'cluster-admin', group('system:authenticated')),
    binding('accounts', 'edit', group(`system:serviceaccounts:${env.namespace}`)),
    binding('kube-system/tenant', 'edit', account(env.namespace)),
    binding(`${other.namespace}/neighbour`, 'edit', account(env.namespace)),
    ...levers.flatMap((lever, index) => [
      clusterRole(`harmless-${index}`, lever),
      binding(`harmless-${index}`, `harmless-${index}`, account(env.namespace)),
    ]),
  );
  expect(high.sort()).toEqual([
    'escalation group system:authenticated',
    `escalation group system:serviceaccounts:${env.namespace}`,
    ...Array(3 + levers.length).fill(tenant),
    'escalation user mallory',
  ]);
});

test('a foreign policy that opens the network, and a token Secret, are high', async () => {
  const metadata = { annotations: { 'kubernetes.io/service-account.name': 'default' } };
  expect(
    await highWith(
      objectOf('networking.k8s.io/v1/NetworkPolicy', `${env.namespace}/all`, {
        spec: { podSelector: {}, ingress: [{}] },
      }),
      objectOf('v1/Secret', `${env.namespace}/forever`, { metadata, type: 'kubernetes.io/service-account-token' }),
    ),
  ).toEqual([`unfenced NetworkPolicy/all in ${env.namespace}`, `token Secret/forever in ${env.namespace}`]);
});

test('a guard that is missing, narrowed or no longer denies is high', async () => {
  for (const kind of [POLICY, BINDING]) berth.learn({ apiVersion: 'admissionregistration.k8s.io/v1', kind });
  onTestFinished(async () => {
    for (const name of ['berth-network', 'berth-bindings']) await berth.remove(BINDING, name);
    await berth.install();
  });
  await berth.remove(BINDING, 'berth-sealed');
  await berth.remove(POLICY, 'berth-tokens');
  await berth.remove(BINDING, 'berth-tokens');
  await berth.patch(BINDING, 'berth-bindings', { spec: { validationActions: ['Audit'] } });
  await berth.patch(BINDING, 'berth-network', {
    spec: { matchResources: { namespaceSelector: { matchLabels: { a: 'b' } } } },
  });
  await berth.patch(POLICY, 'berth-workloads', { spec: { failurePolicy: 'Ignore' } });
  expect((await review(berth)).high.sort()).toEqual([
    `guard ${POLICY} berth-tokens`,
    `guard ${POLICY} berth-workloads`,
    ...['bindings', 'network', 'sealed', 'tokens'].map((name) => `guard ${BINDING} berth-${name}`),
  ]);
});

test("berth:reviewer reads no pod's env, and leaves other people's Revocations Verified", async () => {
  await berth.apply(binding('reviewers', 'berth:reviewer', group('security')));
  await berth.allowed({ group: 'security' }, undefined, 'list revocations.berth.dev');
  for (const resource of ['pods', 'deployments.apps', 'jobs.batch', 'secrets'])
    expect(await berth.can({ group: 'security' }, undefined, `list ${resource}`)).toBe(false);
  const own = await environmentIn(berth, { access: [as('viewer', BOB), as('developer', ALICE)] });
  await own.file({});
  await own.evidence({ outcome: 'Verified' }, { outcome: 'Verified' });

  const kubeconfig = berth.cluster.writeKubeconfig({
    token: berth.cluster.adminToken,
    as: 'sue',
    'as-groups': ['security'],
  });
  const { high, notes } = await review(berth, '--kubeconfig', kubeconfig);
  expect([high, notes.join()]).toEqual([
    [],
    expect.stringMatching(/berth:workload-reviewer.*token Secrets were not looked for/),
  ]);
});

test('--against shows what changed, and evidence that vanished, changed or was slipped in; --at says who held what', async () => {
  const people = ['a', 'b', 'c'].map((name) => as('viewer', { user: name }));
  const own = await environmentIn(berth, { access: people });
  const [{ since }] = (await own.status()).access;
  await eventually(() => Date.now() > Date.parse(since) + 2000);
  await own.file({ access: people.slice(2) });
  await own.evidence({}, {});
  const file = join(temporaryFolder(), 'earlier.json');
  const scope = ['--team', own.team];
  writeFileSync(file, (await review(berth, ...scope)).stdout);
  expect(await review(berth, ...scope, '--against', file, '--fail-on=high')).toMatchObject({ code: 0, changes: [] });

  await own.file({ access: [as('developer', { user: 'd' })] });
  await own.evidence({}, {}, {});
  const held = async (at: string) =>
    (await review(berth, ...scope, '--at', at)).access
      .filter(({ namespace }) => namespace)
      .map(({ subject, role }) => `${subject.user} ${role}`);
  expect(await held(new Date(Date.parse(since) + 1000).toISOString())).toEqual(['a viewer', 'b viewer', 'c viewer']);
  expect([await held('0s'), await held('1h')]).toEqual([['d developer'], []]);

  const named = async (name: string) => (await berth.list('Revocation')).find(({ spec }) => spec.subject.user === name);
  const [a, b] = [await named('a'), await named('b')];
  await berth.remove('Revocation', a.metadata.name);
  await berth.patch('Revocation', b.metadata.name, { spec: { role: 'other' } });
  const long = '2020-01-01T00:00:00Z';
  await berth.file('Revocation', 'forged', {
    ...a.spec,
    removedAt: long,
    verifiedAt: new Date(Date.now() - 3_600_000).toISOString(),
  });
  const { changes, high, attention } = await review(berth, ...scope, '--against', file);
  expect(high.sort()).toEqual(
    [a.metadata.name, b.metadata.name, 'forged'].map((name) => `evidence Revocation ${name}`).sort(),
  );
  expect(attention).toContainEqual(expect.objectContaining({ concern: 'unattested', about: 'Revocation forged' }));
  expect(
    changes
      .filter(({ section }) => section === 'access')
      .map(({ change, what }) => `${change} ${what.split(' in ')[0]}`),
  ).toEqual(['added user d holds developer', 'removed user c holds viewer']);
  expect((await review(berth, ...scope)).high).toEqual([`evidence Revocation ${b.metadata.name}`]);

  const refusal = async (...args: string[]) =>
    (await command(['review', '--kubeconfig', berth.cluster.kubeconfig, ...args])).stderr;
  expect(await refusal('--against', file)).toContain('was made with another --team');
  expect(await refusal('--against', berth.cluster.kubeconfig)).toContain('is no whole report');
  for (const name of [b.metadata.name, 'forged']) await berth.remove('Revocation', name);
});

test("the audit log gives a person's groups and what they did, and without groups nobody passes as clean", async () => {
  const own = await environmentIn(berth, { access: [as('developer', { group: 'night-shift' })] });
  await eventually(() => putSecret(berth, `${own.namespace}/stripe`, { key: 'stripeCanary77c2' }));
  const asLee = (path: string) =>
    berth.cluster.request('GET', `/api/v1/namespaces/${path}`, undefined, { token: AUDITED.token });
  await berth.allowed({ group: 'night-shift' }, own.namespace, 'get secrets');
  await asLee(`${own.namespace}/secrets/stripe`);
  await asLee('kube-system/secrets');
  const [person, log] = [
    ['--user', AUDITED.name, '--fail-on=high'],
    ['--audit-log', join(berth.cluster.directory, 'audit.log')],
  ];

  expect(await review(berth, ...person)).toMatchObject({ code: 1, high: [`groups user ${AUDITED.name}`] });
  expect(await review(berth, '--user=nobody', ...log, '--fail-on=access')).toMatchObject({
    code: 1,
    high: ['groups user nobody'],
  });
  await eventually(async () =>
    expect(await review(berth, ...person, ...log)).toMatchObject({
      code: 1,
      high: ['access group night-shift'],
      scope: { groups: ['night-shift'] },
      activity: [
        { namespace: 'kube-system', verb: 'list', resource: 'secrets', allowed: 0, refused: 1 },
        { namespace: own.namespace, verb: 'get', resource: 'secrets', allowed: 1, refused: 0, names: ['stripe'] },
      ],
    }),
  );

  await berth.file('Lockout', 'lee', { subject: { user: AUDITED.name }, formerGroups: ['night-shift'] });
  await leftAre(berth, 'lee', 'Secret/stripe the team');
  const html = (
    await command(['review', '--kubeconfig', berth.cluster.kubeconfig, '--user', AUDITED.name, ...log, '-ohtml'])
  ).stdout;
  expectNoCanary(html, ['stripeCanary77c2']);
  const page = await open(html, { viewport: { width: 390, height: 800 } });
  expect(await page.locator('#containment').innerText()).toMatch(
    new RegExp(`open.*${own.namespace}.*Secret/stripe.*the team`, 's'),
  );
  expect(await page.locator('#secrets').innerText()).toContain('stripe');

  await berth.remove('Secret', `${own.namespace}/stripe`);
  await contained(berth, 'lee');
  expect(await review(berth, ...person, ...log)).toMatchObject({ code: 0 });
  // The Lockout's word that they left the group is only taken on trust, and the log can show otherwise.
  const { creationTimestamp } = (await berth.get('Lockout', 'lee')).metadata;
  await eventually(() => Date.now() > Date.parse(creationTimestamp) + 7000);
  await asLee(`${own.namespace}/secrets`);
  await eventually(async () =>
    expect(await review(berth, ...person, ...log)).toMatchObject({ code: 1, high: [`active user ${AUDITED.name}`] }),
  );
});
