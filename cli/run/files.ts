import { inspect } from 'node:util';
import type { Platform } from '../../engine/platform.ts';
import { type Diagnostic, isError } from '../../manifests/diagnostic.ts';
import type { Contents } from '../../manifests/manifests.ts';
import { readManifests } from '../../manifests/read.ts';
import { UsageError } from '../../output/errors.ts';
import { type LoadedPlatform, loadOnCluster } from '../../platform/load.ts';
import type { GlobalOptions } from '../session.ts';

export interface FileOptions extends GlobalOptions {
  readonly exclude?: readonly string[];
}

export interface Files {
  readonly platform: Platform;
  readonly contents: Contents;
  /** Formats an error from platform code with its source lines. It may hold secrets, so use it only offline. */
  describe(cause: unknown): string;
}

/** A command that reaches a cluster passes `loaded`, and learns there which one it is. */
export async function readFiles(
  paths: readonly string[],
  options: FileOptions,
  loaded?: LoadedPlatform,
): Promise<Files> {
  const { platform, placesOf } = loaded ?? (await loadOnCluster(options));
  const describe = (cause: unknown): string => {
    if (!(cause instanceof Error)) return inspect(cause);
    const inner = cause.cause instanceof Error ? [`Caused by ${cause.cause}`] : [];
    return [String(cause), ...placesOf(cause).map((place) => `  at ${place}`), ...inner].join('\n');
  };
  return {
    platform,
    describe,
    contents: await readManifests(paths, { exclude: options.exclude, kinds: platform.kinds }),
  };
}

const WHAT_IS_READ = 'Berth reads the YAML and JSON files that neither Git nor --exclude ignores.';

/** Paths that hold nothing must not pass: a mistyped folder would turn a required check off for good. */
export function requireSome(
  paths: readonly string[],
  wanted: string,
  found: number,
  diagnostics: readonly Diagnostic[],
): void {
  if (found > 0 || diagnostics.some(isError)) return;
  const where = paths.map((path) => (path === '-' ? 'standard input' : path)).join(', ');
  const why = diagnostics.length > 0 ? 'Templates are passed over: render them first.' : WHAT_IS_READ;
  throw new UsageError(`Found no ${wanted} in ${where}. ${why}`);
}

/** 0: clean, or only warnings. 1: invalid or denied. 2: something could not be read, so the verdict is not whole. */
export function exitCodeOf({ problems }: Contents, diagnostics: readonly Diagnostic[]): number {
  if (problems.some(({ type }) => type === 'unreadable')) return 2;
  return diagnostics.some(isError) ? 1 : 0;
}
