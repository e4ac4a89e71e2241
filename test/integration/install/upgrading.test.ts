import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { pluralOf } from '../../../apis/resources.ts';
import { ACCESS_PLATFORM, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { openPaths } from '../../support/network.ts';
import { berth as command, ROOT } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { pod, service } from '../../support/workloads.ts';

/** One folder for each format: what a release stored, and the example requests that it shipped. */
const FIXTURES = join(ROOT, 'test/fixtures');
const PROBES = ['list pods', 'get secrets', 'create serviceaccounts', 'create environments.berth.dev'];

describe.for(readdirSync(FIXTURES))('on a cluster that a release filled in %s', (format) => {
  const berth = useBerth({ platform: ACCESS_PLATFORM, controller: false });
  const stored = loadAll(readFileSync(join(FIXTURES, format, 'cluster.yaml'), 'utf8'));
  const ofKind = (kind) => stored.filter((object) => object.kind === kind);
  const idOf = ({ metadata: { namespace, name } }) => (namespace ? `${namespace}/${name}` : name);
  const read = (objects) => Promise.all(objects.map((object) => berth.get(object.kind, idOf(object))));

  const subjects = [
    { user: 'ann' },
    { user: 'ben' },
    { user: 'cat' },
    { user: 'leaver' },
    { user: 'moved' },
    { user: 'lead' },
    { group: 'sre' },
  ];
  async function access() {
    const questions = ofKind('Namespace').flatMap((namespace) =>
      subjects.flatMap((who) => PROBES.map((probe) => [who, idOf(namespace), probe])),
    );
    const answers = await Promise.all(questions.map((question) => berth.can(...question)));
    return questions.filter((_, index) => answers[index]).map((question) => JSON.stringify(question));
  }

  test("today's controller changes nobody's access and no Revocation, and of a namespace only its guardrails", async () => {
    for (const object of stored) {
      const group = object.apiVersion.startsWith('berth.dev/') ? 'berth.dev/' : '';
      await berth.cluster.store(`${group}${pluralOf(object.kind)}/${idOf(object)}`, object);
    }
    for (const { subjects = [], metadata } of ofKind('RoleBinding')) {
      const probe = metadata.name === 'berth:owner' ? PROBES.at(-1) : PROBES[0];
      for (const { kind, name } of subjects)
        await berth.allowed({ [kind.toLowerCase()]: name }, metadata.namespace, probe);
    }
    const isRetained = ({ metadata }) => (metadata.namespace ?? metadata.name) === 'shop-retained';
    const unchanging = [
      ...['ConfigMap', 'Revocation'].flatMap(ofKind),
      ...stored.filter(isRetained).filter(({ kind }) => kind !== 'ResourceQuota'),
    ];
    const namespaces = async () =>
      (await read(ofKind('Namespace'))).map(({ metadata: { uid, labels, annotations } }) => {
        const { fences, rendered, ...record } = JSON.parse(annotations['berth.dev/record']);
        return { uid, labels, record };
      });
    const paths = () => Promise.all(ofKind('Namespace').map((namespace) => openPaths(berth, idOf(namespace))));
    // More than today's small size has room for.
    await eventually(() => berth.apply(service('shop-live/edge', { type: 'LoadBalancer' })));
    await eventually(() =>
      berth.apply(pod('shop-live/scratch', {}, { resources: { requests: { 'ephemeral-storage': '100Gi' } } })),
    );
    const [accessBefore, before, namespacesBefore, pathsBefore] = [
      await access(),
      await read(unchanging),
      await namespaces(),
      await paths(),
    ];
    expect(before).not.toContain(undefined);

    await berth.restart();
    await eventually(async () => {
      await berth.settled();
      for (const request of ['Environment', 'Pass'].flatMap(ofKind))
        expect((await berth.ready(request.kind, idOf(request))).status.rollout).toBeUndefined();
    });
    for (const owner of ['Team', 'Lockout'].flatMap(ofKind)) await berth.ready(owner.kind, idOf(owner));

    expect(await access()).toEqual(accessBefore);
    expect(await read(unchanging)).toEqual(before);
    expect(await namespaces()).toEqual(namespacesBefore);
    // `peer: internet` loses IPv6.
    expect(await paths()).toEqual(pathsBefore.map((open) => open.filter((path) => !path.includes('::/0'))));
    expect(berth.proxy.seen({ method: 'DELETE' })).toEqual([]);
  });

  test('what ran there can still be changed and rolled', async () => {
    await berth.patch('Service', 'shop-live/edge', { spec: { selector: { app: 'next' } } });
    await eventually(async () => {
      const { spec } = await berth.get('ResourceQuota', 'shop-live/berth');
      expect(spec.hard['requests.ephemeral-storage']).toBe('200Gi');
    });
    await eventually(() =>
      berth.apply(pod('shop-live/next', {}, { resources: { requests: { 'ephemeral-storage': '100Gi' } } })),
    );
    await expect(berth.apply(service('shop-live/more', { type: 'LoadBalancer' }))).rejects.toThrow('exceeded quota');
    await berth.settled();
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
  });

  test('its Lockout contains nothing until it is asked to', async () => {
    const [name] = ofKind('Lockout').map(idOf);
    expect((await berth.get('Lockout', name)).status.predatesContainment).toBe(true);
    expect(berth.proxy.seen({ path: 'berth%3Acontainment' })).toEqual([]);
    await berth.patch('Lockout', name, { spec: { contain: 'Safe' } });
    expect((await berth.ready('Lockout', name)).status.predatesContainment).toBeUndefined();
  });

  test('the removal that was pending gets its Revocation', async () => {
    expect(await berth.revocations('shop-busy')).toMatchObject([
      { subject: { user: 'moved' }, cause: 'RemovedFromRequest', outcome: 'Verified' },
    ]);
  });

  test('the Lockout still holds, and the retained namespace is picked up again', async () => {
    const [data] = await read(ofKind('ConfigMap').filter(({ metadata }) => metadata.namespace === 'shop-retained'));
    await berth.file('Environment', 'shop/retained', {
      access: ['ann', 'leaver'].map((user) => ({ user, role: 'viewer' })),
    });
    const { status } = await berth.ready('Environment', 'shop/retained');
    await berth.allowed({ user: 'ann' }, 'shop-retained');
    expect(await berth.can({ user: 'leaver' }, 'shop-retained')).toBe(false);
    expect(status.namespaceUid).toBe(ofKind('Namespace').find((each) => idOf(each) === 'shop-retained').metadata.uid);
    expect(await read([data])).toEqual([data]);
  });

  test('its requests can be ended: a dependent with its host, and Delete as it was accepted', async () => {
    for (const name of ['live', 'scratch']) await berth.remove('Environment', `shop/${name}`);
    await berth.gone('Namespace', 'shop-scratch');
    await eventually(async () => (await recordOf(berth, 'shop-live')).state === 'retained');
    expect(await berth.list('RoleBinding', 'shop-live')).toEqual([]);
  });

  test.for(readdirSync(join(FIXTURES, format, 'examples')))('its example %s passes berth check', async (name) => {
    const file = `examples/${name}/berth.config.ts`;
    const platform = existsSync(join(ROOT, file)) ? ['--platform', file] : [];
    const { code, stdout, stderr } = await command(['check', ...platform, join(FIXTURES, format, 'examples', name)]);
    expect(code, stdout + stderr).toBe(0);
  });
});
