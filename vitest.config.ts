import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import tsconfig from './tsconfig.json' with { type: 'json' };

// The examples import the package by its name. In tests that means the source, as it does for the type checker.
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [source]]) => ({
  find: new RegExp(`^${RegExp.escape(name)}$`),
  replacement: fileURLToPath(new URL(source, import.meta.url)),
}));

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
      {
        extends: true,
        test: { name: 'integration', dir: 'test/integration', globalSetup: 'test/support/fetch-programs.ts' },
      },
    ],
  },
});
