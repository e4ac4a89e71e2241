import { parseOwnerKey } from '../../apis/marks.ts';
import { isBuiltIn } from '../../apis/object.ts';
import type { Request } from '../../apis/request.ts';
import type { Team } from '../../apis/team.ts';
import type { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { decisionOn } from '../../engine/lifecycle/reconcile.ts';
import { compositionFor } from '../../engine/platform.ts';
import { type Execution, foreignFinalizers, requestStatement, teamStatement } from '../../engine/status/owner.ts';
import { Executor } from '../execute/executor.ts';
import { Reconcile } from '../reconcile.ts';
import type { Outcome } from '../runtime/loop.ts';
import type { ReconcileContext } from '../runtime/reconcile.ts';
import type { Services } from '../services.ts';
import { publish, warn } from '../status/publish.ts';

const SLOW_KIND_BACKOFF_MS = 2000;

/** Reconciles whatever an owner key names: a request, a Team, or what is left of one. */
export async function reconcileOwner(services: Services, key: string, context: ReconcileContext): Promise<Outcome> {
  const reconcile = new Reconcile(services, parseOwnerKey(key), context);
  const { owner, snapshot, report } = reconcile;
  const executor = new Executor(reconcile);
  services.wakeups.forget(key);
  await discoverTypes(reconcile);

  const object = owner.kind === 'Team' ? snapshot.team(owner.name) : snapshot.request(owner);
  let decision = decisionOn(services.platform, owner, snapshot);
  if (decision.absences.length > 0 && !(await executor.confirm(decision.absences, true))) {
    report.again('removal');
    decision = decisionOn(services.platform, owner, { ...snapshot, source: 'partial' });
  }
  if (decision.closing.actions.length > 0) await executor.execute(decision.closing);
  const changes = decision.changeSet();
  subscribe(reconcile, changes);
  await executor.execute(changes);
  // A write that failed may still have landed, so its share of the budget stays reserved until the next reconcile.
  if (executor.succeeded('record')) services.budgets.release(owner);
  if (changes.ended && executor.succeeded('outside') && executor.succeeded('retire')) services.outside.forget(key);

  await reportOutcome(reconcile, object, changes, executor);
  if (!report.inconclusive) services.secrets.keepOnly(key, reconcile.secretsRead);
  return report.outcome;
}

async function reportOutcome(
  reconcile: Reconcile,
  object: Team | Request | undefined,
  changes: ChangeSet,
  { notices, succeeded }: Executor,
): Promise<void> {
  const { services, key, snapshot, context } = reconcile;
  const { problems, repairs, notReady, inconclusive } = reconcile.report;
  const execution = { problems, repairs, notReady, inconclusive, succeeded };
  if (!object) {
    // With no request there is no status or Event to say it in.
    for (const { reason, message } of [...notices, ...problems]) context.log.warn({ reason }, message);
    return services.rollout.forget(key);
  }
  for (const { reason, message } of notices) await warn(reconcile, object, reason, message);
  const released = changes.actions.some(({ step }) => step === 'release') && succeeded('release');
  if (released && foreignFinalizers(object as Request).length === 0) services.rollout.forget(key);
  else if (object.kind === 'Team')
    await publish(
      reconcile,
      services.caches.teams,
      object as Team,
      teamStatement(object as Team, changes, execution, snapshot),
    );
  else await publishRequest(reconcile, object as Request, changes, execution);
}

/** Discovers which custom kinds have a status subresource, because their readiness depends on it. */
async function discoverTypes({ services, owner, snapshot, report, signal }: Reconcile): Promise<void> {
  const { creates = [], createsElsewhere = [] } = compositionFor(services.platform, owner.kind) ?? {};
  for (const { apiVersion, kind } of [...creates, ...createsElsewhere]) {
    if (
      isBuiltIn({ apiVersion }) ||
      snapshot.unreadable({ apiVersion, kind }) ||
      services.discovery.known(apiVersion, kind)
    )
      continue;
    await report.attempt(() => services.discovery.resolve(apiVersion, kind, signal));
  }
}

/** Call this with no await after the decision, so that no event is missed and no budget is reserved twice. */
function subscribe({ services, owner, key, report }: Reconcile, changes: ChangeSet): void {
  const { budgets, wakeups, slowKinds, clock } = services;
  const { accepted, evaluation } = changes;
  if (accepted && evaluation) budgets.reserve(owner, evaluation.inputs.namespace, accepted.record);
  else budgets.release(owner);
  for (const topic of changes.waitsFor) wakeups.on(topic, key);
  for (const { at, closes } of changes.wakes) report.wakeAt(at, closes ? 'removal' : 'edit');
  for (const dependent of changes.dependents) services.enqueue(dependent, 'removal');
  if (changes.again) report.retry(changes.again, changes.inconclusive ? 'removal' : 'edit');

  const loopingRules = evaluation?.failed.filter(({ timedOut }) => timedOut).map(({ rule }) => rule) ?? [];
  if (loopingRules.length > 0 || (evaluation?.verdict.type === 'refused' && evaluation.verdict.timedOut)) {
    slowKinds.set(owner.kind, { until: clock.now() + SLOW_KIND_BACKOFF_MS, loopingRules });
  }
}

async function publishRequest(
  reconcile: Reconcile,
  request: Request,
  changes: ChangeSet,
  execution: Execution,
): Promise<void> {
  const { services, key, snapshot } = reconcile;
  const statement = requestStatement(request, changes, execution, snapshot);
  const { stored, refused } = await publish(reconcile, services.caches.require<Request>(request), request, statement);
  if (!changes.rollout) return;
  const { wave } = changes.rollout;
  // An edit whose record could not be stored must not wait for a wave when it is tried again.
  const unfinishedEdit =
    request.status?.observedGeneration !== request.metadata.generation && !execution.succeeded('record');
  services.rollout.note(
    key,
    stored ? stored.rollout : wave,
    unfinishedEdit || (stored !== undefined && changes.accepted !== undefined),
  );
  if (wave?.wasReady && refused) {
    await warn(
      reconcile,
      request,
      'BlocksRollout',
      'Its status cannot be written, so it cannot leave its wave, and later waves wait.',
    );
  }
}
