import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import { lock } from 'proper-lockfile';
import { messageOf } from '../output/errors.ts';
import { micromamba, type ProgramSpec } from './catalog.ts';
import { installRelease, type Progress } from './download.ts';

export interface FindOptions extends Progress {
  /** A folder that already holds the programs. Default: `BERTH_BINARIES`. */
  readonly binaries?: string;
  /** Where fetched programs are kept. Default: `BERTH_CACHE`, else the user's cache folder. */
  readonly cache?: string;
}

const COMPLETE = '.berth-complete';

/**
 * Gives the path of each of a spec's programs, fetching them on first use. Concurrent callers, in any
 * process, wait for one fetch, and a fetch that was cut short is never mistaken for a finished one.
 */
export async function findPrograms<Name extends string>(
  spec: ProgramSpec<Name>,
  options: FindOptions = {},
): Promise<Record<Name, string>> {
  const bin = namedFolder(spec, options.binaries ?? process.env.BERTH_BINARIES) ?? (await cached(spec, options));
  return Object.fromEntries(spec.programs.map((name) => [name, join(bin, name)])) as Record<Name, string>;
}

/** The user's folder must have all of a spec's programs or none. Only the control plane cannot be left out. */
function namedFolder(spec: ProgramSpec, folder: string | undefined): string | undefined {
  if (!folder) return undefined;
  const missing = spec.programs.filter((name) => !existsSync(join(folder, name)));
  if (missing.length === 0) return resolve(folder);
  if (missing.length === spec.programs.length && !spec.programs.includes('kube-apiserver')) return undefined;
  throw new Error(
    `${folder} lacks ${missing.join(', ')}. Add what is missing, or name no folder and Berth fetches it.`,
  );
}

function defaultCache(): string {
  if (process.env.BERTH_CACHE) return process.env.BERTH_CACHE;
  // PostgreSQL refuses to run as root, and the user that it runs as instead cannot enter root's home.
  return process.getuid?.() === 0 ? '/var/cache/berth' : envPaths('berth', { suffix: '' }).cache;
}

async function cached(spec: ProgramSpec, options: FindOptions): Promise<string> {
  const cache = resolve(options.cache ?? defaultCache());
  const prefix = join(cache, spec.id);
  const bin = join(prefix, 'bin');
  const isComplete = () => [join(prefix, COMPLETE), ...spec.programs.map((name) => join(bin, name))].every(existsSync);
  if (isComplete()) return bin;

  await mkdir(cache, { recursive: true });
  await using _lock = { [Symbol.asyncDispose]: await waitForLock(prefix, options) };
  try {
    if (isComplete()) return bin;
    await rm(prefix, { recursive: true, force: true });
    await install(spec, prefix, options);
    await writeFile(join(prefix, COMPLETE), '');
    if (!isComplete()) throw new Error(`What was fetched does not hold ${spec.programs.join(', ')}.`);
    return bin;
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    options.signal?.throwIfAborted();
    const remedy = `Try again, or set BERTH_BINARIES to a folder that holds ${spec.programs.join(', ')}.`;
    throw new Error(`Could not fetch ${spec.id}. ${messageOf(error)}\n${remedy}`);
  }
}

async function waitForLock(path: string, { signal, onProgress }: Progress): Promise<() => Promise<void>> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await lock(path, { realpath: false, stale: 30_000 });
    } catch (error) {
      if (!(error instanceof Error && 'code' in error && error.code === 'ELOCKED')) throw error;
      if (attempt === 0) onProgress?.(`Waiting for another process that is fetching ${path}`);
      await sleep(200, undefined, { signal });
    }
  }
}

async function install(spec: ProgramSpec, prefix: string, options: FindOptions): Promise<void> {
  const onPath = (process.env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, 'micromamba'))
    .find(existsSync);
  if (!onPath && spec.releases) {
    await mkdir(join(prefix, 'bin'), { recursive: true });
    for (const release of spec.releases) await installRelease(release, join(prefix, 'bin'), options);
    return;
  }
  const installer = onPath ?? (await findPrograms(micromamba(), options)).micromamba;
  options.onProgress?.(`Fetching ${spec.packages.join(' and ')} from conda-forge, once, into ${prefix}`);
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  await promisify(execFile)(installer, [...args, ...spec.packages], { signal: options.signal });
}
