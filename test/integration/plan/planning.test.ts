import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { REASONS } from '../../../apis/reasons.ts';
import { readRecord } from '../../../apis/record.ts';
import { fromRbacSubject, subjectKey } from '../../../apis/subject.ts';
import { toYaml } from '../../../output/yaml.ts';
import { ANYONE } from '../../support/admin.ts';
import { useBerth } from '../../support/berth.ts';
import { pathsIn } from '../../support/network.ts';
import { manifest } from '../../support/offline.ts';
import { berth as cli, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const PLATFORM = 'test/platforms/observing.ts';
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

const KINDS = [
  'ResourceQuota',
  'LimitRange',
  'NetworkPolicy',
  'Deployment',
  'Service',
  'Secret',
  'ConfigMap',
  'Lease',
  'IngressClass',
];
const idOf = ({ kind, metadata }) => `${metadata.namespace ?? metadata.name} ${kind}/${metadata.name}`;

/** What the server holds of Berth's, read with no help from the plan's own code. */
async function stored() {
  const terminating = (await berth.list('Namespace')).filter(({ metadata }) => metadata.deletionTimestamp);
  const ours = async (kind) =>
    (await berth.list(kind))
      .filter(({ metadata }) => !terminating.some((namespace) => namespace.metadata.name === metadata.namespace))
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
      ['Environment', 'WebApp', 'Beacon'].map(async (kind) =>
        (await berth.list(kind)).map((request) => ({ ...request, kind })),
      ),
    )
  )
    .flat()
    .flatMap(({ kind, metadata, status }) =>
      (status.conditions ?? [])
        .filter(({ type, reason }) => type === 'Stalled' && REASONS[reason][0] !== 'grace')
        .map(({ message }) => `${kind} ${metadata.namespace}/${metadata.name} ${message}`),
    );
  const policies = Map.groupBy(await ours('NetworkPolicy'), ({ metadata }) => metadata.namespace);
  const paths = [...policies].flatMap(([namespace, own]) => pathsIn(own).map((path) => `${namespace} ${path}`));
  return { objects, grants, stalled, paths };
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
    ...only(before.paths, after.paths).map((path) => `closes ${path}`),
    ...only(after.paths, before.paths).map((path) => `opens ${path}`),
    ...only(after.stalled, before.stalled).map((denial) => `denial ${denial}`),
  ].sort();
}

function promised({ access, network, deletions, objects, verdicts, containment }) {
  // As `pathsIn` writes them.
  const paths = network.flatMap(({ change, namespace, direction, peer, ports }) => {
    const name = peer
      .replace(/^namespace /, '')
      .replace(/ except .*/, '-in-part')
      .replace(/^environment (.*)\/(.*)/, '$2/$1');
    return ports.map(
      (port) => `${change} ${namespace} ${direction === 'Egress' ? 'to' : 'from'} ${name} ${/^\w+/.exec(port)}`,
    );
  });
  const goes = (name) => deletions.some((each) => each.kind === 'Namespace' && each.name === name);
  const deleted = deletions.filter(
    ({ kind, namespace, elsewhere }) => kind === 'Namespace' || elsewhere || !goes(namespace),
  );
  const named = ({ namespace, elsewhere = namespace, kind, name }) =>
    `${elsewhere === 'the cluster' ? name : elsewhere} ${kind}/${name}`;
  return [
    ...access.map(({ change, namespace, subject, role }) => `${change} ${namespace} ${subjectKey(subject)} ${role}`),
    ...paths.filter((path) => !/ (53|5353)$/.test(path)),
    ...deleted.map((deletion) => `delete ${named(deletion)}`),
    ...objects.map((object) => `${object.change} ${named(object)}`),
    ...containment
      .filter(({ change }) => change === 'rotate')
      .map(({ namespace, object }) => `update ${namespace} ${object}`),
    ...verdicts
      .filter(({ severity }) => severity === 'denial')
      .map(({ owner, message }) => `denial ${owner} ${message}`),
  ].sort();
}

async function applyAll(objects) {
  for (const object of objects ?? []) await eventually(() => berth.apply(object, 'gitops', true));
}

/** Plans, makes the change, and expects the controller to do just what the plan said. The administrator may list Secrets. */
async function expectAsPlanned(objects, { args = [], act = () => applyAll(objects), denials = true } = {}) {
  await berth.settled();
  const before = await stored();
  const { stdout, stderr, code } = await plan(objects, '-o', 'json', '--kubeconfig', berth.cluster.kubeconfig, ...args);
  expect([code, stderr]).toEqual([0, '']);
  const planned = JSON.parse(stdout);
  await act();
  await eventually(
    async () => {
      await berth.settled();
      const compared = (lines) => lines.filter((line) => denials || !line.startsWith('denial'));
      expect(compared(happened(before, await stored()))).toEqual(compared(promised(planned)));
    },
    { timeout: 40_000 },
  );
  return { ...planned, lines: promised(planned) };
}

const team = (name, spec = {}) => manifest('Team', name, { members: ANYONE, ...spec });
const env = (id, spec = {}) => manifest('Environment', id.split('/')[1], spec, id.split('/')[0]);
const app = (id, spec) => ({ ...env(id, { environment: 'dev', image: 'shop:1', ...spec }), kind: 'WebApp' });
const beacon = (id, spec) => ({
  ...env(id, { environment: 'dev', ...spec }),
  apiVersion: 'platform.example.com/v1',
  kind: 'Beacon',
});
const ann = (role) => ({ user: 'ann', role });
const bob = { user: 'bob', role: 'viewer' };

async function given(...objects) {
  await applyAll(objects);
  for (const { kind, metadata } of objects) await berth.ready(kind, nameOf({ metadata }));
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

  test('for what follows from an observed object, and what lies elsewhere', async () => {
    await given(team('seen'), env('seen/dev'));
    const created = await expectAsPlanned([beacon('seen/light')]);
    expect(created.lines).toEqual(
      expect.arrayContaining(['create seen-dev ConfigMap/light', 'create seen-light IngressClass/seen-light']),
    );
    expect(created.verdicts).toMatchObject([
      { reason: 'Unforeseen', message: expect.stringContaining('Service/light') },
    ]);
    expect((await expectAsPlanned([beacon('seen/light', { port: 81 })])).lines).toContain(
      'update default Lease/seen-light',
    );
    expect((await plan([beacon('seen/light', { port: 81, shared: false })])).stdout).toMatch(
      /- +Lease\/seen-light in kube-public/,
    );
    expect((await plan([beacon('seen/light', { restless: true })])).stdout).toContain('never settles');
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

/** Plans to delete some objects and to apply others, and then does so. A missing Team stalls only after a minute. */
function expectDeletedAsPlanned(deleted, applied = []) {
  const args = deleted.length > 0 ? ['--delete', temporaryFolder({ 'deleted.yaml': toYaml(deleted) })] : [];
  const act = () =>
    Promise.all([applyAll(applied), ...deleted.map((object) => berth.remove(object.kind, nameOf(object)))]);
  return expectAsPlanned(applied.length > 0 ? applied : undefined, { args, act, denials: false });
}

const nameOf = ({ metadata }) => [metadata.namespace, metadata.name].filter(Boolean).join('/');
const waiver = (name, rule) =>
  manifest('PolicyException', `${name}-${rule}`, { rule, team: name, reason: 'A test', until: '2099-01-01T00:00:00Z' });

describe('plan --delete', () => {
  test('says who loses which role, which paths close and which data stays, for each kind', async () => {
    const live = env('del/live', {
      tier: 'production',
      deletionPolicy: 'Delete',
      access: [bob, { user: 'out', role: 'viewer' }],
      network: { allowTo: [{ cidr: '0.0.0.0/0' }] },
    });
    const [owners, lockout] = [
      team('del', { owners: [{ user: 'lead' }] }),
      manifest('Lockout', 'out', { subject: { user: 'out' } }),
    ];
    const exceptions = [waiver('del', 'production-network'), waiver('del', 'production-retention')];
    await given(owners, lockout, ...exceptions, live, env('del/dev', { access: [bob] }));
    const deleting = async (...objects) =>
      (await expectDeletedAsPlanned(objects)).lines.filter((line) => !/^(denial|update)/.test(line));

    expect(await deleting(lockout)).toEqual(['gains del-live user:out viewer']);
    expect(await deleting(...exceptions)).toEqual(['closes del-live to 0.0.0.0/0 all']);
    const { verdicts, deletions } = await expectDeletedAsPlanned([live]);
    expect([deletions, verdicts]).toMatchObject([
      [],
      [{ reason: 'Retained', message: expect.stringContaining('production-retention') }],
    ]);
    expect(await deleting(owners)).toEqual(['loses del user:lead owner', 'loses del-dev user:bob viewer']);
  });

  test('counts data as deleted if only the order of the deletions would save it', async () => {
    const objects = [team('race'), env('race/dev', { deletionPolicy: 'Delete' })];
    await given(...objects);
    const { code, stdout } = await plan(
      undefined,
      '--delete',
      temporaryFolder({ 'a.yaml': toYaml(objects) }),
      '--fail-on',
      'deletion',
    );
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/the namespace, and everything in it.*depending on the order/s),
    ]);
  });

  test('refuses a file whose object is not in the cluster', async () => {
    const { code, stderr } = await plan(
      undefined,
      '--delete',
      temporaryFolder({ 'a.yaml': toYaml([env('del/never')]) }),
    );
    expect([code, stderr]).toEqual([2, expect.stringContaining('Environment del/never, which is not in the cluster')]);
  });
});

// Other changes: BERTH_SEEDS=7 npx vitest run planning -t random
const SEED = Number.parseInt(process.env.BERTH_SEEDS ?? '1', 10);

test(`random changes do to grants, paths, objects and data just what their plan said (seed ${SEED})`, async () => {
  const [TEAMS, ROUNDS] = [Array.from({ length: 10 }, (_, index) => `random${index}`), 6];
  const one = (...values) => fc.constantFrom(...values);
  const rarely = (value) => one(value, undefined, undefined, undefined, undefined);
  const peers = fc.subarray([
    { namespace: 'db', ports: [5432] },
    { namespace: 'db', ports: [5433] },
    { environment: 'ops/logs' },
    { cidr: '0.0.0.0/0' },
  ]);
  const people = (name) => ['ann', 'ben'].map((who) => ({ user: `${who}-of-${name}` }));
  const specOf = (name, tier) =>
    fc.record({
      tier: fc.constant(tier),
      size: one('small', 'small', 'medium', 'large'),
      application: rarely('shop'),
      deletionPolicy: one('Retain', 'Delete'),
      expiresAt: rarely('2001-01-01T00:00:00Z'),
      access: fc
        .tuple(fc.subarray(people(name)), one('viewer', 'developer'))
        .map(([some, role]) => some.map((who) => ({ ...who, role }))),
      network: fc.record({ allowTo: peers, allowFrom: peers }),
    });
  const objectOf = (name) =>
    fc.oneof(
      { weight: 3, arbitrary: specOf(name, 'development').map((spec) => env(`${name}/dev`, spec)) },
      { weight: 3, arbitrary: specOf(name, 'production').map((spec) => env(`${name}/live`, spec)) },
      one('shop:1', 'shop:2').map((image) => app(`${name}/shop`, { image })),
      {
        weight: 3,
        arbitrary: fc
          .record({ port: one(80, 81), shared: one(true, false), deletionPolicy: one('Retain', 'Delete') })
          .map((spec) => beacon(`${name}/light`, spec)),
      },
      fc.subarray(people(name)).map((members) => team(name, { members, owners: members, budget: { cpu: 17 } })),
      {
        weight: 2,
        arbitrary: one('production-network', 'production-retention', 'production-write-access').map((rule) =>
          waiver(name, rule),
        ),
      },
      one(...people(name)).map((subject) => manifest('Lockout', subject.user, { subject })),
    );
  const start = (name) => {
    const spec = {
      deletionPolicy: 'Delete',
      access: people(name).map((who) => ({ ...who, role: 'viewer' })),
      network: { allowTo: [{ cidr: '0.0.0.0/0' }, { namespace: 'db' }] },
    };
    return [
      team(name, { budget: { cpu: 17 } }),
      waiver(name, 'production-network'),
      waiver(name, 'production-retention'),
      env(`${name}/dev`, spec),
      env(`${name}/live`, { ...spec, tier: 'production' }),
      app(`${name}/shop`),
      beacon(`${name}/light`),
    ];
  };
  await given(...TEAMS.flatMap(start));

  // One change for each team in a round: the order of two within a team would be the cluster's to choose.
  const change = (name) => fc.record({ object: objectOf(name), deletes: one(false, false, true) });
  const seen = new Set();
  for (const changes of await fc.sample(fc.tuple(...TEAMS.map(change)), {
    seed: SEED,
    numRuns: ROUNDS,
    unbiased: true,
  })) {
    const [deleted, applied] = [[], []];
    for (const { object, deletes } of changes)
      (deletes && (await berth.get(object.kind, nameOf(object))) ? deleted : applied).push(object);
    const { lines } = await expectDeletedAsPlanned(deleted, applied);
    for (const object of deleted) await berth.gone(object.kind, nameOf(object));
    await eventually(async () => (await berth.list('Namespace')).every(({ metadata }) => !metadata.deletionTimestamp));
    for (const line of lines) seen.add(line.split(' ')[0]);
  }
  expect([...seen].sort()).toEqual(['closes', 'create', 'delete', 'denial', 'gains', 'loses', 'opens', 'update']);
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
    expect(stdout).toContain('Not compared, since you may not list them: apps/v1/Deployment, v1/Secret');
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

describe('a new version of a kind', () => {
  /** A platform with a kind Cache, whose one field has this name and whose ConfigMap has this readiness check. */
  function platformWith(field, check = '() => true') {
    const source = `import { defineApi, defineComposition, definePlatform, fields, readiness } from 'berth';
      import defaults from 'berth/platform';
      import { k8s } from 'cdk8s-plus-28';
      const properties = { environment: fields.environment, ${field}: { type: 'string', default: 'small' } };
      const api = defineApi({ kind: 'Cache', description: 'A cache.', spec: { type: 'object', properties } });
      const render = (chart, { name, spec }) =>
        readiness(new k8s.KubeConfigMap(chart, 'map', { metadata: { name }, data: { size: spec.${field} } }), { check: ${check} });
      export default definePlatform({ extends: defaults, compositions: [defineComposition(api, { creates: ['v1/ConfigMap'], render })] });`;
    return join(temporaryFolder({ 'berth.config.ts': source }), 'berth.config.ts');
  }
  const planOf = async (platform, ...args) => {
    const { code, stdout } = await plan(undefined, '--platform', platform, '-n', 'schema', '-o', 'json', ...args);
    return { code, ...JSON.parse(stdout) };
  };
  async function deliver(platform) {
    await berth.killControllers();
    await berth.install(platform);
    await berth.restart();
  }

  test('with a changed readiness check is planned as a denial, and one that throws is blamed on the check', async () => {
    await deliver(platformWith('memory'));
    await given(team('schema'), env('schema/dev'), {
      ...env('schema/cache', { environment: 'dev', memory: 'large' }),
      kind: 'Cache',
    });
    expect((await planOf(platformWith('memory', '() => false'))).verdicts).toMatchObject([
      { severity: 'denial', reason: 'Progressing' },
    ]);
    expect((await planOf(platformWith('memory', '(live) => live.status.ready'))).verdicts).toMatchObject([
      { reason: 'CompositionFailed', message: expect.stringContaining('The readiness check of ConfigMap/cache') },
    ]);
  });

  test('with a renamed field is planned as the server will serve it: the value is lost, and the default takes its place', async () => {
    const renamed = platformWith('capacity');
    expect(await planOf(renamed, '--fail-on', 'deletion')).toMatchObject({
      code: 1,
      verdicts: [],
      deletions: [{ kind: 'field', name: 'spec.memory' }],
      objects: [
        {
          kind: 'Cache',
          fields: [
            { path: 'spec.memory', before: 'large' },
            { path: 'spec.capacity', after: 'small' },
          ],
        },
        { kind: 'ConfigMap', fields: [{ path: 'data.size', before: 'large', after: 'small' }] },
      ],
    });
    await deliver(renamed);
    await eventually(async () => (await berth.get('ConfigMap', 'schema-dev/cache')).data.size === 'small');
    expect((await berth.get('Cache', 'schema/cache')).spec).toEqual({ environment: 'dev', capacity: 'small' });
  });
});
