import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { berth as runBerth } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const PLATFORM = 'test/platforms/troubled.ts';
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/berth-system/leases/berth';
const berth = useBerth({ platform: PLATFORM, controller: false });

const run = (args: string[], kubeconfig = berth.cluster.kubeconfig) =>
  runBerth(['doctor', '--platform', PLATFORM, '--kubeconfig', kubeconfig, ...args]);

/** The diagnoses, each as one line. The exit code must agree with them. */
async function doctor(...args: string[]) {
  const { code, stdout, stderr } = await run([...args, '-o', 'json']);
  expect(stderr).toBe('');
  const diagnoses = JSON.parse(stdout).checks.flatMap((check) => check.diagnoses);
  expect(code).toBe(diagnoses.length > 0 ? 1 : 0);
  for (const { fix } of diagnoses) expect(fix).not.toBe('');
  return diagnoses.map(({ code, subject, problem }) => `${code} ${subject}: ${problem}`);
}
const like = (...patterns: (string | RegExp)[]) => patterns.map((pattern) => expect.stringMatching(pattern));

async function readyEnvironment(name: string, spec = {}, team?: string) {
  const owner = team ?? (await berth.team());
  await berth.file('Environment', `${owner}/${name}`, spec);
  await berth.ready('Environment', `${owner}/${name}`);
  return { team: owner, id: `${owner}/${name}`, namespace: `${owner}-${name}` };
}

test('with no controller: no leader, and a generation that nobody has observed', async () => {
  await berth.file('Team', 'early');
  expect(await doctor()).toEqual(
    like('^NoLeader Lease berth-system/berth', '^GenerationUnobserved Team early: .*generation 1'),
  );
});

test('a leader that died is stale', async () => {
  const controller = await berth.startController({ args: ['--lease-duration', '2'] });
  await berth.ready('Team', 'early');
  await controller.kill();
  await eventually(async () => expect(await doctor()).toEqual(like('^StaleLeader .* last renewed it at')));
  await berth.cluster.request('DELETE', LEASE);
});

test('a sound install has no problem', async () => {
  await berth.startController({ args: [] });
  await readyEnvironment('dev');
  expect(await run([])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^(ok {4}.+\n){6}\nNo problem found\.\n$/),
  });
});

describe.concurrent('a request', () => {
  test('that is stalled is reported with its reason, however it is named', async () => {
    const team = await berth.team({ members: [] });
    await berth.file('Environment', `${team}/denied`, { access: [{ user: 'ann', role: 'viewer' }] });
    await berth.reason('Environment', `${team}/denied`, 'PolicyDenied');
    for (const args of [[`${team}/denied`], ['Environments/denied', '-n', team]]) {
      expect(await doctor(...args)).toEqual(like(`^NotReady Environment ${team}/denied: PolicyDenied: .*ann`));
    }
  });

  test('whose field another manager took is a field conflict', async () => {
    const { id, namespace } = await readyEnvironment('dev');
    await berth.patch('ConfigMap', `${namespace}/settings`, { data: { broken: 'mine' } }, 'rival');
    await berth.reason('Environment', id, 'FieldConflict');
    expect(await doctor(id)).toEqual(like(/^FieldConflict (?=.*rival)(?=.*data\.broken)/));
  });

  test('whose deletion a foreign finalizer holds, on its namespace, inside it or on itself, has that named', async () => {
    const { team, id, namespace } = await readyEnvironment('dev', { deletionPolicy: 'Delete' });
    await berth.patch('Namespace', namespace, { metadata: { finalizers: ['example.com/outer'] } });
    await berth.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace, name: 'held', finalizers: ['example.com/inner'] },
    });
    await berth.remove('Environment', id);
    const other = await readyEnvironment('other', {}, team);
    await berth.patch('Environment', other.id, [
      { op: 'add', path: '/metadata/finalizers/-', value: 'example.com/own' },
    ]);
    await berth.remove('Environment', other.id);
    await berth.reason('Environment', id, 'Deleting', 'example.com/inner');
    expect(await doctor('-n', team)).toEqual(
      like(
        `^ForeignFinalizer Environment ${other.id}: .*example.com/own`,
        `^ForeignFinalizer Namespace ${namespace}: .*outer, example.com/inner`,
      ),
    );
  });

  test("can be examined by its team's owner, who is told which checks were not made", async () => {
    const team = await berth.team({ owners: [{ user: 'olga' }] });
    await readyEnvironment('dev', {}, team);
    const kubeconfig = berth.cluster.writeKubeconfig({ token: berth.cluster.adminToken, as: 'olga' });
    const { code, stdout } = await run(['-n', team], kubeconfig);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/skip {2}Guard: you may not.*ok {4}Requests \(1\).*could not be made/s),
    ]);
    expect(await run([], kubeconfig)).toMatchObject({ code: 2, stderr: expect.stringContaining('Pass -n') });
  });

  test('that does not exist, or a cluster that does not answer, is an error', async () => {
    expect(await run(['early/nothing'])).toMatchObject({
      code: 2,
      stderr: 'error: There is no request named nothing in the team early.\n',
    });
    expect(await run(['-n', 'erly'])).toMatchObject({ code: 2, stderr: 'error: There is no Team erly.\n' });
    expect(await run(['a/b/c'])).toMatchObject({ code: 2, stderr: expect.stringContaining('[KIND/][TEAM/]NAME') });
    const stranger = berth.cluster.writeKubeconfig('expired');
    expect(await run([], stranger)).toMatchObject({ code: 2, stderr: expect.stringMatching(/Cannot examine .*: 401/) });
  });
});

test('a platform change that broke a request is a halted wave', async () => {
  const { team, id } = await readyEnvironment('fragile');
  await readyEnvironment('live', { tier: 'production' }, team);
  await berth.killControllers();
  await berth.cluster.request('DELETE', LEASE);
  await berth.install('test/platforms/troubled-next.ts');
  await berth.startController({ args: [] });
  await berth.reason('Environment', id, 'CompositionFailed');
  await berth.settled();
  expect(await doctor('-n', team)).toEqual(
    like(`^RolloutHalted Environment ${id}: .*development wave, with 1 request waiting`),
  );
});

test('a damaged install: CRDs missing or of another version, rights missing, the guard absent; and the fix fixes it', async () => {
  await berth.remove('CustomResourceDefinition', 'policyexceptions.berth.dev');
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size';
  await berth.patch('CustomResourceDefinition', 'environments.berth.dev', [{ op: 'remove', path }]);
  const { rules } = await berth.get('ClusterRole', 'berth:controller');
  const kept = rules.filter(({ verbs, resources }) => !verbs.includes('bind') && !resources.includes('teams/status'));
  await berth.patch('ClusterRole', 'berth:controller', { rules: kept });
  const [removed, weakened] = (await berth.list('ValidatingAdmissionPolicyBinding')).map(
    ({ metadata }) => metadata.name,
  );
  await berth.remove('ValidatingAdmissionPolicyBinding', removed);
  await berth.patch('ValidatingAdmissionPolicyBinding', weakened, { spec: { validationActions: ['Warn'] } });

  expect((await doctor('team/early')).sort()).toEqual(
    like(
      '^CrdDiffers .* environments.berth.dev',
      '^CrdMissing .* policyexceptions.berth.dev',
      ...[removed, weakened].map((name) => `^GuardAbsent ValidatingAdmissionPolicyBinding ${name}:`),
      '^RightMissing .*teams/status.*bind clusterroles berth:',
    ),
  );
  const { stdout } = await run(['team/early']);
  expect(stdout).toMatch(/FAIL {2}Guard\n.*Fix: Delete it. Apply the install again.*5 problems found\.\n$/s);
  await berth.remove('ValidatingAdmissionPolicyBinding', weakened);
  await berth.install();
  await eventually(async () => expect(await doctor('team/early')).toEqual([]));
});

test.each([
  ['ValidatingAdmissionPolicyBinding', { matchResources: { objectSelector: { matchLabels: { never: 'set' } } } }],
  ['ValidatingAdmissionPolicy', { matchConstraints: { objectSelector: { matchLabels: { never: 'set' } } } }],
])('a guard that an addition to its %s has switched off', async (kind, spec) => {
  await berth.patch(kind, 'berth-sealed', { spec });
  expect(await doctor('team/early')).toEqual([expect.stringContaining(`GuardAbsent ${kind} berth-sealed`)]);
  await berth.remove(kind, 'berth-sealed');
  await berth.install();
});
