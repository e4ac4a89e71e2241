import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { Election } from '../../../kube/lease.ts';
import { createLogger } from '../../../kube/log.ts';
import { useCluster } from '../../support/cluster.ts';
import { connectThroughProxy } from '../../support/kube.ts';
import { eventually } from '../../support/wait.ts';

const cluster = useCluster();

async function setUp(context, durationSeconds: number) {
  const { namespace } = await connectThroughProxy(cluster, context);
  const path = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/it`;
  const terms = [];
  const elections = [];
  let overlapped = false;
  const watchdog = setInterval(() => {
    overlapped ||= elections.filter(({ held }) => held).length > 1;
  }, 2);
  context.onTestFinished(() => {
    clearInterval(watchdog);
    expect(overlapped, 'two replicas held the lease at once').toBe(false);
  });
  async function join(identity: string) {
    const { client, proxy, signal } = await connectThroughProxy(cluster, context);
    const lease = { namespace, name: 'it' };
    const election = new Election(client, {
      lease,
      identity,
      durationSeconds,
      manager: 'test',
      log: createLogger('silent'),
    });
    elections.push(election);
    const stop = new AbortController();
    const running = election.run(
      async (term) => {
        terms.push(`${identity} leads`);
        await once(term, 'abort');
        terms.push(`${identity} stops`);
      },
      AbortSignal.any([stop.signal, signal]),
    );
    await eventually(() => proxy.watches().length === 1 && terms.length > 0);
    const leave = () => {
      stop.abort();
      return running;
    };
    return { election, proxy, leave };
  }
  return { join, terms, path, spec: async () => (await cluster.request('GET', path)).body.spec };
}

describe.concurrent('leader election', () => {
  test('a leader that stops hands over without waiting for the lease to run out', async (context) => {
    const { join, terms, spec } = await setUp(context, 3600);
    const a = await join('a');
    const b = await join('b');
    expect(b.proxy.seen({ write: true })).toEqual([]);
    await a.leave();
    await eventually(() => b.election.held);
    expect(terms).toEqual(['a leads', 'a stops', 'b leads']);
    expect(await spec()).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
  });

  test('a leader that is cut off stops before the other starts, and stands by for a later term', async (context) => {
    const { join, terms } = await setUp(context, 6);
    const a = await join('a');
    const b = await join('b');
    a.proxy.freeze();
    await eventually(() => b.election.held);
    expect(terms).toEqual(['a leads', 'a stops', 'b leads']);
    a.proxy.thaw();
    await b.leave();
    await eventually(() => a.election.held);
  });

  test('a standby whose watch is stale does not take a lease that is being renewed', async (context) => {
    const { join, terms, spec } = await setUp(context, 6);
    await join('a');
    const b = await join('b');
    b.proxy.muteWatches({});
    b.proxy.requests.length = 0;
    await eventually(() => b.proxy.seen({ watch: false }).length > 0);
    const { renewTime } = await spec();
    await eventually(async () => (await spec()).renewTime !== renewTime);
    expect(terms).toEqual(['a leads']);
  });

  test('a lost answer and a deleted Lease cost the leader nothing', async (context) => {
    const { join, terms, spec, path } = await setUp(context, 9);
    const a = await join('a');
    await join('b');
    await a.proxy.dropReply({ write: true }, { times: 1 }).reached;
    await cluster.request('DELETE', path);
    await eventually(async () => (await spec())?.holderIdentity === 'a');
    expect(terms).toEqual(['a leads']);
  });

  test('a leader stops as soon as it sees another holder', async (context) => {
    const { join, terms, path } = await setUp(context, 3600);
    const a = await join('a');
    await cluster.request('PATCH', path, { spec: { holderIdentity: 'someone' } });
    await eventually(() => terms.includes('a stops'));
    expect(a.election.held).toBe(false);
  });
});
