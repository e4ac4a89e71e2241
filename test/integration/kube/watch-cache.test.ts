import { getEventListeners } from 'node:events';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { unreadiness } from '../../../controller/runtime/probes.ts';
import { Cache } from '../../../kube/cache.ts';
import { type Change, Mirror } from '../../../kube/mirror.ts';
import { pack, Store } from '../../../kube/store.ts';
import { useCluster } from '../../support/cluster.ts';
import { liveHeap } from '../../support/heap.ts';
import { CONFIG_MAPS, connectThroughProxy, watchThroughProxy } from '../../support/kube.ts';
import { statusObject } from '../../support/proxy.ts';
import { eventually } from '../../support/wait.ts';

const cluster = useCluster();
const GONE = { type: 'ERROR', object: statusObject(410) };

const setUp = (context, options?) => watchThroughProxy(cluster, context, options);

describe.concurrent('a cache', () => {
  test('lists, follows changes, projects and keeps its indexes', async (context) => {
    const { cache, run, create, edit, ref, path, settled } = await setUp(context, { start: false });
    await create('a', '1');
    await create('b', '1');
    expect(unreadiness({ caches: [cache], loops: [] })).toEqual(['ConfigMap is still being listed']);
    await run();
    expect(cache.refs('value', '1')).toEqual([ref('a'), ref('b')]);
    await edit('a', '2');
    await cluster.request('DELETE', `${path}/b`);
    expect(await settled()).toEqual(['initial a ->1', 'initial b ->1', 'watch a 1>2', 'watch b 1>-']);
    expect([...cache.values('value')]).toEqual(['2', 'mark']);
    expect(cache.find('value', '2')).toEqual([cache.get(ref('a'))]);
    expect(cache.get(ref('a')).metadata).not.toHaveProperty('managedFields');
  });

  test('ends its pause when it is told that the server is back', async (context) => {
    const { cache, proxy } = await setUp(context);
    const busy = proxy.answer({ watch: true }, { status: 429, headers: { 'retry-after': '60' } }, { times: 1 });
    proxy.cutWatches();
    const refused = await busy.reached;
    await eventually(() => {
      cache.retryNow();
      return proxy.watches().length === 1;
    });
    expect(proxy.watches()[0].at - refused.at).toBeLessThan(60_000);
  });

  test('after a 410 inside the stream reports just the differences, with all of them already in place', async (context) => {
    const { cache, proxy, create, edit, path, settled, changes, ref } = await setUp(context);
    for (const name of ['deleted', 'edited', 'same']) await create(name, '1');
    await settled();
    changes.length = 0;
    const muted = proxy.muteWatches({});
    await cluster.request('DELETE', `${path}/deleted`);
    await edit('edited', '2');
    await create('new', '1');
    const whole = [];
    cache.onChange(() => whole.push(cache.has(ref('new')) && !cache.has(ref('deleted'))));
    proxy.inject({}, GONE);
    await eventually(() => changes.length >= 3);
    muted.remove();
    expect(await settled()).toEqual(['watch deleted 1>-', 'watch edited 1>2', 'watch new ->1']);
    expect(whole).not.toContain(false);
  });

  test('keeps its objects while a relist fails', async (context) => {
    const { cache, proxy, create, settled } = await setUp(context);
    await create('a', '1');
    await settled();
    const failing = proxy.answer({ watch: false }, { status: 500 });
    proxy.inject({}, GONE);
    await eventually(() => failing.hits.length > 1);
    expect([cache.size, cache.state.type]).toEqual([2, 'synced']);
  });

  test('fails while its kind is missing, and syncs when it comes', async (context) => {
    const resource = { apiVersion: 'example.com/v1', kind: 'Thing', plural: 'things' };
    const { cache, signal } = await setUp(context, { start: false, resource });
    const crds = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    const spec = { group: 'example.com', scope: 'Namespaced', names: { kind: 'Thing', plural: 'things' }, versions };
    void cache.run(signal);
    await eventually(() => expect(cache.state).toMatchObject({ type: 'failed', error: { code: 404 } }));
    await cluster.request('POST', crds, { metadata: { name: 'things.example.com' }, spec });
    await eventually(() => cache.state.type === 'synced');
    await cluster.request('DELETE', `${crds}/things.example.com`);
    await eventually(() => expect(cache.state).toMatchObject({ type: 'failed', error: { code: 404 } }));
  });

  test('goes on when a listener throws', async (context) => {
    const { cache, create, settled } = await setUp(context);
    const errors = [];
    cache.onError((error) => errors.push(error));
    cache.onChange(() => JSON.parse('{'));
    await create('a', '1');
    expect(await settled()).toEqual(['watch a ->1']);
    expect(errors).toHaveLength(2);
  });

  test('shows its own writes at once, and late events undo nothing', async (context) => {
    const { cache, apply, remove, ref, settled, suspendWatch } = await setUp(context);
    const watch = await suspendWatch();
    await apply('a', '1');
    await remove(await apply('a', '2'));
    await apply('a', '3');
    await remove(await apply('b', '1'));
    await apply('c', '1');
    await apply('c', '1', { labels: {} });
    expect([...cache.list()]).toMatchObject([{ metadata: ref('a'), data: { v: '3' } }]);
    watch.release();
    const own = ['a ->1', 'a 1>2', 'a 2>-', 'a ->3', 'b ->1', 'b 1>-', 'c ->1', 'c 1>-'];
    expect(await settled()).toEqual(own.map((change) => `own ${change}`));
  });

  test("tells its own write from another's when the events beat the answer", async (context) => {
    const { apply, edit, proxy, settled, path } = await setUp(context);
    const reply = proxy.holdReply({ write: true });
    const writing = apply('a', '1');
    await eventually(async () => (await cluster.request('GET', `${path}/a`)).status === 200);
    await edit('a', '2');
    expect(await settled()).toEqual([]);
    reply.release();
    await writing;
    expect(await settled()).toEqual(['own a ->1', 'watch a 1>2']);
  });

  test('takes a write whose answer was lost from the watch', async (context) => {
    const { apply, proxy, settled } = await setUp(context);
    proxy.dropReply({ write: true });
    await expect(apply('a', '1')).rejects.toMatchObject({ code: 0 });
    expect(await settled()).toEqual(['watch a ->1']);
  });

  test('drops an object when a write removes its last finalizer', async (context) => {
    const { cache, apply, remove, ref, suspendWatch, settled } = await setUp(context);
    const watch = await suspendWatch();
    await remove(await apply('a', '1', { finalizers: ['example.com/hold'] }));
    expect(cache.get(ref('a')).metadata.deletionTimestamp).toBeDefined();
    await apply('a', '1');
    expect(cache.has(ref('a'))).toBe(false);
    watch.release();
    expect(await settled()).toEqual(['own a ->1', 'own a 1>1', 'own a 1>-']);
  });

  test('does not lose a write to a list that began before it', async (context) => {
    const { apply, remove, proxy, settled } = await setUp(context);
    const old = await apply('old', '1');
    const list = proxy.holdReply({ method: 'GET', watch: false });
    proxy.inject({}, GONE);
    await eventually(() => list.hits[0]?.status === 200);
    await apply('new', '1');
    await remove(old);
    list.release();
    expect(await settled()).toEqual(['own old ->1', 'own new ->1', 'own old 1>-']);
  });

  test('is brought up to date by a live read, for objects that it selects', async (context) => {
    const { cache, create, edit, path, ref, signal, settled, suspendWatch, configMap } = await setUp(context);
    await create('edited', '1');
    await create('deleted', '1');
    await settled();
    const watch = await suspendWatch();
    await edit('edited', '2');
    await edit('deleted', '2');
    await cluster.request('DELETE', `${path}/deleted`);
    await cluster.request('POST', path, configMap('foreign', { v: '1' }, { labels: {} }));
    const live = [];
    for (const name of ['edited', 'deleted', 'foreign']) live.push((await cache.refresh(ref(name), signal))?.data.v);
    expect(live).toEqual(['2', undefined, '1']);
    watch.release();
    expect((await settled()).slice(2)).toEqual(['watch edited 1>2', 'watch deleted 1>-']);
  });
});

test('500 reconnects leave no connection, listener, handle or memory behind', async (context) => {
  const { client, ref, signal, proxy, namespace } = await connectThroughProxy(cluster, context);
  // A cache backs off from a watch that ends at once, so each round has a new one.
  const reconnect = async (times: number) => {
    for (let count = 0; count < times; count++) {
      const stop = new AbortController();
      await eventually(() => client.get(CONFIG_MAPS, ref('a'), signal), { interval: 1 });
      const running = new Cache(client, CONFIG_MAPS, { namespace }).run(stop.signal);
      await eventually(() => proxy.watches().length === 1, { interval: 1 });
      proxy.resetConnections();
      stop.abort();
      await running;
      await eventually(() => proxy.watches().length === 0, { interval: 1 });
    }
    await eventually(() => client.get(CONFIG_MAPS, ref('a'), signal), { interval: 1 });
    proxy.requests.length = 0;
    return process.getActiveResourcesInfo().length + getEventListeners(signal, 'abort').length;
  };
  const before = await reconnect(20);
  const heap = liveHeap();
  expect(await reconnect(500)).toBeLessThan(before + 10);
  expect(liveHeap() - heap).toBeLessThan(5);
  expect(proxy.connections()).toBe(1);
});

test('however answers, events and lists interleave, a key only moves forward and ends as the server has it', async () => {
  const steps = fc.array(fc.constantFrom('put', 'delete', 'ownPut', 'ownDelete', 'answer', 'lose', 'event', 'list'), {
    size: 'large',
  });
  const property = fc.property(steps, (script) => {
    const store = new Store({});
    const seen = [];
    const mirror = new Mirror(store, (_, after) => seen.push(after?.version));
    const key = '/a';
    const events = [];
    const answers = [];
    let version = 0;
    let live: Change | undefined;
    const change = (present: boolean) => {
      const uid = live?.uid ?? `uid${version}`;
      const object = { metadata: { uid, resourceVersion: String(++version) }, version };
      const event = { key, uid, version, packed: present ? pack(object, version) : undefined };
      live = present ? event : undefined;
      events.push(event);
      return event;
    };
    const finish = (answer = answers.shift()) => {
      answer?.();
      if (answer) mirror.release(key);
    };
    const actions = {
      put: () => change(true),
      delete: () => live && change(false),
      ownPut() {
        mirror.hold(key);
        const event = change(true);
        answers.push(() => mirror.answered(event, 'own'));
      },
      ownDelete(last = live) {
        if (!last) return;
        mirror.hold(key);
        change(false);
        answers.push(() => mirror.deleted(key, last.uid, last.version, 'own'));
      },
      answer: () => finish(),
      lose: () => answers.shift() && mirror.release(key),
      event: () => events.length > 0 && mirror.observe(events.shift()),
      list() {
        events.length = 0;
        mirror.replace(new Map(live ? [[key, live.packed]] : []), version, 'watch');
      },
    };
    for (const step of script) actions[step]();
    while (answers.length > 0) finish();
    for (const event of events) mirror.observe(event);
    const versions = seen.filter(Boolean);
    expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
    expect(store.packed.get(key)).toEqual(live?.packed);
  });
  await fc.assert(property, { seed: 11, numRuns: 3000 });
});
