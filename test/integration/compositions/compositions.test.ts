import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dependentRecords } from '../../../apis/record.ts';
import { useBerth } from '../../support/berth.ts';
import { startProxy } from '../../support/proxy.ts';
import { berth as cli, ROOT, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ pods: 'awaited', platform: 'test/platforms/kit.ts' });

const configMap = (name, data = {}, hints?) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name },
  data,
  hints,
});
const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
const opening = (name) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name },
  spec: { podSelector: {}, ingress: [{ from: [{ ipBlock: { cidr: '203.0.113.0/24' } }] }] },
});
const deployment = (name, container = {}, hints?) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name },
  spec: {
    replicas: 1,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: 'main', image: 'web', ...container }] },
    },
  },
  hints,
});

/** A Ready environment, and a way to file a request that lives in it. */
async function host(spec = {}) {
  const team = await berth.team();
  await berth.file('Environment', `${team}/web`, spec);
  await berth.ready('Environment', `${team}/web`);
  const file = (dependent, kind = 'Kit', name = 'kit') =>
    berth.file(kind, `${team}/${name}`, { environment: 'web', ...dependent });
  return { team, id: `${team}/kit`, namespace: `${team}-web`, file };
}

/** Delivers a platform whose compositions declare these types. */
async function upgrade(types) {
  const code = `import { kitPlatform } from '${join(ROOT, 'test/platforms/kit.js')}'; export default kitPlatform(${JSON.stringify(types)});`;
  await berth.killControllers();
  await berth.install(join(temporaryFolder({ 'berth.config.ts': code }), 'berth.config.ts'));
  await berth.restart();
}

describe.concurrent("a request in another's namespace", () => {
  test('waits for its host, then gets its objects, its own access and its outputs', async () => {
    const team = await berth.team();
    await berth.file('Kit', `${team}/kit`, {
      environment: 'web',
      objects: [configMap('one')],
      access: [{ user: 'ada', role: 'viewer' }],
    });
    await berth.reason('Kit', `${team}/kit`, 'HostNotFound', 'no request named web');
    await berth.file('Environment', `${team}/web`);

    const { status } = await berth.ready('Kit', `${team}/kit`);
    expect(status).toMatchObject({ namespace: `${team}-web`, outputs: { where: `kit.${team}-web` } });
    expect((await berth.get('ConfigMap', `${team}-web/one`)).metadata.managedFields[0].manager).toBe('berth/kit');
    await berth.allowed({ user: 'ada' }, `${team}-web`);
  });

  test("cannot live in another team's environment", async () => {
    const { namespace } = await host();
    const other = await berth.team();
    await berth.file('Kit', `${other}/kit`, { environment: 'web', objects: [configMap('one')] });
    await berth.reason('Kit', `${other}/kit`, 'HostNotFound');
    expect(await berth.get('ConfigMap', `${namespace}/one`)).toBeUndefined();
  });

  test('is torn down before its host, and comes back with it', async () => {
    const { team, id, namespace, file } = await host();
    await file({
      objects: [configMap('one'), secret('data', { key: 'value' })],
      access: [{ user: 'ada', role: 'viewer' }],
    });
    await berth.ready('Kit', id);
    const kept = await berth.get('Secret', `${namespace}/data`);
    const slow = berth.proxy.hold({ method: 'DELETE', path: `${namespace}/configmaps` });

    await berth.remove('Environment', `${team}/web`);
    await berth.reason('Environment', `${team}/web`, 'Deleting', `Kit ${id}`);
    await berth.denied({ user: 'ada' }, namespace);
    slow.release();
    await berth.gone('Environment', `${team}/web`);
    await berth.reason('Kit', id, 'HostNotFound');
    expect(await berth.revocations(namespace)).toMatchObject([{ cause: 'HostEnded', request: { kind: 'Kit' } }]);

    await berth.file('Environment', `${team}/web`);
    await berth.ready('Kit', id);
    expect((await berth.get('Secret', `${namespace}/data`)).metadata.uid).toBe(kept.metadata.uid);
  });

  test('keeps its data, whatever its policy, once its host has become production', async () => {
    const { team, id, namespace, file } = await host({ tier: 'staging' });
    await file({ objects: [secret('data', { key: 'value' })], deletionPolicy: 'Delete' }, 'Store');
    await berth.ready('Store', id);
    await berth.file('Environment', `${team}/web`, { tier: 'production' });
    await berth.reason('Store', id, 'PolicyDenied', 'production-retention');
    await berth.remove('Store', id);
    await berth.gone('Store', id);
    expect(await berth.get('Secret', `${namespace}/data`)).toBeDefined();
  });

  test.for([
    ['Kit', undefined, ['Secret']],
    ['Store', 'Retain', ['ConfigMap', 'Secret']],
    ['Store', 'Delete', []],
  ])('of kind %s with the policy %s leaves %j when it is deleted', async ([kind, deletionPolicy, left]) => {
    const { id, namespace, file } = await host();
    await file({ objects: [configMap('one'), secret('one', { key: 'value' })], deletionPolicy }, kind);
    await berth.ready(kind, id);
    await berth.remove(kind, id);
    await berth.gone(kind, id);
    const found = await Promise.all(['ConfigMap', 'Secret'].map((type) => berth.get(type, `${namespace}/one`)));
    expect(found.flatMap((object) => object?.kind ?? [])).toEqual(left);
  });
});

test('a network opening that left with its dependent stays closed, though the dependent left data behind', async () => {
  const { id, namespace, file } = await host();
  await file({ objects: [opening('one'), secret('one', { key: 'value' })] });
  await berth.ready('Kit', id);
  await berth.remove('Kit', id);
  await berth.gone('Kit', id);
  await berth.settled();
  expect(await berth.get('NetworkPolicy', `${namespace}/one`)).toBeUndefined();
  expect(await berth.get('Secret', `${namespace}/one`)).toBeDefined();
});

test("a retained dependent's guardrail stops being repaired before a release deletes it", async () => {
  const { team, id, namespace, file } = await host();
  await file({ objects: [opening('one')] }, 'Store');
  await berth.ready('Store', id);
  await berth.remove('Store', id);
  await berth.remove('Environment', `${team}/web`);
  await berth.gone('Environment', `${team}/web`);

  const route = await startProxy(berth.cluster);
  onTestFinished(route.stop);
  const rereading = route.hold((seen) => seen.method === 'GET' && seen.path.endsWith(namespace) && deletions() > 0);
  const deletions = () => route.seen({ method: 'DELETE' }).length;
  const releasing = cli([
    'release',
    namespace,
    '--kubeconfig',
    berth.cluster.writeKubeconfig(berth.cluster.adminToken, route),
  ]);
  await rereading.reached;
  await berth.settled();
  rereading.release();
  expect((await releasing).code).toBe(0);
  expect(await berth.list('NetworkPolicy', namespace)).toEqual([]);
});

describe.concurrent('readiness', () => {
  test("holds back what depends on an object until the author's check passes", async () => {
    const { id, namespace, file } = await host();
    await file({
      objects: [
        configMap('first', {}, { readyWhen: 'done' }),
        configMap('second', {}, { after: 'first' }),
        configMap('free'),
      ],
    });
    await berth.reason('Kit', id, 'Progressing', 'ConfigMap/second waits for ConfigMap/first');
    expect(await berth.get('ConfigMap', `${namespace}/second`)).toBeUndefined();
    expect(await berth.get('ConfigMap', `${namespace}/free`)).toBeDefined();

    await berth.patch('ConfigMap', `${namespace}/first`, { metadata: { annotations: { done: 'yes' } } });
    await berth.ready('Kit', id);
    expect(await berth.get('ConfigMap', `${namespace}/second`)).toBeDefined();
  });

  test('follows a Deployment from progressing to failed to ready', async () => {
    const { id, namespace, file } = await host();
    await file({ objects: [deployment('app')] });
    await berth.reason('Kit', id, 'Progressing', 'Deployment/app is not ready');
    const report = async (status) => {
      const observedGeneration = (await berth.get('Deployment', `${namespace}/app`)).metadata.generation;
      await berth.patch('Deployment', `${namespace}/app?status`, { status: { observedGeneration, ...status } });
    };
    await report({
      conditions: [
        { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded', message: 'upstream-canary' },
      ],
    });
    expect(JSON.stringify(await berth.reason('Kit', id, 'ObjectFailed', 'Deployment/app'))).not.toContain(
      'upstream-canary',
    );
    await report({ conditions: null, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 });
    await berth.ready('Kit', id);
  });

  test('lists what does not block', async () => {
    const { id, file } = await host();
    await file({ objects: [deployment('app', {}, { blocking: false })] });
    expect((await berth.ready('Kit', id)).status.notReady).toEqual(['Deployment/app']);
  });
});

describe.concurrent('an object that is not sealed', () => {
  test("keeps another manager's value, names the manager and the field, and heals when that is undone", async () => {
    const { id, namespace, file } = await host();
    await file({ objects: [configMap('one', { colour: 'red' })] });
    await berth.ready('Kit', id);
    await berth.patch('ConfigMap', `${namespace}/one`, { data: { colour: 'blue' } }, 'painter');
    await berth.reason('Kit', id, 'FieldConflict', 'ConfigMap/one: painter holds data.colour');
    expect((await berth.get('ConfigMap', `${namespace}/one`)).data).toEqual({ colour: 'blue' });

    await berth.patch('ConfigMap', `${namespace}/one`, { data: { colour: 'red' } }, 'painter');
    await berth.ready('Kit', id);
    await file({ objects: [configMap('one', { colour: 'green' })] });
    await berth.reason('Kit', id, 'FieldConflict', 'painter holds data.colour');
  });

  test('gets back a field or its whole self when someone removes it, and keeps what they add', async () => {
    const { id, namespace, file } = await host();
    await file({ objects: [configMap('one', { colour: 'red' }), configMap('two')] });
    await berth.ready('Kit', id);
    await berth.patch('ConfigMap', `${namespace}/one`, {
      metadata: { labels: null },
      data: { colour: null, theirs: 'x' },
    });
    await berth.remove('ConfigMap', `${namespace}/two`);
    await eventually(async () => {
      expect((await berth.get('ConfigMap', `${namespace}/one`)).data).toEqual({ colour: 'red', theirs: 'x' });
      expect(await berth.get('ConfigMap', `${namespace}/two`)).toBeDefined();
    });
  });

  test('is never taken from a person or from another request, nor deleted with the request that wanted it', async () => {
    const { team, id, namespace, file } = await host();
    await berth.apply({ ...configMap('mine', { a: 'b' }), metadata: { name: 'mine', namespace } }, 'ada');
    await file({ objects: [configMap('shared')] }, 'Kit', 'first');
    await berth.ready('Kit', `${team}/first`);
    await file({ objects: [configMap('mine'), configMap('shared')] });
    await berth.reason('Kit', id, 'FieldConflict', /mine already exists and belongs to ada/);
    await berth.reason('Kit', id, 'FieldConflict', `belongs to Kit ${team}/first`);
    await berth.remove('Kit', id);
    await berth.gone('Kit', id);
    expect((await berth.list('ConfigMap', namespace)).map(({ metadata }) => metadata.name)).toEqual(['mine', 'shared']);
  });

  test('loses a key that its Secret drops', async () => {
    const { id, namespace, file } = await host();
    await file({ objects: [secret('one', { kept: 'a', dropped: 'b' })] });
    await berth.ready('Kit', id);
    await file({ objects: [secret('one', { kept: 'a' })] });
    await berth.ready('Kit', id);
    expect((await berth.get('Secret', `${namespace}/one`)).data).toEqual({ kept: btoa('a') });
  });
});

test('a dependent loses nothing when its host was extended while no controller ran', async () => {
  const { team, id, namespace, file } = await host({ expiresAfter: '1h' });
  await file({ objects: [configMap('one')] });
  await berth.ready('Kit', id);
  await berth.killControllers();
  // As if the recorded expiry had passed meanwhile.
  const record = JSON.parse((await berth.get('Namespace', namespace)).metadata.annotations['berth.dev/record']);
  const annotations = { 'berth.dev/record': JSON.stringify({ ...record, expiresAt: '2020-01-01T00:00:00Z' }) };
  await berth.patch('Namespace', namespace, { metadata: { annotations } });
  await berth.file('Environment', `${team}/web`, { expiresAfter: '2h' });

  const slow = berth.proxy.hold({ write: true, path: new RegExp(`/namespaces/${namespace}$`) });
  const controller = await berth.restart();
  await eventually(() => controller.log().includes(`"key":"Kit/${id}"`));
  slow.release();
  await berth.ready('Environment', `${team}/web`);
  await berth.ready('Kit', id);
  expect(berth.proxy.seen({ method: 'DELETE', path: `/${namespace}/` })).toEqual([]);
});

describe('a composition', () => {
  test('can rename and nest its constructs with no change to any object', async () => {
    const { id, namespace, file } = await host();
    await file({ workload: 'server' });
    await berth.ready('Kit', id);
    const writes = await berth.writesDuring(async () => {
      await file({ workload: 'renamed/and/nested' });
      await berth.ready('Kit', id);
    });
    expect(writes.filter((write) => write.includes(namespace))).toEqual([]);
    const [{ spec: server }, { spec: service }] = await Promise.all(
      ['Deployment', 'Service'].map((kind) => berth.get(kind, `${namespace}/kit`)),
    );
    expect(server.template.metadata.labels).toMatchObject(service.selector);
  });

  test('causes no writes at rest with what the server drops or rewrites', async () => {
    const { id, file } = await host();
    const container = {
      args: [],
      env: [{ name: 'EMPTY', value: '' }],
      securityContext: {},
      stdin: false,
      ports: [{ containerPort: 80 }],
    };
    const resources = { requests: { cpu: '0.5', memory: '1024Mi' }, limits: { cpu: '1000m' } };
    await file({
      objects: [
        configMap('empty'),
        secret('empty', {}),
        deployment('app', { ...container, resources }, { blocking: false }),
      ],
    });
    await berth.ready('Kit', id);
    await berth.settled();
    const writes = await berth.writesDuring(() => berth.restart());
    expect(writes.filter((write) => write.includes(id.split('/')[0]))).toEqual([]);
  });

  test.for([
    [{ misbehaviour: 'throws' }, 'CompositionFailed', 'threw an error'],
    [{ misbehaviour: 'loops' }, 'CompositionFailed', 'limit of 1000 ms'],
    [{ misbehaviour: 'floods' }, 'CompositionFailed', 'limit of 500'],
    [{ objects: [] }, 'CompositionFailed', 'rendered nothing'],
    [{ misbehaviour: 'refuses' }, 'Refused', 'spec.misbehaviour: This one is not on offer.'],
  ])('that fails (%j) stalls only its own request, deletes nothing and recovers', async ([fault, reason, message]) => {
    const { team, id, namespace, file } = await host();
    const objects = [configMap('one')];
    await file({ objects });
    await berth.ready('Kit', id);
    await file({ objects, ...fault });
    await file({ objects: [configMap('two')] }, 'Kit', 'neighbour');
    await berth.file('Environment', `${team}/next`);

    const stalled = await berth.reason('Kit', id, reason, message);
    await berth.ready('Kit', `${team}/neighbour`);
    await berth.ready('Environment', `${team}/next`);
    expect(JSON.stringify(stalled.status) + berth.logs()).not.toContain('upstream-canary');
    await file({ objects });
    await berth.ready('Kit', id);
    expect(berth.proxy.seen({ method: 'DELETE', path: `/${namespace}/` })).toEqual([]);
  });

  test('that loops holds up no removal of access from the other requests of its kind', async () => {
    const { team, id, namespace, file } = await host();
    await file({ objects: [configMap('one')], access: [{ user: 'ada', role: 'viewer' }] });
    await berth.ready('Kit', id);
    const looping = Array.from({ length: 40 }, (_, index) => `loop${index}`);
    await Promise.all(looping.map((name) => file({ misbehaviour: 'loops' }, 'Kit', name)));
    await berth.file('Team', team, { members: [] });

    await berth.denied({ user: 'ada' }, namespace);
    const unheard = (await berth.list('Kit', team)).filter(({ status }) => status.observedGeneration < 0);
    expect(unheard.length).toBeGreaterThan(looping.length / 2);
    await Promise.all(looping.map((name) => berth.remove('Kit', `${team}/${name}`)));
  });

  test('that creates a kind whose CRD is missing says so, and goes on when it appears', async () => {
    const { id, namespace, file } = await host();
    await file({
      objects: [{ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'one' } }, configMap('one')],
    });
    await berth.reason('Kit', id, 'KindNotInstalled', 'example.com/v1/Widget');
    await berth.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'widgets.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
      },
    });
    await berth.ready('Kit', id);
    berth.learn({ apiVersion: 'example.com/v1', kind: 'Widget' });
    expect(await berth.get('Widget', `${namespace}/one`)).toBeDefined();
  });

  test('that stops creating a kind still has it pruned, and says so if it has given up the right to', async () => {
    const { id, namespace, file } = await host();
    await file({ objects: [configMap('old'), secret('kept', {})] });
    await berth.ready('Kit', id);
    await upgrade({ creates: ['v1/Secret'] });
    await file({ objects: [secret('kept', {})] });
    await berth.reason('Kit', id, 'Forbidden', /v1\/ConfigMap.*retired/);

    await berth.patch('ConfigMap', `${namespace}/old`, { metadata: { finalizers: ['example.com/hold'] } });
    await upgrade({ creates: ['v1/Secret'], retired: ['v1/ConfigMap'] });
    await berth.reason('Kit', id, 'Progressing', 'held by example.com/hold');
    const { annotations } = (await berth.get('Namespace', namespace)).metadata;
    expect(Object.values(annotations).join()).toContain('v1/ConfigMap');
    await berth.patch('ConfigMap', `${namespace}/old`, { metadata: { finalizers: null } });
    await berth.ready('Kit', id);
    expect(await berth.get('ConfigMap', `${namespace}/old`)).toBeUndefined();

    await upgrade({ creates: ['v1/Secret'] });
    await berth.settled();
    await berth.ready('Kit', id);
  });

  test('that moves to another version of a kind, or stops rendering bindings, deletes neither the object nor the grants', async () => {
    await upgrade({ creates: ['autoscaling/v1/HorizontalPodAutoscaler', 'rbac.authorization.k8s.io/v1/RoleBinding'] });
    const { id, namespace, file } = await host();
    const access = [{ user: 'ada', role: 'viewer' }];
    const spec = { maxReplicas: 3, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' } };
    const scaler = (version) => ({
      apiVersion: `autoscaling/${version}`,
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'app' },
      spec,
    });
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'berth:viewer' };
    const binding = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name: 'app' },
      roleRef,
      subjects: [{ kind: 'ServiceAccount', name: 'app' }],
    };
    await file({ objects: [scaler('v1'), binding], access });
    await berth.ready('Kit', id);

    await upgrade({ creates: ['autoscaling/v2/HorizontalPodAutoscaler'] });
    await file({ objects: [scaler('v2')], access });
    await berth.ready('Kit', id);
    const deleted = berth.proxy.seen({ method: 'DELETE', path: `/${namespace}/` });
    expect([...new Set(deleted.map(({ path }) => path.split(`${namespace}/`)[1]))]).toEqual(['rolebindings/app']);
  });
});

test('a kind that the platform drops loses its access and keeps its data; plan and doctor say so, and it can come back', async () => {
  await upgrade({ creates: ['v1/Secret'] });
  const { id, namespace, file } = await host();
  await file({ objects: [secret('data', { key: 'value' })], access: [{ user: 'ada', role: 'viewer' }] });
  await berth.ready('Kit', id);
  const kept = await berth.get('Secret', `${namespace}/data`);
  const told = async (command) => (await cli([command, '--kubeconfig', berth.cluster.kubeconfig])).stdout;
  expect(await told('plan')).toMatch(/kinds that this platform lacks: Kit/);
  expect(await told('doctor')).toMatch(/kits\.berth\.dev: This platform has no such kind/);

  await berth.killControllers();
  await berth.install('berth.config.ts');
  await berth.restart();
  await berth.denied({ user: 'ada' }, namespace);
  await eventually(async () =>
    expect(dependentRecords(await berth.get('Namespace', namespace))).toMatchObject([{ state: 'retained' }]),
  );

  await upgrade({ creates: ['v1/Secret'] });
  await berth.allowed({ user: 'ada' }, namespace);
  expect((await berth.get('Secret', `${namespace}/data`)).metadata.uid).toBe(kept.metadata.uid);
});
