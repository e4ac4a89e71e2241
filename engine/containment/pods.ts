import type { Left } from '../../apis/containment.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { parsePath, valueAt } from '../../apis/path.ts';
import { isA, PODS, resourceNamed } from '../../apis/resources.ts';
import { type Condition, findCondition } from '../../apis/status.ts';
import { formatTime, parseTime } from '../../apis/time.ts';
import { sortedBy } from '../../output/text.ts';
import type { ContainmentOperation } from '../lifecycle/change-set.ts';

export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

const ROLLOUT_MS = 600_000;

/** The types that are read to replace a namespace's pods. */
export const WORKLOAD_TYPES = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind) =>
  resourceNamed(`apps/v1/${kind}`),
);

export interface Replacing {
  /** The namespace's pods and its `WORKLOAD_TYPES`. */
  readonly objects: readonly KubeObject[];
  readonly force: boolean;
  readonly now: number;
  /** A pod that was created at or before this time must go. Undefined while its credentials are still being replaced. */
  cutoffOf(pod: KubeObject): number | undefined;
}

/** What to do about the old pods of one workload. */
export interface Replacement extends Left {
  readonly operations: readonly ContainmentOperation[];
}

const at = (object: KubeObject | undefined, path: string): unknown => valueAt(object, parsePath(path));
const controllerOf = ({ metadata }: KubeObject) => metadata.ownerReferences?.find(({ controller }) => controller);
const conditionOf = (object: KubeObject | undefined, type: string) =>
  findCondition(object?.status as { conditions?: Condition[] }, type);
const isFinished = (pod: KubeObject): boolean => ['Succeeded', 'Failed'].includes(String(at(pod, 'status.phase')));
const isServing = (pod: KubeObject): boolean =>
  !pod.metadata.deletionTimestamp && conditionOf(pod, 'Ready')?.status === 'True';
export const createdAt = ({ metadata }: KubeObject): number => parseTime(metadata.creationTimestamp) ?? 0;

/** The pods that may hold a session or a token. A finished pod's token works for as long as the pod object exists. */
export function podsIn(objects: readonly KubeObject[]): KubeObject[] {
  const hasToken = (pod: KubeObject): boolean =>
    JSON.stringify(at(pod, 'spec.volumes') ?? []).includes('"serviceAccountToken"');
  return objects.filter((object) => isA(PODS, object) && (!isFinished(object) || hasToken(object)));
}

/** How to replace every old pod of a namespace without taking a workload down or, with `force`, at all. */
export function replacements(replacing: Replacing): Replacement[] {
  const byName = new Map(replacing.objects.map((object) => [nameOf(object), object]));
  const workloadOf = (object: KubeObject): string => {
    const owner = controllerOf(object);
    const name = owner ? `${owner.kind}/${owner.name}` : nameOf(object);
    const replicaSet = owner?.kind === 'ReplicaSet' ? byName.get(name) : undefined;
    return replicaSet ? workloadOf(replicaSet) : name;
  };
  const groups = Map.groupBy(podsIn(replacing.objects), workloadOf);
  return sortedBy(groups, ([name]) => [name]).flatMap(([name, pods]) => {
    const step = replace(byName.get(name), pods, replacing);
    return step ? { object: name, ...step } : [];
  });
}

type Step = Omit<Replacement, 'object'>;
const byBerth = (why: string, ...operations: ContainmentOperation[]): Step => ({ why, who: 'Berth', operations });

function replace(
  workload: KubeObject | undefined,
  pods: readonly KubeObject[],
  replacing: Replacing,
): Step | undefined {
  const cutoffs = pods.map(replacing.cutoffOf);
  if (cutoffs.includes(undefined)) return byBerth('Its pods are replaced once their credentials have been.');
  const cutoff = Math.max(...cutoffs.map(Number));
  // The mark follows from the cutoff, so a crash cannot cause a second restart, and new pods are known whatever the clocks say.
  const mark = formatTime(cutoff + 1000);
  const old = pods.filter((pod) => createdAt(pod) <= cutoff && pod.metadata.annotations?.[RESTARTED_AT] !== mark);
  if (old.length === 0) return undefined;

  const staying = old.filter(({ metadata }) => !metadata.deletionTimestamp);
  const { finished = [], running = [] } = Object.groupBy(staying, (pod) => (isFinished(pod) ? 'finished' : 'running'));
  const step =
    running.length > 0 ? replaceRunning(workload, pods, running, mark, replacing) : byBerth('Its old pods are ending.');
  const operations = [...finished.map((live) => ({ type: 'discard', live }) as const), ...step.operations];
  // A successor that started within the cutoff's own second would count as old.
  return { ...step, operations: replacing.now < cutoff + 1000 ? [] : operations };
}

function replaceRunning(
  workload: KubeObject | undefined,
  pods: readonly KubeObject[],
  old: readonly KubeObject[],
  mark: string,
  { force, now }: Replacing,
): Step {
  if (workload && rollsSafely(workload)) {
    const restarted = valueAt(workload, ['spec', 'template', 'metadata', 'annotations', RESTARTED_AT]) === mark;
    if (!restarted) return byBerth('It is being restarted.', { type: 'restart', live: workload, at: mark });
    // Only a Deployment says that it is stuck.
    const overdue = workload.kind !== 'Deployment' && now > Date.parse(mark) + ROLLOUT_MS;
    if (!isStuck(workload) && !overdue) return byBerth('It is being restarted.');
  }

  const [first] = old;
  const type = force ? 'discard' : 'evict';
  const obstacle = first && obstacleToEvicting(workload, first, pods);
  if (obstacle && force) return byBerth('Its pods are being deleted.', ...old.map((live) => ({ type, live }) as const));
  if (obstacle)
    return {
      why: `${obstacle} If it uses a password that Berth replaces, it cannot log in until it is gone. Delete the pod when it can go, or set contain: Force.`,
      who: 'the team',
      operations: [],
    };

  const why =
    'Its pods are evicted one at a time, while the others are Ready and its disruption budget allows. If that lasts, set contain: Force.';
  return byBerth(why, ...nextToGo(workload, pods, old, force).map((live) => ({ type, live }) as const));
}

/** Those that serve nothing, or else one, and that only while all the others serve. */
function nextToGo(
  workload: KubeObject | undefined,
  pods: readonly KubeObject[],
  old: readonly KubeObject[],
  force: boolean,
): readonly KubeObject[] {
  if (pods.some(({ metadata }) => metadata.deletionTimestamp)) return [];
  const idle = old.filter((pod) => !isServing(pod));
  const wanted = Math.max(pods.filter((pod) => !isFinished(pod)).length, Number(at(workload, 'spec.replicas') ?? 0));
  return idle.length > 0 ? idle : old.slice(0, force || pods.filter(isServing).length >= wanted ? 1 : 0);
}

/** Whether a change of the template replaces every pod, and always leaves one that serves. */
function rollsSafely(workload: KubeObject): boolean {
  const strategy = at(workload, workload.kind === 'Deployment' ? 'spec.strategy' : 'spec.updateStrategy');
  const { maxUnavailable = 1, partition } = (valueAt(strategy, ['rollingUpdate']) ?? {}) as {
    maxUnavailable?: number | string;
    partition?: number;
  };
  if (valueAt(strategy, ['type']) !== 'RollingUpdate' || partition || at(workload, 'spec.paused')) return false;
  const replicas = Number(at(workload, 'spec.replicas') ?? at(workload, 'status.desiredNumberScheduled'));
  const round = workload.kind === 'Deployment' ? Math.floor : Math.ceil;
  const down =
    typeof maxUnavailable === 'string' ? round((Number.parseInt(maxUnavailable, 10) * replicas) / 100) : maxUnavailable;
  return down < replicas;
}

/** A Deployment cannot roll if its quota has no room for one more pod, or if its new pods never become Ready. */
function isStuck(workload: KubeObject): boolean {
  if (at(workload, 'status.observedGeneration') !== workload.metadata.generation) return false;
  return (
    conditionOf(workload, 'ReplicaFailure')?.status === 'True' ||
    conditionOf(workload, 'Progressing')?.status === 'False'
  );
}

function obstacleToEvicting(
  workload: KubeObject | undefined,
  pod: KubeObject,
  pods: readonly KubeObject[],
): string | undefined {
  const owner = controllerOf(pod);
  if (!owner) return 'Nothing would replace this pod.';
  if (owner.kind === 'Job' || ['Never', 'OnFailure'].includes(String(at(pod, 'spec.restartPolicy'))))
    return `The ${owner.kind} is still running.`;
  const unfinished = pods.filter((each) => !isFinished(each)).length;
  if (Number(at(workload, 'spec.replicas') ?? at(workload, 'status.desiredNumberScheduled') ?? unfinished) > 1)
    return undefined;
  return workload && isStuck(workload)
    ? 'Its rolling restart is stuck, and this is its only replica.'
    : 'This is its only replica, so replacing it would take it down.';
}
