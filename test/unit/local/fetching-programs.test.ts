import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { create } from 'tar';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { controlPlane, kubernetesVersion } from '../../../local/catalog.ts';
import { findPrograms } from '../../../local/programs.ts';
import { run, temporaryFolder, writeFiles } from '../../support/run.ts';

const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const script = (word) => `#!/bin/sh\necho ${word}\n`;

beforeEach(() => {
  // With no micromamba on PATH, the official releases are used.
  vi.stubEnv('PATH', '');
  vi.stubEnv('BERTH_BINARIES', '');
  return () => vi.unstubAllEnvs();
});

/** Serves a bare program as Kubernetes publishes it, and an archive as etcd does. */
async function publish() {
  const source = temporaryFolder({ 'store-v1/store': script('store'), 'store-v1/README': 'Not a program' });
  await run('/bin/chmod', ['+x', join(source, 'store-v1/store')]);
  const archive = await buffer(create({ gzip: true, cwd: source }, ['store-v1']));
  const files = {
    '/server': script('server'),
    '/server.sha256': sha256(script('server')),
    '/store-v1.tar.gz': archive,
    '/SHA256SUMS': `${sha256('another')}  store-v1.zip\n${sha256(archive)}  store-v1.tar.gz\n`,
  };
  const requested = [];
  const server = createServer(({ url }, response) => {
    requested.push(url);
    if (typeof files[url] === 'function') return files[url](response);
    response.writeHead(files[url] ? 200 : 404).end(files[url]);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const base = `http://127.0.0.1:${server.address().port}`;
  const spec = {
    id: 'sample-1',
    programs: ['server', 'store'],
    packages: [],
    releases: [
      { url: `${base}/store-v1.tar.gz`, checksumUrl: `${base}/SHA256SUMS`, folder: 'store-v1', programs: ['store'] },
      { url: `${base}/server`, checksumUrl: `${base}/server.sha256`, programs: ['server'] },
    ],
  };
  return { spec, files, requested, cache: temporaryFolder() };
}

test('official releases are fetched once, however many callers ask together, and they run', async () => {
  const { spec, requested, cache } = await publish();
  const progress = [];
  const find = () => findPrograms(spec, { cache, onProgress: (message) => progress.push(message) });

  const [programs] = await Promise.all([find(), find(), find()]);
  await find();

  expect(requested).toEqual(['/SHA256SUMS', '/store-v1.tar.gz', '/server.sha256', '/server']);
  expect((await run(programs.server, [])).stdout).toBe('server\n');
  expect((await run(programs.store, [])).stdout).toBe('store\n');
  expect(readdirSync(join(cache, 'sample-1/bin'))).toEqual(['server', 'store']);
  expect(progress).toContainEqual(expect.stringContaining('Downloading server'));
});

test.each([
  ['a program that does not match its checksum', '/server', script('tampered'), /server has the SHA-256 .* not used/],
  ['an archive that does not match its checksum', '/store-v1.tar.gz', 'tampered', /tar\.gz has the SHA-256/],
  ['a checksum file that is a web page', '/server.sha256', '<html>Sign in</html>', /holds no SHA-256 for server/],
  ['a missing release', '/server', undefined, /server answered 404/],
  [
    'a download that breaks off',
    '/server',
    (response) => response.writeHead(200, { 'content-length': 99 }).write('#!', () => response.destroy()),
    /broke off/,
  ],
])('%s leaves nothing behind, and the next attempt starts afresh', async (_, path, content, message) => {
  const { spec, files, cache } = await publish();
  const good = files[path];
  files[path] = content;

  await expect(findPrograms(spec, { cache })).rejects.toThrow(message);
  expect(readdirSync(cache)).toEqual([]);

  files[path] = good;
  expect((await run((await findPrograms(spec, { cache })).server, [])).stdout).toBe('server\n');
});

test('a cancelled fetch stops at once and leaves nothing behind', async () => {
  const { spec, files, cache } = await publish();
  const cancel = new AbortController();
  files['/server'] = () => cancel.abort(new Error('cancelled'));

  await expect(findPrograms(spec, { cache, signal: cancel.signal })).rejects.toThrow(/^cancelled$/);
  expect(readdirSync(cache)).toEqual([]);
});

test('what a killed fetch left, or a cache that lost a program, is fetched again', async () => {
  const { spec, cache } = await publish();
  writeFiles(cache, { 'sample-1/bin/server': 'half', 'sample-1/bin/store': 'half' });

  const { server } = await findPrograms(spec, { cache });
  expect(readFileSync(server, 'utf8')).toBe(script('server'));

  rmSync(server);
  await findPrograms(spec, { cache });
  expect(readFileSync(server, 'utf8')).toBe(script('server'));
});

test('a named folder is used as it is, with no download', async () => {
  const { spec, requested, cache } = await publish();
  const binaries = temporaryFolder({ server: '', store: '' });

  expect((await findPrograms(spec, { cache, binaries })).store).toBe(join(binaries, 'store'));
  expect(requested).toEqual([]);
});

test('a named folder that lacks part of the control plane is refused, with what it lacks', async () => {
  const binaries = temporaryFolder({ etcd: '' });
  const empty = join(binaries, 'empty');
  mkdirSync(empty);

  await expect(findPrograms(controlPlane(), { binaries })).rejects.toThrow('lacks kube-apiserver, kube-controller');
  await expect(findPrograms(controlPlane(), { binaries: empty })).rejects.toThrow('lacks etcd, kube-apiserver');
});

test('a Kubernetes version is a minor or a full one, from 1.30 on', () => {
  expect(['1.30', 'v1.34', '1.33.1', '1.35'].map(kubernetesVersion)).toEqual(['1.30.3', '1.34.3', '1.33.1', '1.35.0']);
  for (const version of ['1.29', '1.29.4', 'latest', '../1.34.3', 'constructor']) {
    expect(() => kubernetesVersion(version)).toThrow('Choose one of 1.30');
  }
});
