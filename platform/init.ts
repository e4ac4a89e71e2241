import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { isRecord } from '../apis/object.ts';
import { readRegularFile } from '../manifests/regular.ts';
import { messageOf, UsageError } from '../output/errors.ts';
import { toJson } from '../output/text.ts';
import manifest from '../package.json' with { type: 'json' };
import { generate } from './generate/generate.ts';
import { PARTS } from './generate/parts.ts';
import { CONFIG_FILE } from './load.ts';

const require = createRequire(import.meta.url);
const STARTER = join(dirname(require.resolve('berth/package.json')), 'examples/starter');

const TSCONFIG = {
  compilerOptions: { target: 'ESNext', module: 'Preserve', strict: true, noEmit: true, skipLibCheck: true },
};
const SCRIPTS = { test: 'berth generate --check && tsc && node --test', start: 'berth dev requests' };
const LIBRARIES = {
  cdk8s: manifest.dependencies.cdk8s,
  'cdk8s-plus-28': manifest.dependencies['cdk8s-plus-28'],
  constructs: manifest.dependencies.constructs,
  typescript: manifest.devDependencies['typescript-7'].replace('npm:typescript@', ''),
};

/** Writes the starter platform. It replaces no file, and only adds to a package.json. */
export async function init(folder: string): Promise<void> {
  if (existsSync(folder) && !statSync(folder).isDirectory()) throw new UsageError(`${folder} is not a folder.`);
  const files = starterFiles();
  const taken = [...files.keys()].map((name) => join(folder, name)).filter(existsSync);
  if (taken.length > 0) {
    throw new UsageError(`Nothing was written, since these exist: ${taken.join(', ')}. Choose another folder.`);
  }
  const settings = { 'tsconfig.json': toJson(TSCONFIG), '.gitignore': 'node_modules\n' };
  for (const [name, content] of Object.entries(settings)) {
    if (!existsSync(join(folder, name))) files.set(name, content);
  }
  files.set('package.json', completePackage(join(folder, 'package.json')));

  for (const [name, content] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
    console.log(`Wrote ${join(folder, name)}`);
  }
  await generate({ platform: join(folder, CONFIG_FILE), only: PARTS }, () => undefined);
  console.log(`Wrote types, schemas and a reference to ${join(folder, 'generated')}`);
  console.log(nextSteps(folder));
}

function starterFiles(): Map<string, string> {
  const names = readdirSync(STARTER, { recursive: true, encoding: 'utf8' }).filter(
    (name) => !name.startsWith('generated') && statSync(join(STARTER, name)).isFile(),
  );
  return new Map(names.sort().map((name) => [name, readFileSync(join(STARTER, name), 'utf8')]));
}

/** Berth itself is not added: only the user knows where their copy comes from. */
function completePackage(path: string): string {
  const existing = existsSync(path) ? readPackage(path) : { private: true, type: 'module' };
  const section = (name: string) => {
    const value = existing[name];
    return isRecord(value) ? value : {};
  };
  const scripts = Object.entries(section('scripts')).filter(([, line]) => !String(line).includes('no test specified'));
  const ranges = Object.fromEntries(Object.entries(LIBRARIES).filter(([name]) => !(name in section('dependencies'))));
  return toJson({
    ...existing,
    engines: { ...manifest.engines, ...section('engines') },
    scripts: { ...SCRIPTS, ...Object.fromEntries(scripts) },
    devDependencies: { ...ranges, ...section('devDependencies') },
  });
}

function readPackage(path: string): Record<string, unknown> {
  try {
    const content: unknown = JSON.parse(new TextDecoder().decode(readRegularFile(path)));
    if (isRecord(content)) return content;
    throw new Error('It holds no object');
  } catch (error) {
    throw new UsageError(`Nothing was written, since ${path} cannot be read. ${messageOf(error)}.`);
  }
}

function nextSteps(folder: string): string {
  const lookedIn = createRequire(resolve(folder, CONFIG_FILE)).resolve.paths('berth') ?? [];
  const installed = lookedIn.some((modules) => existsSync(join(modules, 'berth')));
  const berth = installed ? 'npx berth' : 'berth';
  return [
    `\nNext${resolve(folder) === process.cwd() ? '' : `, in ${folder}`}:`,
    `  ${berth} check .   judges the sample requests`,
    `  ${berth} dev .     runs them on a local cluster, and reloads as you edit`,
    installed
      ? '  npm test            checks the types and runs the test'
      : "For types in your editor and for npm test, install Berth there: npm install <Berth's tarball or Git URL>",
  ].join('\n');
}
