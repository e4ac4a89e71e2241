import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { startTestCluster } from '../../support/cluster.ts';
import { ROOT, run, start, writeFiles } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const SLOW = 600_000;
const base = mkdtempSync(join(tmpdir(), 'berth-test-'));
const clone = join(base, 'clone');
const fromTarball = join(base, 'from-tarball');
const tarball = join(base, `berth-${manifest.version}.tgz`);
let firstStart: string;

/** Runs a line as a user would type it, with none of the checkout's programs on PATH, and gives its output. */
async function shell(cwd: string, line: string) {
  mkdirSync(cwd, { recursive: true });
  const env = {
    PATH: process.env.PATH.split(':')
      .filter((folder) => !folder.includes('node_modules/.bin'))
      .join(':'),
    NODE_PATH: '',
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    // npx must fail, and not ask the registry, if the package's bin is missing.
    npm_config_yes: 'false',
  };
  const { code, stdout, stderr } = await run('/bin/sh', ['-ec', line], { cwd, env });
  expect(code, `${line}\n${stdout}\n${stderr}`).toBe(0);
  return stdout;
}

beforeAll(async () => {
  // What a commit of the working tree would hold.
  const files = (await shell(ROOT, 'git ls-files -z --cached --others --exclude-standard')).split('\0');
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(clone, file));
  }
  const author = '-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false';
  await shell(clone, `git init -q && git add -A && git ${author} commit -qm snapshot`);
  firstStart = await shell(clone, 'npm start -- --once');
  await shell(clone, `npm pack --pack-destination "${base}"`);
  await shell(fromTarball, `npm install "${tarball}"`);
}, SLOW);

afterAll(() => rmSync(base, { recursive: true, force: true }), SLOW);

test('in a fresh clone, npm start takes the examples to Ready', () => {
  expect(firstStart).toMatch(/Environment +payments\/checkout-dev +Ready/);
  expect(firstStart).toContain('4 of 4 Ready.');
});

test.each(['dist/cli/main.js', 'scripts/install.js'])(
  'on an older Node.js, %s says so in one sentence',
  async (file) => {
    const older = 'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"24.1.0"})';
    expect(await run(process.execPath, ['--import', older, file])).toEqual({
      code: 2,
      stdout: '',
      stderr: 'Berth needs Node.js 26 or later, and this is 24.1.0.\n',
    });
  },
);

test('the tarball holds the build, the starter and the notices, and nothing else', async () => {
  const files = (await shell(base, `tar tzf "${tarball}"`)).trim().split('\n');
  const needed =
    /^package\/(dist\/.*\.(js|css|d\.ts)|examples\/starter\/.*|compositions\/yaml\.d\.ts|package\.json|README\.md|LICENSE|NOTICE)$/;

  expect(files.filter((file) => !needed.test(file))).toEqual([]);
  for (const target of Object.values(manifest.exports).flatMap((entry) => (entry.types ? Object.values(entry) : []))) {
    expect(files).toContain(join('package', target));
  }
});

test('installed from the tarball, the authoring guide works from its first step to its last', {
  timeout: SLOW,
}, async () => {
  const guide = readFileSync(join(ROOT, 'docs/authoring.md'), 'utf8');
  let output = '';
  for (const [, language, file, text] of guide.matchAll(/^```(\w+)(?: title="(.+)")?\n([\s\S]*?)^```$/gm)) {
    if (language === 'sh') output += await shell(fromTarball, text);
    else if (language !== 'diff') writeFiles(fromTarball, { [file]: text });
    else {
      const [before, after] = [/^\+.*\n/gm, /^-.*\n/gm].map((other) => text.replace(other, '').replace(/^[ +-]/gm, ''));
      writeFiles(fromTarball, { [file]: readFileSync(join(fromTarball, file), 'utf8').replace(before, after) });
    }
  }

  expect(output).toMatch(/Cache +analytics\/sessions +Ready/);
  expect(output).toMatch(/Task +analytics\/report +Ready/);
  expect(output).toMatch(/pass 4\b/);
  expect(output).toMatch(/pass 5\b/);
  expect(readFileSync(join(fromTarball, 'requests/cache.yaml'), 'utf8')).toContain(
    '  memoryMiB: 128 # Sessions are small.',
  );
  expect(readFileSync(join(fromTarball, 'generated/types.ts'), 'utf8')).toContain('eviction');
  expect(readFileSync(join(base, 'install.yaml'), 'utf8')).toContain('name: caches.berth.dev');
});

test("installed from the tarball, the company's example type-checks and becomes Ready", { timeout: SLOW }, async () => {
  const folder = join(fromTarball, '../company');
  cpSync(join(clone, 'examples/company'), folder, { recursive: true });
  const compilerOptions = { target: 'ESNext', module: 'Preserve', strict: true, noEmit: true, skipLibCheck: true };
  writeFiles(folder, { 'tsconfig.json': JSON.stringify({ compilerOptions }) });
  await shell(folder, `npm install "${tarball}"`);
  const output = await shell(folder, 'npx tsc; npx berth check requests; npx berth dev requests --once');
  expect(output).toMatch(/Microservice +payments\/ledger +Ready/);
  expect(output).toContain('4 of 4 Ready.');
});

test("installed from the tarball, a cluster's values are typed", { timeout: SLOW }, async () => {
  const guide = readFileSync(join(ROOT, 'docs/clusters.md'), 'utf8');
  const [, config] = /^```ts.*\n([\s\S]*?)^```$/m.exec(guide);
  const folder = join(fromTarball, 'clusters');
  const compilerOptions = { target: 'ESNext', module: 'Preserve', strict: true, noEmit: true, skipLibCheck: true };
  writeFiles(folder, { 'berth.config.ts': config, 'tsconfig.json': JSON.stringify({ compilerOptions }) });
  const output = await shell(
    folder,
    'npx berth generate --own --only types; npx tsc; npx berth manifests --cluster eu',
  );
  expect(output).toMatch(/berth.dev\/cluster: eu.*- "?--cluster"?\n +- eu/s);
});

test('installed from a Git URL, init, generate, check and dev all succeed', { timeout: SLOW }, async () => {
  const folder = join(base, 'from-git');
  await shell(folder, `npm install "git+file://${clone}"`);
  // The starter asks for TypeScript 7, beside which the type generator must still find its own.
  await shell(folder, 'npx berth init; npm install');
  const output = await shell(
    folder,
    'npx tsc -v; npx berth generate; npm test; npx berth check .; npx berth dev . --once',
  );

  expect(output).toMatch(/^Version 7\./);
  expect(output).toContain('3 of 3 Ready.');
});

test("the Deployment's own command serves a custom kind, unprivileged, from a read-only image", {
  timeout: SLOW,
}, async () => {
  const cluster = await startTestCluster();
  onTestFinished(cluster.stop);
  const get = async (path) => (await cluster.request('GET', path)).body;
  const apply = async (input) =>
    expect(await cluster.kubectl(['apply', '--server-side', '-f', '-'], { input })).toMatchObject({ code: 0 });
  await apply(await shell(join(clone, 'examples/web-app'), 'node ../../dist/cli/main.js manifests'));

  // What the Dockerfile's last stage holds, and what the kubelet would mount.
  const pod = (await get('/apis/apps/v1/namespaces/berth-system/deployments/berth')).spec.template.spec;
  const [{ args, volumeMounts }] = pod.containers;
  const image = mkdtempSync(join(tmpdir(), 'berth-test-'));
  onTestFinished(() => shell(base, `chmod -R u+w "${image}" && rm -rf "${image}"`), SLOW);
  for (const name of ['package.json', 'package-lock.json', 'dist'])
    cpSync(join(clone, name), join(image, name), { recursive: true });
  await shell(image, 'npm ci --omit=dev --ignore-scripts');
  for (const { name, mountPath } of volumeMounts) {
    const { projected } = pod.volumes.find((volume) => volume.name === name);
    writeFiles(
      join(image, mountPath),
      (await get(`/api/v1/namespaces/berth-system/configmaps/${projected.sources[0].configMap.name}`)).data,
    );
  }
  const token = await cluster.tokenFor('berth-system', pod.serviceAccountName);
  // Only its owner, who is made the pod's user, may read the credentials.
  writeFiles(image, { kubeconfig: readFileSync(cluster.writeKubeconfig(token)) });
  const { runAsUser: uid, runAsGroup: gid } = pod.securityContext;
  const user = process.getuid() === 0 ? { uid, gid } : {};
  await shell(
    image,
    `chmod 400 kubeconfig; chmod -R a-w .; chmod a+rx .; ${user.uid ? `chown ${uid} kubeconfig` : ''}`,
  );

  // Two things differ from a pod: the mount lies under a folder, and the port is on loopback.
  const local = args.map((arg) => arg.replace(/^\//, `${image}/`).replace(/^:\d+$/, '127.0.0.1:0'));
  const env = { KUBECONFIG: join(image, 'kubeconfig'), HOME: image, TMPDIR: image, NODE_PATH: '' };
  const controller = start(process.execPath, [manifest.bin.berth, ...local], { cwd: image, env, ...user });
  onTestFinished(() => controller.child.kill('SIGKILL'));
  await eventually(() => expect(controller.stderr).toContain('"address"'));

  await eventually(() => apply(readFileSync(join(ROOT, 'examples/web-app/requests/storefront.yaml'), 'utf8')));
  await eventually(async () => {
    const { status } = await get('/apis/berth.dev/v1alpha1/namespaces/storefront/webapps/shop');
    // This cluster has no node.
    expect(status.conditions[0].message).toContain('Deployment/shop is not ready yet');
  });
  expect((await get('/apis/apps/v1/namespaces/storefront-dev/deployments/shop')).spec.replicas).toBe(2);
  const { data } = await get('/api/v1/namespaces/storefront-dev/secrets/shop-session');
  expect(atob(data.SESSION_KEY)).toMatch(/^[A-Za-z0-9]{32}$/);

  // Once someone scales it, an edit to the request leaves the replicas alone and the session key as it was.
  await cluster.kubectl(['scale', '-n', 'storefront-dev', 'deployment/shop', '--replicas=5']);
  await cluster.request('PATCH', '/apis/berth.dev/v1alpha1/namespaces/storefront/webapps/shop', {
    spec: { image: 'shop:2' },
  });
  await eventually(async () => {
    const { spec } = await get('/apis/apps/v1/namespaces/storefront-dev/deployments/shop');
    expect([spec.template.spec.containers[0].image, spec.replicas]).toEqual(['shop:2', 5]);
  });
  expect((await get('/api/v1/namespaces/storefront-dev/secrets/shop-session')).data).toEqual(data);

  const [, address] = /"address":"([^"]+)"/.exec(controller.stderr);
  for (const { httpGet } of [pod.containers[0].livenessProbe, pod.containers[0].readinessProbe]) {
    await eventually(async () => (await fetch(`http://${address}${httpGet.path}`)).ok);
  }
});

test('cdk8s synth writes the same objects that berth manifests prints', async () => {
  await shell(clone, 'npx cdk8s synth --no-check-upgrade');
  const kinds = (yaml) => yaml.match(/^kind: .*/gm);

  expect(kinds(await shell(clone, 'cat cdk8s.out/*.yaml'))).toEqual(
    kinds(await shell(clone, 'node dist/cli/main.js manifests')),
  );
  expect(await shell(clone, 'cat cdk8s.out/*.yaml')).toContain('name: environments.berth.dev');
});
