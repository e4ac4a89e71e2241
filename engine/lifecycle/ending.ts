import type { Kind } from '../../apis/kind.ts';
import { type Owner, ownerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { isA, NAMESPACES, ROLE_BINDINGS, SECRETS } from '../../apis/resources.ts';
import type { Withholding } from '../../apis/revocation.ts';
import { findCondition } from '../../apis/status.ts';
import { parseTime } from '../../apis/time.ts';
import type { Inputs } from '../inputs.ts';
import { asksToBeExpired, hasExpired } from '../lifetime.ts';
import { isRestored } from '../objects/fields.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';

const RESTORE_GRACE_MS = 120_000;

/**
 * When the grace period after a restore ends, or undefined if it is over. A backup is loaded in any order, so until
 * then a restored namespace may lack its request, its Team or an exception.
 */
export function restoreEndsAt(snapshot: Snapshot, owner: Owner): number | undefined {
  const objects = [NAMESPACES, ROLE_BINDINGS].flatMap((type) =>
    objectsAt(snapshot, type, snapshot.owned(type, ownerKey(owner))),
  );
  const loaded = objects.filter(isRestored).map(({ metadata }) => parseTime(metadata.creationTimestamp) ?? 0);
  const end = Math.max(0, ...loaded) + RESTORE_GRACE_MS;
  return end > snapshot.now ? end : undefined;
}

export interface Ending {
  readonly why: Withholding;
  /** Whose request and record must say Delete before data is destroyed. With `nobody`, the data is always retained. */
  readonly deciders: 'nobody' | 'itself' | 'itself and its host';
  /** An edit extends the expiry. Until the rules can evaluate that edit, only access is removed. */
  readonly unlessExtended?: boolean;
}

/** Whether a request has ended. `isAccepted` is asked only about an edit that would extend an expiry that has passed. */
export function endingOf(inputs: Inputs, isAccepted: () => boolean): Ending | undefined {
  return ownEnding(inputs, isAccepted) ?? endingWithHost(inputs);
}

function ownEnding({ request, record, snapshot: { now } }: Inputs, isAccepted: () => boolean): Ending | undefined {
  if (request.metadata.deletionTimestamp) return { why: { cause: 'RequestDeleted' }, deciders: 'itself' };
  const why = { cause: 'RequestExpired' } as const;
  if (asksToBeExpired(request, now)) {
    const ended = hasExpired(record, now) || (isReportedExpired(request) && record?.state !== 'active');
    return ended ? { why, deciders: 'itself' } : undefined;
  }
  // If the extension is refused, the old expiry ends access. The data is retained, since the team asked to keep it.
  return hasExpired(record, now) && !isAccepted() ? { why, deciders: 'nobody', unlessExtended: true } : undefined;
}

function endingWithHost({ host, snapshot: { now } }: Inputs): Ending | undefined {
  if (!host?.ended) return undefined;
  const why = { cause: 'HostEnded' } as const;
  if (!host.request) return { why, deciders: 'nobody' };
  const meant = host.ended === 'deleted' || asksToBeExpired(host.request, now);
  return meant ? { why, deciders: 'itself and its host' } : { why, deciders: 'nobody', unlessExtended: true };
}

function isReportedExpired({ status, metadata }: Request): boolean {
  const expired = findCondition(status, 'Expired');
  return expired !== undefined && expired.observedGeneration === metadata.generation;
}

/** The record for an accepted edit that has already expired. Its other changes were not checked against the budget. */
export function recordOfEnding(record: OwnerRecord, { expiresAt, deletionPolicy }: OwnerRecord): OwnerRecord {
  return { ...record, state: 'active', expiresAt, deletionPolicy };
}

const STATELESS =
  /^(Deployment|DaemonSet|Job|CronJob|Service|Ingress|HTTPRoute|ConfigMap|ServiceAccount|Role|RoleBinding|HorizontalPodAutoscaler|PodDisruptionBudget|NetworkPolicy|ResourceQuota|LimitRange)$/;

/**
 * Whether a child is deleted although its request's data is retained. That is true for the Secret of an outside
 * resource, and for the stateless objects of a dependent request whose kind has no deletionPolicy.
 */
export function leavesOnRetain(
  child: KubeObject,
  record: OwnerRecord,
  hosted: boolean,
  api: Kind | undefined,
): boolean {
  if (isA(SECRETS, child) && record.outside?.some(({ secret }) => secret === child.metadata.name)) return true;
  return hosted && api !== undefined && !api.spec.properties?.deletionPolicy && STATELESS.test(child.kind);
}
