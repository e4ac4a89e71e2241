import { FINALIZER } from '../../apis/marks.ts';
import { orNone } from '../../apis/object.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { Request } from '../../apis/request.ts';
import { LISTED_IN_STATUS, type RequestStatus } from '../../apis/status.ts';
import type { Team } from '../../apis/team.ts';
import { formatTime } from '../../apis/time.ts';
import { readBinding } from '../access/bindings.ts';
import { ownBindings } from '../access/wanted.ts';
import type { ChangeSet, Repair } from '../lifecycle/change-set.ts';
import { claimsOf } from '../lifecycle/objects.ts';
import { waveAfter, waveWhileUnjudged } from '../lifecycle/waves.ts';
import type { Finding } from '../rules/findings.ts';
import type { Snapshot } from '../snapshot.ts';
import { accessStatusOf } from './access.ts';
import { type ConditionInputs, shorten } from './conditions.ts';

/** How executing a change set went. Its problems include the change set's own. */
export interface Execution {
  readonly problems: readonly Problem[];
  readonly repairs: readonly Repair[];
  readonly notReady: readonly string[];
  readonly inconclusive: boolean;
  /** Whether nothing in this step, or with this id, failed or was skipped. */
  succeeded(step: string): boolean;
}

/** A status without its conditions, which are computed later because Stalled depends on how long a problem lasts. */
export interface Statement extends Pick<ConditionInputs, 'problems' | 'settled' | 'further'> {
  details(stalled: boolean): object;
}

export function teamStatement(team: Team, changes: ChangeSet, execution: Execution, snapshot: Snapshot): Statement {
  return {
    problems: execution.problems,
    settled: { type: 'Ready', message: `Its owners can file requests in the namespace ${team.metadata.name}.` },
    details: () => ({
      namespace: changes.wanted?.namespace,
      hosts: orNone(changes.hosts ?? team.status?.hosts),
      ...accessAndRepair(team.status, changes, execution, snapshot),
    }),
  };
}

/** `snapshot` is read after the execution. Fields that this reconcile did not determine keep their previous values. */
export function requestStatement(
  request: Request,
  changes: ChangeSet,
  execution: Execution,
  snapshot: Snapshot,
): Statement {
  const { observedGeneration, conditions, ...previous } = request.status ?? {};
  const status = {
    ...previous,
    ...judged(changes, snapshot),
    ...placed(changes, execution, snapshot),
    ...accessAndRepair(previous, changes, execution, snapshot),
  };
  const wave = changes.rollout ? changes.rollout.wave : waveWhileUnjudged(request, snapshot.waves);
  const details = (stalled: boolean): object => ({
    ...status,
    rollout: waveAfter(wave, execution.problems, stalled, !execution.inconclusive && changes.rollout !== undefined),
  });
  const { problems } = execution;
  if (!changes.ended || request.metadata.deletionTimestamp) {
    return {
      problems: problems.length === 0 && changes.ended && !execution.inconclusive ? [heldByOthers(request)] : problems,
      details,
      settled: { type: 'Ready', message: `Everything is in place in the namespace ${status.namespace}.` },
    };
  }
  // Waiting for a namespace to go must not fail a deploy either.
  const waits = problems.every(({ reason }) => reason === 'Deleting') ? problems : [];
  const cause =
    changes.ended.cause === 'HostEnded'
      ? 'The request that this one lives in has expired. Reviving that revives this.'
      : 'The request has expired, and its access is removed. A later expiry revives it.';
  const message = [cause, ...waits.map(({ message }) => message)].join(' ');
  return { problems: waits.length > 0 ? [] : problems, details, settled: { type: 'Expired', message } };
}

function heldByOthers(request: Request): Problem {
  const message = `Berth has torn it down. It is held by the finalizer ${foreignFinalizers(request).join(', ')}: ask whoever owns that to finish.`;
  return { reason: 'Deleting', message };
}

export const foreignFinalizers = ({ metadata }: Request): string[] =>
  metadata.finalizers?.filter((name) => name !== FINALIZER) ?? [];

type Fields = Partial<RequestStatus>;

function judged({ evaluation, rollout, accepted, ended }: ChangeSet, snapshot: Snapshot): Fields {
  if (!evaluation) return ended ? { exceptions: undefined } : {};
  const { findings, verdict } = evaluation;
  const waivers = new Map(
    findings.flatMap(({ exception: name, rule }) => (name ? [[name, { name, rule }] as const] : [])),
  );
  const exceptions = orNone([...waivers.values()]);
  if (rollout?.wave?.state === 'Waiting') return verdict.type === 'accepted' ? { exceptions } : {};
  return {
    findings: orNone(listed(findings)),
    exceptions,
    ...(accepted && { revision: snapshot.waves?.revision }),
    ...(ended && verdict.type === 'accepted' && { expiresAt: verdict.record.expiresAt }),
  };
}

function placed({ accepted, ended, evaluation, owner }: ChangeSet, execution: Execution, snapshot: Snapshot): Fields {
  if (ended && !evaluation) {
    const tornDown = ['revoke', 'verify', 'outside', 'prune', 'sweep'].every((step) => execution.succeeded(step));
    // A namespace that Berth itself is deleting is not lost, so a revived request gets a new one unasked.
    const retired =
      execution.succeeded('retire') || claimsOf(snapshot, owner).some(({ live }) => live.metadata.deletionTimestamp);
    return tornDown && retired ? { namespaceUid: undefined, outputs: undefined, notReady: undefined } : {};
  }
  if (!accepted || !evaluation || !execution.succeeded('finalizer') || !execution.succeeded('record')) return {};
  const { namespace } = evaluation.inputs;
  return {
    namespace,
    ...(execution.succeeded('guardrails') && { namespaceUid: snapshot.namespace(namespace)?.metadata.uid }),
    expiresAt: accepted.record.expiresAt,
    outputs: Object.keys(accepted.outputs).length > 0 ? { ...accepted.outputs } : undefined,
    notReady: orNone(execution.notReady.toSorted().slice(0, LISTED_IN_STATUS)),
  };
}

function accessAndRepair(
  previous: Pick<RequestStatus, 'access' | 'lastRepair'> = {},
  { wanted, ended }: ChangeSet,
  { repairs }: Execution,
  snapshot: Snapshot,
): Fields {
  // A request that arrives expired is never served, so none of its grants is pending.
  const access = wanted
    ? accessStatusOf(
        previous.access,
        { ...wanted, ended: wanted.ended ?? ended },
        ownBindings(wanted, snapshot).map(readBinding),
        snapshot.now,
      )
    : previous.access;
  const repair = repairs.findLast(({ manager }) => manager) ?? repairs.at(-1);
  return {
    access: orNone(access),
    lastRepair: repair ? { ...repair, at: formatTime(snapshot.now) } : previous.lastRepair,
  };
}

function listed(findings: readonly Finding[]): RequestStatus['findings'] {
  return (['deny', 'warn'] as const)
    .flatMap((severity) =>
      findings.filter((finding) => finding.severity === severity).map((finding) => ({ finding, severity })),
    )
    .slice(0, LISTED_IN_STATUS)
    .map(({ finding: { rule, path, message, remedy }, severity }) => ({
      rule,
      severity,
      path: shorten(String(path), 200),
      message: shorten(message, 300),
      remedy: shorten(remedy, 300),
    }));
}
