import type { Kind } from '../../apis/kind.ts';
import { describeOwner, ownerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import { allRecords, dependentRecords, type OwnerRecord, readRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import type { Withholding } from '../../apis/revocation.ts';
import { TEAMS } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { ownBindings, type WantedAccess } from '../access/wanted.ts';
import { type Inputs, inputsOf } from '../inputs.ts';
import { retainedRecord } from '../lifetime.ts';
import { type Closed, closeNetwork } from '../network/closing.ts';
import { compositionFor, type Platform } from '../platform.ts';
import { withUnknown } from '../rules/judge.ts';
import type { Snapshot } from '../snapshot.ts';
import { revoke, verify } from './access.ts';
import { type ChangeSet, type Read, rereading } from './change-set.ts';
import { type Ending, leavesOnRetain, restoreEndsAt } from './ending.ts';
import {
  type Claim,
  childrenElsewhere,
  childrenOf,
  claimsOf,
  keepGuarded,
  remove,
  retiredPlaces,
  storeRecord,
  type Terms,
  unwatchedTypes,
} from './objects.ts';
import { type Fate, fateOf, type RequestEnd } from './retention.ts';
import { hasFinalizer } from './serve.ts';
import { mayFollowRender } from './waves.ts';

const ACCESS_ENDED = ['revoke', 'losses', 'verify', 'outside'];

/** Tears a request down. A deleted request then loses its finalizer; any other stays, and its status says why. */
export function end(
  changes: ChangeSet,
  inputs: Inputs,
  snapshot: Snapshot,
  wanted: WantedAccess,
  ending: Ending,
): void {
  const { platform, request, owner } = inputs;
  const { why } = ending;
  Object.assign(changes, { ended: why, rollout: { wave: undefined } });
  revoke(changes, wanted, snapshot);
  verify(changes, wanted, snapshot);
  const claims = claimsOf(snapshot, owner);
  for (const claim of claims) {
    const current = claim.namespace === inputs.namespace || claim.hosted;
    release(changes, platform, claim, why, current ? { inputs, ending } : undefined);
  }
  if (claims.length === 0) closeUnrecorded(changes, inputs, why);
  if (why.cause === 'RequestDeleted' && hasFinalizer(request))
    removeFinalizer(changes, request, claims, ownBindings(wanted, snapshot));
}

/** A record that went with its namespace may have listed resources outside the cluster. */
function closeUnrecorded(
  changes: ChangeSet,
  { request: { status }, composition, namespace }: Inputs,
  why: Withholding,
): void {
  const closing = {
    ...why,
    namespace: status?.namespace ?? namespace,
    destroy: false,
    reason: 'the request has ended',
  };
  for (const { name } of status?.namespaceUid === undefined ? [] : composition.outsideSystems) {
    changes.add({ ...closing, step: 'outside', type: 'close-outside', intent: { system: name } });
  }
}

function removeFinalizer(
  changes: ChangeSet,
  request: Request,
  claims: readonly Claim[],
  bindings: readonly KubeObject[],
): void {
  // Include namespaces that hold the request's bindings, in case someone removed the record there.
  const places = new Set([
    ...claims.filter(({ record }) => record.state === 'active').map(({ namespace }) => namespace),
    ...bindings.map(({ metadata }) => metadata.namespace ?? ''),
  ]);
  // A guardrail that cannot be written must not hold a deleted request back. It is repaired after the request has gone.
  const needs = [...ACCESS_ENDED, 'prune', 'sweep', 'retire'];
  const confirm = [...places].map((namespace): Read => ({ of: 'bindings', namespace }));
  changes.add({
    step: 'release',
    type: 'finalize',
    live: request,
    hold: false,
    needs,
    confirm,
    reason: 'it is torn down',
  });
}

/**
 * Retains or destroys what an owner has in one namespace. Until its access is gone and on record, this only closes.
 * `end` is missing if the request is gone, or no longer uses this namespace.
 */
export function release(
  changes: ChangeSet,
  platform: Platform,
  claim: Claim,
  why: Withholding,
  end?: RequestEnd,
): void {
  const { namespace, live, hosted, snapshot } = claim;
  const fate = fateOf(changes, claim, end);
  const followed = end && (claim.record.state === 'active' || mayFollowRender(changes, end.inputs));
  const { record } = closedNetworkOf(
    changes,
    platform,
    claim,
    followed ? inputsOf(platform, end.inputs.request, snapshot) : undefined,
  );
  const active = record.state === 'active';
  const destroy = fate.type === 'destroy';
  const api = compositionFor(platform, record.owner.kind)?.api;
  const leaves = (child: KubeObject): boolean =>
    active && ((hosted && destroy) || leavesOnRetain(child, record, hosted, api));
  const reason = destroy ? 'it has ended with deletionPolicy: Delete' : 'it has ended, and its data is retained';
  for (const intent of record.outside ?? []) {
    changes.add({
      ...why,
      step: 'outside',
      type: 'close-outside',
      intent,
      namespace,
      destroy,
      reason,
      confirm: fate.confirm,
    });
  }
  // `berth release` deletes guardrails too, and the cache may lag, so read the namespace before repairing one.
  keepGuarded(changes, claim, claim.record, record, { except: leaves, confirm: [rereading(live)] });
  if (!active) return;

  const terms: Terms = {
    step: 'retire',
    reason,
    needs: ACCESS_ENDED,
    confirm: [{ of: 'bindings', namespace }, ...fate.confirm],
  };
  if (waitsForDependents(changes, platform, claim) || fate.type === 'undecided') changes.unmet.add('retire');
  else if (destroy && !hosted) destroyNamespace(changes, claim, terms);
  else retire(changes, { ...claim, record }, fate, leaves, terms);
}

/** What lies elsewhere goes first, a retained dependent's too, since the records that list it go with the namespace. */
function destroyNamespace(changes: ChangeSet, { snapshot, live, record }: Claim, terms: Terms): void {
  const children = allRecords(live).flatMap((each) => childrenElsewhere(changes, snapshot, each));
  const confirm = [...(terms.confirm ?? []), rereading(live)];
  for (const child of children) remove(changes, child, { ...terms, step: 'prune', confirm });
  sweepElsewhere(changes, snapshot, record, { ...terms, confirm });
  // The version is a precondition too, so the record that said Delete is the one on the server.
  remove(changes, live, { ...terms, needs: [...ACCESS_ENDED, 'prune', 'sweep'] });
}

function sweepElsewhere(changes: ChangeSet, snapshot: Snapshot, record: OwnerRecord, terms: Terms): void {
  for (const { type: childType, namespace } of retiredPlaces(snapshot, record))
    changes.add({ ...terms, step: 'sweep', type: 'sweep', namespace, childType });
}

/** Removes the children that leave, and then marks the record as retained or, if nothing is left, forgets it. */
function retire(
  changes: ChangeSet,
  claim: Claim,
  fate: Fate,
  leaves: (child: KubeObject) => boolean,
  terms: Terms,
): void {
  const { snapshot, namespace, live, hosted, record } = claim;
  const { types = [] } = record;
  const children =
    hosted || record.outside
      ? [...childrenOf(changes, claim, types), ...childrenElsewhere(changes, snapshot, record)]
      : [];
  for (const child of children.filter(leaves)) remove(changes, child, { ...terms, step: 'prune' });
  const unwatched = unwatchedTypes(snapshot, types);
  const swept = fate.type === 'destroy' ? unwatched : [];
  for (const childType of swept) changes.add({ ...terms, step: 'sweep', type: 'sweep', namespace, childType });
  if (fate.type === 'destroy') sweepElsewhere(changes, snapshot, record, terms);

  const next = hosted
    ? `What lies in ${namespace} still goes if that namespace is deleted.`
    : 'To delete it, file the request again in a form that is accepted, and delete that.';
  const message = `Its data in ${namespace} is retained, though the request says Delete. ${fate.why} ${next}`;
  const last = {
    ...terms,
    needs: [...ACCESS_ENDED, 'prune', 'sweep'],
    notice: fate.why ? { reason: 'Retained', message } : undefined,
  };
  if (hosted && children.every(leaves) && swept.length === unwatched.length) {
    changes.add({ ...last, type: 'record-dependent', live, namespace });
  } else {
    // A guardrail that stayed on record would be put back.
    storeRecord(
      changes,
      claim,
      retainedRecord({ ...record, fences: record.fences?.filter((each) => !leaves(each)) }),
      last,
    );
  }
}

/** An ended request keeps the network paths that the rules allow, so that moving its file does not cut traffic. */
export function closedNetworkOf(changes: ChangeSet, platform: Platform, claim: Claim, requestInputs?: Inputs): Closed {
  const { snapshot, record, namespace, live, hosted } = claim;
  const api = compositionFor(platform, record.owner.kind)?.api;
  const restoring = restoreEndsAt(snapshot, record.owner);
  changes.wakeAt(restoring);
  // Closing on a wrong guess could not be undone, since no request is left to open the path again.
  if (!api || restoring || snapshot.backoff || [POLICY_EXCEPTIONS, TEAMS].some(snapshot.unreadable)) {
    changes.wakeAt(snapshot.backoff?.until);
    return { record, findings: [] };
  }
  const inputs = requestInputs ?? inputsOfRecord(platform, api, record, snapshot);
  const host = hosted ? { record: readRecord(live) } : undefined;
  const closed = closeNetwork(
    { ...inputs, namespace, live, host, tier: host?.record?.tier, tierName: host?.record?.tierName },
    record,
    requestInputs !== undefined,
  );
  for (const { until } of closed.findings) changes.wakeAt(parseTime(until));
  return closed;
}

/**
 * Only a record is left, so the rules get a stand-in for its request. A rule that reads a label, an annotation or a field
 * that the record does not keep is skipped: it might deny a path that the real request was allowed.
 */
function inputsOfRecord(
  platform: Platform,
  api: Kind,
  { owner, tier, tierName }: OwnerRecord,
  snapshot: Snapshot,
): Inputs {
  const { tier: hasTier, network, ...unkept } = api.spec.properties ?? {};
  const request = {
    apiVersion: api.apiVersion,
    kind: api.kind,
    metadata: { name: owner.name, namespace: owner.team },
    spec: hasTier ? { tier: tierName ?? tier } : {},
  };
  const metadata = withUnknown(request.metadata, ['labels', 'annotations']);
  const spec = withUnknown(request.spec, Object.keys(unkept));
  return { ...inputsOf(platform, request, snapshot), request: { ...request, metadata, spec } };
}

function waitsForDependents(changes: ChangeSet, platform: Platform, { live, hosted, namespace }: Claim): boolean {
  const dependents = (hosted ? [] : dependentRecords(live)).filter(
    ({ state, owner }) => state === 'active' && compositionFor(platform, owner.kind),
  );
  changes.dependents.push(...dependents.map(({ owner }) => ownerKey(owner)));
  const [first] = dependents;
  if (!first) return false;
  changes.waitsFor.push(`namespace ${namespace}`);
  changes.report({
    reason: 'Deleting',
    message: `${describeOwner(first.owner)} lives here, and is torn down first. See its conditions.`,
  });
  return true;
}
