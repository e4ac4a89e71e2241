import { ANNOTATIONS, ownerKey, ownerOf } from '../../apis/marks.ts';
import { type Problem, REASONS } from '../../apis/reasons.ts';
import { DEFAULT_TIER, type Request } from '../../apis/request.ts';
import { findCondition } from '../../apis/status.ts';
import { tierLike } from '../../apis/tiers.ts';
import { NO_USAGE, recordedUsage, subtractUsage } from '../../apis/usage.ts';
import { decide, type Evaluation } from '../evaluate.ts';
import type { Inputs } from '../inputs.ts';
import { readinessOf } from '../objects/readiness.ts';
import type { Accepted } from '../render/acceptance.ts';
import { isDenial } from '../rules/findings.ts';
import type { Snapshot, Waves } from '../snapshot.ts';
import type { ChangeSet, Wave } from './change-set.ts';

const isEdited = ({ metadata, status }: Request): boolean => status?.observedGeneration !== metadata.generation;
const isReady = ({ status }: Request): boolean => findCondition(status, 'Ready')?.status === 'True';

/** Whether the request is unedited and the running platform has yet to accept it. */
function isBehind(request: Request, waves: Waves): boolean {
  return (
    !isEdited(request) && !waves.hasAccepted(ownerKey(ownerOf(request))) && request.status?.revision !== waves.revision
  );
}

function skipsWaves({ live }: Pick<Inputs, 'live'>): boolean {
  return live?.metadata.annotations?.[ANNOTATIONS.skipWaves] === 'true';
}

/** The request's place in a rollout, in the state `Waiting` if it must not be changed yet. Undefined if it has none. */
export function waveOf(evaluation: Evaluation): Wave | undefined {
  const { inputs, verdict } = evaluation;
  const { request, snapshot, platform, tierName: tier = tierLike(platform.tiers).name } = inputs;
  const { waves } = snapshot;
  if (!waves || !takesPart(inputs, waves)) return undefined;
  const previous = request.status?.rollout;
  const { wasReady, from } = previous ?? { wasReady: isReady(request), from: request.status?.revision };
  const accepted = verdict.type === 'accepted';
  const wave = {
    tier,
    wasReady,
    from,
    acceptedBy: accepted ? waves.revision : undefined,
    shrinks: previous?.shrinks || freesBudget(evaluation),
  };
  // A request that lacks only budget waits for the last wave, because another may shrink before then.
  if (lacksOnlyBudget(evaluation, waves))
    return { ...wave, tier: platform.tiers.at(-1)?.name ?? tier, state: 'Waiting' };
  if (!accepted && isRefusedByItself(evaluation, waves.revision)) return undefined;
  if (previous && previous.state !== 'Waiting') return { ...wave, state: 'Moving' };
  if (!isChanged(evaluation, wasReady)) return previous && { ...wave, state: 'Moving' };
  // Waiting is always stored first, so that a crash while moving leaves the request in its wave.
  return { ...wave, state: previous && waves.isOpen(tier) ? 'Moving' : 'Waiting' };
}

function takesPart(inputs: Inputs, waves: Waves): boolean {
  const { request, record, obstacle } = inputs;
  // A request with an obstacle says nothing about the platform. It joins its wave when it can be served.
  if (skipsWaves(inputs) || (obstacle && obstacle.reason !== 'InvalidRequest')) return false;
  const { state = 'Waiting', from } = request.status?.rollout ?? {};
  // A request leaves the rollout if the platform is rolled back to the revision that it started from.
  return state === 'Waiting' ? isBehind(request, waves) && record?.state === 'active' : from !== waves.revision;
}

function isChanged({ inputs: { record, snapshot }, verdict }: Evaluation, wasReady: boolean): boolean {
  if (verdict.type === 'refused') return wasReady;
  return verdict.record.rendered !== record?.rendered || (wasReady && failsOwnCheck(verdict, snapshot));
}

/** Whether a child fails its custom readiness check. A changed check is code, so the render's digest misses it. */
function failsOwnCheck({ children }: Accepted, snapshot: Snapshot): boolean {
  return children.some(({ object, readiness }) => {
    const live = readiness?.check && readiness.blocking !== false && snapshot.get(object, object.metadata);
    return live && readinessOf(live, readiness) !== 'ready';
  });
}

function freesBudget({ inputs: { record }, verdict }: Evaluation): true | undefined {
  if (!record || verdict.type !== 'accepted') return undefined;
  const growth = subtractUsage(recordedUsage(verdict.record), recordedUsage(record));
  return Object.values(growth).some((amount) => amount < 0n) || undefined;
}

function lacksOnlyBudget(evaluation: Evaluation, waves: Waves): boolean {
  const { inputs, verdict } = evaluation;
  if (verdict.type !== 'refused' || verdict.problem.reason !== 'PolicyDenied' || !waves.mayFreeBudget(inputs.owner))
    return false;
  const usage: Snapshot['usage'] = (...share) => ({ ...inputs.snapshot.usage(...share), others: NO_USAGE });
  return decide({ ...inputs, snapshot: { ...inputs.snapshot, usage } }, evaluation).verdict.type === 'accepted';
}

/** Whether a refusal comes from an edit, a Team or an exception, and would have come under the old platform too. */
function isRefusedByItself({ inputs: { request }, findings, verdict }: Evaluation, revision: string): boolean {
  const { rollout, exceptions = [] } = request.status ?? {};
  if (rollout?.state === 'Broken' || (verdict.type === 'refused' && verdict.retryAt)) return false;
  const denials = findings.filter((finding) => isDenial(finding) && !finding.subject);
  const wereWaived =
    denials.length > 0 && denials.every(({ rule }) => exceptions.some((waiver) => waiver.rule === rule));
  return wereWaived || isEdited(request) || rollout?.acceptedBy === revision;
}

/** The wave to store if a reconcile ends before the request is evaluated. It remembers that the request was Ready. */
export function waveWhileUnjudged(request: Request, waves: Waves | undefined): Wave | undefined {
  const { status, spec } = request;
  if (status?.rollout || !waves || !isBehind(request, waves) || !isReady(request)) return status?.rollout;
  return { tier: spec?.tier ?? DEFAULT_TIER, wasReady: true, state: 'Waiting', from: status?.revision };
}

/** A request leaves its wave once nothing is wrong that the platform could have caused, or if it was not Ready before. */
export function waveAfter(
  wave: Wave | undefined,
  problems: readonly Problem[],
  stalled: boolean,
  finished: boolean,
): Wave | undefined {
  if (!wave || wave.state === 'Waiting') return wave;
  const suspect = problems.filter(({ local }) => !local);
  if (!wave.wasReady || (finished && suspect.length === 0)) return undefined;
  return {
    ...wave,
    state: stalled && suspect.some(({ reason }) => REASONS[reason][0] !== 'wait') ? 'Broken' : 'Moving',
  };
}

/** Whether a refused or expired request may lose the paths that a new render drops, or must wait for its wave. */
export function mayFollowRender(changes: ChangeSet, inputs: Inputs): boolean {
  const {
    request,
    snapshot: { waves },
    tierName: tier = tierLike(inputs.platform.tiers).name,
  } = inputs;
  if (!waves || !isBehind(request, waves) || waves.isOpen(tier) || skipsWaves(inputs)) return true;
  changes.waitsFor.push(`wave ${tier}`);
  return false;
}
