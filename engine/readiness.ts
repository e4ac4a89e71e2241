import type { KubeObject } from '../apis/object.ts';
import { parsePath, valueAt } from '../apis/path.ts';
import { isA, SECRETS } from '../apis/resources.ts';
import type { ReadinessProps } from '../compositions/hints.ts';
import { attempt, synchronous } from './deadline.ts';

export type Readiness = 'ready' | 'progressing' | 'failed';

/** By the author's own check, or else by kstatus' rules. A check that throws or loops reads as failed. */
export function readinessOf(live: KubeObject, { check }: ReadinessProps = {}): Readiness {
  if (live.metadata.deletionTimestamp) return 'progressing';
  if (!check) return kstatus(live);
  const shown = isA(SECRETS, live) ? { apiVersion: live.apiVersion, kind: live.kind, metadata: live.metadata } : live;
  const run = attempt(() => synchronous(check(shown)));
  if (run.type !== 'returned') return 'failed';
  return run.value ? 'ready' : 'progressing';
}

function kstatus(live: KubeObject): Readiness {
  const field = (path: string): unknown => valueAt(live, parsePath(path));
  const conditions = field('status.conditions');
  const view: View = {
    field,
    count: (name) => Number(field(`status.${name}`) ?? 0),
    condition: (type) =>
      (Array.isArray(conditions) ? conditions.find((entry) => entry?.type === type) : undefined) ?? {},
  };
  const observed = field('status.observedGeneration');
  if (observed !== undefined && observed !== live.metadata.generation) return 'progressing';
  if (view.condition('Stalled').status === 'True') return 'failed';
  if (view.condition('Reconciling').status === 'True') return 'progressing';
  const rule = BY_TYPE.get(`${live.apiVersion}/${live.kind}`);
  if (rule?.failed?.(view)) return 'failed';
  const ready = rule ? rule.ready(view) : (view.condition('Ready').status ?? 'True') === 'True';
  return ready ? 'ready' : 'progressing';
}

interface View {
  field(path: string): unknown;
  count(statusField: string): number;
  condition(type: string): { status?: string; reason?: string };
}

function hasAll({ field, count }: View, wanted: unknown, statusFields: readonly string[]): boolean {
  return field('status.observedGeneration') !== undefined && statusFields.every((name) => count(name) === wanted);
}

const BY_TYPE: ReadonlyMap<string, { ready(view: View): boolean; failed?(view: View): boolean }> = new Map(
  Object.entries({
    'apps/v1/Deployment': {
      ready: (view: View) =>
        hasAll(view, view.field('spec.replicas'), ['replicas', 'updatedReplicas', 'availableReplicas']),
      failed: ({ condition }: View) => condition('Progressing').reason === 'ProgressDeadlineExceeded',
    },
    'apps/v1/StatefulSet': {
      ready: (view: View) => {
        const staged =
          view.field('spec.updateStrategy.type') === 'OnDelete' ||
          view.field('spec.updateStrategy.rollingUpdate.partition');
        return hasAll(view, view.field('spec.replicas'), [
          'replicas',
          'readyReplicas',
          ...(staged ? [] : ['updatedReplicas']),
        ]);
      },
    },
    'apps/v1/DaemonSet': {
      ready: (view: View) =>
        hasAll(view, view.count('desiredNumberScheduled'), ['updatedNumberScheduled', 'numberAvailable']),
    },
    'batch/v1/Job': {
      ready: ({ condition }: View) => condition('Complete').status === 'True',
      failed: ({ condition }: View) => condition('Failed').status === 'True',
    },
    'v1/Pod': {
      ready: ({ field, condition }: View) =>
        field('status.phase') === 'Succeeded' || condition('Ready').status === 'True',
      failed: ({ field }: View) => field('status.phase') === 'Failed',
    },
    'v1/PersistentVolumeClaim': { ready: ({ field }: View) => field('status.phase') === 'Bound' },
  }),
);
