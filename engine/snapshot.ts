import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import { markedOwner, type Owner, ownerKey } from '../apis/marks.ts';
import type { KubeObject, Ref, Resource } from '../apis/object.ts';
import { POLICIES, type Policy } from '../apis/policy.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../apis/policy-exception.ts';
import type { Problem } from '../apis/reasons.ts';
import { allRecords } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { isA, NAMESPACES } from '../apis/resources.ts';
import { mayHoldAnything, REVOCATIONS, type Revocation } from '../apis/revocation.ts';
import { type Subject, subjectKey, subjectsOf } from '../apis/subject.ts';
import { TEAMS, type Team } from '../apis/team.ts';
import type { Budgets } from './budget.ts';
import type { Platform } from './platform.ts';

export type Type = Pick<Resource, 'apiVersion' | 'kind'>;

/** Why nothing can be concluded from the absence of a type's objects. */
export interface Unreadable {
  /** `stale`: its watch has failed since it was listed. `unserved`: the cluster has no such kind. `unwatched`: the platform no longer lists it. */
  readonly cause: 'syncing' | 'stale' | 'failed' | 'unserved' | 'unwatched';
  readonly problem?: Problem;
}

/** Where a rollout stands, which no single request can tell. */
export interface Waves {
  readonly revision: string;
  /** Whether the running platform has already accepted this request. */
  hasAccepted(key: string): boolean;
  isOpen(tier: string): boolean;
  /** Whether another of the team's requests has yet to move, and may then free some of its budget. */
  mayFreeBudget(owner: Owner): boolean;
}

/** All that the engine may know: the controller's caches, a listed cluster, or a folder of files. It is only read. */
export interface Snapshot {
  readonly now: number;
  readonly platform: Platform;
  /**
   * How to read an absence. `cluster`: it does not exist. `files`: it is unknown, and rules that need it are skipped.
   * `partial`: an input is in doubt, so nothing is judged and only what has surely ended is removed.
   */
  readonly source: 'cluster' | 'files' | 'partial';
  readonly team: (name: string) => Team | undefined;
  readonly request: (owner: Owner) => Request | undefined;
  readonly namespace: (name: string) => KubeObject | undefined;
  readonly exceptions: (team: string) => readonly PolicyException[];
  /** In the order of their names. */
  readonly policies: () => readonly Policy[];
  /** Those that name this subject, by `subjectKey`. */
  readonly lockouts: (subject: Subject) => readonly Lockout[];
  readonly usage: Budgets['usage'];

  readonly get: (type: Type, ref: Ref) => KubeObject | undefined;
  /** The children that carry the mark of this `ownerKey`, or the namespaces that have a record of it. */
  readonly owned: (type: Type, key: string) => readonly Ref[];
  /** The bindings, LimitRanges or service accounts in a namespace, whoever made them. */
  readonly within: (type: Type, namespace: string) => readonly Ref[];
  readonly indexed: (
    type: Type,
    index: keyof typeof INDEXES | 'revoking' | 'lockout' | 'cased',
    value: string,
  ) => readonly Ref[];
  readonly unreadable: (type: Type) => Unreadable | undefined;

  /** Whether a type's watch is interrupted, so that its latest changes may be missing. */
  readonly lags?: (type: Type) => boolean;
  /** What a render observes in place of the stored object, where a plan foresees a write or a test supplies the state. */
  readonly assumed?: (named: KubeObject, stored: KubeObject | undefined) => KubeObject | undefined;
  /** Whether a custom kind has a status subresource. */
  readonly hasStatus?: (type: Type) => boolean;
  /** Without it, no request waits for a wave: the change set leads to where the rollout would end. */
  readonly waves?: Waves;
  /** Set while this kind's code is not run because it looped. The grant rules that did not loop still are. */
  readonly backoff?: { readonly until: number; readonly loopingRules: readonly string[] };
  /** Whether a removal of this owner's still lacks its Revocation, and no binding has a note of it. */
  readonly hasUnnotedRemovals?: (key: string) => boolean;
}

export const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class';

/** The values under which an object is found. The controller's caches and a `Fleet` keep the same indexes. */
export const INDEXES = {
  owner: (object: KubeObject): string[] =>
    isA(NAMESPACES, object)
      ? allRecords(object).map(({ owner }) => ownerKey(owner))
      : [markedOwner(object) ?? []].flat(),
  namespace: ({ metadata }: KubeObject): string[] => [metadata.namespace ?? ''],
  /** Of a binding or a Lockout, as `subjectKey`s. */
  subject: (object: KubeObject): string[] =>
    (isA(LOCKOUTS, object) ? [(object as Lockout).spec.subject] : subjectsOf(object)).map(subjectKey),
  /** The Teams that list any host, and the default storage classes, are each found under the empty string. */
  hosts: (object: KubeObject): string[] => (isA(TEAMS, object) && (object as Team).spec.hosts?.length ? [''] : []),
  default: ({ metadata }: KubeObject): string[] => (metadata.annotations?.[DEFAULT_CLASS] === 'true' ? [''] : []),
  /** Of a Revocation that may have left something behind: its subject's key, and its namespace. */
  held: (object: KubeObject): string[] =>
    isA(REVOCATIONS, object) && mayHoldAnything(object as Revocation)
      ? [subjectKey((object as Revocation).spec.subject), (object as Revocation).spec.namespace]
      : [],
  /** Every Policy is found under the empty string. */
  policy: (object: KubeObject): string[] => (isA(POLICIES, object) ? [''] : []),
  /** Of an exception. */
  team: (object: KubeObject): string[] =>
    isA(POLICY_EXCEPTIONS, object) ? [(object as PolicyException).spec.team] : [],
};

type Store = Pick<Snapshot, 'get' | 'indexed'>;

/** The look-ups that follow from a store's `get` and its indexes. */
export function lookupsIn({
  get,
  indexed,
}: Store): Store & Pick<Snapshot, 'team' | 'namespace' | 'exceptions' | 'policies' | 'lockouts' | 'owned' | 'within'> {
  return {
    get,
    indexed,
    team: (name) => get(TEAMS, { name }) as Team | undefined,
    namespace: (name) => get(NAMESPACES, { name }),
    exceptions: (team) => objectsAt({ get }, POLICY_EXCEPTIONS, indexed(POLICY_EXCEPTIONS, 'team', team)),
    policies: () =>
      objectsAt(
        { get },
        POLICIES,
        indexed(POLICIES, 'policy', '').toSorted((a, b) => (a.name < b.name ? -1 : 1)),
      ),
    lockouts: (subject) => objectsAt({ get }, LOCKOUTS, indexed(LOCKOUTS, 'subject', subjectKey(subject))),
    owned: (type, key) => indexed(type, 'owner', key),
    within: (type, namespace) => indexed(type, 'namespace', namespace),
  };
}

export function objectsAt<T extends KubeObject>(
  snapshot: Pick<Snapshot, 'get'>,
  type: Type,
  refs: readonly Ref[],
): T[] {
  return refs.flatMap((ref) => (snapshot.get(type, ref) as T | undefined) ?? []);
}

/** Whether the request or Team exists. */
export function exists(snapshot: Snapshot, owner: Owner): boolean {
  return (owner.kind === 'Team' ? snapshot.team(owner.name) : snapshot.request(owner)) !== undefined;
}
