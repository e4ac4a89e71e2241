import { createReadStream, readFileSync, realpathSync, statSync } from 'node:fs';
import { addAbortSignal, type Readable } from 'node:stream';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isRecord, type Resource } from '../apis/object.ts';
import { messageOf } from '../output/errors.ts';
import { type Contents, type FileProblem, groupsOf, parseManifests, resemblesManifest } from './manifests.ts';
import { excluder, type Found, walk } from './walk.ts';

export interface ReadOptions {
  /** Patterns as in .gitignore. */
  readonly exclude?: readonly string[];
  /** The platform's kinds. A broken file in one of their groups is reported, where another tool's is passed over. */
  readonly kinds?: readonly Resource[];
  /** What `-` reads. Default: standard input. */
  readonly stdin?: Readable;
  readonly signal?: AbortSignal;
}

interface Source extends Found {
  readonly origin: 'named' | 'found';
}

/** The name under which standard input is reported. */
const STDIN = '<stdin>';

const MAX_FILE_BYTES = 10 * 2 ** 20;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'There is no such file or folder.',
  ENOTDIR: 'There is no such file or folder.',
  EACCES: 'Permission to read it was denied.',
  ELOOP: 'It is a link that leads back to itself.',
};

/**
 * Reads files, folders and `-` as kubectl would. Bad input is returned among the `problems`, never thrown, beside
 * everything that could be read. A file that is reached twice is read once.
 */
export async function readManifests(paths: readonly string[], options: ReadOptions = {}): Promise<Contents> {
  const parts: Contents[] = [];
  const seen = new Set<string>();
  const ours = groupsOf(options.kinds);
  for (const source of paths.flatMap((path) => sourcesAt(path, options.exclude ?? []))) {
    try {
      if (source.error) throw source.error;
      const identity = identify(source.file);
      if (!seen.has(identity)) parts.push(await read(source, options, ours));
      seen.add(identity);
    } catch (error) {
      options.signal?.throwIfAborted();
      parts.push(unreadable(source.file, (isRecord(error) && CAUSES[String(error.code)]) || messageOf(error)));
    }
  }
  return { manifests: parts.flatMap((part) => part.manifests), problems: parts.flatMap((part) => part.problems) };
}

/** `file:line:column`, which editors and terminals open. */
export function placeOf({ file, line, column }: Pick<FileProblem, 'file' | 'line' | 'column'>): string {
  return line === undefined ? file : `${file}:${line}:${column ?? 1}`;
}

function sourcesAt(path: string, exclude: readonly string[]): Source[] {
  if (path === '-') return [{ file: STDIN, origin: 'named' }];
  try {
    if (statSync(path).isDirectory()) return walk(path, exclude).map((found) => ({ ...found, origin: 'found' }));
    return excluder(exclude)(path, false) ? [] : [{ file: path, origin: 'named' }];
  } catch (error) {
    return [{ file: path, origin: 'named', error }];
  }
}

/** Identifies a file by its real path. A pipe, such as the shell's `<(…)`, has none, and keeps its name. */
function identify(file: string): string {
  return file !== STDIN && statSync(file).isFile() ? realpathSync.native(file) : file;
}

async function read({ file, origin }: Source, options: ReadOptions, ours: RegExp): Promise<Contents> {
  const bytes = await bytesOf(file, options);
  const text = legacyHookDecode(bytes);
  if (bytes.length <= MAX_FILE_BYTES) return parseManifests(text, file, origin, ours);
  if (origin === 'found' && !resemblesManifest(text, ours)) return { manifests: [], problems: [] };
  return unreadable(file, 'It is larger than the limit of 10 MiB for one input. Split it.');
}

/** Stops just past the limit. Small files are read synchronously, which is several times faster for thousands. */
async function bytesOf(file: string, { stdin, signal }: ReadOptions): Promise<Buffer> {
  const stats = file === STDIN ? undefined : statSync(file);
  if (stats?.isFile() && stats.size <= MAX_FILE_BYTES) return readFileSync(file);
  const stream: Readable = stats ? createReadStream(file) : (stdin ?? process.stdin);
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > MAX_FILE_BYTES) break;
  }
  return Buffer.concat(chunks);
}

function unreadable(file: string, message: string): Contents {
  return { manifests: [], problems: [{ type: 'unreadable', file, message }] };
}
