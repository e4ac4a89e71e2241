import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** What one run measured, by names that end in their unit. Ratios are taken within a run, where the noise is shared. */
export type Figures = Record<string, number>;

const DEADLINE_MS = 20 * 60_000;

/** Milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export async function medianTime(repeats: number, work: (index: number) => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let index = 0; index < repeats; index++) times.push(await timed(() => work(index)));
  return median(times);
}

export async function until(holds: () => boolean | Promise<boolean>, intervalMs = 5): Promise<void> {
  const deadline = Date.now() + DEADLINE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${holds}`);
    await sleep(intervalMs);
  }
}

export async function inParallel<T>(
  items: readonly T[],
  work: (item: T) => Promise<unknown>,
  workers = 16,
): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: workers }, worker));
}

/**
 * Runs a program without the machine's kubeconfig. It throws on failure, which would otherwise look like a fast run.
 */
export async function execute(program: string, args: readonly string[], cwd?: string): Promise<void> {
  const env = { ...process.env, KUBECONFIG: '/dev/null', KUBECACHEDIR: cwd, HELM_CACHE_HOME: cwd };
  const child = spawn(program, args, { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const [complaints, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}: ${complaints.slice(0, 2000)}`);
}
