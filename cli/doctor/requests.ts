import { setTimeout as sleep } from 'node:timers/promises';
import { describeOwner, FINALIZER, ownerOf } from '../../apis/marks.ts';
import type { Request } from '../../apis/request.ts';
import { findCondition } from '../../apis/status.ts';
import { some } from '../output/text.ts';
import { type Diagnosis, type Examination, FINISH_FINALIZER, SECOND_LOOK_MS, SEE_CONTROLLER } from './diagnosis.ts';
import { checkRollout, stateOf } from './rollout.ts';
import { readScope, type Scope } from './scope.ts';

/** In a whole fleet, something is always on its way. Only a wait longer than this is called stuck. */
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
    fix: `Mend the install's problems, if any are listed; with none, it may wait in a backlog. ${SEE_CONTROLLER}`,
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
