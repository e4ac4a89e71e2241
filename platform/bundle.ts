import { SourceMap } from 'node:module';
import { dirname, relative, resolve } from 'node:path';
import { compileFunction, runInNewContext } from 'node:vm';
import { isRecord } from '../apis/object.ts';
import { isRendering } from '../engine/deadline.ts';
import { isPlatform, type Platform } from '../engine/platform.ts';
import { messageOf, UsageError } from '../output/errors.ts';
import { guarded } from './impurities.ts';
import { providedModules } from './provided.ts';

/** A platform as one CommonJS module. */
export interface Bundle {
  /** The file that the user named. */
  readonly file: string;
  readonly code: string;
  readonly sourceMap?: string;
  /** Every file that went into it. */
  readonly files: string[];
}

const SCRIPT_NAME = 'berth-platform';
const FRAME = new RegExp(`${SCRIPT_NAME}:(\\d+)(?::(\\d+))?`, 'g');
const LOAD_SECONDS = 20;

/** Runs a bundle and gives the platform that it exports. */
export async function run(bundle: Bundle): Promise<Platform> {
  let loading = true;
  // A value that is read while the platform loads can reach a render. Libraries read settings then, which does no harm.
  const readsAtLoad = (): boolean =>
    loading && bundle.sourceMap !== undefined && !/^$|node_modules/.test(placesOf(new Error(), bundle)[0] ?? '');
  const { globals, require } = guarded(await providedModules(), () => isRendering() || readsAtLoad());
  const module: { exports: unknown } = { exports: {} };
  const file = relative('.', bundle.file);
  try {
    // The inner function lets the bundle declare a name that one of the globals has.
    const code = `return function (module, exports, require) {\n${bundle.code}\n}`;
    const body = compileFunction(code, Object.keys(globals), { filename: SCRIPT_NAME, lineOffset: -1 })(
      ...Object.values(globals),
    );
    const load = () => body(module, module.exports, require);
    runInNewContext('load()', { load }, { timeout: LOAD_SECONDS * 1000, displayErrors: false });
  } catch (error) {
    const timedOut = isRecord(error) && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    const cause = timedOut
      ? `It was still loading after ${LOAD_SECONDS} s. Look for an endless loop.`
      : messageOf(error);
    throw new UsageError(`${placesOf(error, bundle)[0] ?? file}: ${cause}`);
  }
  loading = false;
  const exported = (isRecord(module.exports) && module.exports.default) || module.exports;
  if (isPlatform(exported)) return exported;
  throw new UsageError(`${file}: It exports no platform. End it with: export default definePlatform({ … });`);
}

/** Maps an error's stack frames to the platform's source, innermost first, as `file:line:column`. */
export function placesOf(error: unknown, { file, sourceMap }: Bundle): string[] {
  const map = sourceMap === undefined ? undefined : new SourceMap(JSON.parse(sourceMap));
  const frames = error instanceof Error ? String(error.stack).matchAll(FRAME) : [];
  return [...frames].flatMap(([, line, column = '1']) => {
    if (!map) return `${relative('.', file)}:${line}:${column}`;
    const entry = map.findEntry(Number(line) - 1, Number(column) - 1);
    if (!('originalSource' in entry)) return [];
    const source = relative('.', resolve(dirname(file), decodeURI(entry.originalSource)));
    return `${source}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
  });
}
