// Runs `npm ci` unless node_modules already holds what the lock file names.
// This is JavaScript so that an older Node.js, which cannot run TypeScript, gets as far as the version check.
import '../cli/require-node.js';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const read = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'));

function isInstalled([path, { version, optional }]) {
  if (path === '') return true;
  const manifest = `${path}/package.json`;
  return existsSync(new URL(manifest, root)) ? read(manifest).version === version : optional;
}

if (!Object.entries(read('package-lock.json').packages).every(isInstalled)) {
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  process.exitCode = spawnSync('npm', args, { cwd: root, stdio: 'inherit' }).status ?? 1;
}
