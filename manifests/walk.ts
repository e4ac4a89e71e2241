import { spawnSync } from 'node:child_process';
import { type Dirent, existsSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';

/** Patterns in .gitignore's syntax, and the folder that they are relative to. */
interface Layer {
  readonly base: string;
  readonly patterns: Ignore;
}

/** A file to read, or with `error` a folder that could not be listed. */
export interface Found {
  readonly file: string;
  readonly error?: unknown;
}

const MANIFEST_NAME = /^(?!\.#).*\.(?:ya?ml|json)$/i; // `.#name` is an editor's lock.
const NEVER_ENTERED = ['.git', 'node_modules'];
const GIT_TIMEOUT_MS = 30_000;

function layer(base: string, patterns: string | readonly string[]): Layer {
  return { base: resolve(base), patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns) };
}

function layersIn(folder: string): Layer[] {
  return [join(folder, '.git', 'info', 'exclude'), join(folder, '.gitignore')]
    .filter((file) => existsSync(file) && statSync(file).isFile())
    .map((file) => layer(folder, readFileSync(file, 'utf8')));
}

/** The ignore files between a folder and the root of its repository. Outside a repository, there are none. */
function layersAbove(folder: string): Layer[] {
  const parents: string[] = [];
  for (let current = resolve(folder); !existsSync(join(current, '.git')); current = dirname(current)) {
    if (dirname(current) === current) return [];
    parents.unshift(dirname(current));
  }
  return parents.flatMap(layersIn);
}

/** As in Git, the nearest ignore file with a matching pattern decides. */
function ignores(layers: readonly Layer[], path: string, isFolder: boolean): boolean {
  for (const { base, patterns } of layers.toReversed()) {
    const inside = relative(base, path).split(sep).join('/');
    if (inside === '') continue;
    const { ignored, unignored } = patterns.test(isFolder ? `${inside}/` : inside);
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Matches `--exclude` patterns, written as in .gitignore, from the working folder or from any of `bases`. */
export function excluder(
  patterns: readonly string[],
  ...bases: string[]
): (path: string, isFolder: boolean) => boolean {
  const cleaned = patterns.map((pattern) => pattern.replace(`${process.cwd()}${sep}`, '/').replace(/^\.\//, '/'));
  const layers = patterns.length > 0 ? ['.', ...bases].map((base) => layer(base, cleaned)) : [];
  return (path, isFolder) => ignores(layers, path, isFolder) || patterns.includes(resolve(path));
}

/** What a link leads to. A broken link stays a link, so that reading it reports the fault. */
function followed(entry: Dirent, path: string): Dirent | Stats {
  return entry.isSymbolicLink() && existsSync(path) ? statSync(path) : entry;
}

/** The files that Git tracks, and their folders. A GitOps agent applies these even if .gitignore matches them. */
function trackedFiles(root: string): Set<string> {
  // Git is not asked which of them it ignores, since it would wait for ever on an ignore file that is a pipe.
  const args = ['-c', 'core.fsmonitor=false', 'ls-files', '-z', '--cached'];
  const limits = { maxBuffer: Number.POSITIVE_INFINITY, timeout: GIT_TIMEOUT_MS };
  const { stdout, signal } = spawnSync('git', args, { cwd: root, encoding: 'utf8', ...limits });
  if (signal) throw new Error('git ls-files did not finish, so it is not known which ignored files are committed.');
  const files = (stdout ?? '').split('\0').map((file) => file.split('/'));
  return new Set(files.flatMap((steps) => steps.map((_, last) => join(root, ...steps.slice(0, last + 1)))));
}

/** The files under a folder that may hold manifests, in a stable order. */
export function walk(root: string, exclude: readonly string[]): Found[] {
  const found: Found[] = [];
  const entered = new Set<string>();
  const excluded = excluder(exclude, root);
  let tracked: Set<string> | undefined;
  const isTracked = (path: string): boolean => {
    tracked ??= trackedFiles(root);
    return tracked.has(path);
  };

  const visit = (folder: string, inherited: readonly Layer[]): void => {
    const real = realpathSync(folder);
    if (entered.has(real)) return;
    entered.add(real);
    const layers = [...inherited, ...layersIn(folder)];
    for (const { path, nested } of candidatesIn(folder)) {
      if (excluded(path, nested) || (ignores(layers, path, nested) && !isTracked(path))) continue;
      if (nested) enter(path, () => layers);
      else found.push({ file: path });
    }
  };
  const enter = (folder: string, layers: () => readonly Layer[]): void => {
    try {
      visit(folder, layers());
    } catch (error) {
      found.push({ file: folder, error });
    }
  };

  // A folder that the user names is read even if Git ignores it.
  enter(root, () => layersAbove(root).filter((above) => !ignores([above], root, true)));
  return found;
}

interface Candidate {
  readonly path: string;
  readonly nested: boolean;
}

function candidatesIn(folder: string): Candidate[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  const isChart = entries.some((entry) => entry.name === 'Chart.yaml');
  const unwanted = isChart ? [...NEVER_ENTERED, 'templates'] : NEVER_ENTERED;
  return entries.flatMap((entry): Candidate[] => {
    const path = join(folder, entry.name);
    const target = followed(entry, path);
    if (target.isDirectory()) return unwanted.includes(entry.name) ? [] : [{ path, nested: true }];
    const isFile = target.isFile() || target.isSymbolicLink();
    return isFile && MANIFEST_NAME.test(entry.name) ? [{ path, nested: false }] : [];
  });
}
