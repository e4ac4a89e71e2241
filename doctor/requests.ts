import { setTimeout as sleep } from 'node:timers/promises';
import { ANNOTATIONS, describeOwner, FINALIZER, LABELS, MANAGED, ownerOf } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import type { Request } from '../apis/request.ts';
import { EVENTS, NAMESPACES } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import { hasPassed } from '../apis/time.ts';
import { blockersOf } from '../engine/objects/readiness.ts';
import { ignoring } from '../kube/errors.ts';
import { count, some } from '../output/text.ts';
import { type Diagnosis, type Examination, SECOND_LOOK_MS, SEE_CONTROLLER } from './diagnosis.ts';
import { readScope, type Scope } from './scope.ts';

/** Some request in a fleet is always in progress, so only one that has waited this long is reported. */
const PATIENCE_MS = 120_000;
const FINISH_FINALIZER =
  'Get the controller that owns the finalizer running, or remove the finalizer if that controller is gone.';

export async function checkRequests(examination: Examination, scope: Scope, first: Request[]): Promise<Diagnosis[]> {
  const late = new Map(first.filter(isUnobserved).map(({ metadata }) => [metadata.uid, metadata.generation]));
  const moving = new Set(first.filter((request) => stateOf(request) === 'Moving').map(({ metadata }) => metadata.uid));
  const again = late.size + moving.size > 0;
  if (again) await sleep(SECOND_LOOK_MS, undefined, { signal: examination.signal });
  const requests = again ? await readScope(examination, scope) : first;
  const diagnoses = requests.flatMap((request) => {
    const { uid, generation } = request.metadata;
    const verdict = isUnobserved(request)
      ? (foreignFinalizer(request) ?? (late.get(uid) === generation ? unobserved(request) : undefined))
      : (foreignFinalizer(request) ?? notReady(request, scope.name === undefined ? PATIENCE_MS : 0));
    return verdict ? [{ ...verdict, subject: describeOwner(ownerOf(request)) }] : [];
  });
  return [...(await checkRollout(examination, scope, requests, moving)), ...diagnoses];
}

type Verdict = Omit<Diagnosis, 'subject'>;

function isUnobserved({ metadata, status }: Request): boolean {
  return status?.observedGeneration !== metadata.generation;
}

function unobserved({ metadata }: Request): Verdict {
  return {
    code: 'GenerationUnobserved',
    problem: `Berth has not acted on generation ${metadata.generation}, so the status is out of date.`,
    fix: `Fix the install's problems, if any are listed; with none, it may wait in a backlog. ${SEE_CONTROLLER}`,
  };
}

function foreignFinalizer({ metadata: { deletionTimestamp, finalizers = [] } }: Request): Verdict | undefined {
  if (!deletionTimestamp || finalizers.length === 0 || finalizers.includes(FINALIZER)) return undefined;
  return {
    code: 'ForeignFinalizer',
    problem: `Berth is done with it, and its deletion waits for the finalizer ${some(finalizers)}.`,
    fix: FINISH_FINALIZER,
  };
}

function notReady(request: Request, patienceMs: number): Verdict | undefined {
  const { status, kind, metadata } = request;
  const ready = findCondition(status, 'Ready');
  if (ready?.status !== 'False' || status?.rollout?.state === 'Broken') return undefined;
  const stalled = findCondition(status, 'Stalled')?.status === 'True';
  if (!stalled && patienceMs > 0 && Date.now() - Date.parse(ready.lastTransitionTime ?? '') < patienceMs)
    return undefined;
  const problem = `${ready.reason}: ${ready.message}`;
  if (ready.reason === 'FieldConflict') {
    const fix =
      'Have the other manager give the field up or set it back; or let the composition yield it with yieldField.';
    return { code: 'FieldConflict', problem, fix };
  }
  const where = metadata.namespace ? ` -n ${metadata.namespace}` : '';
  const next = stalled ? 'Do as its message says; nothing changes until then' : 'Berth keeps trying';
  const more = `kubectl describe ${kind.toLowerCase()} ${metadata.name}${where} has the details.`;
  return { code: 'NotReady', problem, fix: `${next}. ${more}` };
}

/** The controller tries a refused write again every minute, and renews its Event each time. */
const EVENT_IS_CURRENT_MS = 150_000;

const stateOf = ({ status }: Request): string | undefined => status?.rollout?.state;

/** Names the requests that block a rollout. `moving` holds the UIDs that were also Moving at the first read. */
async function checkRollout(
  examination: Examination,
  scope: Scope,
  requests: readonly Request[],
  moving: ReadonlySet<unknown>,
): Promise<Diagnosis[]> {
  const waiting = requests.filter((request) => stateOf(request) === 'Waiting').length;
  const behind = waiting > 0 ? `, with ${count(waiting, 'request')} waiting` : '';
  const unwritable = waiting > 0 ? await blockedByStatus(examination, scope) : new Set();
  return requests.flatMap((request): Diagnosis[] => {
    const { status, metadata } = request;
    const { reason, message } = findCondition(status, 'Ready') ?? {};
    const subject = describeOwner(ownerOf(request));
    const skip = `To go on without it: kubectl annotate namespace ${status?.namespace} ${ANNOTATIONS.skipWaves}=true`;
    if (stateOf(request) === 'Broken') {
      const problem = `The platform change broke it and halted at the ${status?.rollout?.tier} wave${behind}. ${reason}: ${message}`;
      const fix = `Deliver a fixed platform, or the previous one. berth plan shows what a platform would change. ${skip}`;
      return [{ code: 'RolloutHalted', subject, problem, fix }];
    }
    const stuck = waiting > 0 && stateOf(request) === 'Moving' && moving.has(metadata.uid);
    if (!stuck && !unwritable.has(metadata.uid)) return [];
    const why = stuck ? `${reason}: ${message}` : 'The API server refuses writes to its status.';
    const problem = `The rollout waits for it${behind}. ${why}`;
    return [{ code: 'RolloutWaiting', subject, problem, fix: `Wait, or fix the cause. ${skip}` }];
  });
}

/** The UIDs of requests whose status the controller cannot write. It reports that in an Event. */
async function blockedByStatus({ client, signal }: Examination, { team }: Scope): Promise<Set<unknown>> {
  const selection = { namespace: team, fieldSelector: 'reason=BlocksRollout' };
  const events = (await client.list(EVENTS, selection, signal).catch(ignoring(403))) ?? [];
  const current = events.filter(({ lastTimestamp }) => !hasPassed(lastTimestamp, Date.now() - EVENT_IS_CURRENT_MS));
  return new Set(current.map((event) => valueAt(event, ['involvedObject', 'uid'])));
}

/** Finds Berth's namespaces whose deletion waits for someone else's finalizer, on them or on an object inside. */
export async function checkNamespaces(
  examination: Examination,
  scope: Scope,
  requests: Request[],
): Promise<Diagnosis[]> {
  const namespaces = await terminating(examination, scope, requests);
  return namespaces.flatMap((namespace) => {
    const { name } = namespace.metadata;
    const blockers = blockersOf(namespace);
    if (blockers.length === 0) return [];
    return {
      code: 'ForeignFinalizer',
      subject: `Namespace ${name}`,
      problem: `Its deletion waits for the finalizer ${some(blockers)}, on it or on an object in it.`,
      fix: `${FINISH_FINALIZER} kubectl describe namespace ${name} lists what is left.`,
    };
  });
}

async function terminating(
  { client, signal }: Examination,
  { team, name }: Scope,
  requests: Request[],
): Promise<KubeObject[]> {
  if (name === undefined) {
    const labelSelector = team ? `${MANAGED},${LABELS.team}=${team}` : MANAGED;
    return client.list(NAMESPACES, { labelSelector, fieldSelector: 'status.phase=Terminating' }, signal);
  }
  const names = new Set(requests.flatMap(({ status }) => status?.namespace ?? []));
  const namespaces = await Promise.all([...names].map((each) => client.get(NAMESPACES, { name: each }, signal)));
  return namespaces.flatMap((namespace) => (namespace?.metadata.deletionTimestamp ? namespace : []));
}
