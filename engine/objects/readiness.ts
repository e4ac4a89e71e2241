import type { KubeObject } from '../../apis/object.ts';
import { groupOf, isBuiltIn } from '../../apis/object.ts';
import { parsePath, valueAt } from '../../apis/path.ts';
import { isA, SECRETS } from '../../apis/resources.ts';
import type { ReadinessProps } from '../../compositions/hints.ts';
import { attempt, synchronous } from '../deadline.ts';

export type Readiness = 'ready' | 'progressing' | 'failed' | 'unknown';

/**
 * By the author's own check, or else by kstatus' rules. A check that throws or loops gives `unknown`. `hasStatus` is
 * whether the kind has a status subresource, which matters only for an object that `mayAwaitStatus`.
 */
export function readinessOf(live: KubeObject, { check }: ReadinessProps = {}, hasStatus = false): Readiness {
  if (live.metadata.deletionTimestamp) return 'progressing';
  if (!check) return hasStatus && mayAwaitStatus(live) ? 'progressing' : kstatus(live);
  const shown = isA(SECRETS, live) ? { apiVersion: live.apiVersion, kind: live.kind, metadata: live.metadata } : live;
  const run = attempt(() => synchronous(check(shown)));
  if (run.type !== 'returned') return 'unknown';
  return run.value ? 'ready' : 'progressing';
}

/** Kinds that declare a status which, as they are usually installed, nothing writes. */
const SILENT = [
  /^monitoring\.coreos\.com\/(\w+Monitor|Probe|PrometheusRule|ScrapeConfig|AlertmanagerConfig)$/,
  /^(\w+\.istio\.io|configuration\.konghq\.com)\//,
  /^cilium\.io\/CiliumNetworkPolicy$/,
  /^keda\.sh\/TriggerAuthentication$/,
  /^cloud\.google\.com\/BackendConfig$/,
  /^networking\.gke\.io\/FrontendConfig$/,
  /^secrets-store\.csi\.x-k8s\.io\/SecretProviderClass$/,
];

/** A custom resource on which no operator has reported. kstatus calls it ready, though nothing has acted on it. */
function mayAwaitStatus(live: KubeObject): boolean {
  return (
    !isBuiltIn(live) &&
    Object.keys(live.status ?? {}).length === 0 &&
    !SILENT.some((kinds) => kinds.test(groupKindOf(live)))
  );
}

function groupKindOf({ apiVersion, kind }: KubeObject): string {
  return `${groupOf(apiVersion)}/${kind}`;
}

function kstatus(live: KubeObject): Readiness {
  const field = (path: string): unknown => valueAt(live, parsePath(path));
  const view: View = {
    field,
    count: (name) => Number(field(`status.${name}`) ?? 0),
    condition: (type) => conditionOf(live.status, type, live.metadata.generation),
  };
  const observed = field('status.observedGeneration');
  if (observed !== undefined && observed !== live.metadata.generation) return 'progressing';
  if (view.condition('Stalled').status === 'True') return 'failed';
  if (view.condition('Reconciling').status === 'True') return 'progressing';
  const rule = BY_TYPE.get(groupKindOf(live));
  if (rule?.failed?.(view)) return 'failed';
  const ready = rule ? rule.ready(view, live) : (view.condition('Ready').status ?? 'True') === 'True';
  return ready ? 'ready' : 'progressing';
}

interface View {
  field(path: string): unknown;
  count(statusField: string): number;
  condition(type: string): { status?: string; reason?: string };
}

function listAt(root: unknown, path: string): unknown[] {
  const list = valueAt(root, parsePath(path));
  return Array.isArray(list) ? list : [];
}

/** A condition that describes an earlier generation says nothing about this one. */
function conditionOf(status: unknown, type: string, generation: number | undefined): ReturnType<View['condition']> {
  const found = listAt(status, 'conditions').find((entry) => valueAt(entry, ['type']) === type);
  const observed = valueAt(found, ['observedGeneration']);
  return observed && generation && observed !== generation ? { status: 'Unknown' } : (found ?? {});
}

/** Each gateway that a route names has accepted it, and has found its backends. */
function isAccepted(_view: View, route: KubeObject): boolean {
  const { namespace, generation } = route.metadata;
  const keyOf = (ref: unknown): string =>
    [valueAt(ref, ['namespace']) ?? namespace, valueAt(ref, ['name']), valueAt(ref, ['sectionName'])].join('/');
  const accepting = listAt(route, 'status.parents')
    .filter((parent) => conditionOf(parent, 'Accepted', generation).status === 'True')
    .filter((parent) => conditionOf(parent, 'ResolvedRefs', generation).status !== 'False')
    .map((parent) => keyOf(valueAt(parent, ['parentRef'])));
  return accepting.length > 0 && listAt(route, 'spec.parentRefs').every((ref) => accepting.includes(keyOf(ref)));
}

const whenTrue = (type: string) => ({ ready: ({ condition }: View) => condition(type).status === 'True' });

function hasAll({ field, count }: View, wanted: unknown, statusFields: readonly string[]): boolean {
  return field('status.observedGeneration') !== undefined && statusFields.every((name) => count(name) === wanted);
}

const BY_TYPE: ReadonlyMap<string, { ready(view: View, live: KubeObject): boolean; failed?(view: View): boolean }> =
  new Map(
    Object.entries({
      'apps/Deployment': {
        ready: (view: View) =>
          hasAll(view, view.field('spec.replicas'), ['replicas', 'updatedReplicas', 'availableReplicas']),
        failed: ({ condition }: View) => condition('Progressing').reason === 'ProgressDeadlineExceeded',
      },
      'apps/StatefulSet': {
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
      'apps/DaemonSet': {
        ready: (view: View) =>
          hasAll(view, view.count('desiredNumberScheduled'), ['updatedNumberScheduled', 'numberAvailable']),
      },
      'batch/Job': {
        ready: ({ condition }: View) => condition('Complete').status === 'True',
        failed: ({ condition }: View) => condition('Failed').status === 'True',
      },
      '/Pod': {
        ready: ({ field, condition }: View) =>
          field('status.phase') === 'Succeeded' || condition('Ready').status === 'True',
        failed: ({ field }: View) => field('status.phase') === 'Failed',
      },
      '/PersistentVolumeClaim': { ready: ({ field }: View) => field('status.phase') === 'Bound' },
      'cert-manager.io/Certificate': whenTrue('Ready'),
      'cert-manager.io/Issuer': whenTrue('Ready'),
      'external-secrets.io/ExternalSecret': whenTrue('Ready'),
      'gateway.networking.k8s.io/Gateway': whenTrue('Programmed'),
      ...Object.fromEntries(
        ['HTTP', 'GRPC', 'TLS', 'TCP', 'UDP'].map((name) => [
          `gateway.networking.k8s.io/${name}Route`,
          { ready: isAccepted },
        ]),
      ),
    }),
  );

/** The foreign finalizers on a terminating namespace, and those on its contents, of which only the names are taken. */
export function blockersOf(namespace: KubeObject): string[] {
  const listAt = (...path: string[]): unknown[] => [valueAt(namespace, path) ?? []].flat();
  const remaining = listAt('status', 'conditions').find(
    (condition) => valueAt(condition, ['type']) === 'NamespaceFinalizersRemaining',
  );
  const onContents = String(valueAt(remaining, ['message'])).matchAll(/([\w./-]+) in \d+ resource instances/g);
  const names = [
    ...listAt('metadata', 'finalizers'),
    ...listAt('spec', 'finalizers'),
    ...[...onContents].map(([, name]) => name),
  ];
  return [...new Set(names.map(String))].filter((name) => name !== 'kubernetes');
}
