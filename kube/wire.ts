import { isRecord } from '../apis/object.ts';
import { ApiError, type Call, NoAnswer, refused } from './errors.ts';
import type { Answer } from './transport.ts';

export interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

// The server reads an apply as YAML, which refuses these characters raw, or folds them as line breaks.
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function encode(body: unknown): string {
  return JSON.stringify(body).replace(UNSAFE_IN_YAML, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Returns undefined for invalid JSON, because the parser's error would quote the text, which may be secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function eventOf<T>(call: Call, line: string): WatchEvent<T> {
  const event = parseJson(line);
  if (!isRecord(event) || !isRecord(event.object)) throw new NoAnswer('the stream is not a watch');
  if (event.type === 'ERROR') throw refused(call, Number(event.object.code) || 500, event.object);
  return { type: event.type, object: event.object } as WatchEvent<T>;
}

export function bodyOf<T>(call: Call, answer: Answer, sent: unknown): T {
  if (answer.status >= 300) throw refusalOf(call, answer, sent);
  const body = parseJson(answer.text);
  if (!isRecord(body)) throw new ApiError(call, 0, { silence: 'the answer is not JSON' });
  return body as T;
}

export function refusalOf(call: Call, { status, text, retryAfter }: Answer, sent?: unknown): ApiError {
  return refused(call, status, parseJson(text), sent, retryAfter);
}
