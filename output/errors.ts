/** A failure that the user can fix. Its message is printed without a stack, and the command exits with 2. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function notInstalled(server: string): UsageError {
  return new UsageError(`Berth is not installed at ${server}: see berth manifests.`);
}

/** What a command was asked about is not in the cluster. Of several clusters, another may have it. */
export class NotHere extends UsageError {}
