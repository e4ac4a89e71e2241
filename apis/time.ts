import type { Schema } from './schema.ts';

// The API server's own date-time format accepts `+99:99` and trailing junk, so a pattern narrows it.
const CLOCK = '([01][0-9]|2[0-3]):[0-5][0-9]';
const TIME = new RegExp(`^[0-9]{4}-[0-9]{2}-[0-9]{2}T${CLOCK}:[0-5][0-9](\\.[0-9]{1,9})?(Z|[+-]${CLOCK})$`);
const DURATION = /^([0-9]{1,6}[dhms]){1,4}$/;
const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 } as const;
const LAST_TIME = Date.UTC(9999, 11, 31, 23, 59, 59);

export const timeField = (description: string): Schema => ({
  type: 'string',
  description,
  format: 'date-time',
  pattern: TIME.source,
});

export const durationField = (description: string): Schema => ({
  type: 'string',
  description,
  pattern: DURATION.source,
});

/** Milliseconds since the epoch, or undefined for anything but a real RFC 3339 time. */
export function parseTime(text: unknown): number | undefined {
  if (typeof text !== 'string' || !TIME.test(text)) return undefined;
  const day = text.slice(0, 10);
  // Date reads February 30 as a day in March.
  return new Date(day).getUTCDate() === Number(day.slice(8)) ? Date.parse(text) : undefined;
}

/** Reads `72h`, `7d` or `1h30m` as milliseconds. */
export function parseDuration(text: unknown): number | undefined {
  if (typeof text !== 'string' || !DURATION.test(text)) return undefined;
  const parts = [...text.matchAll(/(\d+)(\w)/g)];
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS], 0);
}

/** RFC 3339 in UTC, to the second, as Kubernetes writes times. */
export function formatTime(time: number): string {
  return `${new Date(Math.min(time, LAST_TIME)).toISOString().slice(0, 19)}Z`;
}

/** An unreadable deadline counts as passed, so that a typo cannot grant access for ever. */
export function hasPassed(deadline: unknown, now: number): boolean {
  return (parseTime(deadline) ?? now) <= now;
}
