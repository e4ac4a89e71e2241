import { EVENT_ID, type Event, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import type { Path } from '../path.ts';
import type { ParsedYaml } from './parse.ts';
import { KUBECTL_SCHEMA } from './schema.ts';

/** A key of a map or an item of a list, and where it starts in the text. */
export interface Entry {
  readonly step: string;
  readonly offset: number;
  readonly outline: Outline;
}

/** Where a value's fields were written, by key or position, in the order of the text. An alias shares its anchor's. */
export interface Outline {
  readonly isList: boolean;
  readonly entries: Map<string, Entry>;
}

const MERGE = '<<';

export function outlineOf({ source, events }: ParsedYaml): Outline {
  const anchors = new Map<string, Outline>();
  let next = events.findIndex(({ type }) => type === EVENT_ID.DOCUMENT) + 1;
  const read = (): Outline => {
    const event = events[next++];
    const outline: Outline = { isList: event?.type === EVENT_ID.SEQUENCE, entries: new Map() };
    if (!event || !('anchorStart' in event)) return outline;
    const anchor = source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) return anchors.get(anchor) ?? outline;
    if (anchor) anchors.set(anchor, outline);
    if (event.type !== EVENT_ID.SCALAR) readEntries(outline);
    return outline;
  };
  const readEntries = ({ isList, entries }: Outline): void => {
    for (let first = events[next]; first && first.type !== EVENT_ID.POP; first = events[next]) {
      if (!isList) read();
      const step = isList || first.type !== EVENT_ID.SCALAR ? String(entries.size) : keyOf(first, source);
      entries.set(step, { step, offset: startOf(first), outline: read() });
    }
    next++;
  };
  return read();
}

function keyOf(event: ScalarEvent, source: string): string {
  const text = getScalarValue(source, event);
  return event.style === SCALAR_STYLE.PLAIN ? String(KUBECTL_SCHEMA.resolveImplicitScalarTag(text).value) : text;
}

/** The offset at which a value starts. It is negative for an empty value. */
function startOf(event: Event): number {
  if (event.type === EVENT_ID.ALIAS) return event.anchorStart - 1;
  if (event.type !== EVENT_ID.SCALAR) return 'start' in event ? event.start : -1;
  const quoted = event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED;
  return event.valueStart - Number(quoted);
}

/** Where a field starts. For one that is missing, that is its nearest parent, or else the document's first word. */
export function offsetOf(root: Outline, path: Path): number {
  const [first] = root.entries.values();
  let [outline, offset] = [root, first?.offset ?? 0];
  for (const step of path) {
    const entry = entryIn(outline, String(step));
    if (!entry) break;
    outline = entry.outline;
    if (entry.offset >= 0) offset = entry.offset;
  }
  return offset;
}

function entryIn(outline: Outline, step: string): Entry | undefined {
  return outline.entries.get(step) ?? mergedEntry(outline, step);
}

function mergedEntry({ entries }: Outline, step: string): Entry | undefined {
  const merged = entries.get(MERGE)?.outline;
  if (!merged) return undefined;
  const sources = merged.isList ? merged.entries.values().map(({ outline }) => outline) : [merged].values();
  return sources.map((source) => entryIn(source, step)).find(Boolean);
}

/** A key that a later `<<` sets again. kubectl takes the merged value; kustomize and the standard take the key's own. */
export function overriddenByMerge(root: Outline): Entry | undefined {
  const outlines = new Set([root]);
  for (const outline of outlines) {
    const entries = [...outline.entries.values()];
    const merge = entries.findIndex(({ step }) => step === MERGE);
    const overridden = entries.slice(0, Math.max(0, merge)).find(({ step }) => mergedEntry(outline, step));
    if (overridden) return overridden;
    for (const entry of entries) outlines.add(entry.outline);
  }
  return undefined;
}
