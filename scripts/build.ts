// Compiles the package into dist/. The declarations in dist/types come from tsc.
import { readdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

const root = join(import.meta.dirname, '..');
const exported = Object.values(manifest.exports).flatMap((entry) =>
  typeof entry === 'string' ? [] : entry.default.replace(/^\.\/dist\/(.*)\.js$/, '$1.ts'),
);

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['cli/main.ts', 'install/main.ts', ...exported],
  outdir: 'dist',
  outbase: '.',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  external: Object.keys(manifest.dependencies),
  metafile: true,
  logLevel: 'warning',
});

// The script and the styles that `berth review -o html` puts into its page.
await build({
  absWorkingDir: root,
  entryPoints: ['review/page/main.ts', 'review/page/style.css'],
  outdir: 'dist/review',
  bundle: true,
  minify: true,
  target: 'es2022',
  logLevel: 'warning',
});

const chunks = join(root, 'dist/chunks');
const current = new Set(Object.keys(metafile.outputs).map((output) => resolve(root, output)));
for (const name of readdirSync(chunks)) {
  if (!current.has(join(chunks, name))) rmSync(join(chunks, name));
}
