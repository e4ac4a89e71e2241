import { YAMLException } from 'js-yaml';
import { messageOf } from '../../output/errors.ts';
import type { Path } from '../path.ts';
import { type Outline, offsetOf, outlineOf, overriddenByMerge } from './outline.ts';
import { parseYaml, valueOfYaml } from './parse.ts';
import { KUBECTL_SCHEMA } from './schema.ts';

/** Both count from 1. */
export interface Position {
  readonly line: number;
  readonly column: number;
}

export type Document =
  | { readonly type: 'parsed'; readonly value: unknown; locate(path: Path): Position }
  | { readonly type: 'broken'; readonly text: string; readonly position: Position; readonly message: string };

interface Chunk {
  readonly text: string;
  readonly firstLine: number;
}

/** `---` on a line of its own, or the line break between two JSON objects, as jq prints them. */
const SEPARATOR = /^---[ \t]*(?:#.*)?$|(?<=\})[ \t\r]*\n(?=\{\s*")/gm;
const MAX_ALIAS_GROWTH = 20;
const MAX_EXPANDED_SIZE = 10 * 2 ** 20;

/** Why a document cannot be read, at an offset into `source`. */
class Refusal extends Error {
  readonly source: string;
  readonly offset: number;

  constructor(message: string, source: string, offset = 0) {
    super(message);
    this.source = source;
    this.offset = offset || Math.max(0, source.search(/\S/));
  }
}

/** Cuts the text apart before parsing, as kubectl does, so that one broken document hides none of the others. */
export function parseDocuments(text: string): Document[] {
  const chunks: Chunk[] = [];
  let start = 0;
  let firstLine = 1;
  for (const separator of text.matchAll(SEPARATOR)) {
    chunks.push({ text: text.slice(start, separator.index), firstLine });
    const next = separator.index + separator[0].length;
    firstLine += lineStarts(text.slice(start, next)).length - 1;
    start = next;
  }
  chunks.push({ text: text.slice(start), firstLine });
  return chunks.map(parseDocument).filter((document) => document.type === 'broken' || document.value != null);
}

function parseDocument(chunk: Chunk): Document {
  // Files that were joined with `cat` keep their byte-order marks.
  const text = chunk.text.replace(/^(\r?\n)?\uFEFF/, '$1');
  let located: { outline: Outline; positionAt(offset: number): Position } | undefined;
  const locate = (path: Path): Position => {
    if (!located) {
      const parsed = parseYaml(text);
      located = { outline: outlineOf(parsed), positionAt: positionsIn(parsed.source, text, chunk.firstLine) };
    }
    return located.positionAt(offsetOf(located.outline, path));
  };
  try {
    return { type: 'parsed', value: parseValue(text), locate };
  } catch (error) {
    const { message, source, offset } = explain(error, text);
    return { type: 'broken', text, message, position: positionsIn(source, text, chunk.firstLine)(offset) };
  }
}

/** Turns offsets into `source` into places in `text`, which has the same lines, though some with less indentation. */
function positionsIn(source: string, text: string, firstLine: number): (offset: number) => Position {
  const [starts, written] = [lineStarts(source), lineStarts(text)];
  return (offset) => {
    const line = lineAt(starts, offset);
    const [start = 0, writtenStart = 0] = [starts[line], written[line]];
    const added = source.slice(start).search(/[^ \t]|$/) - text.slice(writtenStart).search(/[^ \t]|$/);
    return { line: firstLine + line, column: Math.max(0, offset - start - added) + 1 };
  };
}

function parseValue(text: string): unknown {
  const parsed = parseYaml(text);
  const loaded = valueOfYaml(parsed, { schema: KUBECTL_SCHEMA });
  const value = text.includes('&') && text.includes('*') ? expandAliases(loaded, text) : loaded;
  const overridden = text.includes('<<') ? overriddenByMerge(outlineOf(parsed)) : undefined;
  if (overridden) {
    const message = `The "<<" below also sets "${overridden.step}", and tools disagree on which wins. Put "<<" first.`;
    throw new Refusal(message, parsed.source, overridden.offset);
  }
  return value;
}

/** Replaces each alias with a copy, after checking that the copies will not exhaust memory. */
function expandAliases(root: unknown, text: string): unknown {
  const sizes = new Map<unknown, number>();
  const sizeOf = (value: unknown): number => {
    if (typeof value !== 'object' || value === null) return String(value).length;
    const known = sizes.get(value);
    if (known !== undefined) return known;
    sizes.set(value, Number.POSITIVE_INFINITY); // A circular alias then counts as too large.
    const parts: unknown[] = Array.isArray(value) ? value : Object.entries(value).flat();
    const size = parts.reduce((sum: number, part) => sum + 1 + sizeOf(part), 0);
    sizes.set(value, size);
    return size;
  };
  if (sizeOf(root) > Math.min(MAX_ALIAS_GROWTH * text.length, MAX_EXPANDED_SIZE)) {
    throw new Refusal(
      `Aliases expand this document past the limit: ${MAX_ALIAS_GROWTH} times its size, or 10 MiB.`,
      text,
    );
  }
  return JSON.parse(JSON.stringify(root ?? null));
}

/** Common mistakes that the parser's own message does not explain. */
const SLIPS: readonly [RegExp, string][] = [
  [/^(?:<{7}|>{7}) /m, 'a merge conflict is not resolved'],
  [/^```/m, 'a Markdown code fence was pasted with it'],
  [/(?:^ *|:)\u00A0/m, 'a non-breaking space is used instead of a space'],
  [/^[ \t]*\/\//m, 'a comment starts with //, where YAML has # and JSON has none'],
];

function explain(error: unknown, text: string): Refusal {
  if (error instanceof Refusal) return error;
  if (!(error instanceof YAMLException)) return new Refusal(`This is not valid YAML: ${messageOf(error)}.`, text);
  // To the parser, `{{ name }}` is a map whose key is a map.
  if (error.reason.includes('complex keys') && text.includes('{{')) {
    return new Refusal('This is a template, not YAML. Render it, and pass the result.', text, text.indexOf('{{'));
  }
  const [slip, cause] = SLIPS.find(([pattern]) => pattern.test(text)) ?? [];
  if (slip) return new Refusal(`This is not valid YAML: ${cause}.`, text, text.search(slip));
  const { buffer: source = text, position = 0 } = error.mark ?? {};
  const offset = Math.min(position, source.length);
  if (error.reason !== 'duplicated mapping key') {
    return new Refusal(`This is not valid YAML: ${error.reason}.`, source, offset);
  }
  // The parser points inside a key's quotes.
  const start = offset - Number(/["']/.test(source.charAt(offset - 1)));
  const key = /^["']?(.*?)["']?\s*:/.exec(source.slice(start, start + 300))?.[1] ?? '';
  return new Refusal(
    `Duplicate key "${key}". Keep one of the two; between objects, put a line with "---".`,
    source,
    start,
  );
}

function lineStarts(text: string): number[] {
  const starts = [0];
  for (const lineBreak of text.matchAll(/\r\n?|\n/g)) starts.push(lineBreak.index + lineBreak[0].length);
  return starts;
}

function lineAt(starts: readonly number[], offset: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((starts[middle] ?? 0) <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}
