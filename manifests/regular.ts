import { readFileSync, statSync } from 'node:fs';

/** Reads a file that the user did not name. A pipe or a device is refused, since reading one may never end. */
export function readRegularFile(path: string): Buffer {
  if (!statSync(path).isFile()) throw new Error(`${path} is not a regular file`);
  return readFileSync(path);
}
