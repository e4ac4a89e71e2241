import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { readRecord } from '../../../apis/record.ts';
import { fromRbacSubject, subjectKey } from '../../../apis/subject.ts';
import { networkChanges } from '../../../engine/network/paths.ts';
import { toYaml } from '../../../output/yaml.ts';
import { ANYONE } from '../../support/admin.ts';
import { useBerth } from '../../support/berth.ts';
import { manifest } from '../../support/offline.ts';
import { berth as cli, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const PLATFORM = 'examples/web-app/berth.config.ts';
const NEXT = 'test/platforms/next-release.ts';
const berth = useBerth({ platform: PLATFORM });
const kubeconfigs = { reviewer: '', nobody: '' };

beforeAll(async () => {
  for (const name of Object.keys(kubeconfigs)) {
    await berth.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'default' } });
    kubeconfigs[name] = berth.cluster.writeKubeconfig(await berth.cluster.tokenFor('default', name));
  }
  await berth.cluster.kubectl([
    'create',
    'clusterrolebinding',
    'ci',
    '--clusterrole',
    'berth:reviewer',
    '--serviceaccount',
    'default:reviewer',
  ]);
  await berth.allowed({ serviceAccount: 'default/reviewer' }, undefined, 'list teams.berth.dev');
});

/** Runs as the shipped read-only role, unless `args` name another kubeconfig. */
const plan = (objects, ...args) =>
  cli(['plan', '--platform', PLATFORM, '--kubeconfig', kubeconfigs.reviewer, ...(objects ? ['-'] : []), ...args], {
    input: objects && toYaml(objects),
  });

const KINDS = ['ResourceQuota', 'LimitRange', 'NetworkPolicy', 'Deployment', 'Service', 'Secret'];
const idOf = ({ kind, metadata }) => `${metadata.namespace ?? metadata.name} ${kind}/${metadata.name}`;

/** What the server holds of Berth's, read with no help from the plan's own code. */
async function stored() {
  const ours = async (kind) =>
    (await berth.list(kind))
      .filter(({ metadata }) => metadata.annotations?.['berth.dev/owner'] && !metadata.deletionTimestamp)
      .map((object) => ({ ...object, kind }));
  const objects = new Map();
  for (const namespace of await ours('Namespace')) {
    const { state, deletionPolicy, expiresAt } = readRecord(namespace);
    objects.set(idOf(namespace), [namespace.metadata.labels, state, deletionPolicy, expiresAt]);
  }
  for (const child of (await Promise.all(KINDS.map(ours))).flat()) objects.set(idOf(child), [child.spec, child.data]);
  const grants = (await ours('RoleBinding')).flatMap(({ metadata, roleRef, subjects = [] }) =>
    subjects.map(
      (subject) => `${metadata.namespace} ${subjectKey(fromRbacSubject(subject))} ${roleRef.name.split(/[:-]/).at(-1)}`,
    ),
  );
  const stalled = (
    await Promise.all(
      ['Environment', 'WebApp'].map(async (kind) => (await berth.list(kind)).map((request) => ({ ...request, kind }))),
    )
  )
    .flat()
    .flatMap(({ kind, metadata, status }) =>
      (status.conditions ?? [])
        .filter(({ type }) => type === 'Stalled')
        .map(({ message }) => `${kind} ${metadata.namespace}/${metadata.name} ${message}`),
    );
  return { objects, grants, stalled };
}

function happened(before, after) {
  const only = ([...some], [...others]) => some.filter((item) => !others.includes(item));
  const gone = only(before.objects.keys(), after.objects.keys());
  const wentWithNamespace = (id) =>
    !id.includes(' Namespace/') && gone.includes(idOf({ kind: 'Namespace', metadata: { name: id.split(' ')[0] } }));
  const changed = [...after.objects].filter(
    ([id, body]) => before.objects.has(id) && !isDeepStrictEqual(before.objects.get(id), body),
  );
  return [
    ...only(before.grants, after.grants).map((grant) => `loses ${grant}`),
    ...only(after.grants, before.grants).map((grant) => `gains ${grant}`),
    ...gone.filter((id) => !wentWithNamespace(id)).map((id) => `delete ${id}`),
    ...only(after.objects.keys(), before.objects.keys()).map((id) => `create ${id}`),
    ...changed.map(([id]) => `update ${id}`),
    ...only(after.stalled, before.stalled).map((denial) => `denial ${denial}`),
  ].sort();
}

function promised({ access, deletions, objects, verdicts }) {
  return [
    ...access.map(({ change, namespace, subject, role }) => `${change} ${namespace} ${subjectKey(subject)} ${role}`),
    ...deletions.map(({ namespace, kind, name }) => `delete ${namespace} ${kind}/${name}`),
    ...objects.map(({ change, namespace, kind, name }) => `${change} ${namespace} ${kind}/${name}`),
    ...verdicts.map(({ owner, message }) => `denial ${owner} ${message}`),
  ].sort();
}

async function applyAll(objects) {
  for (const object of objects ?? []) await eventually(() => berth.apply(object, 'gitops', true));
}

/** Plans, makes the change, and expects the controller to do just what the plan said. The administrator may list Secrets. */
async function expectAsPlanned(objects, { args = [], act = () => applyAll(objects) } = {}) {
  await berth.settled();
  const before = await stored();
  const { stdout, stderr, code } = await plan(objects, '-o', 'json', '--kubeconfig', berth.cluster.kubeconfig, ...args);
  expect([code, stderr]).toEqual([0, '']);
  const planned = JSON.parse(stdout);
  await act();
  await eventually(
    async () => {
      await berth.settled();
      expect(happened(before, await stored())).toEqual(promised(planned));
    },
    { timeout: 40_000 },
  );
  return { ...planned, lines: promised(planned) };
}

const team = (name, spec = {}) => manifest('Team', name, { members: ANYONE, ...spec });
const env = (id, spec = {}) => manifest('Environment', id.split('/')[1], spec, id.split('/')[0]);
const app = (id, spec) => ({ ...env(id, { environment: 'dev', image: 'shop:1', ...spec }), kind: 'WebApp' });
const ann = (role) => ({ user: 'ann', role });
const bob = { user: 'bob', role: 'viewer' };

async function given(...objects) {
  await applyAll(objects);
  for (const { kind, metadata } of objects)
    await berth.ready(kind, [metadata.namespace, metadata.name].filter(Boolean).join('/'));
}

describe('what plan says is what the controller then does', () => {
  test('for a new team, environment and dependent; and afterwards there is nothing to plan', async () => {
    const files = [
      team('new', { owners: [{ user: 'lead' }] }),
      app('new/shop'),
      env('new/dev', { access: [ann('developer')] }),
    ];
    const { lines } = await expectAsPlanned(files);
    expect(lines).toEqual(
      expect.arrayContaining([
        'gains new user:lead owner',
        'gains new-dev user:ann developer',
        'create new-dev Deployment/shop',
      ]),
    );
    expect((await plan(files)).stdout).toMatch(/^Planned 2 requests: no changes\./);
  });

  test('for edits of access, size, network and a dependent', async () => {
    const network = { allowFrom: [{ environment: 'ops/metrics', ports: [9090] }] };
    await given(
      team('edit'),
      env('edit/dev', { application: 'a', access: [ann('developer'), bob], network }),
      app('edit/shop'),
    );
    const planned = await expectAsPlanned([
      env('edit/dev', { size: 'medium', access: [ann('viewer')] }),
      app('edit/shop', { image: 'shop:2', sessionKeyVersion: 2 }),
    ]);

    expect(planned.access.map(({ change, subject, cause }) => [change, subject.user, cause])).toEqual([
      ['loses', 'ann', 'RoleLowered'],
      ['loses', 'bob', 'RemovedFromRequest'],
      ['gains', 'ann', undefined],
    ]);
    expect(planned.network).toMatchObject([
      { change: 'closes', direction: 'Ingress', peer: 'environment ops/metrics', ports: ['9090/TCP'] },
    ]);
    expect(planned.objects.flatMap(({ fields }) => fields)).toEqual(
      expect.arrayContaining([
        { path: 'spec.hard[requests.cpu]', before: '2', after: '8' },
        { path: 'metadata.labels[app.kubernetes.io/part-of]', before: 'a' },
        { path: 'spec.template.spec.containers[0].image', before: 'shop:1', after: 'shop:2' },
        { path: 'data', hidden: true },
      ]),
    );
    const { data } = await berth.get('Secret', 'edit-dev/shop-session');
    const { stdout } = await plan(
      [app('edit/shop', { sessionKeyVersion: 3 })],
      '--kubeconfig',
      berth.cluster.kubeconfig,
    );
    expect(stdout).toContain('Secret/shop-session');
    for (const secret of [data.SESSION_KEY, atob(data.SESSION_KEY)]) expect(stdout).not.toContain(secret);
  });

  test('for a refused edit, which only loses access', async () => {
    await given(team('refused'), env('refused/live', { tier: 'production', access: [bob] }));
    const { lines } = await expectAsPlanned([
      env('refused/live', { tier: 'staging', size: 'large', access: [ann('viewer')] }),
    ]);
    expect(lines).toEqual([expect.stringContaining('tier-downgrade'), 'loses refused-live user:bob viewer']);
  });

  test('for a Team, a Lockout and an exception, which reach requests that are not in the files', async () => {
    const access = [
      { user: 'leaver', role: 'viewer' },
      { group: 'moved', role: 'viewer' },
    ];
    await given(team('reach'), env('reach/dev', { access }));
    await applyAll([env('reach/live', { tier: 'production', access: [ann('developer')] })]);
    const { lines } = await expectAsPlanned([
      team('reach', { members: [{ user: '*' }] }),
      manifest('Lockout', 'leaver', { subject: { user: 'leaver' } }),
      manifest('PolicyException', 'reach', {
        rule: 'production-write-access',
        team: 'reach',
        reason: 'Incident',
        until: '2099-01-01T00:00:00Z',
      }),
    ]);
    expect(lines.filter((line) => !line.startsWith('denial'))).toEqual([
      'gains reach-live user:ann developer',
      'loses reach-dev group:moved viewer',
      'loses reach-dev user:leaver viewer',
    ]);
  });

  test('for a budget that one request frees and a waiting one takes', async () => {
    await given(team('budget', { budget: { cpu: 8 } }), env('budget/z', { size: 'medium' }));
    await applyAll([env('budget/a')]);
    await berth.reason('Environment', 'budget/a', 'PolicyDenied');
    expect((await expectAsPlanned([env('budget/z')])).lines).toContain('create budget-a Namespace/budget-a');
  });

  test('for an expiry and for pruned requests, by their deletion policies', async () => {
    const doomed = { deletionPolicy: 'Delete', access: [bob] };
    await given(
      team('end'),
      env('end/dev', { access: [bob] }),
      app('end/shop'),
      env('end/deleted', doomed),
      env('end/expired', doomed),
    );
    const files = [env('end/expired', { ...doomed, expiresAt: '2001-01-01T00:00:00Z' })];
    const act = async () => {
      await applyAll(files);
      await berth.remove('WebApp', 'end/shop');
      for (const id of ['end/dev', 'end/deleted']) await berth.remove('Environment', id);
    };
    const { lines } = await expectAsPlanned(files, { args: ['--prune'], act });
    expect(lines.filter((line) => line.startsWith('delete'))).toEqual([
      'delete end-deleted Namespace/end-deleted',
      'delete end-dev Deployment/shop',
      'delete end-dev Service/shop',
      'delete end-expired Namespace/end-expired',
    ]);
  });
});

describe('the command', () => {
  beforeAll(() =>
    given(team('cli'), env('cli/dev', { access: [bob], network: { allowTo: [{ cidr: '203.0.113.0/24' }] } })),
  );

  test('tells access first, then the network, deletions and objects, with read rights alone', async () => {
    const { stdout, code } = await plan([env('cli/dev', { application: 'shop' })]);
    expect(stdout).toMatch(
      /^Access\n {2}Environment cli\/dev\n- +user bob loses viewer.*\n\nNetwork\n.*\n- +closes to 203\.0\.113\.0\/24 on all ports\n\nDeleted\n.*\n- +NetworkPolicy\/berth-peers\n\nObjects\n/,
    );
    expect(stdout).toContain('Not compared, since you may not list them: v1/Secret');
    expect(code).toBe(0);
  });

  test.each([
    ['access-loss', 1],
    ['deletion', 1],
    ['denial', 0],
  ])('with --fail-on %s exits with %i for an edit that removes a grant and a policy', async (failure, exitCode) => {
    expect((await plan([env('cli/dev')], '--fail-on', failure)).code).toBe(exitCode);
  });

  test('fails on a denial if asked to, and writes a comment', async () => {
    const { code, stdout } = await plan(
      [env('cli/new', { tier: 'preview' })],
      '--fail-on',
      'deletion,denial',
      '-o',
      'markdown',
    );
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/```diff\n[\s\S]*! +PolicyDenied: preview-cleanup.*\n```\n$/),
    ]);
  });

  test.each([
    [{ namespace: 'other' }, 'spec.namespace cannot be changed'],
    [{ acess: [] }, 'Did you mean "access"?'],
  ])('plans no change and no pruning for %j, which the server would refuse', async (spec, message) => {
    const { code, stdout, stderr } = await plan([env('cli/dev', spec)], '--prune');
    expect([code, stderr, stdout]).toEqual([
      1,
      expect.stringContaining(message),
      expect.stringMatching(/no changes\.\nLeft out/),
    ]);
  });

  test("tells when a grant's end is put off, taken away or brought forward", async () => {
    const ending = (until) => [env('cli/timed', { access: [{ ...bob, until }] })];
    await given(...ending('2098-01-01T00:00:00Z'));
    const told = async (until) => (await plan(ending(until))).stdout;
    expect(await told(undefined)).toMatch(
      /\+ +user bob keeps viewer with no end, rather than until 2098.*1 grant extended/s,
    );
    expect(await told('2099-01-01T00:00:00Z')).toContain('1 grant extended');
    expect(await told('2097-01-01T00:00:00Z')).toContain('1 grant shortened');
    expect(await told('2098-01-01T01:00:00+01:00')).toContain('no changes');
  });

  test('judges an edit to the labels alone', async () => {
    const source = `import { definePlatform, defineRule } from 'berth';
      import defaults from 'berth/platform';
      const request = ({ request }) => request.metadata.labels?.frozen && { message: 'It is frozen.', remedy: 'Thaw it.' };
      export default definePlatform({ extends: defaults, rules: [defineRule({ name: 'thawed', description: '', request })] });`;
    const platform = join(temporaryFolder({ 'berth.config.ts': source }), 'berth.config.ts');
    const plain = env('cli/labelled');
    await given(plain);
    const labelled = { ...plain, metadata: { ...plain.metadata, labels: { frozen: 'yes' } } };
    expect((await plan([labelled], '--platform', platform)).stdout).toContain('It is frozen.');
  });

  test.each(['a.b', 'berth-system'])('and check both refuse the Team %s, as the controller does', async (name) => {
    const files = [team(name, { owners: [{ user: 'lead' }] })];
    const { access, objects, verdicts } = JSON.parse((await plan(files, '-o', 'json')).stdout);
    expect([access, objects, verdicts.length]).toEqual([[], [], 1]);
    const checked = await cli(['check', '-'], { input: toYaml(files) });
    expect([checked.code, checked.stdout]).toEqual([1, expect.stringContaining(verdicts[0].message)]);
    await applyAll(files);
    await berth.reason('Team', name, verdicts[0].reason, verdicts[0].message);
    await berth.remove('Team', name);
  });

  test('names the role to ask for', async () => {
    const { code, stderr } = await plan(undefined, '--kubeconfig', kubeconfigs.nobody);
    expect([code, stderr]).toEqual([2, expect.stringContaining('berth:reviewer')]);
  });
});

test('adopting a namespace that had no policy closes it to everyone', () => {
  const closed = { spec: { podSelector: {}, policyTypes: ['Ingress'] } };
  expect(networkChanges([], [closed], true)).toEqual([
    { change: 'closes', direction: 'Ingress', peer: 'anywhere', ports: ['all ports'] },
  ]);
});

test('with no paths, a platform change is previewed over the whole fleet, equal changes once, and then happens so', async () => {
  await given(team('fleet'), ...['a', 'b', 'c', 'd', 'e'].map((name) => env(`fleet/${name}`)));
  expect((await plan(undefined, '--fail-on', 'access-loss,deletion,denial')).code).toBe(0);
  const { stdout } = await plan(undefined, '--platform', NEXT, '-n', 'fleet');
  expect(stdout).toContain(
    'Environment fleet/a, Environment fleet/b, Environment fleet/c and 2 more\n+   group sre gains viewer\n',
  );
  expect(stdout.match(/spec\.hard\.pods: "20" -> "30"/g)).toHaveLength(1);

  const act = async () => {
    await berth.install(NEXT);
    await berth.restart();
  };
  await expectAsPlanned(undefined, { args: ['--platform', NEXT], act });
});
