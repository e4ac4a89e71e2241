import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { Writable } from 'node:stream';

/** Writes no faster than the reader reads, and stops when a write fails. The stream's own listener reports that. */
export async function writeAll(stream: Writable, texts: Iterable<string>): Promise<void> {
  for (const text of texts) {
    if (stream.write(text)) continue;
    try {
      await once(stream, 'drain');
    } catch {
      return;
    }
  }
}

/** When output goes to a file, Node.js takes a partial write for a success, so a full disk would cut it off silently. */
export function completeWrites(stream: Writable & { fd: number }): void {
  stream._write = (chunk: Buffer, _encoding, done) => {
    try {
      writeFileSync(stream.fd, chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
}
