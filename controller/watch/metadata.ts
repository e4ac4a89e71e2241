import type { KubeObject, ManagedFieldsEntry, Metadata } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';

/** Whoever can write an object can put a megabyte in its metadata. These functions bound what a cache keeps of it. */

export type Section = 'labels' | 'annotations';

export interface Allowance {
  /** How many characters of labels to keep, and how many of annotations, beside the needed ones. */
  readonly size: number;
  /** Whether to keep a label or an annotation however large it is. */
  needed(section: Section, key: string): boolean;
}

const SECTIONS = ['labels', 'annotations'] as const;
const MAX_OWNERS = 4;
const MAX_NAME = 253;

/** Keeps the smallest labels and annotations that fit, and a few owners. A map that was present stays present. */
export function boundedMetadata({ metadata }: KubeObject, allowance: Allowance): Metadata {
  const bounded = { ...metadata };
  for (const section of SECTIONS) {
    const map = metadata[section];
    if (map) bounded[section] = smallest(map, section, allowance);
  }
  if (metadata.ownerReferences) {
    bounded.ownerReferences = metadata.ownerReferences
      .toSorted((a, b) => Number(b.controller ?? false) - Number(a.controller ?? false))
      .slice(0, MAX_OWNERS)
      .map(withShortNames);
  }
  return bounded;
}

function smallest(map: Record<string, string>, section: Section, { size, needed }: Allowance): Record<string, string> {
  const sizeOf = (key: string): number => key.length + (map[key]?.length ?? 0);
  const keys = Object.keys(map);
  if (keys.reduce((sum, key) => sum + sizeOf(key), 0) <= size) return map;
  let left = size;
  const fits = (key: string): boolean => {
    left -= sizeOf(key);
    return left >= 0;
  };
  const kept = new Set(keys.sort((a, b) => sizeOf(a) - sizeOf(b)).filter((key) => needed(section, key) || fits(key)));
  return Object.fromEntries(Object.entries(map).filter(([key]) => kept.has(key)));
}

/** The server does not limit the length of the names in an owner reference. */
function withShortNames<T extends object>(reference: T): T {
  const cut = (value: unknown): unknown => (typeof value === 'string' ? value.slice(0, MAX_NAME) : value);
  return Object.fromEntries(Object.entries(reference).map(([field, value]) => [field, cut(value)])) as T;
}

/** What a manager holds of `metadata`: the labels and annotations that are in it, and the owner references as a whole. */
export function heldMetadata({ fieldsV1 }: ManagedFieldsEntry, metadata: Metadata): object | undefined {
  const heldAt = (...path: string[]): unknown => valueAt(fieldsV1, ['f:metadata', ...path.map((step) => `f:${step}`)]);
  const held: Record<string, object> = {};
  if (metadata.ownerReferences && heldAt('ownerReferences')) held['f:ownerReferences'] = {};
  for (const section of SECTIONS) {
    const keys = Object.keys(metadata[section] ?? {}).filter((key) => heldAt(section, key));
    if (keys.length > 0) held[`f:${section}`] = Object.fromEntries(keys.map((key) => [`f:${key}`, {}]));
  }
  return Object.keys(held).length > 0 ? held : undefined;
}
