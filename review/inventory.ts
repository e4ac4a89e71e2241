import { API_VERSION } from '../apis/kind.ts';
import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import {
  ALLOWANCES,
  ANNOTATIONS,
  markedOwner,
  type Owner,
  ownerKey,
  ownerOf,
  parseOwnerKey,
  SYSTEM_NAMESPACE,
} from '../apis/marks.ts';
import { isNetworkPolicy, type NetworkPolicy } from '../apis/network-policy.ts';
import { type KubeObject, nameOf, type Ref, type Resource } from '../apis/object.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../apis/policy-exception.ts';
import type { Binding, RbacRole, RbacRule } from '../apis/rbac.ts';
import { dependentRecords, type OwnerRecord, readRecord } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import * as kinds from '../apis/resources.ts';
import { DEFAULT_RETENTION_DAYS, REVOCATIONS, type Revocation } from '../apis/revocation.ts';
import { TEAMS } from '../apis/team.ts';
import { type Ground, groundOf } from '../engine/containment/exposure.ts';
import { secretsNamedBy } from '../engine/containment/secrets.ts';
import { foreignManagers } from '../engine/objects/fields.ts';
import type { Audit } from './audit-log.ts';
import { fieldSetsOf } from './model/fields.ts';
import type { FieldSet, ManagedObject, Refusal } from './report.ts';
import { quotaRefusals } from './workloads.ts';

const { isA } = kinds;

export interface KnownNamespace {
  readonly labels: Readonly<Record<string, string>>;
  /** Set if Berth manages the namespace. */
  readonly record?: Omit<OwnerRecord, 'fences'>;
  readonly dependents: readonly OwnerRecord[];
  readonly ground?: Ground;
  /** The annotations that the workload rules read. */
  readonly allowances: Readonly<Record<string, string>>;
}

/** What a review needs from a cluster. Each object is reduced as it arrives, so no whole list is kept in memory. */
export class Inventory {
  /** Requests and Teams, by `ownerKey`. */
  readonly owners = new Map<string, Pick<Request, 'status' | 'metadata'> & { readonly owner: Owner }>();
  readonly requestKinds: Resource[] = [];
  readonly namespaces = new Map<string, KnownNamespace>();
  readonly bindings: Binding[] = [];
  /** By `namespace/name`, and a ClusterRole's by `/name`. */
  readonly roles = new Map<string, readonly RbacRule[]>();
  readonly policies: NetworkPolicy[] = [];
  readonly exceptions: PolicyException[] = [];
  readonly lockouts: Lockout[] = [];
  readonly revocations: Revocation[] = [];
  readonly managed: ManagedObject[] = [];
  readonly refusals: Refusal[] = [];
  /** Object names by namespace and kind. Only the namespaces whose contents the report needs are listed. */
  readonly contents = new Map<string, Map<string, Set<string>>>();
  /** The cluster's admission policies and their bindings. Unset if they could not be listed. */
  admission?: KubeObject[] = [];
  readonly tokenSecrets: Ref[] = [];
  /** By name: the Revocations that someone other than Berth wrote, or that were edited. */
  readonly suspect = new Map<string, { readonly edited: boolean; readonly manager?: string }>();
  audit?: Audit;
  retentionDays = DEFAULT_RETENTION_DAYS;
  secretNamesFrom?: 'list' | 'references';
  /** The resources that the caller may not list. */
  readonly unreadable = new Set<string>();
  readonly #patterns = new Map<string, readonly FieldSet[]>();
  readonly cluster: string;
  readonly now: number;

  constructor(cluster: string, now: number) {
    this.cluster = cluster;
    this.now = now;
  }

  put(whole: KubeObject): void {
    const owner = markedOwner(whole);
    if (owner) this.#putManaged(whole, parseOwnerKey(owner));
    const { managedFields, ...metadata } = whole.metadata;
    const object = { ...whole, metadata };
    if (isA(REVOCATIONS, object)) this.#putRevocation(object as Revocation, whole);
    else if (isA(kinds.NAMESPACES, object)) this.#putNamespace(whole);
    else if (object.kind.startsWith(kinds.ADMISSION_POLICIES.kind)) this.admission?.push(object);
    else if (isA(kinds.ROLE_BINDINGS, object) || isA(kinds.CLUSTER_ROLE_BINDINGS, object)) {
      this.bindings.push(object as Binding);
    } else if (isA(kinds.ROLES, object) || isA(kinds.CLUSTER_ROLES, object)) {
      this.roles.set(`${metadata.namespace ?? ''}/${metadata.name}`, (object as RbacRole).rules ?? []);
    } else if (isNetworkPolicy(object)) this.policies.push(object);
    else if (owner && isA(kinds.QUOTAS, object)) this.refusals.push(...quotaRefusals(object));
    else if (object.apiVersion === API_VERSION || this.requestKinds.some((kind) => isA(kind, object)))
      this.#putOwn(object);
  }

  /** The Team that files its requests in a namespace. A namespace that existed before its Team has no record. */
  teamIn(namespace: string): Owner | undefined {
    const team = this.owners.get(ownerKey({ kind: TEAMS.kind, team: namespace, name: namespace }));
    return team?.status?.namespace === namespace ? team.owner : undefined;
  }

  /** Notes that a namespace holds this object, and the Secrets that it refers to. */
  putContent(object: KubeObject): void {
    const { namespace = '', name, ownerReferences } = object.metadata;
    const derived = object.kind !== 'PersistentVolumeClaim' && ownerReferences?.some(({ controller }) => controller);
    if (!derived || isA(kinds.SECRETS, object)) this.#note(namespace, object.kind, name);
    if (this.secretNamesFrom === 'list') return;
    for (const secret of secretsNamedBy(object)) this.#note(namespace, kinds.SECRETS.kind, secret);
  }

  #note(namespace: string, kind: string, name: string): void {
    this.contents.getOrInsert(namespace, new Map()).getOrInsert(kind, new Set()).add(name);
  }

  #putOwn(object: KubeObject): void {
    if (isA(POLICY_EXCEPTIONS, object)) this.exceptions.push(object as PolicyException);
    else if (isA(LOCKOUTS, object)) this.lockouts.push(object as Lockout);
    else if (object.metadata.namespace || isA(TEAMS, object)) {
      const { name, generation, deletionTimestamp } = object.metadata;
      const owner = ownerOf(object);
      const { status } = object as Request;
      this.owners.set(ownerKey(owner), { owner, status, metadata: { name, generation, deletionTimestamp } });
    }
  }

  #putRevocation(revocation: Revocation, whole: KubeObject): void {
    this.revocations.push(revocation);
    const [manager] = foreignManagers(whole, ['spec']);
    const edited = (whole.metadata.generation ?? 1) > 1;
    if (edited || manager) this.suspect.set(whole.metadata.name, { edited, manager });
  }

  #putNamespace(namespace: KubeObject): void {
    const { name, labels = {}, annotations = {} } = namespace.metadata;
    const keys: string[] = Object.values(ALLOWANCES);
    const allowances = Object.fromEntries(Object.entries(annotations).filter(([key]) => keys.includes(key)));
    if (name === SYSTEM_NAMESPACE)
      this.retentionDays = Number(annotations[ANNOTATIONS.retentionDays] ?? this.retentionDays);
    const stored = readRecord(namespace);
    const record = stored && { ...stored, fences: undefined };
    this.namespaces.set(name, {
      labels,
      allowances,
      ground: groundOf(namespace),
      record,
      dependents: dependentRecords(namespace),
    });
  }

  #putManaged(object: KubeObject, request: Owner): void {
    const sets = fieldSetsOf(object);
    const managers = this.#patterns.getOrInsert(JSON.stringify(sets), sets);
    const { name, namespace = isA(kinds.NAMESPACES, object) ? name : '' } = object.metadata;
    this.managed.push({ namespace, object: nameOf(object), request, managers });
  }
}
