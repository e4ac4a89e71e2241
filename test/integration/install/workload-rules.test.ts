import { beforeAll, describe, expect, test } from 'vitest';
import { ALICE, as, binding, clusterRole, environmentIn, group, inSeconds } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { berth as command, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { ingress, job, objectOf, pod, podSpec, service, workload } from '../../support/workloads.ts';

const berth = useBerth({ platform: 'test/platforms/workloads.ts' });
const ACCESS = [as('developer', ALICE)];
let env: Awaited<ReturnType<typeof environmentIn>>;

/** Creates an object as the developer, in a dry run unless `keep` is set. Gives `allowed`, or the refusal. */
async function create(object, { namespace = env.namespace, user = 'alice', keep = false } = {}) {
  berth.learn(object);
  const path = berth.pathOf(object.kind, `${namespace}/`).slice(0, -1) + (keep ? '' : '?dryRun=All');
  const headers = user ? { 'impersonate-user': user } : {};
  // A new namespace refuses for a moment, until it has its default account and its quota has been counted.
  return eventually(async () => {
    const { status, body } = await berth.cluster.request('POST', path, object, { headers });
    expect(body.message ?? '').not.toMatch(/status unknown for quota|error looking up service account|cannot create/);
    return status === 201 ? 'allowed' : body.message;
  });
}

const ROUTES = 'gateway.networking.k8s.io';
const route = (spec) => objectOf(`${ROUTES}/v1/HTTPRoute`, 'r', { spec });
const claim = (spec = {}, metadata = {}) =>
  objectOf('v1/PersistentVolumeClaim', 'c', {
    metadata,
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  });
const limits = (amounts) => ({ resources: { limits: amounts } });
const storageClass = (name, annotations = {}) =>
  objectOf('storage.k8s.io/v1/StorageClass', name, { metadata: { annotations }, provisioner: 'example.com/disk' });
const marks = async (namespace: string) => (await berth.get('Namespace', namespace)).metadata.annotations;

beforeAll(async () => {
  // Only the shape of the Gateway API's kind: its own CRDs are not installed here.
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await berth.apply(
    objectOf('apiextensions.k8s.io/v1/CustomResourceDefinition', `httproutes.${ROUTES}`, {
      metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' } },
      spec: {
        group: ROUTES,
        scope: 'Namespaced',
        names: { kind: 'HTTPRoute', plural: 'httproutes' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    }),
  );
  await berth.apply(storageClass('standard', { 'storageclass.kubernetes.io/is-default-class': 'true' }));
  await berth.apply(storageClass('premium'));
  env = await environmentIn(berth, { access: ACCESS }, { hosts: ['*.pay.example.com', 'pay.example.org'] });
  await eventually(async () => (await marks(env.namespace))['berth.dev/storage-classes'] === 'standard');
  await eventually(async () => (await create(pod('p', { nodeName: 'a' }))) !== 'allowed');
});

const EVERY_TAINT = { tolerations: [{ operator: 'Exists' }] };
const ALIAS = 'nginx.ingress.kubernetes.io/server-alias';
const REFUSED = [
  ['hosts', "another's host", ingress('i', ['shop.example.com']), 'may not route shop.example.com'],
  ['hosts', 'no host', ingress('i', ['a.pay.example.com', undefined]), 'every host'],
  [
    'hosts',
    'a default backend',
    ingress('i', [], { defaultBackend: { service: { name: 'a', port: { number: 80 } } } }),
    'every host',
  ],
  ['hosts', 'a wider wildcard', ingress('i', ['*.example.com']), '*.example.com'],
  ['hosts', 'a wildcard over a single host', ingress('i', ['*.pay.example.org']), '*.pay.example.org'],
  ['hosts', 'a host that only ends alike', ingress('i', ['repay.example.com']), 'repay.example.com'],
  [
    'hosts',
    "a certificate for another's host",
    ingress('i', ['a.pay.example.com'], { tls: [{}, { hosts: ['shop.example.com'] }] }),
    'shop.example.com',
  ],
  [
    'hosts',
    'an alias',
    ingress('i', ['a.pay.example.com'], {}, { annotations: { [ALIAS]: 'b.pay.example.com, ~.|.pay.example.com' } }),
    '~.|',
  ],
  [
    'hosts',
    'a DNS name on a Service',
    service('s', {}, { annotations: { 'external-dns.alpha.kubernetes.io/hostname': 'shop.example.com' } }),
    'shop.example.com',
  ],
  [
    'hosts',
    'an internal DNS name, with its final dot',
    service('s', {}, { annotations: { 'external-dns.alpha.kubernetes.io/internal-hostname': 'shop.example.com.' } }),
    'shop.example.com',
  ],
  ['hosts', "a route for another's host", route({ hostnames: ['shop.example.com'] }), 'shop.example.com'],
  ['hosts', 'a route for none', route({ parentRefs: [{ name: 'shared' }] }), 'every host'],
  ['external-ips', 'externalIPs', service('s', { externalIPs: ['203.0.113.1'] }), '203.0.113.1'],
  [
    'priority-classes',
    'a system priority',
    pod('p', { priorityClassName: 'system-node-critical' }),
    'system-node-critical',
  ],
  ['node-name', 'nodeName', pod('p', { nodeName: 'control-plane' }), 'nodeSelector'],
  ['node-name', 'nodeName in a Job', job('j', podSpec({ nodeName: 'a' })), 'nodeSelector'],
  ['tolerations', 'tolerating everything', pod('p', EVERY_TAINT), 'every taint'],
  [
    'tolerations',
    'tolerating every NoSchedule',
    workload('DaemonSet', 'd', podSpec({ tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }] })),
    'every taint',
  ],
  [
    'tolerations',
    'the same in a CronJob',
    objectOf('batch/v1/CronJob', 'c', {
      spec: { schedule: '@daily', jobTemplate: { spec: job('j', podSpec(EVERY_TAINT)).spec } },
    }),
    'every taint',
  ],
  [
    'tolerations',
    'the control plane',
    workload(
      'Deployment',
      'd',
      podSpec({ tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }] }),
    ),
    'control-plane',
  ],
  ['devices', 'GPUs', pod('p', {}, limits({ 'nvidia.com/gpu': 8 })), 'no nvidia.com/gpu'],
  [
    'devices',
    "another maker's, in an init container",
    workload(
      'Deployment',
      'd',
      podSpec({ initContainers: [{ name: 'a', image: 'a', ...limits({ 'amd.com/gpu': 1 }) }] }),
    ),
    'no amd.com/gpu',
  ],
  ['storage-classes', 'a storage class', claim({ storageClassName: 'premium' }), 'no storage class premium'],
  [
    'storage-classes',
    'the same by annotation',
    claim({}, { annotations: { 'volume.beta.kubernetes.io/storage-class': 'premium' } }),
    'premium',
  ],
  [
    'storage-classes',
    'the same in a StatefulSet',
    workload('StatefulSet', 's', podSpec(), { volumeClaimTemplates: [claim({ storageClassName: 'premium' })] }),
    'premium',
  ],
  [
    'storage-classes',
    'the same as an ephemeral volume',
    pod('p', {
      volumes: [
        { name: 'a', ephemeral: { volumeClaimTemplate: { spec: claim({ storageClassName: 'premium' }).spec } } },
      ],
    }),
    'premium',
  ],
];
const OVER_QUOTA = [
  ['load-balancers', service('s', { type: 'LoadBalancer' }), 'services.loadbalancers'],
  [
    'node-ports',
    service('s', { type: 'NodePort', ports: [1, 2, 3].map((port) => ({ name: `p${port}`, port })) }),
    'services.nodeports',
  ],
  ['ephemeral-storage', pod('p', {}, limits({ 'ephemeral-storage': '10Ti' })), 'ephemeral-storage'],
];

describe('under the default rules', () => {
  test.for(REFUSED)('%s refuses %s, and says whom to ask', async ([rule, , object, detail]) => {
    const refusal = await create(object);
    expect(refusal).toMatch(new RegExp(`'berth-workloads'.* ${rule}: .*${RegExp.escape(detail)}`));
    expect(refusal).toMatch(/ask (the platform team|security)/);
  });

  test.for(OVER_QUOTA)('a small environment has no room for %s', async ([, object, key]) => {
    expect(await create(object)).toMatch(new RegExp(`exceeded quota.*${key}`));
  });

  test('an administrator is refused too, as a GitOps agent would be, but only in the namespaces of requests', async () => {
    const taking = ingress('i', ['shop.example.com']);
    expect(await create(taking, { user: '' })).toContain('may not route');
    expect(await create(taking, { user: '', namespace: 'default' })).toBe('allowed');
  });

  test.for([
    [
      "the team's hosts",
      ingress('i', ['a.pay.example.com', 'a.b.pay.example.com', '*.pay.example.com', 'pay.example.org'], {
        tls: [{ hosts: ['pay.example.org'] }],
      }),
    ],
    ['a route for one of them', route({ hostnames: ['*.a.pay.example.com'] })],
    ['a route in a service mesh', route({ parentRefs: [{ kind: 'Service', name: 'web' }] })],
    ['a request of 1Gi with no limit', pod('p', {}, { resources: { requests: { memory: '1Gi' } } })],
    ['a request of all the memory', pod('p', {}, { resources: { requests: { memory: '4Gi' } } })],
    ['a toleration with a key', pod('p', { tolerations: [{ key: 'spot', operator: 'Exists' }] })],
    ['a claim that gets the default class', claim()],
    ['a claim that names it', claim({ storageClassName: 'standard' })],
  ])('%s is admitted', async ([, object]) => {
    expect(await create(object)).toBe('allowed');
  });

  test('twenty plain pods are admitted, and objects are counted', async () => {
    const { namespace } = await environmentIn(berth, { access: ACCESS });
    const fill = async (make, count: number) => {
      const answers = [];
      for (let index = 0; index <= count; index++)
        answers.push(await create(make(`n${index}`), { namespace, keep: true }));
      expect(answers).toEqual([...Array(count).fill('allowed'), expect.stringContaining('exceeded quota')]);
    };
    await fill(pod, 20);
    await fill((name) => workload('Deployment', name), 60);
  });
});

describe('hosts', () => {
  const route = (host: string, namespace: string) => create(ingress('i', [host]), { namespace });

  test('a Team that lists none can route none', async () => {
    const { namespace } = await environmentIn(berth, { access: ACCESS });
    expect(await route('a.pay.example.com', namespace)).toContain('ask the platform team');
  });

  test('a host stays with the Team that holds it, and goes to the next when that lets go', async () => {
    const older = await environmentIn(berth, { access: ACCESS });
    const holder = await berth.team({ hosts: ['*.shop.example.com'] });
    await berth.file('Team', older.team, { members: [ALICE], hosts: ['own.example.com', 'www.shop.example.com'] });
    await berth.reason('Team', older.team, 'HostnameTaken', `overlaps a host of Team ${holder}`);
    await eventually(async () => expect(await route('own.example.com', older.namespace)).toBe('allowed'));
    expect(await route('www.shop.example.com', older.namespace)).toContain('may not route');
    await berth.ready('Team', holder);

    await berth.file('Team', holder, {});
    await berth.ready('Team', older.team);
    await eventually(async () => expect(await route('www.shop.example.com', older.namespace)).toBe('allowed'));
  });

  test('a withdrawn host goes while the request is refused, and is no repair', async () => {
    const own = await environmentIn(berth, { access: ACCESS }, { hosts: ['gone.example.com'] });
    await own.file({ access: ACCESS, tier: 'preview' });
    await own.reason('PolicyDenied');
    await berth.file('Team', own.team, { members: [ALICE] });
    await eventually(async () => expect(await route('gone.example.com', own.namespace)).toContain('may not route'));
    expect(await own.repairs()).toEqual([]);
  });

  test("a composition cannot lend Berth's rights to take a host", async () => {
    await berth.file('Site', `${env.team}/shop`, { environment: 'dev', host: 'shop.example.com' });
    await berth.reason(
      'Site',
      `${env.team}/shop`,
      'PolicyDenied',
      'hosts: spec: Ingress/shop: This team may not route shop.example.com.',
    );
    await berth.file('Site', `${env.team}/shop`, { environment: 'dev', host: 'shop.pay.example.com' });
    await berth.ready('Site', `${env.team}/shop`);
  });
});

test('an exception waives each rule for one request, and the review lists what is left when it ends', async () => {
  const cases = [...REFUSED.map(([rule, , object]) => [rule, object]), ...OVER_QUOTA];
  const rules = [...new Set(cases.map(([rule]) => rule))];
  const own = await environmentIn(berth, { access: ACCESS }, {}, [...rules, 'object-counts']);
  await eventually(
    async () => (await marks(own.namespace))['berth.dev/waived']?.split(',').length === rules.length + 1,
  );
  await berth.settled();
  const stored = cases.map(([, object], index) => ({ ...object, metadata: { ...object.metadata, name: `o${index}` } }));
  for (const object of stored) expect(await create(object, { namespace: own.namespace, keep: true })).toBe('allowed');
  expect(Object.keys((await berth.get('ResourceQuota', `${own.namespace}/berth`)).spec.hard).join()).not.toContain(
    'count/',
  );
  expect(await create(pod('p', EVERY_TAINT))).toContain('every taint');
  await eventually(async () =>
    expect((await berth.get('PolicyException', `${own.team}-node-ports`)).status).toMatchObject({ waivesCount: 1 }),
  );

  for (const rule of [...rules, 'object-counts']) await own.waive(rule, inSeconds(2));
  await eventually(async () => (await marks(own.namespace))['berth.dev/waived'] === '');
  expect(await create(pod('p', EVERY_TAINT), { namespace: own.namespace })).toContain('every taint');
  await eventually(async () => {
    const { stdout } = await command([
      'review',
      '--kubeconfig',
      berth.cluster.kubeconfig,
      '--team',
      own.team,
      '-ojson',
    ]);
    const listed = JSON.parse(stdout).workloads.map(({ object, rule }) => `${object} ${rule}`);
    const expected = cases.map(([rule], index) =>
      index < REFUSED.length ? `${stored[index].kind}/o${index} ${rule}` : `ResourceQuota/berth ${rule}`,
    );
    expect(new Set(listed)).toEqual(new Set(expected));
  });

  // What is there can still be changed, as long as it gains no new offence.
  const edit = (host: string) =>
    berth.patch('Ingress', `${own.namespace}/o0`, { spec: ingress('i', ['shop.example.com', host]).spec });
  await edit('shop.example.com');
  await expect(edit('more.example.com')).rejects.toThrow('may not route more.example.com');
});

test("a size can have GPUs, load balancers and a storage class, which count against the team's budget", async () => {
  const budget = { quota: { 'requests.nvidia.com/gpu': 3 } };
  const own = await environmentIn(berth, { access: ACCESS, size: 'gpu' }, { budget });
  const inside = { namespace: own.namespace };
  expect(await create(pod('p', {}, limits({ 'nvidia.com/gpu': 2 })), inside)).toBe('allowed');
  expect(await create(pod('p', {}, limits({ 'nvidia.com/gpu': 3 })), inside)).toContain('exceeded quota');
  expect(await create(claim({ storageClassName: 'premium' }), inside)).toBe('allowed');
  expect(await create(service('s', { type: 'LoadBalancer' }), inside)).toBe('allowed');

  await berth.file('Environment', `${own.team}/more`, { size: 'gpu' });
  await berth.reason(
    'Environment',
    `${own.team}/more`,
    'PolicyDenied',
    'requests.nvidia.com/gpu: 4, over its budget of 3',
  );
  await own.file({ access: ACCESS });
  await berth.ready('Environment', `${own.team}/more`);
});

test('a namespace that is older than a limit keeps room for twice what it has, and no more', async () => {
  const team = await berth.team();
  await berth.apply(
    objectOf('v1/Namespace', 'legacy', { metadata: { annotations: { 'berth.dev/adopt': `${team}/old` } } }),
  );
  await eventually(() =>
    berth.apply(pod('legacy/scratch', {}, { resources: { requests: { 'ephemeral-storage': '50Gi' } } })),
  );
  await berth.file('Environment', `${team}/old`, { namespace: 'legacy' });
  await berth.ready('Environment', `${team}/old`);
  await eventually(async () =>
    expect((await berth.get('ResourceQuota', 'legacy/berth')).spec.hard).toMatchObject({
      'requests.ephemeral-storage': '100Gi',
      'count/secrets': '300',
    }),
  );
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
});

describe('on clusters shaped as their vendors document', () => {
  test("Calico's and OpenShift's roles for everyone leave a Revocation Verified, and the review reports them once", async () => {
    const rules = [
      { apiGroups: ['projectcalico.org', ROUTES], resources: ['networkpolicies', 'httproutes/status'], verbs: ['*'] },
      { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: ['get', 'list'] },
    ];
    await berth.apply(clusterRole('passthrough', ...rules));
    await berth.apply(binding('passthrough', 'passthrough', group('system:authenticated')));
    const own = await environmentIn(berth, { access: [as('viewer', { user: 'carol' })] });
    await berth.file('Lockout', 'carol', { subject: { user: 'carol' }, groups: [] });
    await own.evidence({ outcome: 'Verified' });
    expect((await berth.ready('Lockout', 'carol')).status.remainingCount).toBe(0);

    const { stdout } = await command(['review', '--kubeconfig', berth.cluster.kubeconfig, '-ojson']);
    const mentions = JSON.parse(stdout).attention.filter(({ message }) => message.includes('passthrough'));
    expect(mentions).toMatchObject([{ concern: 'everyone', severity: 'low' }]);
  });

  test('a role for everyone that gives a lost right back is still Residual', async () => {
    await berth.apply(clusterRole('peek', { apiGroups: [ROUTES], resources: ['httproutes'], verbs: ['get'] }));
    await berth.apply(binding('peek', 'peek', group('system:authenticated')));
    const own = await environmentIn(berth, { access: [as('viewer', ALICE)] });
    await own.file({});
    await own.evidence({ outcome: 'Residual', residual: ['ClusterRoleBinding/peek'] });
    await berth.remove('ClusterRoleBinding', 'peek');
  });

  test("OpenShift may assign the controller's user, and Rancher lets it set Pod Security labels", async () => {
    const { template } = (await berth.get('Deployment', 'berth-system/berth')).spec;
    expect(JSON.stringify(template)).not.toMatch(/runAsUser|runAsGroup/);
    expect(
      await berth.can({ serviceAccount: 'berth-system/berth' }, undefined, 'updatepsa projects.management.cattle.io'),
    ).toBe(true);
  });

  test("DNS is open wherever they serve it, and the internet leaves out Azure's host and IPv6", async () => {
    const own = await environmentIn(berth, { network: { allowTo: [{ peer: 'internet' }] } });
    const egress = async (name: string) => (await berth.get('NetworkPolicy', `${own.namespace}/${name}`)).spec.egress;
    const dns = (await egress('berth-baseline'))
      .slice(1)
      .flatMap(({ to, ports }) =>
        to.map(
          ({ ipBlock, namespaceSelector }) =>
            `${ipBlock?.cidr ?? Object.values(namespaceSelector.matchLabels)} ${ports[0].port}`,
        ),
      );
    expect(dns).toEqual([
      'kube-system 53',
      '169.254.20.10/32 53',
      '169.254.25.10/32 53',
      '169.254.169.254/32 53',
      'openshift-dns 5353',
    ]);
    expect(await egress('berth-peers')).toEqual([
      { to: [{ ipBlock: { cidr: '0.0.0.0/0', except: expect.arrayContaining(['168.63.129.16/32']) } }] },
    ]);
  });
});

test('a bundle over 256 KB installs with a client-side apply, and loads whole from its parts', async () => {
  const config = `import defaults from 'berth/platform';
    globalThis.filler = ${JSON.stringify('<é"'.repeat(100_000))};
    export default defaults;`;
  const cwd = temporaryFolder({ 'berth.config.ts': config });
  const { stdout } = await command(['manifests', '-ojson'], { cwd });
  const maps = JSON.parse(stdout).items.filter(({ kind }) => kind === 'ConfigMap');
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: maps });
  expect(await berth.cluster.kubectl(['apply', '-f-'], { input })).toMatchObject({ code: 0 });

  const stored = await Promise.all(maps.map(({ metadata }) => berth.get('ConfigMap', `berth-system/${metadata.name}`)));
  const mounted = temporaryFolder(Object.assign({}, ...stored.map(({ data }) => data)));
  expect((await command(['manifests', '-ojson', '--platform=platform.cjs'], { cwd: mounted })).stdout).toBe(stdout);
});
