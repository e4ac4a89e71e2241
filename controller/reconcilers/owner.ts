import { parseOwnerKey } from '../../apis/marks.ts';
import { isBuiltIn } from '../../apis/object.ts';
import type { Request } from '../../apis/request.ts';
import type { Team } from '../../apis/team.ts';
import type { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { decisionOn } from '../../engine/lifecycle/reconcile.ts';
import { compositionFor } from '../../engine/platform.ts';
import { type Execution, foreignFinalizers, requestStatement, teamStatement } from '../../engine/status/owner.ts';
import { Executor } from '../execute/executor.ts';
import type { Outcome, PassContext } from '../runtime/loop.ts';
import type { Services } from '../services.ts';
import { warn } from '../status/events.ts';
import { publish } from '../status/publish.ts';
import { Work } from '../work.ts';

const SLOW_KIND_BACKOFF_MS = 2000;

/** Reconciles whatever an owner key names: a request, a Team, or what is left of one. */
export async function ownerPass(services: Services, key: string, context: PassContext): Promise<Outcome> {
  const work = new Work(services, parseOwnerKey(key), context);
  const { owner, facts, report } = work;
  const executor = new Executor(work);
  services.wakeups.forget(key);
  await discoverTypes(work);

  const object = owner.kind === 'Team' ? facts.team(owner.name) : facts.request(owner);
  let decision = decisionOn(services.platform, owner, facts);
  if (decision.absences.length > 0 && !(await executor.confirm(decision.absences, true))) {
    report.again('removal');
    decision = decisionOn(services.platform, owner, { ...facts, source: 'partial' });
  }
  if (decision.closing.actions.length > 0) await executor.execute(decision.closing);
  const changes = decision.changeSet();
  subscribe(work, changes);
  await executor.execute(changes);
  // A write that failed may still have landed, so its share of the budget stays reserved until the next reconcile.
  if (executor.succeeded('record')) services.budgets.release(owner);
  if (changes.ended && executor.succeeded('outside') && executor.succeeded('retire')) services.outside.forget(key);

  await tell(work, object, changes, executor);
  if (!report.inconclusive) services.secrets.keepOnly(key, work.secretsRead);
  return report.outcome;
}

async function tell(
  work: Work,
  object: Team | Request | undefined,
  changes: ChangeSet,
  { notices, succeeded }: Executor,
): Promise<void> {
  const { services, key, facts, context } = work;
  const { problems, repairs, notReady, inconclusive } = work.report;
  const execution = { problems, repairs, notReady, inconclusive, succeeded };
  if (!object) {
    // With no request there is no status or Event to say it in.
    for (const { reason, message } of [...notices, ...problems]) context.log.warn({ reason }, message);
    return services.rollout.forget(key);
  }
  for (const { reason, message } of notices) await warn(work, object, reason, message);
  const released = changes.actions.some(({ step }) => step === 'release') && succeeded('release');
  if (released && foreignFinalizers(object as Request).length === 0) services.rollout.forget(key);
  else if (object.kind === 'Team')
    await publish(
      work,
      services.caches.teams,
      object as Team,
      teamStatement(object as Team, changes, execution, facts),
    );
  else await publishRequest(work, object as Request, changes, execution);
}

/** Whether a custom resource is ready without a status depends on whether its kind has one. */
async function discoverTypes({ services, owner, facts, report, signal }: Work): Promise<void> {
  for (const { apiVersion, kind } of compositionFor(services.platform, owner.kind)?.creates ?? []) {
    if (
      isBuiltIn({ apiVersion }) ||
      facts.unreadable({ apiVersion, kind }) ||
      services.discovery.known(apiVersion, kind)
    )
      continue;
    await report.attempt(() => services.discovery.resolve(apiVersion, kind, signal));
  }
}

/** This runs with no await after the decision, so that no change falls between the two and no budget is given twice. */
function subscribe({ services, owner, key, report }: Work, changes: ChangeSet): void {
  const { budgets, wakeups, slowKinds, clock } = services;
  const { accepted, evaluation } = changes;
  if (accepted && evaluation) budgets.reserve(owner, evaluation.situation.namespace, accepted.record);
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

async function publishRequest(work: Work, request: Request, changes: ChangeSet, execution: Execution): Promise<void> {
  const { services, key, facts } = work;
  const statement = requestStatement(request, changes, execution, facts);
  const { stored, refused } = await publish(work, services.caches.require<Request>(request), request, statement);
  if (!changes.rollout) return;
  const { wave } = changes.rollout;
  services.rollout.note(key, stored ? stored.rollout : wave, stored !== undefined && changes.accepted !== undefined);
  if (wave?.wasReady && refused) {
    await warn(
      work,
      request,
      'BlocksRollout',
      'Its status cannot be written, so it cannot leave its wave, and later waves wait.',
    );
  }
}
