import { once } from 'node:events';
import { Agent, type ClientRequestArgs, type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from 'node:http';
import { type ClientHttp2Session, connect, constants } from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex, Readable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { type Certificates, dial } from './dial.ts';
import { NoAnswer } from './errors.ts';
import type { Target } from './kubeconfig.ts';

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string;
}

export interface Receiver {
  response(status: number, headers: IncomingHttpHeaders, body: Readable): void;
  /** May be called after the body has ended, and more than once. */
  fail(error: unknown): void;
}

/** Cancels a request. With `suspect`, its connection may be dead, and is not used for new requests. */
export type Cancel = (suspect: boolean) => void;

/** Sends synchronously, so that a check made just before, such as for the lease, is still true. */
export type Channel = (outgoing: Outgoing, receiver: Receiver) => Cancel;

/** The server ignored the request because it was closing the connection, as it does after a 401 or to shed load. */
export class TurnedAway extends NoAnswer {
  constructor() {
    super('the server keeps closing its connections');
  }
}

const PING_MS = 10_000;
const WINDOW_BYTES = 4 << 20;

/** Kept-alive connections under one set of certificates: HTTP/2 where it is offered, else a pool of HTTP/1.1. */
export class Connections {
  readonly #cluster: Target['cluster'];
  readonly #certificates: Certificates;
  readonly #streams = new Map<ClientHttp2Session, number>();
  #agent?: Agent;
  #dialling?: Promise<void>;

  constructor(cluster: Target['cluster'], certificates: Certificates) {
    this.#cluster = cluster;
    this.#certificates = certificates;
    if (cluster.server.startsWith('http:')) this.#useHttp1();
  }

  uses({ ca, cert, key }: Certificates): boolean {
    return ca === this.#certificates.ca && cert === this.#certificates.cert && key === this.#certificates.key;
  }

  /** Returns a channel that has room for one more request. If there is none, call `grow` and try again. */
  channel(): Channel | undefined {
    const agent = this.#agent;
    if (agent) return (outgoing, receiver) => this.#overHttp1(agent, outgoing, receiver);
    for (const [session, open] of this.#streams) {
      if (session.closed || session.destroyed || open >= (session.remoteSettings.maxConcurrentStreams ?? 100)) continue;
      return (outgoing, receiver) => this.#overHttp2(session, outgoing, receiver);
    }
    return undefined;
  }

  grow(): Promise<void> {
    this.#dialling ??= this.#open().finally(() => {
      this.#dialling = undefined;
    });
    return this.#dialling;
  }

  /** Lets the calls in flight finish. */
  retire(): void {
    for (const session of this.#streams.keys()) session.close();
    if (this.#agent) dropIdle(this.#agent);
  }

  destroy(): void {
    for (const session of this.#streams.keys()) session.destroy();
    this.#agent?.destroy();
  }

  async #open(): Promise<void> {
    const socket = await dial(this.#cluster, this.#certificates, ['h2', 'http/1.1']);
    if (!(socket instanceof TLSSocket && socket.alpnProtocol === 'h2')) {
      socket.destroy();
      return this.#useHttp1();
    }
    const session = connect(new URL(this.#cluster.server).origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW_BYTES, enablePush: false },
      maxSessionMemory: 256,
    });
    // A session's error also reaches each of its streams, and is reported there.
    session.on('error', () => {}).unref();
    keepAlive(session, socket);
    await Promise.race([once(session, 'remoteSettings'), once(session, 'close')]);
    if (session.destroyed) throw new NoAnswer('the connection was closed');
    session.setLocalWindowSize(4 * WINDOW_BYTES);
    session.once('close', () => this.#streams.delete(session));
    this.#streams.set(session, 0);
  }

  #overHttp2(session: ClientHttp2Session, { method, path, headers, body }: Outgoing, receiver: Receiver): Cancel {
    const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: body === undefined });
    this.#count(session, 1);
    let answered = false;
    stream.on('response', (answer) => {
      answered = true;
      receiver.response(Number(answer[':status']), answer, stream);
    });
    const fail = (error: unknown = new NoAnswer('the connection was closed')) =>
      receiver.fail(stream.rstCode === constants.NGHTTP2_REFUSED_STREAM ? new TurnedAway() : error);
    stream.on('error', fail);
    stream.on('close', () => {
      this.#count(session, -1);
      if (!stream.readableEnded) fail();
    });
    // A reset stream also emits `end`, and must not be mistaken for a complete response.
    stream.on('end', () => {
      if (stream.rstCode || session.destroyed || !answered) fail();
    });
    if (body !== undefined) stream.end(body);
    return (suspect) => {
      stream.close(constants.NGHTTP2_CANCEL);
      stream.resume();
      if (suspect) session.close();
    };
  }

  #count(session: ClientHttp2Session, change: number): void {
    const open = this.#streams.get(session);
    if (open !== undefined) this.#streams.set(session, open + change);
  }

  #useHttp1(): void {
    this.#agent = new DialAgent(() => dial(this.#cluster, this.#certificates, ['http/1.1']));
  }

  #overHttp1(agent: Agent, { method, path, headers, body }: Outgoing, receiver: Receiver): Cancel {
    // Node sends the body of a DELETE unframed unless it is told the length.
    const framing = { host: new URL(this.#cluster.server).host, 'content-length': Buffer.byteLength(body ?? '') };
    const call = request({ agent, method, path, headers: { ...headers, ...framing } }, (answer) => {
      receiver.response(answer.statusCode ?? 0, answer.headers, answer.on('error', receiver.fail));
    });
    call.on('error', receiver.fail).end(body);
    return (suspect) => {
      call.destroy();
      if (suspect) dropIdle(agent);
    };
  }
}

/** Destroys a session, and so fails its requests, if a ping is still unanswered when the next one is due. */
function keepAlive(session: ClientHttp2Session, socket: Socket): void {
  let answered = true;
  const timer = setInterval(() => {
    if (!answered || session.destroyed) {
      session.destroy(new NoAnswer('the connection is dead'));
      socket.destroy();
      clearInterval(timer);
    } else if (!session.closed) {
      answered = false;
      session.ping(() => {
        answered = true;
      });
    }
  }, PING_MS).unref();
  socket.once('close', () => clearInterval(timer));
}

function dropIdle(agent: Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

class DialAgent extends Agent {
  readonly #dial: () => Promise<Socket>;

  constructor(open: () => Promise<Socket>) {
    super({ keepAlive: true });
    this.#dial = open;
  }

  override createConnection(_: ClientRequestArgs, done: (error: Error | null, socket?: Duplex) => void): undefined {
    this.#dial().then((socket) => done(null, socket), done);
  }
}
