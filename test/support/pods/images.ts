import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, createReadStream, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import manifest from '../../../package.json' with { type: 'json' };

const ROOT = join(import.meta.dirname, '../../..');
/** Serves port 8080 until it is told to stop. */
export const WEB_IMAGE = 'web:1';
export const PAUSE_IMAGE = 'pause:1';
export const BERTH_IMAGE = `berth:${manifest.version}`;
export const qualified = (image: string): string => `docker.io/library/${image}`;

const run = promisify(execFile);
const read = (file: string): string => readFileSync(join(ROOT, file), 'utf8');

function shellLayer(root: string): string[] {
  for (const folder of ['bin', 'usr/bin', 'usr/local/bin', 'tmp']) mkdirSync(join(root, folder), { recursive: true });
  copyFileSync('/bin/busybox', join(root, 'bin/busybox'));
  for (const applet of ['sh', 'sleep', 'cat', 'httpd', 'true']) symlinkSync('busybox', join(root, 'bin', applet));
  symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
  symlinkSync(`/berth/${manifest.bin.berth}`, join(root, 'usr/local/bin/berth'));
  return ['-C', root, '.'];
}

/** This Node.js, with the libraries that it links to. */
async function nodeLayer(): Promise<string[]> {
  const libraries = (await run('ldd', [process.execPath])).stdout.match(/\/\S+/g) ?? [];
  return ['--dereference', '-C', '/', ...[process.execPath, ...libraries].map((path) => join(path).slice(1))];
}

/** What the Dockerfile's last stage holds: the built package and its production dependencies. */
function packageLayer(): string[] {
  const packages = Object.entries<{ dev?: boolean }>(JSON.parse(read('package-lock.json')).packages);
  const dependencies = packages.flatMap(([path, { dev }]) =>
    path && !dev && !path.includes('/node_modules/') ? path : [],
  );
  // Optional packages for other platforms are in the lock file, and not on disk.
  return ['--ignore-failed-read', '--transform=s,^,berth/,S', '-C', ROOT, 'package.json', 'dist', ...dependencies];
}

function dockerfileConfig(): object {
  const last = (instruction: string) =>
    [...read('Dockerfile').matchAll(new RegExp(`^${instruction} (.*)`, 'gm'))].at(-1)?.[1] ?? '';
  return {
    User: last('USER'),
    WorkingDir: last('WORKDIR'),
    Entrypoint: JSON.parse(last('ENTRYPOINT')),
    Cmd: JSON.parse(last('CMD')),
    Env: [last('ENV'), `PATH=/usr/local/bin:/bin:${dirname(process.execPath)}`],
  };
}

/** Writes the images into one archive, as `docker save` would: their layers, and JSON files that name them. */
export async function assembleImages(folder: string): Promise<string> {
  async function layer(name: string, contents: string[]) {
    const [file, hash] = [`${name}.tar`, createHash('sha256')];
    await run('tar', ['--create', '--file', join(folder, file), '--owner=0', '--group=0', '--mode=a+rX', ...contents]);
    await pipeline(createReadStream(join(folder, file)), hash);
    return { file, id: `sha256:${hash.digest('hex')}` };
  }
  const [shell, node, berth] = await Promise.all([
    layer('shell', shellLayer(join(folder, 'root'))),
    layer('node', await nodeLayer()),
    layer('berth', packageLayer()),
  ]);
  const untilStopped = (command: string) => ({
    User: '1000',
    Env: ['PATH=/bin'],
    Cmd: ['sh', '-c', `trap exit TERM; ${command} & wait`],
  });
  const images = [
    { name: WEB_IMAGE, layers: [shell], config: untilStopped('httpd -f -p 8080') },
    { name: PAUSE_IMAGE, layers: [shell], config: untilStopped('sleep 86400') },
    { name: BERTH_IMAGE, layers: [shell, node, berth], config: dockerfileConfig() },
  ].map(({ name, layers, config }, index) => {
    const rootfs = { type: 'layers', diff_ids: layers.map(({ id }) => id) };
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    writeFileSync(join(folder, `${index}.json`), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
    return { Config: `${index}.json`, RepoTags: [qualified(name)], Layers: layers.map(({ file }) => file) };
  });
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(images));
  const files = new Set(images.flatMap(({ Config, Layers }) => [Config, ...Layers]));
  await run('tar', ['--create', '--remove-files', '--file', 'images.tar', 'manifest.json', ...files], { cwd: folder });
  return join(folder, 'images.tar');
}
