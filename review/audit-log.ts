import { createReadStream } from 'node:fs';
import { identityOf } from '../apis/subject.ts';
import { describeResource } from '../engine/access/permissions.ts';
import { systemCode } from '../kube/errors.ts';
import { UsageError } from '../output/errors.ts';
import { sortedBy } from '../output/text.ts';
import type { ActivityLine } from './report.ts';

/** What the API server's audit log shows of one person. */
export interface Audit {
  /** The groups that they came in with. Undefined if the log has no call of theirs. */
  readonly groups?: readonly string[];
  readonly activity: readonly ActivityLine[];
  /** How many lines name them, and are no audit event. */
  readonly damaged: number;
  /** The other callers whose names contain theirs, as with an issuer's prefix. */
  readonly namesakes: readonly string[];
}

interface AuditEvent {
  readonly kind?: string;
  readonly stage?: string;
  readonly verb?: string;
  readonly requestReceivedTimestamp?: string;
  readonly user?: { readonly username?: string; readonly groups?: string[] };
  readonly impersonatedUser?: AuditEvent['user'];
  readonly objectRef?: Partial<Record<'namespace' | 'resource' | 'subresource' | 'apiGroup' | 'name', string>>;
  readonly responseStatus?: { readonly code?: number };
}

const NEWLINE = 10;
const CHUNK_BYTES = 1 << 20;
const MAX_LINE_BYTES = 32 << 20;
const NAMES_KEPT = 20;
const LONG_RUNNING = /^(exec|attach|portforward|proxy|log)$/;

/** Reads logs of any size in constant memory. Only the lines that hold the person's name are parsed. */
export async function readAudit(paths: readonly string[], user: string): Promise<Audit> {
  const tally = new Tally(user);
  // The server escapes some characters in JSON, so look for the longest run that has none.
  const [run = user] = user.split(/[^\w@.:/#-]/).sort((a, b) => b.length - a.length);
  const needle = Buffer.from(run || '"');
  for (const path of paths) {
    let checked = false;
    for await (const lines of wholeLines(path)) {
      checked ||= startsWithEvent(lines, path);
      for (let at = lines.indexOf(needle); at >= 0; ) {
        const end = lines.indexOf(NEWLINE, at);
        tally.add(parseEvent(lines.toString('utf8', lines.lastIndexOf(NEWLINE, at) + 1, end)));
        at = lines.indexOf(needle, end);
      }
    }
    if (!checked) throw new UsageError(`The audit log ${path} is empty.`);
  }
  return tally.result;
}

/** A file in pieces that each end with a newline. */
async function* wholeLines(path: string): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      const text = Buffer.concat([rest, chunk]);
      const end = text.lastIndexOf(NEWLINE) + 1;
      rest = text.subarray(end);
      if (rest.length > MAX_LINE_BYTES)
        throw new UsageError(`${path} has a line of over ${MAX_LINE_BYTES >> 20} MiB, so it is no audit log.`);
      yield text.subarray(0, end);
    }
  } catch (error) {
    throw error instanceof UsageError
      ? error
      : new UsageError(`Cannot read the audit log ${path} (${systemCode(error)}).`);
  }
  yield Buffer.concat([rest, Buffer.of(NEWLINE)]);
}

function parseEvent(line: string): AuditEvent | undefined {
  try {
    // `trim` also drops a byte order mark.
    const event: AuditEvent = JSON.parse(line.trim());
    return event.kind === 'Event' && event.stage ? event : undefined;
  } catch {
    return undefined;
  }
}

/** False if the piece is blank. A log that was cut may start in the middle of a line, so its second line counts too. */
function startsWithEvent(lines: Buffer, path: string): boolean {
  const first = lines.toString().trim().split(/\s*\n/, 2).filter(Boolean);
  if (first.length === 0 || first.some(parseEvent)) return first.length > 0;
  throw new UsageError(
    `${path} is no audit log of an API server, which is UTF-8 with one JSON event on each line. Pipe a compressed or exported one through zcat, iconv or jq -c, into --audit-log -.`,
  );
}

/** A call is logged at each of its stages. A session is counted as it starts, since it may still be open. */
const countedStage = (verb: string, subresource = ''): string =>
  verb === 'watch' || LONG_RUNNING.test(subresource) ? 'ResponseStarted' : 'ResponseComplete';
const later = (one = '', other = ''): string => (one > other ? one : other);

class Tally {
  readonly #user: string;
  readonly #lines = new Map<string, { -readonly [Field in keyof ActivityLine]: ActivityLine[Field] }>();
  #groups?: Set<string>;
  readonly #namesakes = new Set<string>();
  #damaged = 0;

  constructor(user: string) {
    this.#user = user;
  }

  add(event: AuditEvent | undefined): void {
    if (!event) return void this.#damaged++;
    // What they did under another name is theirs, and so is what someone did under theirs. The groups are the caller's own.
    const own = event.user?.username === this.#user;
    if (!own && event.user?.username?.endsWith(this.#user)) this.#namesakes.add(event.user.username);
    if (own) this.#groups = new Set(event.user?.groups).union(this.#groups ?? new Set());
    if (own || event.impersonatedUser?.username === this.#user) this.#count(event);
  }

  #count({ stage, verb = '', objectRef, responseStatus, requestReceivedTimestamp = '' }: AuditEvent): void {
    const { namespace, resource: parent, subresource, apiGroup: group = '', name } = objectRef ?? {};
    const refused = responseStatus?.code === 401 || responseStatus?.code === 403;
    if (!parent || stage !== countedStage(verb, subresource)) return;

    const resource = describeResource({ verb, group, resource: subresource ? `${parent}/${subresource}` : parent });
    const time = `${requestReceivedTimestamp.slice(0, 19)}Z`;
    const blank = { namespace, verb, resource, allowed: 0, refused: 0, first: time, last: time, names: [] };
    const line = this.#lines.getOrInsert(`${namespace} ${verb} ${resource}`, blank);
    line[refused ? 'refused' : 'allowed']++;
    line.first = time < line.first ? time : line.first;
    line.last = later(line.last, time);
    if (!refused) line.lastAllowed = later(line.lastAllowed, time);
    if (name && line.names.length < NAMES_KEPT && !line.names.includes(name)) line.names = [...line.names, name];
  }

  get result(): Audit {
    const groups =
      this.#groups &&
      [...this.#groups].filter((group) => !identityOf({ user: this.#user }).groups.includes(group)).sort();
    const activity = sortedBy(this.#lines.values(), ({ namespace, resource, verb }) => [namespace, resource, verb]);
    return { groups, activity, damaged: this.#damaged, namesakes: [...this.#namesakes] };
  }
}
