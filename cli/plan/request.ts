import { ownerKey } from '../../apis/marks.ts';
import { isNetworkPolicy } from '../../apis/network-policy.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { NAMESPACES, typeOf } from '../../apis/resources.ts';
import { type Accepted, recordedFences } from '../../engine/acceptance.ts';
import { wantedAccess } from '../../engine/access-plan.ts';
import { carriesGrants } from '../../engine/bindings.ts';
import { type Child, childKey } from '../../engine/child.ts';
import { endingOf, leavesOnRetain, recordOfEnding } from '../../engine/ending.ts';
import { deniedGrants, type Evaluation, evaluate } from '../../engine/evaluate.ts';
import { effectiveGrants, type Withholding } from '../../engine/grants.ts';
import { asksToBeExpired, bothSayDelete, retainedRecord } from '../../engine/lifetime.ts';
import { type Situation, situate } from '../../engine/situation.ts';
import { describeFinding } from '../../policies/findings.ts';
import type { Fleet } from '../fleet/fleet.ts';
import type { Children } from '../fleet/snapshot.ts';
import { accessChanges } from './access.ts';
import { type Changes, noChanges, type Verdict } from './changes.ts';
import { networkChanges } from './network.ts';
import { compareChild, compareNamespace } from './objects.ts';

export interface Planned {
  readonly namespace: string;
  readonly changes: Changes;
  readonly refused?: boolean;
}

interface Ending {
  readonly why: Withholding;
  readonly destroys: boolean;
  /** With the expiry that ends the request, where that is only now accepted. */
  readonly record: OwnerRecord | undefined;
}

const EXPIRING = { why: { cause: 'RequestExpired' }, deciders: 'itself' } as const;

/** Where a request would come to rest. Its new record goes into the fleet, for the budget and for its guests. */
export function planRequest(fleet: Fleet, children: Children, request: Request): Planned {
  const evaluation = evaluate(fleet.platform, request, fleet);
  const { situation, verdict } = evaluation;
  const { namespace } = situation;
  const ending = plannedEnding(evaluation);
  if (ending) return { namespace, changes: end(fleet, children, situation, ending) };
  const changes =
    verdict.type === 'accepted'
      ? provision(fleet, children, evaluation, verdict)
      : hold(fleet, children, evaluation, verdict.problem);
  for (const finding of evaluation.findings.filter(({ severity }) => severity === 'warn')) {
    changes.verdicts.push({ severity: 'warning', reason: 'PolicyWarning', message: describeFinding(finding) });
  }
  return { namespace, changes, refused: verdict.type === 'refused' && verdict.problem.reason === 'PolicyDenied' };
}

export function denials(...problems: (Problem | undefined)[]): Verdict[] {
  return problems.flatMap((problem) => (problem ? [{ severity: 'denial', ...problem }] : []));
}

function plannedEnding({ situation, verdict }: Evaluation): Ending | undefined {
  const { request, host, facts } = situation;
  const accepted = verdict.type === 'accepted';
  const expiresNow = accepted && asksToBeExpired(request, facts.now) && !endingOf(situation, () => accepted);
  const record = expiresNow && situation.record ? recordOfEnding(situation.record, verdict.record) : situation.record;
  const { why, deciders } = (expiresNow ? EXPIRING : endingOf(situation, () => accepted)) ?? {};
  const hostAgrees = deciders === 'itself' || (deciders !== 'nobody' && bothSayDelete(host?.request, host?.record));
  return why && { why, record, destroys: hostAgrees && bothSayDelete(request, record) };
}

function end(fleet: Fleet, children: Children, situation: Situation, { why, destroys, record }: Ending): Changes {
  const { namespace, host, composition, obstacle } = situation;
  const changes = noChanges();
  changes.access.push(...accessChanges(wantedAccess(situation, [], why), children, fleet, false));
  if (why.cause === 'HostEnded' && host?.ended === 'deleted') changes.verdicts.push(...denials(obstacle));
  if (record?.state !== 'active') return changes;

  // Its guests are planned next, and must find it as it is while they are torn down.
  if (!host) fleet.record(namespace, destroys ? { ...record, reserved: undefined } : record);
  if (destroys)
    changes.deletions.push(...(record.outside ?? []).map(({ system }) => ({ kind: 'outside', name: system })));
  if (destroys && !host) {
    changes.deletions.push({ kind: NAMESPACES.kind, name: namespace });
    return changes;
  }
  if (!host) changes.objects.push(...compareNamespace(namespace, situation.live, retainedRecord(record)));
  const leaves = (child: KubeObject): boolean => destroys || leavesOnRetain(child, record, !!host, composition.api);
  converge(children, situation, [], ownChildren(children, situation).filter(leaves), changes);
  return changes;
}

/** A refused request still loses the access that it removed, and its fences are kept as they were accepted. */
function hold(fleet: Fleet, children: Children, { situation, grants }: Evaluation, problem: Problem): Changes {
  const { record, live } = situation;
  const changes = noChanges();
  changes.access.push(...accessChanges(wantedAccess(situation, grants), children, fleet, false));
  changes.verdicts.push(...denials(problem));
  if (record && !live?.metadata.deletionTimestamp) converge(children, situation, recordedFences(record), [], changes);
  return changes;
}

function provision(fleet: Fleet, children: Children, evaluation: Evaluation, accepted: Accepted): Changes {
  const { situation } = evaluation;
  const { namespace, live, host, request } = situation;
  const changes = noChanges();
  if (!host) {
    changes.objects.push(...compareNamespace(namespace, live, accepted.record));
    fleet.record(namespace, accepted.record);
    fleet.put({ ...request, status: { ...request.status, namespaceUid: live?.metadata.uid } });
  }
  // Grants are judged by the recorded tier too, so they are judged again once that has changed.
  const retiered = situation.record && situation.record.tier !== accepted.record.tier;
  const access = retiered ? effectiveGrants(situate(fleet.platform, request, fleet)) : evaluation;
  changes.access.push(...accessChanges(wantedAccess(situation, access.grants), children, fleet, true));
  changes.verdicts.push(...denials(deniedGrants(access)));

  const rendered = new Set(accepted.children.map(({ object }) => childKey(object)));
  const dropped = ownChildren(children, situation).filter((child) => !rendered.has(childKey(child)));
  converge(children, situation, accepted.children, dropped, changes);
  return changes;
}

function ownChildren(children: Children, { owner, namespace }: Situation): KubeObject[] {
  return children
    .of(ownerKey(owner))
    .filter((child) => child.metadata.namespace === namespace && !carriesGrants(child));
}

/** Notes what applying some children and deleting others would do, to them and to the namespace's network. */
function converge(
  children: Children,
  situation: Situation,
  applied: readonly Child[],
  deleted: readonly KubeObject[],
  into: Changes,
): void {
  const { namespace, live, host } = situation;
  const before = new Map(children.in(namespace).map((object) => [childKey(object), object]));
  const after = new Map(before);
  for (const child of applied) {
    const key = childKey(child.object);
    const unknown = situation.record !== undefined && children.unread.includes(typeOf(child.object));
    if (!unknown) compareChild(child, before.get(key), into);
    after.set(key, child.object);
  }
  for (const object of deleted) {
    into.deletions.push({ kind: object.kind, name: object.metadata.name });
    after.delete(childKey(object));
  }
  const [was = [], will = []] = [before, after].map((objects) => [...objects.values()].filter(isNetworkPolicy));
  into.network.push(...networkChanges(was, will, live !== undefined && !host));
}
