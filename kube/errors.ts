import { isRecord, type Ref, type Resource } from '../apis/object.ts';
import { formatPath, type Path } from '../apis/path.ts';

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'apply' | 'patch' | 'delete';

export interface Call {
  readonly verb: Verb;
  readonly resource: Resource;
  readonly ref?: Ref;
}

interface Details {
  /** Why no response came. This is always Berth's own text, so it is safe to log. */
  readonly silence?: string;
  readonly fields?: string[];
  readonly fieldConflict?: boolean;
  readonly policy?: string;
  readonly terminating?: boolean;
  readonly uncounted?: boolean;
  readonly retryAfterMs?: number;
}

/**
 * A call that failed. Servers quote what they reject, a Secret's values too, so nothing here is the server's text:
 * every part of an ApiError may be logged or written to a status.
 */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status, or 0 when no answer came. */
  readonly code: number;
  readonly verb: Verb;
  readonly resource: Resource;
  readonly ref?: Ref;
  /** The fields that the server objects to, as far as they exist in the body that was sent. */
  readonly fields: string[];
  /** An apply met a field that another manager holds. */
  readonly fieldConflict: boolean;
  /** The admission policy or webhook that refused. */
  readonly policy?: string;
  /** Refused because the namespace is being deleted. */
  readonly terminating: boolean;
  /** Refused because the quota controller has yet to count what a new quota limits. */
  readonly uncounted: boolean;
  readonly retryAfterMs?: number;

  constructor(call: Call, code: number, details: Details = {}) {
    super(sentence(call, code, details));
    this.code = code;
    this.verb = call.verb;
    this.resource = call.resource;
    this.ref = call.ref && { name: call.ref.name, namespace: call.ref.namespace };
    this.fields = details.fields ?? [];
    this.fieldConflict = details.fieldConflict ?? false;
    this.policy = details.policy;
    this.terminating = details.terminating ?? false;
    this.uncounted = details.uncounted ?? false;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** Whether `error` is an ApiError with one of `codes`, or with any code if none is given. */
export function isApiError(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && (codes.length === 0 || codes.includes(error.code));
}

/** For `catch`: turns an ApiError with one of `codes` into undefined, and rethrows anything else. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!isApiError(error, ...codes)) throw error;
  };
}

/** The kubeconfig is missing, malformed or yields no credentials. The message never quotes the file. */
export class KubeconfigError extends Error {
  override readonly name = 'KubeconfigError';
}

/** A call ended without an answer, for a reason that is given in our own words. */
export class NoAnswer extends Error {}

function sentence({ verb, resource, ref }: Call, code: number, { silence, fields = [], ...details }: Details): string {
  const name = ref ? ` ${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}` : '';
  const notes = [
    silence,
    fields.length > 0 && `${fields.length === 1 ? 'field' : 'fields'} ${fields.join(', ')}`,
    details.policy && `refused by ${details.policy}`,
    details.terminating && 'the namespace is terminating',
  ].filter(Boolean);
  return `${verb} ${resource.kind}${name}: ${code || 'no answer'}${notes.length > 0 ? ` (${notes.join('; ')})` : ''}`;
}

/** A system error's code, such as ECONNREFUSED or CERT_HAS_EXPIRED: the one part of it that is safe to show. */
export function systemCode(error: unknown): string | undefined {
  return isRecord(error) && typeof error.code === 'string' && /^[A-Z][A-Z\d_]{2,63}$/.test(error.code)
    ? error.code
    : undefined;
}

export function unanswered(call: Call, error: unknown): ApiError {
  const ours = error instanceof NoAnswer || error instanceof KubeconfigError;
  return new ApiError(call, 0, { silence: ours ? error.message : (systemCode(error) ?? 'the connection failed') });
}

const MAX_FIELDS = 5;
const MAX_RETRY_AFTER_SECONDS = 60;
// Anchored, so that a rejected value which is quoted further on cannot pose as a name.
const REFUSER =
  /^(?:[\w.-]+ "[^"]*" is forbidden: )?(?:ValidatingAdmissionPolicy '|admission webhook ")([a-z\d.-]{1,253})['"] /;

const MALFORMED =
  /^(?:failed to create typed patch object \(.*?\): (?:errors:\s+)?(\.[^\s:]+)?|failed to convert |quantities must match |unable to parse quantity)/;

/** Builds an ApiError from the server's `Status`, keeping only the parts that cannot quote a submitted value. */
export function refused(call: Call, code: number, status: unknown, sent?: unknown, retryAfter?: string): ApiError {
  const { message, details }: Record<string, unknown> = isRecord(status) ? status : {};
  const { causes: listed, retryAfterSeconds }: Record<string, unknown> = isRecord(details) ? details : {};
  const causes = Array.isArray(listed) ? listed.filter(isRecord) : [];
  const fields = causes.map(({ field }) => (typeof field === 'string' ? formatPath(follow(field, sent)) : ''));
  // An apply that cannot be decoded gets a 500, though repeating it will never help.
  const [malformed, field] = (code === 500 && typeof message === 'string' && MALFORMED.exec(message)) || [];
  if (field) fields.push(formatPath(follow(field, sent)));
  const seconds = Number(retryAfter ?? retryAfterSeconds);
  // An eviction that a disruption budget refuses gets a 429, which says nothing about the server's load.
  const meant = causes.some(({ reason }) => reason === 'DisruptionBudget') ? 409 : code;
  return new ApiError(call, malformed ? 422 : meant, {
    fields: [...new Set(fields)].filter(Boolean).slice(0, MAX_FIELDS),
    fieldConflict: causes.some(({ reason }) => reason === 'FieldManagerConflict'),
    terminating: causes.some(({ reason }) => reason === 'NamespaceTerminating'),
    uncounted: typeof message === 'string' && message.includes(' is forbidden: status unknown for quota'),
    policy: typeof message === 'string' ? REFUSER.exec(message)?.[1] : undefined,
    retryAfterMs: seconds > 0 ? Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000 : undefined,
  });
}

/** Follows the server's field path through the body that was sent, and keeps only the steps that exist in it. */
function follow(text: string, value: unknown): Path {
  const next = Array.isArray(value) ? intoList(text, value) : isRecord(value) ? intoMap(text, value) : undefined;
  return next ? [next.step, ...follow(text.slice(next.length), next.value)] : [];
}

interface Step {
  readonly step: string | number;
  readonly length: number;
  readonly value: unknown;
}

// Keys may hold dots, which the server does not escape: `.spec.hard.requests.cpu`. The longest key that fits wins.
function intoMap(text: string, map: Record<string, unknown>): Step | undefined {
  return Object.keys(map)
    .flatMap((step) =>
      [step, `.${step}`, `[${step}]`]
        .filter((form) => text.startsWith(form) && /^[.[]?$/.test(text.charAt(form.length)))
        .map((form) => ({ step, length: form.length, value: map[step] })),
    )
    .sort((a, b) => b.length - a.length)[0];
}

// An item is named by position, `[0]`, or by its keys, `[port=80,protocol="TCP"]`.
function intoList(text: string, list: unknown[]): Step | undefined {
  const [whole, inside = ''] = /^\[([^\]]+)\]/.exec(text) ?? [];
  if (!whole) return undefined;
  const keys = inside.split(',').map((pair) => pair.split('='));
  const fits = (item: unknown) =>
    isRecord(item) &&
    keys.some(([key = '']) => key in item) &&
    keys.every(([key = '', wanted]) => !(key in item) || JSON.stringify(item[key]) === wanted);
  const step = /^\d+$/.test(inside) ? Number(inside) : list.findIndex(fits);
  return step in list ? { step, length: whole.length, value: list[step] } : undefined;
}
