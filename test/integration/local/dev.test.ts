import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startDev } from '../../support/dev.ts';
import { berth, ROOT, run, temporaryFolder, writeFiles } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const requestPath = (team, plural, name) => `/apis/berth.dev/v1alpha1/namespaces/${team}/${plural}/${name}`;
const environment = (name, spec = '{}', team = 'payments') =>
  `apiVersion: berth.dev/v1alpha1\nkind: Environment\nmetadata: {name: ${name}, namespace: ${team}}\nspec: ${spec}\n`;
const TEAM = readFileSync(join(ROOT, 'examples/requests/team.yaml'));

describe('a running berth dev', () => {
  const folder = mkdtempSync(join(tmpdir(), 'berth-test-'));
  let dev: Awaited<ReturnType<typeof startDev>>;
  const save = (files) => writeFiles(folder, files);
  const edit = (file, from, to) => save({ [file]: readFileSync(join(folder, file), 'utf8').replace(from, to) });
  const get = async (path) => (await dev.request('GET', path)).body;
  const printed = (text) => eventually(() => expect(dev.stdout).toMatch(text));

  beforeAll(async () => {
    cpSync(join(ROOT, 'examples/starter'), folder, { recursive: true });
    cpSync(join(ROOT, 'examples/requests'), join(folder, 'shipped'), { recursive: true });
    // An install that was printed earlier must not hold the CRDs back when the platform changes below.
    save({ 'install.yaml': (await berth(['manifests'], { cwd: folder })).stdout });
    dev = await startDev(['.'], { cwd: folder });
  });
  afterAll(() => {
    dev?.child.kill('SIGKILL');
    rmSync(folder, { recursive: true });
  });

  test('takes the examples to Ready, and a granted group can deploy there and nowhere else', async () => {
    await printed('Environment payments/checkout-dev: Ready. Namespace payments-checkout-dev');
    await printed('Environment storefront/web: Ready');
    await printed('Task analytics/report: Ready');

    const allowed = [];
    for (const namespace of ['', ...(await get('/api/v1/namespaces')).items.map(({ metadata }) => metadata.name)]) {
      const resourceAttributes = { namespace, verb: 'create', group: 'apps', resource: 'deployments' };
      const spec = { user: 'ada', groups: ['payments-devs'], resourceAttributes };
      const { body } = await dev.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
      if (body.status.allowed) allowed.push(namespace);
    }
    expect(allowed).toEqual(['payments-checkout-dev']);
  });

  test('runs the controller as the shipped ServiceAccount', async () => {
    const reviews = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    const { body } = await dev.request('POST', reviews, {}, dev.controllerToken());
    expect(body.status.userInfo.username).toBe('system:serviceaccount:berth-system:berth');
  });

  test('applies a new file and its edits, keeps a moved one, and prunes a removed one', async () => {
    const path = requestPath('payments', 'environments', 'extra');
    save({ 'new/extra.yaml': environment('extra') });
    await printed('payments/extra: Ready');
    const { uid } = (await get(path)).metadata;

    renameSync(join(folder, 'new/extra.yaml'), join(folder, 'moved.yaml'));
    save({ 'moved.yaml': environment('extra', '{size: medium}') });
    await eventually(async () =>
      expect(await get(path)).toMatchObject({ metadata: { uid }, spec: { size: 'medium' } }),
    );

    rmSync(join(folder, 'moved.yaml'));
    await printed('Environment payments/extra: Gone');
    expect((await get(path)).code).toBe(404);
  });

  test('names a broken file, prunes nothing meanwhile, and still applies the others', async () => {
    save({ 'fragile.yaml': environment('fragile') });
    await printed('payments/fragile: Ready');

    save({ 'fragile.yaml': environment('fragile', '[unclosed'), 'sound.yaml': environment('sound') });
    await printed(/fragile\.yaml:\d+:\d+: error/);
    await printed('payments/sound: Ready');
    expect((await get(requestPath('payments', 'environments', 'fragile'))).metadata.deletionTimestamp).toBeUndefined();

    rmSync(join(folder, 'fragile.yaml'));
    await printed('payments/fragile: Gone');
  });

  test('takes back an edit that was made behind the files', async () => {
    const path = requestPath('payments', 'environments', 'checkout-dev');
    expect((await dev.request('PATCH', path, { spec: { size: 'large' } })).status).toBe(200);
    await eventually(async () => expect((await get(path)).spec.size).toBe('small'));
  });

  test('keeps the last platform while its code is broken, and reloads once it is fixed', async () => {
    edit('compositions/task.ts', 'const SCHEDULES', "import { nightly } from './nightly.js';\nconst SCHEDULES");
    edit('compositions/task.ts', 'Cron.daily()', 'nightly');
    await printed(/does not load.*\ncompositions\/task\.ts:\d+:\d+: Could not resolve/);
    save({ 'during.yaml': environment('during') });
    await printed('payments/during: Ready');

    save({
      'compositions/nightly.ts':
        "import { Cron } from 'cdk8s';\nexport const nightly = Cron.schedule({ minute: '0', hour: '3' });",
    });
    const job = '/apis/batch/v1/namespaces/analytics-dev/cronjobs/report';
    await eventually(async () => expect((await get(job)).spec.schedule).toBe('0 3 * * *'));
  });

  test('gives stored requests the default of a new field, and stalls one that a narrower schema refuses', async () => {
    const task = requestPath('analytics', 'tasks', 'report');
    edit('apis/task.ts', 'properties: {', "properties: {\n retries: { type: 'integer', default: 3 },");
    await eventually(async () => expect((await get(task)).spec.retries).toBe(3));

    edit('apis/task.ts', 'maxLength: 512', 'maxLength: 5');
    await printed('Task analytics/report: Stalled. InvalidRequest');
    expect((await get('/apis/batch/v1/namespaces/analytics-dev/cronjobs/report')).kind).toBe('CronJob');
  });

  test('leaves nothing behind after Ctrl-C', async () => {
    process.kill(-dev.child.pid, 'SIGINT');

    expect(await dev.finished).toMatchObject({ code: 0, stderr: '' });
    expect(dev.folders.filter(existsSync)).toEqual([]);
    await expect(get('/version')).rejects.toThrow('ECONNREFUSED');
  });
});

test.concurrent('nothing is left behind when berth dev is killed', async ({ onTestFinished }) => {
  const dev = await startDev([], { cwd: temporaryFolder({}, onTestFinished) });
  process.kill(-dev.child.pid, 'SIGKILL');

  await eventually(() => expect(dev.folders.filter(existsSync)).toEqual([]));
  await expect(dev.request('GET', '/version')).rejects.toThrow('ECONNREFUSED');
});

test.concurrent('when a server crashes, berth dev says which and cleans up', async ({ onTestFinished }) => {
  const dev = await startDev([], { cwd: temporaryFolder({}, onTestFinished) });
  onTestFinished(() => dev.child.kill('SIGKILL'));
  const { stdout } = await run('ps', ['-A', '-o', 'pid=,ppid=,args=']);
  const [, pid] = new RegExp(`^ *(\\d+) +${dev.child.pid} \\S*kube-apiserver`, 'm').exec(stdout);
  process.kill(Number(pid), 'SIGKILL');

  expect(await dev.finished).toMatchObject({ code: 2, stderr: expect.stringContaining('kube-apiserver stopped') });
  expect(dev.folders.filter(existsSync)).toEqual([]);
});

test.concurrent('--once fails, and says why for each request that is not Ready', async ({ onTestFinished }) => {
  const files = {
    'team.yaml': TEAM,
    'good.yaml': environment('good', '{access: null}'),
    'denied.yaml': environment('denied', '{access: [{group: strangers, role: viewer}]}'),
    'homeless.yaml': environment('homeless', '{}', 'nobody'),
    'misspelt.yaml': environment('misspelt', '{sise: small}'),
  };
  const { code, stdout } = await berth(['dev', '--once'], { cwd: temporaryFolder(files, onTestFinished) });

  expect(code).toBe(1);
  expect(stdout).toMatch(/payments\/good +Ready/);
  expect(stdout).toMatch(/payments\/denied +Stalled +PolicyDenied/);
  expect(stdout).toMatch(/nobody\/homeless +Not applied +There is no namespace nobody\. Add a Team/);
  expect(stdout).toMatch(/misspelt\.yaml:4:\d+: error: spec\.sise/);
});

test.concurrent('a platform with databases gets a PostgreSQL of its own', async () => {
  const { code, stdout } = await berth(['dev', '--once'], { cwd: join(ROOT, 'examples/postgres') });

  expect(stdout).toMatch(/^Database +\S+ +Ready/m);
  expect(code).toBe(0);
});

test.each([
  [['missing'], 'There is no folder "missing"'],
  [['--once'], 'Found no requests'],
  [['--kubeconfig', 'production'], 'starts a cluster of its own'],
  [['--binaries', '.'], 'lacks etcd'],
  [['--kubernetes-version', '1.20'], 'Choose one of 1.30'],
])('berth dev %j is refused before a cluster starts', async (args, message) => {
  const { code, stderr } = await berth(['dev', ...args], { cwd: temporaryFolder() });
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});
