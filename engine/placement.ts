import { ANNOTATIONS, describeOwner, type Owner, ownerKey, ownerOf, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { isDnsLabel } from '../apis/names.ts';
import type { KubeObject } from '../apis/object.ts';
import type { Problem, Reason } from '../apis/reasons.ts';
import { dependentRecordKey, type OwnerRecord, readRecord } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { findCondition } from '../apis/status.ts';
import { adoptionObstacle } from './lifecycle/adoption.ts';
import { asksToBeExpired, hasExpired } from './lifetime.ts';
import type { Platform } from './platform.ts';
import type { Snapshot } from './snapshot.ts';

/** Where a request lives. */
export interface Placement {
  readonly namespace: string;
  /** The live namespace, unless it does not exist or is someone else's. */
  readonly live?: KubeObject;
  readonly record?: OwnerRecord;
  /** Set when the request lives in another's namespace. */
  readonly host?: Host;
  readonly obstacle?: Problem;
}

export interface Host {
  readonly request?: Request;
  readonly record?: OwnerRecord;
  /** Set when the host has ended, so that its dependent requests must be torn down. */
  readonly ended?: 'deleted' | 'expired';
}

export function place(platform: Platform, request: Request, snapshot: Snapshot): Placement {
  const { environment } = request.spec;
  const placement =
    typeof environment === 'string' ? inHost(platform, request, environment, snapshot) : own(request, snapshot);
  if (isDnsLabel(request.metadata.name)) return placement;
  const message = 'The name must be at most 63 lower-case letters, digits and dashes. File it under such a name.';
  return { ...placement, obstacle: { reason: 'InvalidName', message } };
}

function defaultNamespace({ team, name }: Pick<Owner, 'team' | 'name'>): string {
  return `${team}-${name}`;
}

function own(request: Request, snapshot: Snapshot): Placement {
  const owner = ownerOf(request);
  const namespace = String(request.spec.namespace ?? defaultNamespace(owner));
  const blocked = (reason: Reason, message: string): Placement => ({ namespace, obstacle: { reason, message } });
  if (!isDnsLabel(namespace)) {
    return blocked(
      'InvalidName',
      `${namespace} is no valid namespace name of at most 63 characters. Use a shorter name.`,
    );
  }
  const live = snapshot.namespace(namespace);
  const record = readRecord(live);
  if (record && ownerKey(record.owner) === ownerKey(owner)) return occupied(namespace, live, record);
  const holder = record ? describeOwner(record.owner) : reservedFor(namespace, snapshot);
  if (holder) return blocked('NamespaceTaken', `The namespace ${namespace} belongs to ${holder}. Use another name.`);
  if (!live) return { namespace, obstacle: obstacleToCreating(request, namespace, snapshot) };
  const consent = `${owner.team}/${owner.name}`;
  const recordRemoved = live.metadata.uid !== undefined && live.metadata.uid === request.status?.namespaceUid;
  if (recordRemoved) return occupied(namespace, live);
  if (live.metadata.annotations?.[ANNOTATIONS.adopt] === consent) {
    const obstacle = adoptionObstacle(live, snapshot);
    return obstacle ? { namespace, obstacle } : occupied(namespace, live);
  }
  return blocked(
    'NamespaceTaken',
    `The namespace ${namespace} already exists. Use another name, or ask an administrator to annotate it ${ANNOTATIONS.adopt}=${consent}.`,
  );
}

function obstacleToCreating(request: Request, namespace: string, snapshot: Snapshot): Problem | undefined {
  const owner = ownerOf(request);
  if (namespace !== defaultNamespace(owner) && snapshot.source !== 'files') {
    const message = `There is no namespace ${namespace} to adopt. Remove spec.namespace to get a new one.`;
    return { reason: request.status?.namespaceUid ? 'NamespaceLost' : 'NamespaceNotFound', message };
  }
  const lost = snapshot.source === 'files' ? undefined : request.status?.namespaceUid;
  if (lost && request.metadata.annotations?.[ANNOTATIONS.recreate] !== lost) {
    const annotate = `kubectl -n ${owner.team} annotate --overwrite ${owner.kind.toLowerCase()} ${owner.name} ${ANNOTATIONS.recreate}=${lost}`;
    const message = `The namespace ${namespace} was deleted, and its data with it. Restore it from a backup or, for an empty one, run: ${annotate}`;
    return { reason: 'NamespaceLost', message };
  }
  const rival = namespace === defaultNamespace(owner) && longerTeamNames(owner).find((name) => snapshot.team(name));
  if (!rival) return undefined;
  const message = `The namespace ${namespace} lies under the name of Team ${rival}. Use another name.`;
  return { reason: 'NamespaceTaken', message };
}

/** The Teams whose own requests could ask for the same namespace: `pay-eu`, for `pay`'s `eu-prod`. */
export function longerTeamNames({ team, name }: Owner): string[] {
  return [...name.matchAll(/-/g)].map(({ index }) => `${team}-${name.slice(0, index)}`);
}

/** Who holds the namespace that a team of this name would file its requests in, if not the team. */
export function takenFromTeam(name: string, snapshot: Snapshot): string | undefined {
  if (name === SYSTEM_NAMESPACE) return 'Berth itself';
  const holder = readRecord(snapshot.namespace(name))?.owner;
  return holder && holder.kind !== 'Team' ? describeOwner(holder) : undefined;
}

function reservedFor(namespace: string, snapshot: Snapshot): string | undefined {
  if (namespace === SYSTEM_NAMESPACE) return 'Berth itself';
  return snapshot.team(namespace) && `Team ${namespace}`;
}

function occupied(namespace: string, live: KubeObject | undefined, record?: OwnerRecord): Placement {
  if (!live?.metadata.deletionTimestamp) return { namespace, live, record };
  const message = `The namespace ${namespace} is being deleted.`;
  return { namespace, live, record, obstacle: { reason: 'NamespaceTerminating', message } };
}

function inHost(platform: Platform, dependent: Request, name: string, snapshot: Snapshot): Placement {
  const { team } = ownerOf(dependent);
  const request = platform.compositions
    .map(({ api }) => snapshot.request({ kind: api.kind, team, name }))
    .find((candidate) => candidate && candidate.spec.environment === undefined);
  if (!request) {
    const namespace = defaultNamespace({ team, name });
    if (snapshot.source !== 'cluster') return { namespace, host: {} };
    const message = `Team ${team} has no request named ${name} that owns a namespace. File one, or fix spec.environment.`;
    return { namespace, host: { ended: 'deleted' }, obstacle: { reason: 'HostNotFound', message } };
  }
  const { namespace, live, record, obstacle } = own(request, snapshot);
  const host: Host = { request, record, ended: endOf(request, record, snapshot.now) };
  const placement = { namespace, live, host, record: readRecord(live, dependentRecordKey(ownerOf(dependent))) };
  const provisioned = record?.state === 'active' && request.status?.namespaceUid === live?.metadata.uid;
  if (snapshot.source === 'files' || (provisioned && !obstacle && !host.ended)) return placement;
  const message = `${describeOwner(ownerOf(request))} is not ready to hold this request. See its conditions.`;
  return { ...placement, obstacle: { reason: 'WaitingForHost', message } };
}

function endOf(host: Request, record: OwnerRecord | undefined, now: number): Host['ended'] {
  if (host.metadata.deletionTimestamp) return 'deleted';
  // An edit may have extended the recorded expiry. Its dependents wait until the host's own reconcile has judged that.
  const judged = asksToBeExpired(host, now) || host.status?.observedGeneration === host.metadata.generation;
  const reportedExpired = record?.state !== 'active' && findCondition(host.status, 'Expired') !== undefined;
  return (hasExpired(record, now) && judged) || reportedExpired ? 'expired' : undefined;
}
