import { setTimeout as sleep } from 'node:timers/promises';
import { ANNOTATIONS, describeOwner, FINALIZER, ownerOf } from '../apis/marks.ts';
import { valueAt } from '../apis/path.ts';
import type { Request } from '../apis/request.ts';
import { EVENTS } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import { hasPassed } from '../apis/time.ts';
import { isApiError } from '../kube/errors.ts';
import { count, some } from '../output/text.ts';
import { type Diagnosis, type Examination, FINISH_FINALIZER, SECOND_LOOK_MS, SEE_CONTROLLER } from './diagnosis.ts';
import { readScope, type Scope } from './scope.ts';

/** Some request in a fleet is always in progress, so only one that has waited this long is reported. */
const PATIENCE_MS = 120_000;

export async function checkRequests(examination: Examination, scope: Scope, first: Request[]): Promise<Diagnosis[]> {
  const late = new Map(first.filter(isUnobserved).map(({ metadata }) => [metadata.uid, metadata.generation]));
  const moving = new Set(first.filter((request) => stateOf(request) === 'Moving').map(({ metadata }) => metadata.uid));
  const again = late.size + moving.size > 0;
  if (again) await sleep(SECOND_LOOK_MS, undefined, { signal: examination.signal });
  const requests = again ? await readScope(examination, scope) : first;
  const diagnoses = requests.flatMap((request) => {
    const { uid, generation } = request.metadata;
    const verdict = isUnobserved(request)
      ? (heldByOthers(request) ?? (late.get(uid) === generation ? unobserved(request) : undefined))
      : (heldByOthers(request) ?? notReady(request, scope.name === undefined ? PATIENCE_MS : 0));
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

function heldByOthers({ metadata: { deletionTimestamp, finalizers = [] } }: Request): Verdict | undefined {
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
  const more = `kubectl describe ${kind.toLowerCase()} ${metadata.name}${where} has the details.`;
  return {
    code: 'NotReady',
    problem,
    fix: `${stalled ? 'Do as its message says; nothing changes until then' : 'Berth keeps trying'}. ${more}`,
  };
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
      return [
        {
          code: 'RolloutHalted',
          subject,
          problem,
          fix: `Deliver a fixed platform, or the previous one. berth plan shows what a platform would change. ${skip}`,
        },
      ];
    }
    const stuck = waiting > 0 && stateOf(request) === 'Moving' && moving.has(metadata.uid);
    if (!stuck && !unwritable.has(metadata.uid)) return [];
    const why = stuck ? `${reason}: ${message}` : 'The API server refuses writes to its status.';
    return [
      {
        code: 'RolloutWaiting',
        subject,
        problem: `The rollout waits for it${behind}. ${why}`,
        fix: `Wait, or fix the cause. ${skip}`,
      },
    ];
  });
}

/** The UIDs of requests whose status the controller cannot write. It reports that in an Event. */
async function blockedByStatus({ client, signal }: Examination, { team }: Scope): Promise<Set<unknown>> {
  const events = await client
    .list(EVENTS, { namespace: team, fieldSelector: 'reason=BlocksRollout' }, signal)
    .catch((error) => {
      if (!isApiError(error, 403)) throw error;
      return [];
    });
  const current = events.filter(({ lastTimestamp }) => !hasPassed(lastTimestamp, Date.now() - EVENT_IS_CURRENT_MS));
  return new Set(current.map((event) => valueAt(event, ['involvedObject', 'uid'])));
}
