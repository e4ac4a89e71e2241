import { createRequire, isBuiltin } from 'node:module';

/** The package's own exports. Each is given as CommonJS, where a default export is the module itself. */
const OWN: Readonly<Record<string, () => Promise<unknown>>> = {
  berth: () => import('../index.ts'),
  'berth/platform': async () => (await import('../berth.config.ts')).default,
  'berth/postgres': () => import('../postgres.ts'),
};

const LIBRARIES = ['cdk8s', 'cdk8s-plus-28', 'constructs'];

/** What a bundle leaves out, because the Berth that loads it supplies its own copy. */
export function isProvided(specifier: string): boolean {
  return Object.hasOwn(OWN, specifier) || LIBRARIES.includes(specifier.split('/')[0] ?? '') || isBuiltin(specifier);
}

/** The `require` that a bundle runs with. It looks in no folder of the user's. */
export async function providedModules(): Promise<(specifier: string) => unknown> {
  const own = new Map<string, unknown>();
  for (const [specifier, load] of Object.entries(OWN)) own.set(specifier, await load());
  const library = createRequire(import.meta.url);
  return (specifier) => {
    if (isProvided(specifier)) return own.get(specifier) ?? library(specifier);
    throw new Error(`"${specifier}" is not in the bundle. Import it at the top of a berth.config.ts.`);
  };
}
