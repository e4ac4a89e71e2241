import { afterEach, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { startProxy } from '../../support/proxy.ts';
import { berth as runBerth } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ controller: false });
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/berth-system/leases/berth';
const viewer = (user: string) => ({ access: [{ user, role: 'viewer' }] });

afterEach(async () => {
  await berth.killControllers();
  await berth.cluster.request('DELETE', LEASE);
});

/** Two replicas that have synced, each behind a proxy of its own. */
async function startPair(context, leaseSeconds: number) {
  const start = async (leading: number) => {
    const proxy = await startProxy(berth.cluster);
    context.onTestFinished(() => proxy.stop());
    const kubeconfig = berth.cluster.writeKubeconfig(berth.token, proxy);
    const replica = await berth.startController({ kubeconfig, args: ['--lease-duration', String(leaseSeconds)] });
    const leads = () => replica.metric('leader_election_master_status');
    await eventually(async () => (await fetch(`${replica.url}/readyz`)).ok && (await leads()) === leading);
    return { ...replica, proxy, leads };
  };
  return { leader: await start(1), standby: await start(0) };
}

test('a standby is ready and writes nothing, and on SIGTERM takes over at once without listing again', async (context) => {
  const { leader, standby } = await startPair(context, 3600);
  const team = await berth.team();
  await berth.file('Environment', `${team}/dev`, viewer('ann'));
  await berth.ready('Environment', `${team}/dev`);
  expect(standby.proxy.seen({ write: true })).toEqual([]);
  standby.proxy.requests.length = 0;

  expect(await leader.stop()).toMatchObject({ code: 0 });
  await eventually(async () => (await standby.leads()) === 1);
  await berth.settled();
  expect(standby.proxy.seen(({ watch, path }) => !watch && !path.includes('/leases'))).toEqual([]);
  await berth.file('Environment', `${team}/dev`);
  await berth.denied({ user: 'ann' }, `${team}-dev`);
});

test('neither a slow list nor the writes of the leader put settled requests ahead of real removals', async (context) => {
  const { leader, standby } = await startPair(context, 3600);
  const team = await berth.team();
  const ids = Array.from({ length: 20 }, (_, index) => `${team}/e${index}`);
  await Promise.all(ids.map((id) => berth.file('Environment', id, viewer('ann'))));
  await Promise.all(ids.map((id) => berth.ready('Environment', id)));
  const removalsOf = async (replica, metric: string) =>
    Number(new RegExp(`^${metric}{(?=.*"requests")(?=.*"removal").*} (\\d+)`, 'm').exec(await replica.metrics())[1]);
  await eventually(async () => (await removalsOf(standby, 'workqueue_depth')) >= ids.length);

  const slow = berth.proxy.hold({ path: '/environments' });
  const late = await berth.startController({ args: [] });
  await eventually(async () => (await late.metric('workqueue_depth')) >= ids.length);
  expect(await removalsOf(late, 'workqueue_depth')).toBeLessThan(ids.length);
  await late.kill();
  slow.release();

  await leader.stop();
  await berth.settled();
  expect(await removalsOf(standby, 'berth_recovery_queue_seconds_count')).toBeLessThan(ids.length);
});

test('a leader that is paused past its lease writes nothing more when it resumes', async (context) => {
  const { leader, standby } = await startPair(context, 6);
  const team = await berth.team();
  const inFlight = leader.proxy.holdReply({ write: true, path: `/${team}-dev/` });
  await berth.file('Environment', `${team}/dev`, viewer('ann'));
  await inFlight.reached;
  leader.child.kill('SIGSTOP');
  inFlight.release();

  await berth.ready('Environment', `${team}/dev`);
  expect(await standby.leads()).toBe(1);
  await berth.file('Environment', `${team}/dev`, viewer('bob'));
  await berth.ready('Environment', `${team}/dev`);
  leader.proxy.requests.length = 0;
  leader.child.kill('SIGCONT');
  await eventually(() => leader.log().includes('standing by'));
  await berth.file('Environment', `${team}/later`);
  await berth.ready('Environment', `${team}/later`);
  expect(leader.proxy.seen({ write: true })).toEqual([]);
  await berth.denied({ user: 'ann' }, `${team}-dev`);
});

test('under load, with the API server restarted, etcd compacted and the leader killed, the fleet converges', async (context) => {
  const replicas = Object.values(await startPair(context, 6));
  const teams = [await berth.team(), await berth.team(), await berth.team()];
  const fleet = Array.from({ length: 90 }, (_, index) => {
    const team = teams[index % 3];
    const fate = ['edited', 'deleted', 'new'][Math.floor(index / 3) % 3];
    return { team, fate, id: `${team}/e${index}`, namespace: `${team}-e${index}` };
  });
  const old = fleet.filter(({ fate }) => fate !== 'new');
  await Promise.all(old.map(({ id }) => berth.file('Environment', id, viewer('ann'))));
  for (const { id } of old) await berth.ready('Environment', id);
  const uids = async () =>
    Promise.all(old.map(async ({ namespace }) => (await berth.get('Namespace', namespace)).metadata.uid));
  const before = await uids();

  const change = ({ id, fate }) =>
    fate === 'deleted' ? berth.remove('Environment', id) : berth.file('Environment', id, viewer('bob'));
  // The first half of the work is caught in mid-flight by the restart, the second by the kill.
  await Promise.all(fleet.slice(0, 45).map(change));
  await berth.cluster.compact();
  await berth.cluster.restartApiServer();
  await eventually(() => berth.list('Environment'));
  const holds = replicas.map(({ proxy }) => proxy.holdReply({ write: true, path: '/rolebindings' }));
  await Promise.all(fleet.slice(45).map(change));
  const leader = await Promise.race(holds.map(({ reached }, index) => reached.then(() => replicas[index])));
  await leader.kill();
  for (const hold of holds) hold.release();

  for (const { id, fate } of fleet) await (fate === 'deleted' ? berth.gone : berth.ready)('Environment', id);
  await berth.settled();
  expect(await uids()).toEqual(before);
  const [bindings, revocations, quotas] = await Promise.all(
    ['RoleBinding', 'Revocation', 'ResourceQuota'].map((kind) => berth.list(kind)),
  );
  for (const { namespace, fate } of fleet) {
    const here = (objects) =>
      objects.filter(({ metadata, spec }) => (metadata.namespace ?? spec.namespace) === namespace);
    expect({
      namespace,
      bound: here(bindings).flatMap(({ subjects = [] }) => subjects.map(({ name }) => name)),
      revoked: here(revocations).map(({ spec }) => `${spec.subject.user} ${spec.outcome}`),
      quotas: here(quotas).length,
    }).toEqual({
      namespace,
      bound: fate === 'deleted' ? [] : ['bob'],
      revoked: fate === 'new' ? [] : ['ann Verified'],
      quotas: 1,
    });
  }
});

test.each([
  [['--listen', '8080'], /HOST:PORT/],
  [['--lease-duration', '0'], /whole seconds/],
  [['--kubeconfig', 'missing.yaml'], /cannot read the kubeconfig missing.yaml/],
])('berth controller %j says what is wrong', async (args, message) => {
  expect(await runBerth(['controller', ...args])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('berth controller names an address that is taken, and exits', async () => {
  const taken = new URL(berth.proxy.url).host;
  const { code, stderr } = await runBerth(['controller', '--kubeconfig', berth.kubeconfig, '--listen', taken]);
  expect([code, stderr]).toEqual([
    2,
    `error: Cannot listen on ${taken} (EADDRINUSE). Choose another --listen address.\n`,
  ]);
});
