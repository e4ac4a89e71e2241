import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { whyNoPods } from './test/support/pods/requirements.ts';
import tsconfig from './tsconfig.json' with { type: 'json' };

// The examples import the package by its name. In tests that means the source, as it does for the type checker.
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [source]]) => ({
  find: new RegExp(`^${RegExp.escape(name)}$`),
  replacement: fileURLToPath(new URL(source, import.meta.url)),
}));

const noPods = whyNoPods();
// Last, so that it is not lost above the tests' own output.
if (noPods) process.once('exit', () => console.warn(`The tests in test/e2e did not run: ${noPods}.`));

const onCluster = (name: string) => ({
  extends: true as const,
  test: { name, dir: `test/${name}`, globalSetup: 'test/support/fetch-programs.ts' },
});

export default defineConfig({
  resolve: { alias },
  test: {
    // Deadlines only end a test that hangs. Speed is measured in bench/.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Most tests wait for a server rather than compute, so three files keep two cores busy.
    maxWorkers: 3,
    projects: [
      { extends: true, test: { name: 'unit', dir: 'test/unit' } },
      onCluster('integration'),
      ...(noPods ? [] : [onCluster('e2e')]),
    ],
  },
});
