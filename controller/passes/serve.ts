import { parseTime } from '../../apis/time.ts';
import { recordOfEnding } from '../../engine/ending.ts';
import { decide, deniedGrants, type Evaluation } from '../../engine/evaluate.ts';
import type { Access } from '../../engine/grants.ts';
import { asksToBeExpired } from '../../engine/lifetime.ts';
import { recordEvidence } from '../access/evidence.ts';
import { grant } from '../access/grant.ts';
import { revokeUnextended } from '../access/revoke.ts';
import { holdingsOf } from '../holdings.ts';
import type { Wave } from '../rollout.ts';
import type { Work } from '../work.ts';
import { EXPIRED } from './ending.ts';
import type { Job, Result } from './job.ts';
import { claim, holdFences, provision, siteOf, standingFences } from './provision.ts';
import { canJudge, restIfSlow } from './resting.ts';
import { letGo, type Teardown } from './teardown.ts';

/** Serves a request whose removals are done: carries out its verdict, proves the removals, and sets its timers. */
export async function serve(job: Job, access: Access): Promise<Result> {
  const { work, situation, wanted } = job;
  const evaluation = canJudge(work, situation) ? decide(situation, access) : undefined;
  if (evaluation) waitForInputs(work, evaluation);
  const result = evaluation ? await carryOut(job, evaluation) : { learnt: {} };
  await recordEvidence(work, wanted);
  await letGoOfEarlierHoldings(job);

  const { grants, findings } = evaluation ?? access;
  const expiry = 'expiresAt' in result.learnt ? result.learnt.expiresAt : situation.record?.expiresAt;
  for (const { until } of grants.filter(({ withheld }) => !withheld)) work.report.wakeAt(parseTime(until), 'removal');
  for (const { until } of findings) work.report.wakeAt(parseTime(until), 'removal');
  work.report.wakeAt(parseTime(expiry), 'removal');
  return result;
}

/** Subscribes with no await after the verdict, so that no change falls between the two. */
function waitForInputs(work: Work, { verdict, failed }: Evaluation): void {
  const { wakeups } = work.services;
  if (verdict.type === 'accepted') return;
  restIfSlow(work, verdict, failed);
  if (verdict.problem.reason === 'PolicyDenied') wakeups.on(`budget ${work.owner.team}`, work.key);
}

async function carryOut(job: Job, evaluation: Evaluation): Promise<Result> {
  const { work, situation } = job;
  const { report, services } = work;
  const { verdict, findings } = evaluation;
  const rollout = services.rollout.admit(work.key, evaluation);
  if (rollout?.state === 'Waiting') return awaitWave(job, evaluation, rollout);
  const judged = { findings, rollout };
  if (verdict.type === 'refused') {
    report.add(verdict.problem);
    await keepAsRecorded(job, false);
    return { learnt: judged };
  }
  if (asksToBeExpired(situation.request, work.now)) {
    // Once the record has the expiry, the next pass ends the request.
    const { expiresAt } = verdict.record;
    if (situation.record && (await claim(job, recordOfEnding(situation.record, verdict.record))))
      report.again('removal');
    return { learnt: { ...judged, expiresAt }, settled: EXPIRED };
  }
  report.add(deniedGrants(evaluation));
  return { learnt: { ...judged, revision: services.revision, ...(await provision(job, verdict)) } };
}

/** The request stays as it was last accepted, and its access is managed as ever. */
async function awaitWave(job: Job, evaluation: Evaluation, rollout: Wave): Promise<Result> {
  const { report, services, key } = job.work;
  services.wakeups.on(`wave ${rollout.tier}`, key);
  report.add(deniedGrants(evaluation));
  const message = 'A platform change will reach this request with its wave. An edit to its spec brings it at once.';
  if (!rollout.wasReady) report.add({ reason: 'WaitingForRollout', message });
  const grantRuleFailed = services.platform.rules.some(
    ({ name, grant }) => grant && evaluation.failed.some(({ rule }) => rule === name),
  );
  await keepAsRecorded(job, !grantRuleFailed);
  return { learnt: { rollout } };
}

async function keepAsRecorded({ work, held, situation, wanted, revoked }: Job, mayGrant: boolean): Promise<void> {
  work.services.ledger.release(work.key);
  if (!mayGrant) await revokeUnextended(work, wanted);
  const fenced =
    situation.record && (await holdFences(work, siteOf(situation), situation.record, standingFences(situation)));
  if (fenced && mayGrant && revoked) await grant(work, wanted, held.confirm);
}

/** A request of this name may have vanished without its finalizer, and left a namespace that this one does not use. */
async function letGoOfEarlierHoldings({ work, situation, revoked }: Job): Promise<void> {
  const { caches } = work.services;
  if (situation.facts.source !== 'cluster') return;
  if (caches.namespaces.refs('owner', work.key).every(({ name }) => name === situation.namespace)) return;
  const ending: Teardown = { why: { cause: 'NamespaceLost' }, destroys: async () => false };
  for (const holding of holdingsOf(work).filter(({ namespace }) => namespace.metadata.name !== situation.namespace)) {
    await work.report.attempt(() => letGo(work, holding, ending, revoked));
  }
}
