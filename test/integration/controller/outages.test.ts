import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { watchThroughProxy } from '../../support/kube.ts';
import { eventually } from '../../support/wait.ts';

// These wait for real deadlines, so they share one file and wait together.
const berth = useBerth({ controller: false });

describe.concurrent('a controller', () => {
  test('whose connections stay open and carry nothing is unhealthy, then recovers and removes access', async () => {
    const controller = await berth.startController({ args: [] });
    const team = await berth.team();
    await berth.file('Environment', `${team}/dev`, { access: [{ user: 'ann', role: 'viewer' }] });
    await berth.ready('Environment', `${team}/dev`);
    await berth.allowed({ user: 'ann' }, `${team}-dev`);
    const health = () => fetch(`${controller.url}/healthz`);
    expect((await health()).status).toBe(200);

    berth.proxy.freeze();
    await berth.file('Environment', `${team}/dev`, { access: [] });
    await eventually(async () => expect(await (await health()).text()).toMatch(/the watch on \w+ has not worked/));
    expect((await health()).status).toBe(503);
    expect(await controller.metric('leader_election_master_status')).toBe(0);
    expect(controller.log()).toContain('the connection is dead');

    berth.proxy.thaw({ abandon: true });
    await berth.denied({ user: 'ann' }, `${team}-dev`);
    await berth.ready('Environment', `${team}/dev`);
    await eventually(async () => (await health()).ok);
    const watched = berth.proxy.watches().map(({ path, query }) => `${path} ${query.get('labelSelector')}`);
    expect(watched).toEqual([...new Set(watched)]);
  });
});

describe.concurrent('a cache', () => {
  test('gives up on a watch that never ends on a live connection', async (context) => {
    const { suspendWatch, create, settled } = await watchThroughProxy(berth.cluster, context);
    (await suspendWatch()).remove();
    await create('a', '1');
    expect(await settled()).toEqual(['watch a ->1']);
  });

  test('at rest renews its watch, lists nothing and stays healthy', async (context) => {
    const { cache, proxy } = await watchThroughProxy(berth.cluster, context);
    await eventually(() => proxy.seen({ watch: true }).length === 2);
    expect(proxy.seen({ watch: false })).toHaveLength(1);
    expect(cache.silentMs).toBeLessThan(20_000);
  });

  test('backs off from a server that is away, then closes each watch, then answers 429; and ends with one watch', async (context) => {
    const { proxy, settled, create } = await watchThroughProxy(berth.cluster, context);
    const away = proxy.reset({});
    proxy.resetConnections();
    await sleep(30_000);
    const closing = proxy.answer({}, { status: 200, body: '' });
    await closing.reached;
    const busy = proxy.answer({}, { status: 429, headers: { 'retry-after': '11' } });
    await busy.reached;
    proxy.clearRules();
    await create('a', '1');
    expect(await settled()).toEqual(['watch a ->1']);
    expect(away.hits.length).toBeLessThan(15);
    expect(busy.hits[0].at - closing.hits[0].at).toBeGreaterThan(1000);
    expect(proxy.requests.at(-1).at - busy.hits[0].at).toBeGreaterThan(10_900);
    expect(proxy.watches()).toHaveLength(1);
  });
});
