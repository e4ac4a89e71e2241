import { expect } from 'vitest';
import type { Berth } from './berth.ts';

/** Every status and Event that a controller has ever sent, its Revocations and records, its logs and its metrics. */
export async function outwardText(berth: Berth) {
  const sent = berth.writes().filter(({ path }) => !/\/secrets(\/|$)/.test(path));
  return [...sent.map(({ body }) => body), berth.logs(), await berth.controller().metrics()].join('\n');
}

/** Looks for each canary as it is, in a URI, and in base64 at each of the three alignments. */
export function expectNoCanary(text: string, canaries: string[]) {
  const inBase64 = (canary: string, skip: number) => btoa(canary.slice(skip)).slice(0, -4);
  const forms = canaries.flatMap((canary) => [
    canary,
    encodeURIComponent(canary),
    ...[0, 1, 2].map((skip) => inBase64(canary, skip)),
  ]);
  expect(text).not.toBe('');
  expect(forms.filter((form) => text.includes(form))).toEqual([]);
}
