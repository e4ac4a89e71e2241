import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROLE_BINDINGS } from '../../../apis/resources.ts';
import { Caches } from '../../../controller/watch/caches.ts';
import { filedKey } from '../../../engine/lifetime.ts';
import { KubeClient } from '../../../kube/client.ts';
import { ListReader } from '../../../kube/list-reader.ts';
import { binding, clusterRole, group, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { liveHeap } from '../../support/heap.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/troubled.ts', controller: false });
const stop = new AbortController();
let client: KubeClient;
let caches: Caches;

beforeAll(async () => {
  client = await KubeClient.connect({ kubeconfig: berth.cluster.kubeconfig });
  caches = new Caches(client, (await berth.install()).platform);
  for (const cache of caches.all) void cache.run(stop.signal);
});
afterAll(() => {
  stop.abort();
  client.close();
});

const many = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));
const keys = (prefix: string) => Object.fromEntries(many(2000, (index) => [`${prefix}${index}`, 'x']));
const HUGE = 'x'.repeat(200_000);
const OWNER = { apiVersion: 'v1', kind: 'Thing', name: 'owner', uid: 'a' };
const MANAGED = { 'app.kubernetes.io/managed-by': 'berth' };

const padded = ({ metadata, ...object }) => ({
  ...object,
  metadata: {
    ...metadata,
    labels: { ...keys('l'), ...metadata.labels },
    annotations: { ...keys('a'), huge: HUGE, ...metadata.annotations },
  },
});
const sizeOf = (object) => JSON.stringify(object).length;

/** Applies an object, and gives what the cache then holds of it. */
async function cached(cache, object, manager?: string) {
  const { metadata } = await berth.apply(object, manager);
  return eventually(() => cache.get(metadata) ?? false);
}

test("little is cached of others' bindings and roles, whichever field manager they name", async () => {
  for (const [cache, object] of [
    [caches.bindings, binding('default/padded', 'view', user('ann'))],
    [caches.clusterBindings, binding('padded', 'view', user('ann'))],
    [caches.clusterRoles, clusterRole('padded', { apiGroups: [''], resources: ['pods'], verbs: ['get'] })],
  ]) {
    const kept = await cached(cache, padded(object), 'berth/environment');
    expect(kept).toMatchObject({ ...object, metadata: {} });
    expect(sizeOf(kept)).toBeLessThan(4000);
  }
});

test('a binding with thousands of subjects is cut short, and still counts as reaching them', async () => {
  const accounts = many(5000, (index) => ({ kind: 'ServiceAccount', name: `account-${index}` }));
  const kept = await cached(caches.bindings, binding('default/crowd', 'view', ...accounts, user('ann')));
  expect(sizeOf(kept)).toBeLessThan(20_000);
  expect(kept.subjects).toEqual(expect.arrayContaining([user('ann'), group('system:serviceaccounts:default')]));
});

test("of another's namespace, the consent to adopt it, its owners and its Pod Security level stay", async () => {
  const metadata = {
    name: 'theirs',
    labels: { 'pod-security.kubernetes.io/enforce': 'restricted' },
    annotations: { 'berth.dev/adopt': 'shop/dev' },
    ownerReferences: [OWNER],
  };
  const kept = await cached(caches.namespaces, padded({ apiVersion: 'v1', kind: 'Namespace', metadata }), 'gitops');
  const held = { 'f:labels': { 'f:pod-security.kubernetes.io/enforce': {} }, 'f:ownerReferences': {} };
  expect(kept.metadata).toMatchObject({
    ...metadata,
    managedFields: [{ manager: 'gitops', fieldsV1: { 'f:metadata': held } }],
  });
  expect(sizeOf(kept)).toBeLessThan(4000);
});

test("what others add to Berth's namespace is bounded, and its records and labels stay whole", async () => {
  const annotations = { 'berth.dev/record': 'r'.repeat(5000), 'berth.dev/guest-a': 'g'.repeat(5000) };
  const metadata = { name: 'ours', labels: { rendered: 'y'.repeat(63) }, annotations };
  await berth.apply(padded({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'ours' } }));
  await berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata }, 'berth/environment');
  await eventually(() => expect(caches.namespaces.get(metadata).metadata).toMatchObject(metadata));
  expect(sizeOf(caches.namespaces.get(metadata))).toBeLessThan(30_000);
});

test("a copy that carries Berth's marks is not cached, and a child is", async () => {
  const cache = caches.of({ apiVersion: 'v1', kind: 'ConfigMap' });
  const marks = { namespace: 'default', labels: MANAGED, annotations: { 'berth.dev/owner': 'Environment/shop/dev' } };
  const map = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { HUGE } });
  await berth.apply(map({ ...marks, name: 'copy', ownerReferences: [{ ...OWNER, controller: true }] }), 'berth/kit');
  expect((await cached(cache, map({ ...marks, name: 'child' }))).data).toEqual({ HUGE });
  expect(cache.size).toBe(1);
});

test('a request keeps its small annotations, for rules to read, and the note of when it was filed', async () => {
  const request = { apiVersion: 'berth.dev/v1alpha1', kind: 'Environment', spec: {} };
  const fileWith = (name: string, annotations) =>
    cached(caches.requests.get('Environment'), { ...request, metadata: { name, namespace: 'default', annotations } });
  const kept = await fileWith('large', { ticket: 'OPS-1', 'berth.dev/huge': HUGE });
  expect(kept.metadata.annotations).toEqual({ ticket: 'OPS-1' });

  const filed = filedKey({ ...request, metadata: { name: 'crowded', namespace: 'default' } });
  const tiny = Object.fromEntries(many(20_000, (index) => [`a${index}`, '']));
  const crowded = await fileWith('crowded', { ...tiny, [filed]: '2030-01-01T00:00:00Z' });
  expect(crowded.metadata.annotations[filed]).toBe('2030-01-01T00:00:00Z');
  expect(sizeOf(crowded)).toBeLessThan(50_000);
});

test('Revocations are cached only if a Lockout caused them, or they left something behind', async () => {
  const at = '2030-01-01T00:00:00Z';
  const request = { kind: 'Environment', team: 'shop', name: 'dev' };
  const spec = { subject: { user: 'ann' }, role: 'viewer', namespace: 'shop-dev', request, outcome: 'Verified' };
  for (const cause of ['RequestDeleted', 'GrantExpired', 'Lockout']) {
    await berth.file('Revocation', cause.toLowerCase(), {
      ...spec,
      cause,
      mayHold: [],
      checks: [],
      removedAt: at,
      verifiedAt: at,
    });
  }
  await eventually(() => caches.revocations.has({ name: 'lockout' }));
  expect(caches.revocations.size).toBe(1);
});

test('a page of a list is never in memory as a whole', async () => {
  for (let index = 0; index < 100; index++) {
    const { metadata, ...object } = binding(`kube-public/large-${index}`, 'view');
    await berth.apply({ ...object, metadata: { ...metadata, annotations: { huge: HUGE } } });
  }
  await eventually(() => caches.bindings.has({ namespace: 'kube-public', name: 'large-99' }));
  const before = liveHeap();
  const growth = [];
  const measure = ({ metadata: { name } }) => {
    if (name === 'large-98') growth.push(liveHeap() - before);
    return name;
  };
  for await (const page of client.pages(ROLE_BINDINGS, { namespace: 'kube-public' }, stop.signal, measure)) {
    growth.push(liveHeap() - before);
    expect(page.items.length).toBeGreaterThanOrEqual(100);
  }
  expect(Math.max(...growth)).toBeLessThan(5);
  expect(growth).toHaveLength(2);
});

test('a list is read the same wherever its text is cut into pieces', async () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],é') });
  const item = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue()));
  const property = fc.property(fc.array(item), item, fc.integer({ min: 1, max: 9 }), (items, metadata, length) => {
    const text = JSON.stringify({ metadata, items, after: metadata });
    const read = [];
    const reader = new ListReader((each) => read.push(each));
    for (let start = 0; start < text.length; start += length) reader.push(text.slice(start, start + length));
    expect(JSON.stringify({ ...JSON.parse(reader.envelope), items: read })).toBe(text);
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
});
