import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();

const access = [{ group: 'devs', role: 'developer' }];
const devs = { group: 'devs' };

/** A Ready environment with data in it. */
async function environment(spec = {}) {
  const team = await berth.team();
  const [id, namespace] = [`${team}/web`, `${team}-web`];
  await berth.file('Environment', id, { access, ...spec });
  await berth.ready('Environment', id);
  await berth.apply({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'data', namespace },
    data: { kept: 'yes' },
  });
  const identity = async () => {
    const objects = await Promise.all([
      berth.get('Namespace', namespace),
      berth.get('ConfigMap', `${namespace}/data`),
      berth.get('ResourceQuota', `${namespace}/berth`),
    ]);
    return objects.map((object) => [object?.metadata.uid, object?.metadata.deletionTimestamp]);
  };
  const original = await identity();
  return { team, id, namespace, expectIntact: async () => expect(await identity()).toEqual(original) };
}

describe.concurrent('deleting a request', () => {
  test('by default ends its access and keeps the namespace, its data and its guardrails', async () => {
    const { id, namespace, expectIntact } = await environment();
    await berth.remove('Environment', id);
    await berth.gone('Environment', id);
    await berth.denied(devs, namespace);
    await expectIntact();
    expect(await berth.list('RoleBinding', namespace)).toEqual([]);
    expect(await berth.list('NetworkPolicy', namespace)).toHaveLength(1);
  });

  test('with Delete removes the namespace before the request goes', async () => {
    const { id, namespace } = await environment({ deletionPolicy: 'Delete' });
    await berth.remove('Environment', id);
    await berth.gone('Environment', id);
    expect(await berth.get('Namespace', namespace)).toBeUndefined();
    expect(await berth.revocations(namespace)).toMatchObject([{ cause: 'RequestDeleted', outcome: 'Verified' }]);
  });

  test('and filing it again at once, as a moved file does, gives the namespace and its data back', async () => {
    const { id, namespace, expectIntact } = await environment();
    const { metadata } = await berth.remove('Environment', id);
    await eventually(async () => (await berth.file('Environment', id, { access })).metadata.uid !== metadata.uid, {
      interval: 5,
    });
    await berth.ready('Environment', id);
    await berth.allowed(devs, namespace);
    await expectIntact();
  });

  test.for([
    ['removing a binding', (namespace) => ({ write: true, path: `${namespace}/rolebindings` })],
    ['listing the bindings', (namespace) => ({ method: 'GET', path: `${namespace}/rolebindings` })],
    ['deleting the namespace', (namespace) => ({ method: 'DELETE', path: new RegExp(`/namespaces/${namespace}$`) })],
    ['confirming the intent', (_, team) => ({ method: 'GET', path: new RegExp(`/namespaces/${team}$`) })],
  ])('recovers unaided from a passing failure in %s', async ([, matcher]) => {
    const { team, id, namespace, expectIntact } = await environment({ deletionPolicy: 'Delete' });
    const failure = berth.proxy.answer(matcher(namespace, team), { status: 500 });
    await berth.remove('Environment', id);
    await berth.reason('Environment', id, 'Retrying', '500');
    await expectIntact();
    failure.remove();
    await berth.gone('Environment', id);
    expect(await berth.get('Namespace', namespace)).toBeUndefined();
  });

  test("along with its team's namespace retains it, whatever its policy", async () => {
    const { team, id, namespace, expectIntact } = await environment({ deletionPolicy: 'Delete' });
    await berth.remove('Namespace', team);
    await berth.gone('Environment', id);
    await berth.denied(devs, namespace);
    await expectIntact();
    await eventually(async () => (await berth.get('Namespace', team))?.status.phase === 'Active');
  });
});

describe('nothing is destroyed', () => {
  test('when the CRD is deleted and installed again', async () => {
    const { id, namespace, expectIntact } = await environment({ deletionPolicy: 'Delete' });
    await berth.remove('CustomResourceDefinition', 'environments.berth.dev');
    await berth.gone('CustomResourceDefinition', 'environments.berth.dev');
    await berth.denied(devs, namespace);
    await expectIntact();

    await berth.install();
    await eventually(() => berth.file('Environment', id, { access, deletionPolicy: 'Delete' }));
    await berth.ready('Environment', id);
    await berth.allowed(devs, namespace);
    await expectIntact();
  });

  test.for(['teams', 'policyexceptions', 'lockouts', 'namespaces', 'rolebindings', 'networkpolicies'])(
    'while %s cannot be read, and the request says so until it recovers',
    async (plural) => {
      const { id, namespace, expectIntact } = await environment();
      const failure = berth.proxy.answer({ method: 'GET', path: new RegExp(`/${plural}$`) }, { status: 500 });
      const writes = await berth.writesDuring(async () => {
        await berth.restart();
        await berth.reason('Environment', id, 'Retrying', /list \w+: 500/);
        failure.remove();
        await berth.ready('Environment', id);
      });
      expect(writes.filter((write) => !write.endsWith('/status'))).toEqual([]);
      expect(await berth.can(devs, namespace)).toBe(true);
      await expectIntact();
    },
  );

  test.for(['environments', 'teams'])('when the list of %s is wrongly empty', async (plural) => {
    const { id, namespace } = await environment({ deletionPolicy: 'Delete' });
    await berth.settled();
    const { metadata } = (await berth.cluster.request('GET', `/apis/berth.dev/v1alpha1/${plural}`)).body;
    const empty = { status: 200, body: { items: [], metadata: { resourceVersion: metadata.resourceVersion } } };
    berth.proxy.answer({ method: 'GET', watch: false, path: new RegExp(`/${plural}$`) }, empty, { times: 1 });
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
    expect(await berth.can(devs, namespace)).toBe(true);
    await berth.ready('Environment', id);
  });
});
