import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Kind } from '../apis/kind.ts';
import { hasRenames, type Rename, renameFields } from '../apis/renames.ts';
import { isA } from '../apis/resources.ts';
import type { Position } from '../apis/yaml/documents.ts';
import { systemCode } from '../kube/errors.ts';
import { type Manifest, parseManifests } from './manifests.ts';

export interface Fix {
  readonly file: string;
  readonly renamed: number;
  /** Why the file was left as it is. */
  readonly obstacle?: string;
}

/** Gives renamed fields their current names, in the files of these manifests. No other byte changes. */
export function fixFiles(kinds: readonly Kind[], manifests: readonly Manifest[]): Fix[] {
  const renaming = kinds.filter(({ spec }) => hasRenames(spec));
  const files = new Set(
    manifests.filter(({ object }) => renaming.some((kind) => isA(kind, object))).map(({ file }) => file),
  );
  return [...files].flatMap((file) => fixFile(renaming, file) ?? []);
}

/** A text's objects with their fields renamed, and where each earlier name stands. */
function readRenamed(kinds: readonly Kind[], text: string) {
  const { manifests } = parseManifests(text, '');
  const uses = manifests.flatMap(({ object, locate }) => {
    const kind = kinds.find((each) => isA(each, object));
    const renames = kind ? renameFields(kind.spec, object.spec) : [];
    return renames.filter(({ overridden }) => !overridden).map((rename) => ({ rename, ...locate(rename.from) }));
  });
  return { objects: manifests.map(({ object }) => object), uses };
}

function fixFile(kinds: readonly Kind[], file: string): Fix | undefined {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    return { file, renamed: 0, obstacle: 'It is no file, so it cannot be rewritten.' };
  const bytes = readFileSync(file);
  const text = legacyHookDecode(bytes);
  const before = readRenamed(kinds, text);
  // Aliases of one map give the same place several times.
  const edits = new Map(
    before.uses.map((use) => [occurrenceOf(text, use, String(use.rename.from.at(-1))), use.rename]),
  );
  if (edits.size === 0) return undefined;
  const fixed = replacing(bytes, text, edits);
  const after = readRenamed(kinds, legacyHookDecode(fixed));
  if (after.uses.length > 0 || !isDeepStrictEqual(after.objects, before.objects))
    return {
      file,
      renamed: 0,
      obstacle:
        'Renaming would change something else too, as through a YAML alias or an empty key of the new name. Rename it by hand.',
    };
  try {
    writeFileSync(file, fixed);
    return { file, renamed: edits.size };
  } catch (error) {
    return { file, renamed: 0, obstacle: `It cannot be written (${systemCode(error)}).` };
  }
}

/** The offset of a key's name, which may follow a quote. */
function occurrenceOf(text: string, { line, column }: Position, name: string): number {
  const lineStart = text.split(/(?<=\n|\r(?!\n))/, line - 1).join('').length;
  return text.indexOf(name, lineStart + column - 1);
}

/** Edits the bytes, in which a name occurs as often as in the text. Encoding the text again could change others. */
function replacing(bytes: Buffer, text: string, edits: ReadonlyMap<number, Rename>): Buffer {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8';
  const encode = (name: unknown): Buffer => {
    const encoded = Buffer.from(String(name), encoding === 'utf-8' ? 'utf8' : 'utf16le');
    return encoding === 'utf-16be' ? encoded.swap16() : encoded;
  };
  const parts: Buffer[] = [];
  let [inText, inBytes, copied] = [0, 0, 0];
  for (const [offset, { from, to }] of [...edits].sort(([a], [b]) => a - b)) {
    const name = String(from.at(-1));
    const old = encode(name);
    do {
      inText = text.indexOf(name, inText) + name.length;
      inBytes = bytes.indexOf(old, inBytes) + old.length;
    } while (inText >= name.length && inText <= offset);
    parts.push(bytes.subarray(copied, inBytes - old.length), encode(to.at(-1)));
    copied = inBytes;
  }
  return Buffer.concat([...parts, bytes.subarray(copied)]);
}
