import { once } from 'node:events';
import { relative, sep } from 'node:path';
import { watch } from 'chokidar';

export interface Changes {
  /** Whether a file has changed since this last said so. It waits until the writes have paused. */
  take(): boolean;
  close(): Promise<void>;
}

// An editor may save by emptying or removing a file and writing it anew. In between, it must not be read.
const QUIET_MS = 200;
const NEVER_WATCHED = ['.git', 'node_modules'];

/** Watches files and folders. Resolves once no later change can be missed. */
export async function watchChanges(paths: readonly string[], onError: (error: unknown) => void): Promise<Changes> {
  let changedAt: number | undefined;
  const isSkipped = (path: string) =>
    paths.every((root) =>
      relative(root, path)
        .split(sep)
        .some((name) => NEVER_WATCHED.includes(name)),
    );
  const watcher = watch([...paths], { ignoreInitial: true, ignorePermissionErrors: true, ignored: isSkipped })
    .on('all', () => {
      changedAt = performance.now();
    })
    .on('error', onError);
  if (paths.length > 0) await once(watcher, 'ready');
  return {
    take() {
      if (changedAt === undefined || performance.now() - changedAt < QUIET_MS) return false;
      changedAt = undefined;
      return true;
    },
    close: () => watcher.close(),
  };
}
