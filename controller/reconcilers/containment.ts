import type { Left } from '../../apis/containment.ts';
import { digest } from '../../apis/digest.ts';
import { LOCKOUTS } from '../../apis/lockout.ts';
import { ownerKey } from '../../apis/marks.ts';
import { allRecords } from '../../apis/record.ts';
import { SECRETS } from '../../apis/resources.ts';
import { CONTAINED_TYPES, contain, type Holdings } from '../../engine/containment/contain.ts';
import { type KnownSecret, NOT_HELM_RELEASES, withoutValues } from '../../engine/containment/secrets.ts';
import { adjustRights, type Task, taskIn } from '../../engine/containment/task.ts';
import { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { canJudgeLockouts } from '../../engine/status/lockout.ts';
import type { Cancel, Clock } from '../../kube/clock.ts';
import { Executor } from '../execute/executor.ts';
import { textOf } from '../execute/secrets.ts';
import { parseStamp } from '../outside/call.ts';
import { Reconcile } from '../reconcile.ts';
import type { Outcome } from '../runtime/loop.ts';
import type { ReconcileContext } from '../runtime/reconcile.ts';
import type { Services } from '../services.ts';
import type { Secret } from '../watch/secret-sources.ts';

const NAMESPACES_AT_ONCE = 10;
/** A namespace whose rollout hangs gives its turn up after this long, and goes on beside the others. */
const TURN_MS = 120_000;
const EARLY_MS = 250;

/** Lets a few namespaces restart at a time, so that a Lockout of a large group does not restart a fleet at once. */
export class Turns {
  readonly #holding = new Map<string, Cancel>();
  readonly #waiting = new Set<string>();
  readonly #clock: Clock;
  readonly #wake: (namespace: string) => void;

  constructor(clock: Clock, wake: (namespace: string) => void) {
    this.#clock = clock;
    this.#wake = wake;
  }

  /** Whether the namespace may begin. If not, it is woken when it may. */
  take(namespace: string): boolean {
    if (this.#holding.has(namespace)) return true;
    if (this.#holding.size >= NAMESPACES_AT_ONCE) return !this.#waiting.add(namespace);
    this.#holding.set(
      namespace,
      this.#clock.after(TURN_MS, () => this.release(namespace)),
    );
    return true;
  }

  release(namespace: string): void {
    this.#waiting.delete(namespace);
    this.#holding.get(namespace)?.();
    const [next] = this.#holding.delete(namespace) ? this.#waiting : [];
    if (next === undefined) return;
    this.#waiting.delete(next);
    this.take(next);
    this.#wake(next);
  }
}

export async function reconcileContainment(
  services: Services,
  turns: Turns,
  namespace: string,
  context: ReconcileContext,
): Promise<Outcome> {
  const reconcile = new Reconcile(services, { kind: 'Containment', team: namespace, name: namespace }, context);
  const { owner, snapshot, report } = reconcile;
  const executor = new Executor(reconcile);
  const rights = new ChangeSet(owner);
  // A cache that becomes readable brings another reconcile.
  if (!canJudgeLockouts(rights, snapshot) || !rights.canRead(snapshot, LOCKOUTS)) return report.outcome;

  const task = taskIn(snapshot, namespace);
  if (task?.early) return { type: 'done', wake: { at: snapshot.now + EARLY_MS, priority: 'edit' } };
  const begins = task && (!task.state.round || task.exposures.some(({ round }) => !round));
  if (begins && !turns.take(namespace)) return report.outcome;
  adjustRights(rights, snapshot, namespace, task !== undefined);
  await executor.execute(rights);

  const left = task && (await advance(reconcile, executor, task));
  if (!task || left?.every(({ who }) => who !== 'Berth')) turns.release(namespace);
  return report.outcome;
}

/** Reads the namespace, and takes the next steps. Gives what is left, unless it could not be read. */
async function advance(reconcile: Reconcile, executor: Executor, task: Task): Promise<readonly Left[] | undefined> {
  const { owner, snapshot, report, context } = reconcile;
  const holdings = await report.attempt(() => holdingsIn(reconcile, owner.name));
  // A 403 here is usually the authorizer, which has yet to see the new binding.
  if (!holdings) return void report.retry('backoff');

  const changes = new ChangeSet(owner);
  const left = contain(changes, task, holdings, snapshot);
  await executor.execute(changes);
  if (changes.again) report.retry(changes.again);
  for (const { at } of changes.wakes) report.wakeAt(at, 'edit');
  for (const { reason, message } of report.problems) context.log.warn({ reason }, message);
  return left;
}

async function holdingsIn({ services, signal, snapshot }: Reconcile, namespace: string): Promise<Holdings> {
  const { client, outside } = services;
  const logins = allRecords(snapshot.namespace(namespace)).flatMap(({ owner, outside = [] }) =>
    outside.map((intent) => ({ owner, ...intent })),
  );
  const known = (secret: Secret): KnownSecret => {
    const login = logins.find((intent) => intent.secret === secret.metadata.name);
    const goal = login && outside.reachedGoal(login.system, ownerKey(login.owner));
    return withoutValues(secret, login && parseStamp(goal)?.password === digest(textOf(secret, 'password')));
  };
  const [secrets, ...objects] = await Promise.all([
    client.list(SECRETS, { namespace, fieldSelector: NOT_HELM_RELEASES }, signal, known),
    ...CONTAINED_TYPES.map((type) => client.list(type, { namespace }, signal)),
  ]);
  return { secrets, objects: objects.flat() };
}
