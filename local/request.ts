import type { IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { Endpoint } from './credentials.ts';

export interface Reply {
  readonly status: number;
  readonly text: string;
}

export interface Call extends Pick<RequestOptions, 'method' | 'signal'> {
  readonly token: string;
  readonly body?: unknown;
  readonly headers?: Record<string, string>;
}

/** One request on a connection of its own, so that it works across restarts of the server. */
export async function call({ url, ca }: Endpoint, path: string, options: Call): Promise<Reply> {
  const { token, body, method, signal } = options;
  const payload = body === undefined ? '' : JSON.stringify(body);
  const headers = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(payload),
    ...options.headers,
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url + path, { ca, method, headers, signal, agent: false }, resolve)
      .on('error', reject)
      .end(payload);
  });
  return { status: response.statusCode ?? 0, text: await text(response) };
}
