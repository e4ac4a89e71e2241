import { nearest } from './suggest.ts';

/** A mistake in a platform's own code, found while it loads. The message ends with the remedy. */
export class PlatformError extends Error {
  override readonly name = 'PlatformError';

  constructor(subject: string, mistake: string, remedy: string) {
    super(`${subject}: ${mistake}. ${remedy}.`);
  }
}

/** Platform code is bundled without a type check, and a misspelt option would silently drop a rule or open a port. */
export function refuseUnknownOptions<T extends object>(
  subject: string,
  options: T | undefined,
  known: readonly (keyof T & string)[],
): void {
  const unknown = Object.keys(options ?? {}).find((key) => !known.some((name) => name === key));
  if (unknown === undefined) return;
  const near = nearest(unknown, known);
  throw new PlatformError(subject, `there is no option ${unknown}`, near ? `Write ${near}` : `Use ${known.join(', ')}`);
}
