import { beforeAll, describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, binding, clusterRole, environmentIn, group, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });
const DEPLOYER = { serviceAccount: 'default/ci' };
const SPEC = { access: [as('deployer', DEPLOYER), as('viewer', ALICE)] };

// `operator` may write every guarded kind in the whole cluster, so only the guard stands in its way.
const tokens = { ci: '', operator: '' };
let env: Awaited<ReturnType<typeof environmentIn>>;

/** Gives `allowed`, or the server's refusal. A dry run meets the guard too, and leaves nothing for the next test. */
async function attempt(who: keyof typeof tokens, method: string, path: string, body?: object) {
  const reply = await berth.cluster.request(method, `${path}?dryRun=All`, body, { token: tokens[who] });
  return reply.status < 300 ? 'allowed' : `${reply.status} ${reply.body.message}`;
}
const collectionOf = (kind: string, namespace = '') => berth.pathOf(kind, `${namespace}/`).slice(0, -1);
const create = (who, object) => attempt(who, 'POST', collectionOf(object.kind, object.metadata.namespace), object);
const inside = (kind: string, name: string) => berth.pathOf(kind, `${env.namespace}/${name}`);
const refusal = (advice: string) =>
  expect.stringMatching(new RegExp(`^403 .*ValidatingAdmissionPolicy 'berth-.*${advice}`));

const policy = (spec: object, metadata = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'theirs', namespace: env.namespace, ...metadata },
  spec: { podSelector: {}, ...spec },
});
const account = (name: string, namespace?: string) => ({ kind: 'ServiceAccount', name, namespace });

beforeAll(async () => {
  for (const name of ['ci', 'operator'] as const) {
    await eventually(() =>
      berth.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'default' } }),
    );
    tokens[name] = await berth.cluster.tokenFor('default', name);
  }
  const apiGroups = ['', 'apps', 'networking.k8s.io', 'rbac.authorization.k8s.io'];
  await berth.apply(
    clusterRole(
      'operator',
      { apiGroups, resources: ['*'], verbs: ['*'] },
      { apiGroups: ['berth.dev'], resources: ['revocations'], verbs: ['*'] },
    ),
  );
  await berth.apply(binding('operator', 'operator', account('operator', 'default')));
  env = await environmentIn(berth, SPEC, { hosts: ['shop.example.com'] });
  await berth.file('WebApp', `${env.team}/web`, { environment: 'dev', image: 'web:1' });
  await berth.ready('WebApp', `${env.team}/web`);
  // The policies come into force together, about a second after they are stored. This one is stored last.
  const forged = { metadata: { labels: { 'berth.dev/team': 'other' } } };
  await eventually(async () => (await attempt('operator', 'PATCH', inside('Service', 'web'), forged)) !== 'allowed');
});

describe('a sealed object', () => {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'bait', uid: '1' }];

  test.for([
    ['NetworkPolicy', 'berth-baseline', { spec: { podSelector: { matchLabels: { a: 'b' } } } }],
    ['ResourceQuota', 'berth', { spec: { hard: { pods: '999' } } }],
    ['LimitRange', 'berth', { spec: { limits: [] } }],
    ['RoleBinding', 'berth:viewer', { subjects: null }],
  ])(
    'such as a %s cannot be changed, held, given away, unmarked or deleted, only labelled',
    async ([kind, name, change]) => {
      const path = inside(kind, name);
      for (const patch of [
        change,
        { metadata: { finalizers: ['example.com/hold'] } },
        { metadata: { ownerReferences } },
      ]) {
        expect(await attempt('operator', 'PATCH', path, patch)).toEqual(refusal('Change the request'));
      }
      for (const metadata of [
        { labels: null },
        { annotations: null },
        { labels: { 'app.kubernetes.io/managed-by': 'me' } },
      ]) {
        expect(await attempt('operator', 'PATCH', path, { metadata })).toEqual(refusal('Leave them as they are'));
      }
      expect(await attempt('operator', 'DELETE', path)).toEqual(refusal('Change the request'));
      expect(await attempt('operator', 'DELETE', collectionOf(kind, env.namespace))).toEqual(
        refusal('Change the request'),
      );
      expect(
        await attempt('operator', 'PATCH', path, { metadata: { labels: { a: 'b' }, annotations: { a: 'b' } } }),
      ).toBe('allowed');
    },
  );

  test("cannot be forged, nor its name taken before Berth's comes", async () => {
    const marked = policy({}, { annotations: { 'berth.dev/owner': `Environment/${env.id}` } });
    expect(await create('ci', marked)).toEqual(refusal('only a cluster administrator'));
    expect(await create('ci', policy({}, { name: 'berth-peers' }))).toEqual(refusal('Choose another name'));
    const squatter = binding(`${env.namespace}/berth:developer`, 'berth:viewer', account('default'));
    expect(await create('ci', squatter)).toEqual(refusal('Choose another name'));
  });

  test("is a cluster administrator's to change", async () => {
    const reply = await berth.cluster.request('DELETE', `${inside('NetworkPolicy', 'berth-baseline')}?dryRun=All`);
    expect(reply.status).toBe(200);
  });
});

describe("a namespace of Berth's", () => {
  test.for(['', '/status', '/finalize'])(
    'keeps its marks and its sealed labels, through namespaces%s',
    async (subresource) => {
      const path = berth.pathOf('Namespace', env.namespace);
      const put = async (section: string, entries: object) => {
        const live = await berth.get('Namespace', env.namespace);
        Object.assign(live.metadata[section], entries);
        return attempt('operator', 'PUT', path + subresource, live);
      };
      expect(await put('labels', { 'berth.dev/request': undefined })).toEqual(refusal('only a cluster administrator'));
      expect(await put('annotations', { 'berth.dev/record': '{}' })).toEqual(refusal('only a cluster administrator'));
      expect(await put('labels', { 'pod-security.kubernetes.io/enforce': 'privileged' })).toEqual(
        refusal('Change the request'),
      );
      expect(await put('labels', { 'pod-security.kubernetes.io/enforce-version': 'v1.0' })).toEqual(
        refusal('Change the request'),
      );
      expect(await put('labels', { theirs: 'fine' })).toBe('allowed');
    },
  );

  test('keeps the labels that its Team gives it, and cannot be deleted', async () => {
    const { namespace } = await environmentIn(berth, {}, { labels: { 'cost-center': '4100' } });
    const path = berth.pathOf('Namespace', namespace);
    const relabel = { metadata: { labels: { 'cost-center': '1' } } };
    expect(await attempt('operator', 'PATCH', path, relabel)).toEqual(refusal('the Team instead'));
    expect(await attempt('operator', 'DELETE', path)).toEqual(refusal('deletionPolicy: Delete'));
  });

  test('cannot be passed off, and only an administrator can offer one for adoption', async () => {
    const namespace = (metadata: object) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'new', ...metadata },
    });
    const offer = { annotations: { 'berth.dev/adopt': env.id } };
    expect(await create('operator', namespace({ labels: { 'berth.dev/team': env.team } }))).toEqual(
      refusal('administrator'),
    );
    expect(await create('operator', namespace(offer))).toEqual(refusal('administrator'));
    expect(await attempt('operator', 'PATCH', berth.pathOf('Namespace', 'default'), { metadata: offer })).toEqual(
      refusal('administrator'),
    );
    expect(await create('operator', namespace({}))).toBe('allowed');
  });
});

describe('a deployer', () => {
  test.for([
    ['a person', user('mallory')],
    ['a group', group('system:authenticated')],
    ["another namespace's service accounts", group('system:serviceaccounts:default')],
    ["another namespace's service account", account('ci', 'default')],
    ["another namespace's service account by its user name", user('system:serviceaccount:default:ci')],
  ])('cannot bind %s, in a new binding or an old one', async ([, subject]) => {
    const old = binding(`${env.namespace}/old`, 'berth:viewer', account('default'));
    await berth.apply(old);
    const fresh = binding(`${env.namespace}/new`, 'berth:viewer', account('default'), subject);
    expect(await create('ci', fresh)).toEqual(refusal('spec.access'));
    expect(await attempt('ci', 'PATCH', inside('RoleBinding', 'old'), { subjects: fresh.subjects })).toEqual(
      refusal('spec.access'),
    );
  });

  test("can bind the namespace's own service accounts, and take people out of a binding from before", async () => {
    const own = binding(
      `${env.namespace}/own`,
      'berth:viewer',
      account('a'),
      account('b', env.namespace),
      group(`system:serviceaccounts:${env.namespace}`),
      user(`system:serviceaccount:${env.namespace}:c`),
    );
    expect(await create('ci', own)).toBe('allowed');
    const { subjects } = await berth.apply(binding(`${env.namespace}/before`, 'berth:viewer', user('a'), user('b')));
    expect(await attempt('ci', 'PATCH', inside('RoleBinding', 'before'), { subjects: subjects.slice(1) })).toBe(
      'allowed',
    );
  });

  test.for([
    { ingress: [{}] },
    { ingress: [{ from: [], ports: [{ port: 80 }] }] },
    { ingress: [{ from: [{ podSelector: {} }, { namespaceSelector: {} }] }] },
    { ingress: [{ from: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'default' } } }] }] },
    { egress: [{ to: [{ ipBlock: { cidr: '203.0.113.0/24' } }] }] },
    { egress: [{ to: [{ podSelector: {} }] }, { ports: [{ port: 53 }] }] },
  ])('cannot add a network policy that reaches past the namespace: %j', async (spec) => {
    expect(await create('ci', policy(spec))).toEqual(refusal('networkPolicy.enabled=false.*spec.network'));
  });

  test("cannot touch a guardrail, nor so much as annotate a binding of Berth's", async () => {
    const fence = inside('NetworkPolicy', 'berth-baseline');
    expect(await attempt('ci', 'PATCH', fence, { spec: { ingress: [{}] } })).toEqual(refusal('Change the request'));
    expect(await attempt('ci', 'DELETE', fence)).toEqual(refusal('Change the request'));
    const note = { metadata: { annotations: { a: 'b' } } };
    expect(await attempt('ci', 'PATCH', inside('RoleBinding', 'berth:deployer'), note)).toEqual(
      refusal('Ask the platform team'),
    );
  });

  test('can add a network policy that stays inside', async () => {
    const here = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': env.namespace } } };
    expect(await create('ci', policy({ ingress: [{ from: [{ podSelector: {} }, here] }] }))).toBe('allowed');
  });

  test("can change an object that Berth shares, but not its marks, and not whether it looks like an operator's copy", async () => {
    const path = inside('Deployment', 'web');
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'a', uid: '1', controller: true }];
    expect(await attempt('ci', 'PATCH', path, { spec: { replicas: 5 } })).toBe('allowed');
    expect(await attempt('ci', 'PATCH', path, { metadata: { annotations: null } })).toEqual(refusal('Leave them'));
    expect(await attempt('ci', 'PATCH', path, { metadata: { ownerReferences } })).toEqual(refusal('Make another'));
    const { labels, annotations } = (await berth.get('Deployment', `${env.namespace}/web`)).metadata;
    const metadata = { name: 'copy', namespace: env.namespace, labels, annotations };
    expect(await create('ci', { kind: 'Secret', metadata })).toEqual(refusal('Leave them'));
    expect(await create('ci', { kind: 'Secret', metadata: { ...metadata, ownerReferences } })).toBe('allowed');
  });

  test.for([
    'update resourcequotas',
    'delete limitranges',
    'patch namespaces',
    'impersonate serviceaccounts',
    'create serviceaccounts/token',
    'escalate roles.rbac.authorization.k8s.io',
    'bind clusterroles.rbac.authorization.k8s.io',
  ])('has no right to %s', async (action) => {
    expect(await berth.can(DEPLOYER, env.namespace, action)).toBe(false);
  });

  test('installs, upgrades and uninstalls an ordinary chart with Helm, unless the chart binds a person', async () => {
    const flags = ['--kubeconfig', berth.cluster.writeKubeconfig(tokens.ci), '--namespace', env.namespace];
    const helm = (...args: string[]) => berth.cluster.helm([...args, ...flags]);
    const upgrade = (...args: string[]) =>
      helm('upgrade', '--install', 'shop', 'test/charts/shop', '--no-hooks', ...args);
    const installed = async () => {
      const kinds = 'deploy,svc,ing,secret,sa,role,rolebinding,hpa,pdb';
      const { stdout } = await berth.cluster.kubectl([
        'get',
        kinds,
        '-o=name',
        '-l=app.kubernetes.io/managed-by=Helm',
        ...flags,
      ]);
      return stdout.split('\n').filter(Boolean);
    };
    expect(await upgrade()).toMatchObject({ code: 0 });
    expect(await installed()).toHaveLength(9);
    await berth.allowed({ serviceAccount: `${env.namespace}/shop` }, env.namespace);
    expect(await upgrade('--set', 'image=shop:2')).toMatchObject({ code: 0 });

    const refused = await upgrade('--set', 'alsoBind.kind=User,alsoBind.name=mallory');
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('Add anyone else to spec.access') });
    expect(await berth.can({ user: 'mallory' }, env.namespace)).toBe(false);
    expect(await helm('uninstall', 'shop')).toMatchObject({ code: 0 });
    expect(await installed()).toEqual([]);
  });
});

test('other namespaces are free to bind people and to open their network', async () => {
  expect(await create('operator', binding('default/people', 'berth:viewer', user('mallory')))).toBe('allowed');
  expect(await create('operator', policy({ ingress: [{}] }, { namespace: 'default' }))).toBe('allowed');
});

test('a role gathers the ClusterRoles that are labelled for it and for the roles below it', async () => {
  const extra = clusterRole('certificates', {
    apiGroups: ['cert-manager.io'],
    resources: ['certificates'],
    verbs: ['create'],
  });
  await berth.apply({
    ...extra,
    metadata: { name: 'certificates', labels: { 'berth.dev/aggregate-to-developer': 'true' } },
  });
  await berth.allowed(DEPLOYER, env.namespace, 'create certificates.cert-manager.io');
  expect(await berth.can(ALICE, env.namespace, 'create certificates.cert-manager.io')).toBe(false);
  expect(await berth.can(ALICE, env.namespace, 'get secrets')).toBe(false);
});

test('a Revocation can be annotated, and not written, changed or deleted', async () => {
  await env.file({ access: [as('deployer', DEPLOYER)] });
  const [spec] = await env.evidence({ subject: ALICE });
  const [{ apiVersion, kind, metadata }] = await berth.list('Revocation');
  const path = berth.pathOf(kind, metadata.name);
  expect(await create('operator', { apiVersion, kind, metadata: { name: 'forged' }, spec })).toEqual(
    refusal('is evidence'),
  );
  expect(await attempt('operator', 'PATCH', path, { spec: { role: 'other' } })).toEqual(refusal('is evidence'));
  expect(await attempt('operator', 'DELETE', path)).toEqual(refusal('is evidence'));
  expect(await attempt('operator', 'PATCH', path, { metadata: { annotations: { ticket: '4711' } } })).toBe('allowed');
});

test('deleting a namespace that is full of sealed objects does not hang', async () => {
  await env.file({ ...SPEC, deletionPolicy: 'Delete' });
  await env.ready();
  await env.delete();
  expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
});
