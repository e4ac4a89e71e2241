import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { clusterNameOf, onCluster, type Platform } from '../engine/platform.ts';
import { DEFAULT_BUNDLE, partName, revisionOf } from '../install/revision.ts';
import { UsageError } from '../output/errors.ts';
import { type Bundle, placesOf, run } from './bundle.ts';

export interface LoadedPlatform {
  readonly platform: Platform;
  /** The same for a bundle as for the source that it was made from. */
  readonly revision: string;
  /** The platform as one module, which `--platform` loads from a file that ends in `.cjs`. */
  readonly bundle: string;
  /** The files that it was made from. The built-in platform has none. */
  readonly files: string[];
  /** Where in those files an error was thrown, innermost first, each as `file:line:column`. */
  placesOf(error: unknown): string[];
}

export const CONFIG_FILE = 'berth.config.ts';

const BUILT_IN: Bundle = { file: CONFIG_FILE, code: DEFAULT_BUNDLE, files: [] };

/** Loads `file`, else ./berth.config.ts, else the built-in platform. A mistake in it is a UsageError. */
export async function loadPlatform(file?: string): Promise<LoadedPlatform> {
  const bundle = file === undefined && !existsSync(CONFIG_FILE) ? BUILT_IN : await bundleOf(file ?? CONFIG_FILE);
  return {
    platform: await run(bundle),
    revision: revisionOf(bundle.code),
    bundle: bundle.code,
    files: bundle.files,
    placesOf: (error) => placesOf(error, bundle),
  };
}

/** Loads a platform, as it is on one of its clusters. */
export async function loadOnCluster(options: { platform?: string; cluster?: string }): Promise<LoadedPlatform> {
  const loaded = await loadPlatform(options.platform);
  const platform = onCluster(loaded.platform, options.cluster);
  return { ...loaded, platform, revision: revisionOf(loaded.bundle, clusterNameOf(platform)) };
}

async function bundleOf(named: string): Promise<Bundle> {
  if (!existsSync(named) || !statSync(named).isFile()) {
    throw new UsageError(`There is no platform file at "${named}". Name a ${CONFIG_FILE}, or run berth init.`);
  }
  const file = realpathSync(named);
  if (named.endsWith('.cjs')) {
    const files: string[] = [];
    while (existsSync(partName(file, files.length))) files.push(partName(file, files.length));
    return { file, code: files.map((part) => readFileSync(part, 'utf8')).join(''), files };
  }
  const { compile } = await import('./compile.ts');
  return compile(file);
}
