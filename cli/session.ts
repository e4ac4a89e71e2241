import { KubeClient } from '../kube/client.ts';
import { isApiError } from '../kube/errors.ts';
import type { Session } from '../kube/listing.ts';
import { UsageError } from '../output/errors.ts';
import { progress } from '../output/progress.ts';

/** The flags that every command takes. */
export interface GlobalOptions {
  readonly platform?: string;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
}

export interface Task {
  /** Completes "Cannot …", as in `review the cluster`. */
  readonly name: string;
  /** What to do after a 403. */
  readonly ifForbidden: string;
  readonly otherwise?: string;
}

export const ASK_FOR_REVIEWER = 'Ask for a ClusterRoleBinding to berth:reviewer, which only reads.';

/** Connects for as long as `work` runs, and turns a failed API call into a usage error with advice. */
export async function withSession<T>(
  { kubeconfig, context }: GlobalOptions,
  task: Task,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const client = await KubeClient.connect({ kubeconfig, context });
  const stop = new AbortController();
  const line = progress();
  try {
    return await work({ client, signal: stop.signal, progress: line });
  } catch (error) {
    if (!isApiError(error)) throw error;
    const advice = error.code === 403 ? task.ifForbidden : (task.otherwise ?? '');
    throw new UsageError(`Cannot ${task.name} at ${client.server}: ${error.message}. ${advice}`.trim());
  } finally {
    stop.abort();
    line.done();
    client.close();
  }
}
