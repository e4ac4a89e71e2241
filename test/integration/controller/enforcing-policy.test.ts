import { describe, expect, test } from 'vitest';
import overreaching from '../../platforms/overreaching.ts';
import { useBerth } from '../../support/berth.ts';
import { checkOffline, manifest } from '../../support/offline.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/overreaching.ts' });
const RBAC = 'rbac.authorization.k8s.io';

describe("the controller's rights are not lent out", () => {
  test.each(['cluster-binding', 'foreign-namespace', 'undeclared-role'])(
    'a composition that emits a %s is refused before any write, in the same words as offline',
    async (emit) => {
      const team = await berth.team();
      const offline = checkOffline([manifest('Emitter', 'a', { emit }, team)], { platform: overreaching }).diagnostics;
      expect(offline).toMatchObject([{ severity: 'error', rule: 'gate' }]);

      await berth.settled();
      const writes = await berth.writesDuring(async () => {
        await berth.file('Emitter', `${team}/a`, { emit });
        await berth.reason('Emitter', `${team}/a`, 'PolicyDenied', offline[0].message);
      });
      expect(writes.filter((write) => !/\/emitters\/a\/status|\/events/.test(write))).toEqual([]);
      expect(await berth.get('Namespace', `${team}-a`)).toBeUndefined();
    },
  );

  test("a team's owner can file a request, but can neither create an exception nor edit its Team", async () => {
    const team = await berth.team({ owners: [{ user: 'owner' }] });
    await berth.allowed({ user: 'owner' }, team, 'create environments.berth.dev');
    const asOwner = async (object) => {
      const args = ['apply', '--server-side', '--force-conflicts', '--as', 'owner', '-f', '-'];
      return (await berth.cluster.kubectl(args, { input: JSON.stringify(object) })).stderr;
    };
    const exception = { rule: 'budget', team, reason: 'I want more', until: '2099-01-01T00:00:00Z' };

    expect(await asOwner(manifest('Environment', 'a', {}, team))).toBe('');
    expect(await asOwner(manifest('PolicyException', 'mine', exception))).toMatch(
      /"owner" cannot \w+ resource "policyexceptions"/,
    );
    expect(await asOwner(manifest('Team', team, { budget: { cpu: 999 } }))).toMatch(
      /"owner" cannot \w+ resource "teams"/,
    );
  });

  test('a role that gains a right which Berth lacks can still be bound, and cluster-admin still cannot', async () => {
    const team = await berth.team();
    await berth.apply({
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'widgets', labels: { 'berth.dev/aggregate-to-developer': 'true' } },
      rules: [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['create'] }],
    });
    await eventually(async () => JSON.stringify(await berth.get('ClusterRole', 'berth:developer')).includes('widgets'));
    await berth.file('Environment', `${team}/a`, { access: [{ user: 'dev', role: 'developer' }] });
    await berth.allowed({ user: 'dev' }, `${team}-a`, 'create widgets.example.com');
    expect(await berth.can({ serviceAccount: 'berth-system/berth' }, `${team}-a`, 'create widgets.example.com')).toBe(
      false,
    );

    const binding = {
      metadata: { name: 'admin' },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'User', name: 'dev' }],
    };
    const path = `/apis/${RBAC}/v1/namespaces/${team}-a/rolebindings`;
    const { status, body } = await berth.cluster.request('POST', path, binding, { token: berth.token });
    expect([status, body.message]).toEqual([403, expect.stringContaining('permissions not currently held')]);
  });
});

test.each(['grant', 'request'])('a %s rule that throws grants nothing, deletes nothing, and is named', async (type) => {
  const team = await berth.team();
  const kept = { user: 'kept', role: 'viewer' };
  await berth.file('Environment', `${team}/a`, { access: [kept], network: { allowTo: [{ peer: 'internet' }] } });
  await berth.ready('Environment', `${team}/a`);

  const writes = await berth.writesDuring(async () => {
    await berth.file('Environment', `${team}/a`, {
      application: `break-${type}`,
      access: [kept, { user: 'new', role: 'viewer' }],
    });
    const { status } = await berth.reason('Environment', `${team}/a`, 'RuleFailed', `brittle-${type}`);
    expect(JSON.stringify(status)).not.toContain('for the author alone');
  });
  expect(writes.filter((write) => write.startsWith('DELETE'))).toEqual([]);
  expect((await berth.get('RoleBinding', `${team}-a/berth:viewer`)).subjects).toMatchObject([{ name: 'kept' }]);
  expect(await berth.get('NetworkPolicy', `${team}-a/berth-peers`)).toBeDefined();
});

describe('a budget', () => {
  const namespacesOf = async (team) =>
    (await berth.list('Namespace')).map(({ metadata }) => metadata.name).filter((name) => name.startsWith(`${team}-`));
  const fileMany = (team, spec = {}) =>
    Promise.all(Array.from({ length: 30 }, (_, index) => berth.file('Environment', `${team}/e${index}`, spec)));

  async function expectExactly(team, admitted) {
    await eventually(async () => {
      const reasons = (await berth.list('Environment', team)).map(({ status }) => status.conditions?.[0].reason).sort();
      expect(reasons).toEqual([...Array(30 - admitted).fill('PolicyDenied'), ...Array(admitted).fill('Reconciled')]);
    });
    await berth.settled();
    expect(await namespacesOf(team)).toHaveLength(admitted);
  }

  test('of 5 admits exactly 5 of 30 requests that are filed at once, and the same 5 after a restart', async () => {
    const team = await berth.team({ budget: { environments: 5 } });
    await fileMany(team);
    await expectExactly(team, 5);
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
  });

  test('admits exactly 5 when the controller is killed between its claims', async () => {
    const team = await berth.team({ budget: { cpu: '10' } });
    const claims = berth.proxy.holdReply(({ write, path }) => write && path.startsWith(`/api/v1/namespaces/${team}-`));
    await fileMany(team);
    await eventually(async () => (await namespacesOf(team)).length > 0);
    await berth.killControllers();
    claims.release();
    await berth.restart();
    await expectExactly(team, 5);
  });

  test('that shrinks stalls no incumbent, and one that is freed wakes a waiting request', async () => {
    const team = await berth.team({ budget: { cpu: 10 } });
    const setBudget = (cpu) => berth.patch('Team', team, { spec: { budget: { cpu } } });
    await berth.file('Environment', `${team}/a`, { size: 'medium', deletionPolicy: 'Delete' });
    await berth.ready('Environment', `${team}/a`);

    await setBudget(4);
    await berth.file('Environment', `${team}/b`);
    await berth.reason('Environment', `${team}/b`, 'PolicyDenied', 'over its budget of 4');
    await berth.patch('Environment', `${team}/a`, { spec: { application: 'edited' } });
    await berth.ready('Environment', `${team}/a`);

    await berth.patch('Environment', `${team}/a`, { spec: { size: 'small' } });
    await berth.ready('Environment', `${team}/b`);

    await berth.file('Environment', `${team}/c`);
    await berth.reason('Environment', `${team}/c`, 'PolicyDenied');
    await berth.remove('Environment', `${team}/a`);
    await berth.ready('Environment', `${team}/c`);

    await berth.file('Environment', `${team}/d`);
    await berth.reason('Environment', `${team}/d`, 'PolicyDenied');
    await setBudget(6);
    await berth.ready('Environment', `${team}/d`);
  });
});

test('an exception grants access and its lapse removes it, with no edit of the request', async () => {
  const team = await berth.team();
  const [id, namespace, oncall] = [`${team}/live`, `${team}-live`, { user: 'oncall' }];
  await berth.file('Environment', id, { tier: 'production', access: [{ ...oncall, role: 'developer' }] });
  await berth.reason('Environment', id, 'PolicyDenied', 'production-write-access');
  expect(await berth.can(oncall, namespace)).toBe(false);

  const exception = { rule: 'production-write-access', team, subject: oncall, reason: 'Incident' };
  await berth.file('PolicyException', 'incident', { ...exception, until: '2099-01-01T00:00:00Z' });
  await berth.ready('Environment', id);
  await berth.allowed(oncall, namespace, 'create deployments.apps');

  const lapse = Date.now() + 3000;
  await berth.file('PolicyException', 'incident', { ...exception, until: new Date(lapse).toISOString() });
  await berth.denied(oncall, namespace);
  expect(Date.now()).toBeGreaterThanOrEqual(lapse);
  const { metadata } = await berth.reason('Environment', id, 'PolicyDenied');
  expect(metadata.generation).toBe(1);
  await eventually(async () =>
    expect(await berth.revocations(namespace)).toMatchObject([{ cause: 'ExceptionLapsed', by: 'incident' }]),
  );
});

test('production cannot be given a lower tier, not even by deleting the request and filing it again', async () => {
  const team = await berth.team();
  const lowered = { tier: 'development', access: [{ user: 'dev', role: 'developer' }] };
  await berth.file('Environment', `${team}/a`, { tier: 'production' });
  await berth.ready('Environment', `${team}/a`);
  await berth.file('Environment', `${team}/a`, lowered);
  await berth.reason('Environment', `${team}/a`, 'PolicyDenied', 'tier-downgrade');

  await berth.remove('Environment', `${team}/a`);
  await berth.gone('Environment', `${team}/a`);
  await berth.file('Environment', `${team}/a`, lowered);
  await berth.reason('Environment', `${team}/a`, 'PolicyDenied', 'tier-downgrade');
  expect(await berth.list('RoleBinding', `${team}-a`)).toEqual([]);
  expect((await berth.get('Namespace', `${team}-a`)).metadata.labels['berth.dev/tier']).toBe('production');
});
