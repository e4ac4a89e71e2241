import { once } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import { Agent, request as httpsRequest } from 'node:https';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCertificate, type Endpoint } from '../../local/credentials.ts';

export interface Seen {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
  watch: boolean;
  /** Anything but a GET or a review, which stores nothing. */
  write: boolean;
  at: number;
  /** Set once the server or a rule has answered. */
  status?: number;
  /** The server's reply to anything but a watch. */
  reply?: string;
}

/** A string is part of the path. */
export type Matcher =
  ((seen: Seen) => boolean) | { method?: string; path?: string | RegExp; watch?: boolean; write?: boolean };

export interface Answer {
  status: number;
  /** Default: a Status with that code. A string is sent as it is. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** What a rule can do with a request. If it does none of these, the request is forwarded when the rule returns. */
export interface Exchange {
  seen: Seen;
  answer(answer: Answer): void;
  reset(): void;
  /** Lets the server act. `beforeReply` runs once it has, and may still `answer` or `reset`. */
  forward(beforeReply?: () => unknown): Promise<void>;
}

export interface Rule {
  hits: Seen[];
  /** Resolves with the first request that the rule catches. */
  reached: Promise<Seen>;
  remove(): void;
}

interface RuleOptions {
  /** How many requests the rule catches. Default: all. */
  times?: number;
  /** How many matching requests pass first. */
  skip?: number;
}

const HOP_BY_HOP = /^(:|host$|connection$|keep-alive$|transfer-encoding$|content-length$|accept-encoding$)/;

function endToEnd(headers: IncomingHttpHeaders) {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

function matches(matcher: Matcher, seen: Seen) {
  if (typeof matcher === 'function') return matcher(seen);
  const { path = '', ...exact } = matcher;
  const onPath = typeof path === 'string' ? seen.path.includes(path) : path.test(seen.path);
  return onPath && Object.entries(exact).every(([key, value]) => seen[key as keyof Seen] === value);
}

export function statusObject(code: number, message = `the proxy answered ${code}`, reason?: string) {
  return { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message, reason };
}

async function observe(request: Http2ServerRequest): Promise<Seen> {
  const { pathname: path, searchParams: query } = new URL(request.url, 'https://proxy');
  const { method, headers } = request;
  const watch = ['true', '1'].includes(query.get('watch') ?? '');
  const write = method !== 'GET' && !/^\/apis\/(authorization|authentication)\.k8s\.io\//.test(path);
  return { method, path, query, headers, watch, write, at: Date.now(), body: (await buffer(request)).toString() };
}

/** A plain TCP relay before the TLS server. Freezing it silences HTTP/2 pings too, as a dead network does. */
async function startWire(port: number) {
  const pairs = new Set<[Socket, Socket]>();
  let frozen = false;
  const join = ([near, far]: [Socket, Socket]) => near.pipe(far).pipe(near);
  const server = createServer({ noDelay: true }, (near) => {
    const pair: [Socket, Socket] = [near, connect({ port, host: '127.0.0.1', noDelay: true })];
    pairs.add(pair);
    for (const socket of pair) {
      socket.on('error', () => socket.destroy());
      socket.on('close', () => pairs.delete(pair) && pair.map((end) => end.destroy()));
    }
    if (!frozen) join(pair);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    server,
    pairs,
    freeze() {
      frozen = true;
      for (const socket of [...pairs].flat()) socket.unpipe().pause();
    },
    /** With `abandon`, the connections that were frozen stay open and silent for good. */
    thaw({ abandon = false } = {}) {
      if (frozen && !abandon) pairs.forEach(join);
      frozen = false;
    },
    resetConnections() {
      for (const [near] of pairs) near.resetAndDestroy();
    },
  };
}

/** A loopback proxy, HTTP/2 and HTTP/1.1, that records every request and lets a test interfere. Newer rules win. */
export async function startProxy(upstream: Endpoint) {
  const { cert, key } = await createCertificate();
  const agent = new Agent({ keepAlive: true, ca: upstream.ca });
  const requests: Seen[] = [];
  const rules = new Set<(seen: Seen) => ((exchange: Exchange) => unknown) | undefined>();
  const watches = new Map<Seen, Http2ServerResponse>();
  const eventFilters = new Set<Matcher>();

  function relayWatch(seen: Seen, reply: IncomingMessage, response: Http2ServerResponse) {
    watches.set(seen, response);
    response.on('close', () => reply.destroy());
    reply.on('close', () => watches.delete(seen) && response.end());
    // Whole lines only, so that an injected event never lands inside another.
    createInterface({ input: reply })
      .on('error', () => reply.destroy())
      .on('line', (line) => {
        const muted = [...eventFilters].some((matcher) => matches(matcher, seen));
        if (watches.has(seen) && !muted) response.write(`${line}\n`);
      });
  }

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse) {
    const seen = await observe(request);
    requests.push(seen);
    let handled = false;
    let settled = false;
    response.on('close', () => {
      settled = true;
      watches.delete(seen);
    });
    const exchange: Exchange = {
      seen,
      answer({ status, body = statusObject(status), headers }) {
        handled = true;
        seen.status = status;
        if (settled) return;
        settled = true;
        response.writeHead(status, { 'content-type': 'application/json', ...headers });
        response.end(typeof body === 'string' ? body : JSON.stringify(body));
      },
      reset() {
        handled = true;
        settled = true;
        if (request.httpVersionMajor === 2) request.stream.close(constants.NGHTTP2_INTERNAL_ERROR);
        else request.socket.destroy();
      },
      async forward(beforeReply) {
        handled = true;
        const headers = { ...endToEnd(seen.headers), 'content-length': Buffer.byteLength(seen.body) };
        const reply = await new Promise<IncomingMessage>((resolve, reject) => {
          httpsRequest(upstream.url + request.url, { method: seen.method, headers, agent }, resolve)
            .on('error', reject)
            .end(seen.body);
        });
        seen.status = reply.statusCode ?? 502;
        const streaming = seen.watch && seen.status === 200;
        const body = streaming ? undefined : await buffer(reply);
        seen.reply = body?.toString();
        await beforeReply?.();
        if (settled) return void reply.destroy();
        response.writeHead(seen.status, endToEnd(reply.headers));
        if (body) return void response.end(body);
        response.write('');
        relayWatch(seen, reply, response);
      },
    };
    try {
      for (const rule of [...rules].reverse()) {
        const action = rule(seen);
        if (!action) continue;
        await action(exchange);
        break;
      }
      // A request that was held reaches the server even if its sender has gone, as one in flight would.
      if (!handled) await exchange.forward();
    } catch {
      exchange.reset();
    }
  }

  const server = createSecureServer({ cert, key, allowHTTP1: true, noDelay: true }, (request, response) => {
    serve(request, response).catch(() => response.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const wire = await startWire((server.address() as AddressInfo).port);

  function intercept(matcher: Matcher, action: (exchange: Exchange) => unknown, options: RuleOptions = {}): Rule {
    let { times = Number.POSITIVE_INFINITY, skip = 0 } = options;
    const hits: Seen[] = [];
    const first = Promise.withResolvers<Seen>();
    const rule = (seen: Seen) => {
      if (hits.length >= times || !matches(matcher, seen) || skip-- > 0) return undefined;
      hits.push(seen);
      first.resolve(seen);
      return action;
    };
    rules.add(rule);
    return { hits, reached: first.promise, remove: () => rules.delete(rule) };
  }

  function holding(
    matcher: Matcher,
    action: (exchange: Exchange, gate: Promise<void>) => unknown,
    options?: RuleOptions,
  ) {
    const gate = Promise.withResolvers<void>();
    const rule = intercept(matcher, (exchange) => action(exchange, gate.promise), options);
    const release = () => {
      rule.remove();
      gate.resolve();
    };
    return { ...rule, release };
  }

  const openWatches = (matcher: Matcher = {}) => [...watches].filter(([seen]) => matches(matcher, seen));

  return {
    url: `https://127.0.0.1:${(wire.server.address() as AddressInfo).port}`,
    ca: cert,
    /** Every request so far, in order of arrival. Set its `length` to 0 to start afresh. */
    requests,
    seen: (matcher: Matcher) => requests.filter((seen) => matches(matcher, seen)),
    /** The watches that are open now. */
    watches: (matcher?: Matcher) => openWatches(matcher).map(([seen]) => seen),
    connections: () => wire.pairs.size,

    intercept,
    /** Answers in the server's place. */
    answer: (matcher: Matcher, answer: Answer | ((seen: Seen) => Answer), options?: RuleOptions) =>
      intercept(matcher, (it) => it.answer(typeof answer === 'function' ? answer(it.seen) : answer), options),
    delay: (matcher: Matcher, ms: number, options?: RuleOptions) => intercept(matcher, () => sleep(ms), options),
    /** Keeps requests from the server until `release()`. */
    hold: (matcher: Matcher, options?: RuleOptions) => holding(matcher, (_, gate) => gate, options),
    /** The server acts at once, and its reply waits for `release()`. */
    holdReply: (matcher: Matcher, options?: RuleOptions) =>
      holding(matcher, (it, gate) => it.forward(() => gate), options),
    /** The server acts, and the client gets a reset. */
    dropReply: (matcher: Matcher, options?: RuleOptions) => intercept(matcher, (it) => it.forward(it.reset), options),
    /** The server never sees the request, and the client gets a reset. */
    reset: (matcher: Matcher, options?: RuleOptions) => intercept(matcher, (it) => it.reset(), options),
    /** Removes every rule. Requests that are held stay held. */
    clearRules() {
      rules.clear();
      eventFilters.clear();
    },

    /** Ends open watches cleanly, and gives their number. */
    cutWatches: (matcher?: Matcher) =>
      openWatches(matcher).map(([seen, response]) => watches.delete(seen) && response.end()).length,
    /** Writes an event, or a string as it is, into open watches, and gives their number. */
    inject: (matcher: Matcher, event: unknown) =>
      openWatches(matcher).map(([, response]) =>
        response.write(typeof event === 'string' ? event : `${JSON.stringify(event)}\n`),
      ).length,
    /** Discards the events of matching watches until `remove()`, which leaves the client's cache stale. */
    muteWatches(matcher: Matcher) {
      eventFilters.add(matcher);
      return { remove: () => eventFilters.delete(matcher) };
    },

    freeze: wire.freeze,
    thaw: wire.thaw,
    resetConnections: wire.resetConnections,
    async stop() {
      wire.server.close();
      server.close();
      for (const socket of [...wire.pairs].flat()) socket.destroy();
      agent.destroy();
    },
  };
}
