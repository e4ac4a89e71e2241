import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { build, type Message, type Plugin } from 'esbuild';
import { UsageError } from '../output/errors.ts';
import type { Bundle } from './bundle.ts';
import { isProvided } from './provided.ts';

const ERRORS_SHOWN = 5;

const REMEDIES: readonly [RegExp, string][] = [
  [/^Could not resolve ".*generated\//, 'Import generated types with "import type", and run berth generate.'],
  [/^Could not resolve "\./, 'Check the path.'],
  [/^Could not resolve/, 'Install it with npm, or check the name.'],
  [/^Top-level await/, 'A platform is loaded synchronously, so remove the await.'],
  [/"import\.meta"/, 'Only code reaches the cluster, so import the data instead of reading a file.'],
];

const leaveOutProvided: Plugin = {
  name: 'provided',
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, ({ path }) => {
      if (isProvided(path)) return { path, external: true };
      if (!/^(berth\/|cdk8s-plus-)/.test(path)) return undefined;
      const text = `A platform cannot import "${path}". Use berth, berth/platform, berth/postgres or cdk8s-plus-28`;
      return { errors: [{ text }] };
    });
  },
};

const yamlAsText: Plugin = {
  name: 'yaml',
  setup(bundler) {
    // A checkout's line endings must not make a new revision.
    const textOf = (path: string): string => legacyHookDecode(readFileSync(path)).replaceAll('\r\n', '\n');
    bundler.onLoad({ filter: /\.ya?ml$/ }, ({ path }) => ({ contents: textOf(path), loader: 'text' }));
  },
};

/** Bundles a platform's source into one CommonJS module, whose text does not depend on where the source lies. */
export async function compile(file: string): Promise<Bundle> {
  const folder = dirname(file);
  const { outputFiles, metafile } = await build({
    absWorkingDir: folder,
    entryPoints: [file],
    outfile: 'platform.cjs',
    write: false,
    bundle: true,
    format: 'cjs',
    platform: 'node',
    target: 'node26',
    // Keep names so that errors are readable. Drop comments and layout so that editing them makes no new revision.
    minifyWhitespace: true,
    lineLimit: 120,
    sourcemap: 'external',
    sourcesContent: false,
    metafile: true,
    plugins: [leaveOutProvided, yamlAsText],
    logLevel: 'silent',
    logOverride: { 'empty-import-meta': 'error' },
  }).catch((failure: Error & { errors?: Message[] }) => {
    if (!failure.errors) throw failure;
    const shown = failure.errors.slice(0, ERRORS_SHOWN);
    throw new UsageError(shown.map((message) => describe(message, file)).join('\n'));
  });
  const output = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? '';
  const files = Object.keys(metafile.inputs).map((input) => resolve(folder, input));
  return { file, code: output('.cjs'), sourceMap: output('.map'), files };
}

function describe({ text, location }: Message, entry: string): string {
  const file = relative('.', resolve(dirname(entry), location?.file ?? entry));
  const remedy = REMEDIES.find(([pattern]) => pattern.test(text))?.[1] ?? '';
  return `${file}${location ? `:${location.line}:${location.column + 1}` : ''}: ${text}. ${remedy}`.trimEnd();
}
