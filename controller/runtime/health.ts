import type { Cache } from '../kube/cache.ts';
import type { Loop } from './loop.ts';

export interface Workings {
  readonly caches: readonly Pick<Cache, 'resource' | 'state' | 'silentMs'>[];
  readonly loops: readonly Pick<Loop, 'name' | 'runningMs'>[];
}

/** A working watch is heard from every 35 s. */
const SILENT_WATCH_MS = 40_000;
const STUCK_PASS_MS = 300_000;

/** Why the controller cannot make progress; empty if it can. */
export function obstacles({ caches, loops }: Workings): string[] {
  // A kind that is missing or forbidden is an answer, which the requests report. A restart would not change it.
  const refused = ({ state }: Workings['caches'][number]) =>
    state.type === 'failed' && (state.error.code === 403 || state.error.code === 404);
  return [
    ...caches
      .filter((cache) => cache.silentMs > SILENT_WATCH_MS && !refused(cache))
      .map(({ resource, silentMs }) => `the watch on ${resource.kind} has not worked for ${seconds(silentMs)} s`),
    ...loops
      .filter(({ runningMs }) => runningMs.some((ms) => ms > STUCK_PASS_MS))
      .map(({ name }) => `a pass of ${name} has run for over ${seconds(STUCK_PASS_MS)} s`),
  ];
}

/** Why this replica could not serve yet if it led; empty if it could. */
export function unreadiness({ caches }: Workings): string[] {
  return caches.flatMap(({ resource, state }) => {
    if (state.type === 'synced') return [];
    return state.type === 'failed' ? state.error.message : `${resource.kind} is still being listed`;
  });
}

function seconds(ms: number): number {
  return Math.round(ms / 1000);
}
