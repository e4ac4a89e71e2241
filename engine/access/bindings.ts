import { CONTAINMENT_BINDING } from '../../apis/containment.ts';
import { ANNOTATIONS, jsonAnnotation, type Owner, RBAC_PREFIX, withMarks } from '../../apis/marks.ts';
import { isRecord, type KubeObject } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import { isA, RBAC_GROUP, ROLE_BINDINGS } from '../../apis/resources.ts';
import { CAUSES, type Withholding } from '../../apis/revocation.ts';
import { type Subject, subjectKey, subjectsOf, toRbacSubject } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';

/** One subject of a binding. `since` is missing where Berth did not put it there. */
export interface Holder {
  readonly subject: Subject;
  readonly since?: string;
  /** The `until` with which it was last accepted. */
  readonly until?: string;
  readonly standing?: boolean;
  readonly exception?: string;
}

/** A removal whose Revocation is still to be written. It is noted by the write that removes, so no crash loses it. */
export interface Removal extends Withholding {
  readonly subject: Subject;
  readonly role: string;
  readonly clusterRole: string;
  /** The name of the binding that the subject was removed from. */
  readonly binding: string;
  readonly grantedAt?: string;
  readonly removedAt: string;
  /** Berth did not make the removal, and found it only afterwards. */
  readonly found?: true;
  /** The name of its Revocation. */
  readonly id: string;
}

/** One of the bindings that carry an owner's grants. */
export interface GrantBinding {
  readonly namespace: string;
  readonly name: string;
  readonly role: string;
  readonly clusterRole: string;
  readonly holders: readonly Holder[];
  readonly removals: readonly Removal[];
}

/** `berth:viewer` in a namespace of one's own, and `berth:<kind>:<name>:viewer` in a host's. */
export function bindingPrefix({ kind, name }: Owner, hosted: boolean): string {
  return hosted ? `${RBAC_PREFIX}${kind.toLowerCase()}:${name}:` : RBAC_PREFIX;
}

export function isNamedFor(name: string, owner: Owner, hosted: boolean): boolean {
  const prefix = bindingPrefix(owner, hosted);
  return name.startsWith(prefix) && !name.includes(':', prefix.length);
}

export function carriesGrants(object: KubeObject): object is Binding {
  return (
    isA(ROLE_BINDINGS, object) &&
    object.metadata.name.startsWith(RBAC_PREFIX) &&
    object.metadata.name !== CONTAINMENT_BINDING
  );
}

export function readBinding(live: Binding): GrantBinding {
  const { name, namespace = '' } = live.metadata;
  const granted = jsonAnnotation(live, ANNOTATIONS.granted);
  const revoking = jsonAnnotation(live, ANNOTATIONS.revoking);
  const holders = new Map<string, Holder>();
  for (const subject of subjectsOf(live)) {
    const noted = isRecord(granted) ? granted[subjectKey(subject)] : undefined;
    const intact = isRecord(noted) && parseTime(noted.since) !== undefined;
    holders.set(subjectKey(subject), { ...(intact && noted), subject });
  }
  return {
    namespace,
    name,
    role: name.slice(name.lastIndexOf(':') + 1),
    clusterRole: live.roleRef.kind === 'ClusterRole' ? live.roleRef.name : '',
    holders: [...holders.values()],
    removals: Array.isArray(revoking) ? revoking.filter(isRemoval) : [],
  };
}

/** Whether someone else has removed a subject that Berth bound. */
export function lacksHolders(live: Binding): boolean {
  const granted = jsonAnnotation(live, ANNOTATIONS.granted);
  const bound = new Set(readBinding(live).holders.map(({ subject }) => subjectKey(subject)));
  return isRecord(granted) && Object.keys(granted).some((key) => !bound.has(key));
}

function isRemoval(value: unknown): value is Removal {
  if (!isRecord(value) || !isRecord(value.subject) || parseTime(value.removedAt) === undefined) return false;
  return typeof value.id === 'string' && typeof value.role === 'string' && Object.hasOwn(CAUSES, String(value.cause));
}

export function buildBinding(owner: Owner, { namespace, name, clusterRole, holders, removals }: GrantBinding): Binding {
  const granted = Object.fromEntries(
    holders.map(({ subject, since, until, standing, exception }) => [
      subjectKey(subject),
      { since, until, standing, exception },
    ]),
  );
  const binding: Binding = {
    apiVersion: ROLE_BINDINGS.apiVersion,
    kind: ROLE_BINDINGS.kind,
    metadata: { name, namespace },
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: clusterRole },
    subjects: holders.map(({ subject }) => toRbacSubject(subject)),
  };
  // Send both even when empty: an apply cannot remove an annotation that a restore tool also manages.
  return withMarks(binding, owner, {
    [ANNOTATIONS.granted]: JSON.stringify(granted),
    [ANNOTATIONS.revoking]: JSON.stringify(removals),
  });
}
