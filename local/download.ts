import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { setGlobalProxyFromEnv } from 'node:http';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { extract } from 'tar';
import type { Release } from './catalog.ts';

export interface Progress {
  readonly signal?: AbortSignal;
  /** Called with one short sentence for each step that takes a while. */
  readonly onProgress?: (message: string) => void;
}

const REPORT_EVERY_BYTES = 10_000_000;

/** Puts a release's programs in `bin`. Nothing is unpacked or given its name until the checksum matches. */
export async function installRelease(release: Release, bin: string, progress: Progress): Promise<void> {
  // Behind a company's proxy, downloads need its address from HTTPS_PROXY and its CA from the system's store.
  using _proxy = { [Symbol.dispose]: setGlobalProxyFromEnv() };
  setDefaultCACertificates([...getCACertificates(), ...getCACertificates('system')]);
  const file = posix.basename(release.url);
  const partial = join(bin, `${file}.partial`);
  const expected = checksumOf(file, await (await get(release.checksumUrl, progress.signal)).text());
  if (!expected) throw new Error(`${release.checksumUrl} holds no SHA-256 for ${file}.`);
  const actual = await download(release.url, partial, progress);
  if (actual !== expected) {
    throw new Error(`${release.url} has the SHA-256 ${actual}, but its makers published ${expected}. It was not used.`);
  }
  if (release.folder === undefined) return rename(partial, join(bin, ...release.programs));
  const members = release.programs.map((program) => `${release.folder}/${program}`);
  await extract({ file: partial, cwd: bin, strip: 1, preserveOwner: false }, members);
  await rm(partial);
}

function checksumOf(file: string, listing: string): string | undefined {
  const entries = [...listing.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?\s*$/gm)];
  return entries.find(([, , name]) => name === undefined || posix.basename(name) === file)?.[1];
}

async function get(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: Error) => {
    signal?.throwIfAborted();
    throw new Error(`Could not reach ${url} (${error.cause instanceof Error ? error.cause.message : error.message}).`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return response;
}

async function download(url: string, destination: string, { signal, onProgress }: Progress): Promise<string> {
  const response = await get(url, signal);
  const total = Number(response.headers.get('content-length'));
  const hash = createHash('sha256');
  async function* measured(): AsyncGenerator<Uint8Array> {
    let received = 0;
    let nextReport = 0;
    for await (const chunk of response.body ?? []) {
      if (received >= nextReport) {
        const amount = `${Math.round(received / 1e6)}${total ? ` of ${Math.ceil(total / 1e6)}` : ''}`;
        onProgress?.(`Downloading ${posix.basename(url)}: ${amount} MB`);
        nextReport += REPORT_EVERY_BYTES;
      }
      received += chunk.length;
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(destination, { mode: 0o755 }), { signal }).catch((error: Error) => {
    signal?.throwIfAborted();
    throw new Error(`The download of ${url} broke off (${error.message}).`);
  });
  return hash.digest('hex');
}
