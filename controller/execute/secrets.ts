import { randomInt } from 'node:crypto';
import { ANNOTATIONS, jsonAnnotation } from '../../apis/marks.ts';
import { isRecord, type KubeObject, orNone, type Ref } from '../../apis/object.ts';
import type { Child } from '../../engine/render/child.ts';
import type { SecretReference, SecretTemplate } from '../../engine/render/secret-references.ts';
import type { Reconcile } from '../reconcile.ts';
import type { Secret } from '../watch/secret-sources.ts';

const ALPHABET = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

/** A Secret that something refers to. If it cannot be read now, the report says why. */
export function readSource(reconcile: Reconcile, ref: Ref): Secret | undefined {
  const cache = reconcile.services.secrets.watch(ref, reconcile.key);
  reconcile.secretsRead.add(cache);
  if (!reconcile.report.canRead(cache) && !cache.stale) return undefined;
  const secret = cache.get(ref);
  if (!secret) missing(reconcile, `There is no Secret ${ref.namespace}/${ref.name}.`);
  return secret;
}

export function textOf({ data }: Secret, key: string): string {
  return Buffer.from(data?.[key] ?? '', 'base64').toString();
}

function missing({ report }: Reconcile, what: string): undefined {
  report.add({ reason: 'SecretNotFound', message: `${what} Create it, and Berth goes on by itself.` });
  return undefined;
}

/**
 * The Secret to apply, with its references filled in. All values go in `data`: a key that is dropped from `stringData`
 * would stay in the Secret. Generated values are kept from the live Secret until their rotation changes.
 */
export function resolveSecret(
  reconcile: Reconcile,
  { object, templates = {} }: Child,
  live: KubeObject | undefined,
): Secret | undefined {
  const { stringData, ...secret }: Secret = object;
  const generated = new Map<string, { value: Buffer; rotation: string }>();
  const bytesOf = (part: string | SecretReference): Buffer | undefined => {
    if (typeof part === 'string') return Buffer.from(part);
    if (part.type === 'stored') return storedValue(reconcile, part);
    const entry = generated.get(part.home) ?? {
      value: keptValue(live, part) ?? randomValue(part.length),
      rotation: part.rotation,
    };
    generated.set(part.home, entry);
    return entry.value;
  };
  const data = { ...secret.data };
  for (const [key, text] of Object.entries(isRecord(stringData) ? stringData : {})) {
    const parts = (Object.hasOwn(templates, key) ? templates[key] : [String(text)])?.map(bytesOf) ?? [];
    if (!parts.every((part) => part !== undefined)) return undefined;
    data[key] = Buffer.concat(parts).toString('base64');
  }
  const rotations = Object.fromEntries([...generated].map(([key, { rotation }]) => [key, rotation]));
  const annotations = {
    ...secret.metadata.annotations,
    ...(generated.size > 0 && { [ANNOTATIONS.rotations]: JSON.stringify(rotations) }),
    ...containmentMarks(Object.values(templates).flat(), live),
  };
  return { ...secret, metadata: { ...secret.metadata, annotations }, data };
}

/** What a containment must know of a Secret: which of its values it cannot replace, and when it replaced the others. */
function containmentMarks(parts: SecretTemplate, live: KubeObject | undefined): Record<string, string> {
  const references = parts.filter((part) => typeof part !== 'string');
  const generated = references.filter((part) => part.type === 'generated');
  const keys = orNone([...new Set(generated.filter(({ kept }) => kept).map(({ home }) => home))]);
  const sources = orNone([
    ...new Set(references.flatMap((part) => (part.type === 'stored' ? `${part.namespace}/${part.name}` : []))),
  ]);
  const rotatedAt =
    generated.every((part) => keptValue(live, part)) && live?.metadata.annotations?.[ANNOTATIONS.rotatedAt];
  return {
    ...((keys ?? sources) && { [ANNOTATIONS.unrotated]: JSON.stringify({ keys, sources }) }),
    ...(rotatedAt && { [ANNOTATIONS.rotatedAt]: rotatedAt }),
  };
}

function storedValue(reconcile: Reconcile, { namespace, name, key }: Ref & { key: string }): Buffer | undefined {
  const source = readSource(reconcile, { namespace, name });
  if (!source) return undefined;
  const value = source.data?.[key];
  return typeof value === 'string'
    ? Buffer.from(value, 'base64')
    : missing(reconcile, `The Secret ${namespace}/${name} has no key ${key}.`);
}

function keptValue(
  live: Secret | undefined,
  { home, rotation }: { home: string; rotation: string },
): Buffer | undefined {
  const rotations = live && jsonAnnotation(live, ANNOTATIONS.rotations);
  const value = live?.data?.[home];
  // If the rotations annotation is missing, keep the value, because it may be in use.
  const current = (isRecord(rotations) ? (rotations[home] ?? rotation) : rotation) === rotation;
  return current && value ? Buffer.from(value, 'base64') : undefined;
}

export function randomValue(length: number): Buffer {
  return Buffer.from(Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join(''));
}
