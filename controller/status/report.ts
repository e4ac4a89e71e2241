import type { KubeObject } from '../../apis/object.ts';
import type { Problem } from '../../apis/reasons.ts';
import { REASONS } from '../../apis/reasons.ts';
import { typeOf } from '../../apis/resources.ts';
import type { Repair } from '../../engine/lifecycle/change-set.ts';
import type { Cache } from '../../kube/cache.ts';
import type { ApiError } from '../../kube/errors.ts';
import { isApiError } from '../../kube/errors.ts';
import { describeError } from '../../kube/log.ts';
import type { Outcome, Wake } from '../runtime/loop.ts';
import type { Priority } from '../runtime/queue.ts';
import type { ReconcileContext } from '../runtime/reconcile.ts';

/** Says what a failed call means. An ApiError's message is Berth's own: it holds no text from the server. */
export function problemOf(error: ApiError): Problem {
  const { code, message, policy, resource, verb } = error;
  if (error.terminating) {
    return {
      reason: 'NamespaceTerminating',
      message: 'The namespace is being deleted.',
    };
  }
  if (policy) {
    return {
      reason: 'Forbidden',
      message: `The admission policy ${policy} refuses a call (${message}). Ask the platform team.`,
    };
  }
  if (code === 403) {
    return {
      reason: 'Forbidden',
      message: `A call is forbidden (${message}). Check the namespace's quota, and run berth doctor.`,
    };
  }
  if (code === 404 && (verb === 'list' || verb === 'watch')) {
    const remedy = 'Ask the platform team to install its CRD; Berth goes on by itself once it is there.';
    return { reason: 'KindNotInstalled', message: `The cluster does not serve ${typeOf(resource)}. ${remedy}` };
  }
  if (code === 400 || code === 413 || code === 422) {
    const remedy = 'Run berth render on this request to see what is sent.';
    return { reason: 'Rejected', message: `The API server rejects an object as invalid (${message}). ${remedy}` };
  }
  return { reason: 'Retrying', message: `A call to the API server failed (${message}). Berth is trying again.` };
}

type Pace = 'now' | 'backoff' | 'slow';

/** The reconcile acted on an object that has since changed. The cache has caught up, and the next reconcile starts afresh. */
export class Stale extends Error {}

const PACES: readonly Pace[] = ['now', 'backoff', 'slow'];

/** What the steps of one reconcile found. The status and the outcome are both made from it. */
export class StatusReport {
  readonly problems: Problem[] = [];
  readonly repairs: Repair[] = [];
  readonly notReady: string[] = [];
  /** A step could not tell how things stand. Unless another found a problem, the status is left as it is. */
  inconclusive = false;
  /** Whether a call failed, rather than a verdict went against the request. */
  failing = false;
  #pace?: Pace;
  #urgent = false;
  #wake?: Wake;
  readonly #context: ReconcileContext;

  constructor(context: ReconcileContext) {
    this.#context = context;
  }

  get outcome(): Outcome {
    if (!this.#pace) return { type: 'done', wake: this.#wake };
    return { type: 'retry', pace: this.#pace, priority: this.#urgent ? 'removal' : 'edit', wake: this.#wake };
  }

  add(problem: Problem | undefined): void {
    if (problem && !this.problems.some(({ message }) => message === problem.message)) this.problems.push(problem);
  }

  retry(pace: Pace, priority: Priority = 'edit'): void {
    this.#pace = PACES.find((candidate) => candidate === pace || candidate === this.#pace);
    this.#urgent ||= priority === 'removal';
  }

  /** Starts over at once, with no status for this reconcile. */
  again(priority?: Priority): void {
    this.inconclusive = true;
    this.retry('now', priority);
  }

  /** Keeps the earliest time and the removal priority, since a late reconcile may also be due for a later wake. */
  wakeAt(at: number | undefined, priority: Priority): void {
    if (at === undefined) return;
    const urgent = this.#wake?.priority === 'removal';
    this.#wake = { at: Math.min(at, this.#wake?.at ?? at), priority: urgent ? 'removal' : priority };
  }

  fail(error: ApiError, priority?: Priority): void {
    const problem = problemOf(error);
    this.add(problem);
    this.failing = true;
    this.retry(REASONS[problem.reason][0] === 'stall' ? 'slow' : 'backoff', priority);
  }

  /** Runs a step. If a call fails, that is reported, the result is undefined, and the other steps go on. */
  async attempt<T>(step: () => Promise<T>, priority?: Priority): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (error instanceof Stale) this.again(priority);
      else if (isApiError(error)) this.fail(error, priority);
      else this.#crashed(error, priority);
      return undefined;
    }
  }

  /** Reports a bug in Berth on the request's status, and lets the remaining steps run. */
  #crashed(error: unknown, priority?: Priority): void {
    if (this.#context.preempted.aborted) throw error;
    this.#context.log.error(describeError(error), 'a step failed');
    const message =
      "Berth met an error of its own, and is trying again. Ask the platform team to read the controller's log.";
    this.add({ reason: 'Retrying', message });
    this.retry('slow', priority);
  }

  /** Whether a cache can be read. Its change of state brings the next reconcile. */
  canRead<T extends KubeObject>({ state }: Cache<T>): boolean {
    if (state.type === 'failed') this.add(problemOf(state.error));
    if (state.type === 'syncing') this.inconclusive = true;
    return state.type === 'synced';
  }
}
