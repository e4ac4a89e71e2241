import { installedName } from '../install/installed.ts';
import { KubeClient } from '../kube/client.ts';
import { isApiError } from '../kube/errors.ts';
import type { OfCluster, Session } from '../kube/listing.ts';
import { messageOf, NotHere, UsageError } from '../output/errors.ts';
import { progress } from '../output/progress.ts';
import { printable } from '../output/text.ts';

/** The flags that every command takes. */
export interface GlobalOptions {
  readonly platform?: string;
  readonly kubeconfig?: string;
  readonly cluster?: string;
  /** The first of `contexts`. */
  readonly context?: string;
  readonly contexts?: readonly string[];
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

/**
 * Does `work` on each context, side by side. A cluster goes by the name in its install, or else by its context. One that
 * cannot be read is named on standard error, and must make the command exit with 2.
 */
export async function onEachCluster<T>(
  options: GlobalOptions,
  task: Task,
  work: (session: Session, cluster?: string) => Promise<T>,
): Promise<OfCluster<T>[]> {
  const { contexts = [] } = options;
  if (contexts.length <= 1) return [{ value: await withSession(options, task, work) }];
  if (options.cluster) throw new UsageError('--cluster names one cluster, so it takes one --context.');
  const reach = <R>(context: string, what: (session: Session) => Promise<R>) =>
    withSession({ ...options, context }, task, what);
  const named = await Promise.allSettled(contexts.map((context) => reach(context, installedName)));
  const names = named.map((result, index) => (result.status === 'fulfilled' && result.value) || contexts[index]);
  const absences: NotHere[] = [];
  const outcomes = contexts.map(async (context, index): Promise<OfCluster<T>[]> => {
    const [name = context, first] = [names[index], named[index]];
    const cluster = names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} (${context})`;
    try {
      if (first?.status === 'rejected') throw first.reason;
      return [{ cluster, value: await reach(context, (session) => work(session, cluster)) }];
    } catch (error) {
      const absent = error instanceof NotHere && absences.push(error);
      process.stderr.write(`${printable(`${absent ? 'Note' : 'error'}: ${cluster}: ${messageOf(error)}`)}\n`);
      return absent ? [] : [{ cluster, error: messageOf(error) }];
    }
  });
  const all = (await Promise.all(outcomes)).flat();
  if (all.length === 0) throw absences[0];
  return all;
}

export const anyUnread = (outcomes: readonly OfCluster<unknown>[]): boolean =>
  outcomes.some(({ error }) => error !== undefined);
