import { isDeepStrictEqual } from 'node:util';
import { digest } from './digest.ts';
import { ANNOTATIONS } from './marks.ts';
import { isRecord, type KubeObject } from './object.ts';

const DEFAULTS: Record<string, unknown> = {
  matchPolicy: 'Equivalent',
  scope: '*',
  namespaceSelector: {},
  objectSelector: {},
};

/**
 * A digest of an admission policy's or a binding's spec, the same as written and as stored. Only the server's defaults are
 * left out: any other added field, such as an exclusion, could switch a policy off.
 */
export function guardDigest(spec: unknown): string {
  const canonical = (key: string, value: unknown): unknown => {
    if (isDeepStrictEqual(value, DEFAULTS[key])) return undefined;
    return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  };
  return digest(JSON.stringify(spec ?? {}, canonical));
}

export const isAsInstalled = ({ metadata, spec }: KubeObject): boolean =>
  metadata.annotations?.[ANNOTATIONS.digest] === guardDigest(spec);
