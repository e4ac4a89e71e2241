import { createContext, Script } from 'node:vm';
import { LIMITS } from '../apis/limits.ts';

const call = new Script('work()');
const context = createContext({ work: undefined });
let rendering = false;
let impurity: Error | undefined;

export type Attempt<T> =
  | { readonly type: 'returned'; readonly value: T }
  | { readonly type: 'threw'; readonly cause: unknown }
  | { readonly type: 'timed-out' };

const MAX_RUNS = 3;
const SHARED_MS = LIMITS.platformCodeMs / 4;

/**
 * Runs platform code, which may throw or loop. This bounds its time; it is no sandbox, since that code is trusted.
 * A paused or starved process also runs out of time, by no fault of the code, so `work` may be started again.
 */
export function attempt<T>(work: () => T): Attempt<T> {
  if (context.work) return caught(work);
  for (let runs = 1; ; runs++) {
    const before = process.cpuUsage();
    const run = runOnce(work);
    if (run.type !== 'timed-out' || runs === MAX_RUNS) return run;
    const { user, system } = process.cpuUsage(before);
    if ((user + system) / 1000 >= LIMITS.platformCodeMs / 2) return run;
  }
}

/**
 * Runs pure work under one shared deadline, because each deadline costs a thread. If it expires, the work runs again
 * with a deadline for each `attempt`, which shows the code at fault.
 */
export function sharingDeadline<T>(work: () => T): T {
  const run = context.work ? undefined : runOnce(work, SHARED_MS);
  return run?.type === 'returned' ? run.value : work();
}

/** Visits each item of a list. */
export type Each = <T>(items: readonly T[], visit: (item: T) => void) => void;

class Interrupted extends Error {}

/**
 * Runs a long job whose items share deadlines, many to each. An expired deadline can leave the job's state half changed,
 * so the job then starts again from nothing, with a deadline for each item.
 */
export function inBatches<T>(job: (each: Each) => T): T {
  try {
    return job((items, visit) => {
      const rest = items.values();
      for (let more = true; more; ) {
        const end = performance.now() + SHARED_MS / 4;
        const isLast = (item: (typeof items)[number]): boolean => {
          visit(item);
          return performance.now() > end;
        };
        const run = runOnce(() => rest.some(isLast), LIMITS.platformCodeMs);
        if (run.type !== 'returned') throw new Interrupted();
        more = run.value;
      }
    });
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
    return job((items, visit) => {
      for (const item of items) visit(item);
    });
  }
}

function runOnce<T>(work: () => T, timeout: number = LIMITS.platformCodeMs): Attempt<T> {
  context.work = (): Attempt<T> => caught(work);
  try {
    return call.runInContext(context, { timeout });
  } catch {
    return { type: 'timed-out' };
  } finally {
    // An expired deadline skips the `finally` blocks of the work.
    rendering = false;
    context.work = undefined;
  }
}

/** Whether a render is running. A platform's bundle is then kept from the clock, files and the like. */
export const isRendering = (): boolean => rendering;

export function attemptRender<T>(work: () => T): Attempt<T> {
  const run = attempt(() => {
    [rendering, impurity] = [true, undefined];
    return work();
  });
  rendering = false;
  return impurity ? { type: 'threw', cause: impurity } : run;
}

/** Throws, and fails the render even if that catches the error. */
export function failRender(error: Error): never {
  impurity ??= error;
  throw error;
}

function caught<T>(work: () => T): Attempt<T> {
  try {
    return { type: 'returned', value: work() };
  } catch (cause) {
    return { type: 'threw', cause };
  }
}

/** Platform code gets inputs that it cannot change, so that one rule cannot alter what the next one sees. */
export function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value)) {
    for (const child of Object.values(Object.freeze(value))) deepFreeze(child);
  }
  return value;
}

/** Refuses the result of an async function, whose rejection would otherwise end the process. */
export function synchronous<T>(result: T): T {
  if (!(result instanceof Promise)) return result;
  result.catch(() => undefined);
  throw new Error('The function is async. Compositions and rules are synchronous.');
}
