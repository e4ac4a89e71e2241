import { describeOwner, FINALIZER } from '../../apis/marks.ts';
import { nameOf, orNone } from '../../apis/object.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { isGuardrail, LIMIT_RANGES, QUOTAS, typeOf } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { parseTime } from '../../apis/time.ts';
import { readBinding } from '../access/bindings.ts';
import { ownBindings, type WantedAccess } from '../access/wanted.ts';
import { deniedGrants, type Evaluation } from '../evaluate.ts';
import type { Inputs } from '../inputs.ts';
import { asksToBeExpired, filedKey } from '../lifetime.ts';
import { closeNetwork } from '../network/closing.ts';
import { loosenings } from '../objects/loosening.ts';
import { readinessOf } from '../objects/readiness.ts';
import { type Accepted, recordedGuardrails } from '../render/acceptance.ts';
import { type Child, childKey, type Refused } from '../render/child.ts';
import { awaitsAddress } from '../render/observed.ts';
import { rulesIn } from '../rules/policy.ts';
import type { Snapshot, Type } from '../snapshot.ts';
import { sharePullSecrets } from '../workloads/pull-secrets.ts';
import { asEnforced } from '../workloads/quota.ts';
import { grant, revoke, verify } from './access.ts';
import { contradictingLimits, foreignOwner } from './adoption.ts';
import { type ChangeSet, type Read, rereading, type Wave } from './change-set.ts';
import { recordOfEnding } from './ending.ts';
import {
  applyChild,
  childrenElsewhere,
  childrenOf,
  isRecordedPolicy,
  keepGuarded,
  nameTaken,
  remove,
  retiredPlaces,
  type Site,
  storeRecord,
  successorsOf,
} from './objects.ts';
import { mayFollowRender, waveOf, waveWhileUnjudged } from './waves.ts';

const RETRY_SLOW_CODE_MS = 300_000;

/** The changes to a request that has not ended: it waits for its wave, is refused, or is provisioned. */
export function serve(changes: ChangeSet, evaluation: Evaluation, wanted: WantedAccess): void {
  const { inputs, verdict } = evaluation;
  const { snapshot, request, record } = inputs;
  if (verdict.type === 'refused' && verdict.unread) {
    awaitList(changes, inputs, wanted, verdict.unread);
    return;
  }
  const wave = waveOf(evaluation);
  Object.assign(changes, { evaluation, rollout: { wave } });
  if (verdict.type === 'refused') awaitRemedy(changes, evaluation, verdict);
  if (wave?.state === 'Waiting') awaitWave(changes, evaluation, wanted, wave);
  else if (verdict.type === 'refused') refuse(changes, inputs, wanted, verdict.problem);
  else if (asksToBeExpired(request, snapshot.now)) {
    revoke(changes, wanted, snapshot);
    changes.ended = { cause: 'RequestExpired' };
    // Once the record has the expiry, the next reconcile ends the request.
    if (record) claim(changes, inputs, recordOfEnding(record, verdict.record), 'its expiry was accepted');
    if (record) Object.assign(changes, { again: 'now', inconclusive: true });
  } else provision(changes, evaluation, wanted, verdict);
  if (!changes.accepted) verify(changes, wanted, snapshot);
  changes.wakeAt(parseTime((changes.accepted?.record ?? record)?.expiresAt));
}

/** What may end a refusal with no edit: budget that is freed, a less busy machine, or a render that has come to rest. */
function awaitRemedy(changes: ChangeSet, { inputs: { owner, snapshot }, failed }: Evaluation, refused: Refused): void {
  if (refused.problem.reason === 'PolicyDenied') changes.waitsFor.push(`budget ${owner.team}`);
  if (refused.timedOut || failed.some(({ timedOut }) => timedOut))
    changes.wakeAt(snapshot.now + RETRY_SLOW_CODE_MS, false);
  changes.wakeAt(refused.retryAt, false);
}

/** A render that observes a type cannot run before that is listed. Until then, only what must close does. */
function awaitList(changes: ChangeSet, inputs: Inputs, wanted: WantedAccess, type: Type): void {
  const { snapshot, request, record } = inputs;
  changes.canRead(snapshot, type);
  changes.rollout = { wave: waveWhileUnjudged(request, snapshot.waves) };
  revokeUnextended(changes, inputs, wanted);
  keepClosed(changes, inputs, false);
  verify(changes, wanted, snapshot);
  changes.wakeAt(parseTime(record?.expiresAt));
}

const siteOf = ({ snapshot, namespace, live, host }: Inputs): Site => ({
  snapshot,
  namespace,
  live,
  hosted: host !== undefined,
});

/** The request stays as it was last accepted. Its access is managed as ever, and what a rule denies still closes. */
function awaitWave(changes: ChangeSet, evaluation: Evaluation, wanted: WantedAccess, wave: Wave): void {
  const { inputs, failed } = evaluation;
  const { platform, snapshot, request } = inputs;
  changes.waitsFor.push(`wave ${wave.tier}`);
  if (!request.status?.rollout && snapshot.waves?.isOpen(wave.tier)) changes.again = 'now';
  changes.report(deniedGrants(evaluation));
  const message = 'A platform change will reach this request with its wave. An edit to its spec brings it at once.';
  if (!wave.wasReady) changes.report({ reason: 'WaitingForRollout', message });

  const grantRuleFailed = rulesIn(platform, snapshot).some(
    ({ name, grant }) => grant && failed.some(({ rule }) => rule === name),
  );
  if (grantRuleFailed) revokeUnextended(changes, inputs, wanted);
  else revoke(changes, wanted, snapshot);
  keepClosed(changes, inputs, false);
  if (!grantRuleFailed) grant(changes, wanted, snapshot, request);
}

/** Nothing new is applied, and whatever the request no longer asks for still goes. */
function refuse(changes: ChangeSet, inputs: Inputs, wanted: WantedAccess, problem: Problem): void {
  const { record, namespace, host } = inputs;
  revokeUnextended(changes, inputs, wanted);
  const caveat = keepClosed(changes, inputs, mayFollowRender(changes, inputs));
  const retained =
    !host &&
    record?.state === 'retained' &&
    `The namespace ${namespace} is retained, with no access, until this is accepted.`;
  changes.report({ ...problem, message: [problem.message, caveat, retained].filter(Boolean).join(' ') });
}

/** While a request is refused, each grant ends when its last accepted `until` says, whatever the request says now. */
function revokeUnextended(changes: ChangeSet, { snapshot }: Inputs, wanted: WantedAccess): void {
  revoke(changes, { ...wanted, refused: true }, snapshot);
  for (const { until } of ownBindings(wanted, snapshot).flatMap((live) => readBinding(live).holders)) {
    if ((parseTime(until) ?? 0) > snapshot.now) changes.wakeAt(parseTime(until));
  }
}

function keepClosed(changes: ChangeSet, inputs: Inputs, followRequest: boolean): string | undefined {
  const { record } = inputs;
  if (!record) return void changes.unmet.add('guardrails');
  const closed = closeNetwork(inputs, record, followRequest);
  for (const { until } of closed.findings) changes.wakeAt(parseTime(until));
  keepGuarded(changes, siteOf(inputs), record, closed.record, { wereInPlace: guardrailsInPlace(inputs) });
  return closed.doubt;
}

function guardrailsInPlace({ request: { status }, record, live }: Inputs): ReadonlySet<string> | undefined {
  const settled = status?.namespaceUid === live?.metadata.uid && !findCondition(status, 'Reconciling');
  return settled ? new Set(record?.fences?.map(childKey)) : undefined;
}

export const hasFinalizer = ({ metadata }: Request): boolean => metadata.finalizers?.includes(FINALIZER) ?? false;

/** Adds the finalizer and then the record before anything else is created, so that a teardown can find everything. */
function claim(changes: ChangeSet, inputs: Inputs, record: OwnerRecord, reason: string, confirm?: Read[]): void {
  const { request } = inputs;
  const unfiled = request.spec.expiresAfter !== undefined && !request.metadata.annotations?.[filedKey(request)];
  if (!hasFinalizer(request) || unfiled) {
    changes.add({
      step: 'finalizer',
      type: 'finalize',
      live: request,
      hold: true,
      reason: 'it must be torn down before it goes',
    });
  }
  storeRecord(changes, siteOf(inputs), record, { step: 'record', reason, needs: ['finalizer'], confirm });
}

const CLAIMED = ['finalizer', 'record'];

function provision(changes: ChangeSet, evaluation: Evaluation, wanted: WantedAccess, accepted: Accepted): void {
  const { inputs } = evaluation;
  const { snapshot, request, live, host, namespace } = inputs;
  const { children, record } = accepted;
  revoke(changes, wanted, snapshot);
  if (!knowsWhatIsThere(changes, inputs)) return;
  const guardrails = children.filter(({ object }) => isGuardrail(object));
  const adopting = isAdopting(inputs);
  // An adoption that could apply only some of its guardrails would cut off what runs there.
  const names = adopting ? guardrails.map(({ object }) => ({ of: 'name', object }) as const) : [];
  const taken = names.flatMap(({ object }) => nameTaken(object, snapshot.get(object, object.metadata)) ?? []);
  changes.report(...taken);
  if (taken.length > 0) return void changes.waitsFor.push(`namespace ${namespace}`);
  changes.accepted = accepted;
  changes.report(deniedGrants(evaluation), live && !host ? foreignOwner(live) : undefined);
  if (live) changes.report(...contradictingLimits(snapshot, namespace, record.fences ?? []));
  claim(changes, inputs, record, adopting ? 'it is adopted' : 'the request was accepted', names);

  const terms = { reason: 'the request renders it', record };
  const wereInPlace = guardrailsInPlace(inputs);
  for (const child of guardrails) {
    const needs = isRecordedPolicy(child.object, inputs.record) ? [] : CLAIMED;
    applyChild(changes, snapshot, child, { ...terms, step: 'guardrails', wereInPlace, needs });
  }
  const needs = [...CLAIMED, 'namespace', 'guardrails'];
  for (const child of children.filter(({ object }) => !isGuardrail(object)))
    applyChild(changes, snapshot, child, { ...terms, step: 'objects', needs });
  sharePullSecrets(changes, snapshot, namespace, record);
  grant(changes, wanted, snapshot, request, !hasFinalizer(request));
  if (host?.record) awaitGuardrails(changes, snapshot, host.record);
  verify(changes, wanted, snapshot);
  prune(changes, inputs, accepted);
  // Raising or lowering the tier changes what the grant rules allow.
  if (inputs.record && inputs.record.tier !== record.tier) Object.assign(changes, { again: 'now', inconclusive: true });
}

/** A dependent request adds nothing and nobody to a namespace whose own guardrails are missing or have been loosened. */
function awaitGuardrails(changes: ChangeSet, snapshot: Snapshot, hostRecord: OwnerRecord): void {
  if (!changes.actions.some(({ step }) => step === 'objects' || step === 'grant')) return;
  const broken = recordedGuardrails(hostRecord).find((guardrail) => {
    const { object } = asEnforced(guardrail, snapshot, hostRecord.owner);
    const live = snapshot.get(object, object.metadata);
    const known = snapshot.source === 'cluster' && !snapshot.unreadable(object);
    return known && (!live || loosenings(object, live).some(([section]) => section !== 'metadata'));
  });
  if (!broken) return;
  const message = `${nameOf(broken.object)} of ${describeOwner(hostRecord.owner)} is not in place. See that request's conditions.`;
  changes.report({ reason: 'WaitingForHost', message });
  changes.unmet.add('guardrails');
  changes.again ??= 'slow';
}

/** The budget counts live quotas, and an adoption inherits from the LimitRanges that are there. */
function knowsWhatIsThere(changes: ChangeSet, inputs: Inputs): boolean {
  const { snapshot } = inputs;
  if (snapshot.unreadable(QUOTAS)?.cause === 'syncing') return changes.canRead(snapshot, QUOTAS);
  return (
    !isAdopting(inputs) ||
    snapshot.unreadable(LIMIT_RANGES)?.cause === 'unwatched' ||
    changes.canRead(snapshot, LIMIT_RANGES)
  );
}

const isAdopting = ({ live, record, host }: Inputs): boolean => live !== undefined && !record && !host;

/** What the render has dropped goes whatever else has failed, except that a guardrail stays until its successor is in place. */
function prune(changes: ChangeSet, inputs: Inputs, { children, record, seen }: Accepted): void {
  if (!inputs.live) return;
  const { namespace, composition, request } = inputs;
  const { types = [], outside = [] } = record;
  const site = siteOf(inputs);
  const rendered = new Set(children.map(({ object }) => childKey(object)));
  const terms = { reason: 'the request no longer renders it', confirm: [rereading(request)] };
  const objects = children.map(({ object }) => object);

  const abandoned = outside.filter(({ system }) => !children.some((child) => child.outside?.system.name === system));
  for (const intent of abandoned) {
    changes.add({
      ...terms,
      step: 'outside',
      type: 'close-outside',
      intent,
      namespace,
      cause: 'RemovedFromPlatform',
      destroy: false,
    });
  }
  // What depends on an observed object may be missing from the render only because that is missing, or not ready yet.
  const isPending = ({ object, readiness = {} }: Child): boolean => {
    const live = inputs.snapshot.get(object, object.metadata);
    const unready =
      live && !isGuardrail(live) && readinessOf(live, readiness, inputs.snapshot.hasStatus?.(live)) !== 'ready';
    return !seen.get(childKey(object)) || Boolean(unready) || awaitsAddress(live);
  };
  const incomplete = children.some((child) => child.observed && isPending(child));
  const dropped = [
    ...childrenOf(changes, site, types, rendered),
    ...childrenElsewhere(changes, inputs.snapshot, record, rendered),
  ];
  for (const child of dropped.filter((each) => !incomplete || isGuardrail(each))) {
    const needs = [
      ...(isRecordedPolicy(child, inputs.record) ? [] : CLAIMED),
      ...successorsOf(child, objects, inputs.snapshot),
    ];
    remove(changes, child, { ...terms, step: 'prune', needs, observed: seen.has(childKey(child)) || undefined });
  }
  const retired = types.filter((type) => !composition.creates.some((declared) => typeOf(declared) === type));
  const left = retiredPlaces(inputs.snapshot, record);
  for (const { type: childType, namespace: where } of [...retired.map((type) => ({ type, namespace })), ...left]) {
    changes.add({
      ...terms,
      step: 'sweep',
      type: 'sweep',
      namespace: where,
      childType,
      except: rendered,
      needs: CLAIMED,
    });
  }
  if (retired.length + left.length + abandoned.length === 0) return;
  // They are forgotten only once the server confirms that none is left. The platform can then give up its rights.
  const remaining = outside.filter((intent) => !abandoned.includes(intent));
  const forgetting = {
    ...record,
    types: types.filter((type) => !retired.includes(type)),
    elsewhere: orNone(record.elsewhere?.filter((place) => !left.includes(place))),
    outside: remaining.length > 0 ? remaining : undefined,
  };
  storeRecord(changes, site, forgetting, {
    step: 'retire',
    reason: 'what it dropped is gone',
    needs: [...CLAIMED, 'outside', 'sweep'],
  });
}
