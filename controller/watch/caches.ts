import { readContainment } from '../../apis/containment.ts';
import { LOCKOUTS, type Lockout } from '../../apis/lockout.ts';
import { MANAGED } from '../../apis/marks.ts';
import type { KubeObject, Ref } from '../../apis/object.ts';
import { POLICIES, type Policy } from '../../apis/policy.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../../apis/policy-exception.ts';
import type { Binding, RbacRole } from '../../apis/rbac.ts';
import type { Request } from '../../apis/request.ts';
import {
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  CRDS,
  isA,
  NAMESPACES,
  ROLE_BINDINGS,
  STORAGE_CLASSES,
  typeOf,
} from '../../apis/resources.ts';
import { REVOCATIONS, type Revocation } from '../../apis/revocation.ts';
import { readSubject, type Subject, subjectKey, subjectParts } from '../../apis/subject.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { placeKey } from '../../compositions/elsewhere.ts';
import { carriesGrants, readBinding } from '../../engine/access/bindings.ts';
import { identitiesOf } from '../../engine/access/reach.ts';
import { childResources, type Platform, placesElsewhere } from '../../engine/platform.ts';
import { INDEXES, type Type } from '../../engine/snapshot.ts';
import { verdictsOn } from '../../engine/status/policy.ts';
import { Cache, type CacheOptions } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import {
  child,
  foreign,
  foreignAccount,
  lockoutEvidence,
  ownOrForeign,
  storageClass,
  withLastChange,
  withoutManagers,
} from './projections.ts';

/** When the oldest Revocation was written. Pruning needs no more than this, so Revocations need not be cached for it. */
class OldestRevocation {
  /** A lower bound: the Revocation with this time may have been deleted since. */
  verifiedAt = Number.POSITIVE_INFINITY;
  /** Pruning reads every Revocation, so it pauses until this time. */
  pausedUntil = 0;
  onOlder?: () => void;

  note(verifiedAt: number): void {
    if (verifiedAt >= this.verifiedAt) return;
    this.verifiedAt = verifiedAt;
    this.onOlder?.();
  }
}

/** A Revocation ages by its own date, not by its creation: a restore must not make it young again. */
export function dateOf({ spec }: Revocation): number {
  return parseTime(spec.verifiedAt) ?? Number.POSITIVE_INFINITY;
}

/** What is kept of other people's objects: a LimitRange can contradict Berth's, and an account may lack a pull Secret. */
const WATCHED_WHOLLY: Readonly<Record<string, (object: KubeObject) => KubeObject | undefined>> = {
  LimitRange: foreign,
  ServiceAccount: foreignAccount,
};

/** Everything that the controller watches, with the indexes by which a change finds the few keys that it concerns. */
export class Caches {
  readonly teams: Cache<Team>;
  readonly policies: Cache<Policy>;
  readonly exceptions: Cache<PolicyException>;
  readonly lockouts: Cache<Lockout>;
  /** Holds only the Revocations that a Lockout caused, or that may have left something behind. */
  readonly revocations: Cache<Revocation>;
  readonly oldestRevocation = new OldestRevocation();
  readonly namespaces: Cache;
  readonly bindings: Cache<Binding>;
  readonly clusterBindings: Cache<Binding>;
  readonly clusterRoles: Cache<RbacRole>;
  readonly storageClasses: Cache;
  /** By kind. */
  readonly requests = new Map<string, Cache<Request>>();
  /** By type or, where Berth may watch only one namespace, by `placeKey`. `bindings` is among them. */
  readonly children = new Map<string, Cache>();

  readonly #byType: Map<string, Cache[]>;

  constructor(client: KubeClient, platform: Platform) {
    const { owner, namespace, subject, team } = INDEXES;
    const plain = { project: withoutManagers };
    this.teams = new Cache<Team>(client, TEAMS, { ...plain, indexes: { hosts: INDEXES.hosts } });
    this.policies = new Cache<Policy>(client, POLICIES, { ...plain, indexes: { policy: INDEXES.policy } });
    this.exceptions = new Cache<PolicyException>(client, POLICY_EXCEPTIONS, { ...plain, indexes: { team } });
    this.lockouts = new Cache<Lockout>(client, LOCKOUTS, {
      ...plain,
      indexes: {
        subject,
        reach: ({ spec }) =>
          identitiesOf(spec.subject, spec.groups ?? []).map((each) => subjectKey(each).toLowerCase()),
      },
    });
    this.revocations = new Cache<Revocation>(client, REVOCATIONS, {
      project: (revocation) => {
        this.oldestRevocation.note(dateOf(revocation));
        return lockoutEvidence(revocation);
      },
      indexes: {
        held: INDEXES.held,
        lockout: ({ spec }) => (spec.cause === 'Lockout' ? [`${spec.by} ${subjectKey(spec.subject)}`] : []),
      },
    });
    this.namespaces = new Cache(client, NAMESPACES, {
      project: ownOrForeign,
      indexes: { owner, containing: (live) => (readContainment(live).round ? [''] : []) },
    });
    this.bindings = new Cache<Binding>(client, ROLE_BINDINGS, {
      project: ownOrForeign,
      indexes: { owner, namespace, subject, revoking, cased },
    });
    this.clusterBindings = new Cache<Binding>(client, CLUSTER_ROLE_BINDINGS, {
      project: foreign,
      indexes: { subject },
    });
    this.clusterRoles = new Cache<RbacRole>(client, CLUSTER_ROLES, { project: foreign });
    this.storageClasses = new Cache(client, STORAGE_CLASSES, {
      project: storageClass,
      indexes: { default: INDEXES.default },
    });
    for (const { api } of platform.compositions) {
      this.requests.set(
        api.kind,
        new Cache<Request>(client, api, { project: withLastChange, indexes: REQUEST_INDEXES }),
      );
    }
    for (const resource of childResources(platform).filter((type) => !isA(ROLE_BINDINGS, type))) {
      const others = WATCHED_WHOLLY[resource.kind];
      const options: CacheOptions<KubeObject> = others
        ? { project: (object: KubeObject) => child(object) ?? others(object), indexes: { owner, namespace } }
        : { labelSelector: MANAGED, project: child, indexes: { owner } };
      this.children.set(typeOf(resource), new Cache(client, resource, options));
    }
    this.children.set(typeOf(ROLE_BINDINGS), widen(this.bindings));
    for (const place of placesElsewhere(platform).filter((each) => !this.children.has(typeOf(each)))) {
      const { namespace: only, ...resource } = place;
      const options = { namespace: only, labelSelector: MANAGED, project: child, indexes: { owner } };
      this.children.set(placeKey(place), new Cache(client, resource, options));
    }
    // It is never watched, and holds only what was read just before data was to be destroyed.
    const definitions = new Cache(client, CRDS, { project: (crd) => ({ ...foreign(crd), spec: undefined }) });
    this.#byType = Map.groupBy([...this.all, definitions], ({ resource }) => typeOf(resource));
  }

  get all(): Cache[] {
    const { teams, exceptions, lockouts, revocations, namespaces, clusterBindings, clusterRoles } = this;
    const typed = [
      teams,
      exceptions,
      lockouts,
      revocations,
      namespaces,
      clusterBindings,
      clusterRoles,
      this.policies,
      this.storageClasses,
    ];
    return [...[...typed, ...this.requests.values()].map(widen), ...this.children.values()];
  }

  /** A type has several caches if it is created in several of the platform's namespaces, and in no request's. */
  allOf(type: Type): readonly Cache[] {
    return this.#byType.get(typeOf(type)) ?? [];
  }

  /** The cache that would hold an object. */
  of(type: Type, ref: Ref | undefined = (type as Partial<KubeObject>).metadata): Cache | undefined {
    const caches = this.allOf(type);
    return caches.length > 1 ? this.children.get(placeKey({ ...type, namespace: ref?.namespace })) : caches[0];
  }

  require<T extends KubeObject = KubeObject>(type: Type): Cache<T> {
    const cache: object | undefined = this.of(type);
    if (!cache) throw new Error(`${typeOf(type)} is not watched`);
    return cache as Cache<T>;
  }
}

/** A typed cache is handed only objects of its own kind. */
function widen(cache: object): Cache {
  return cache as Cache;
}

/** Whether an object that is missing from this cache can be taken not to exist. */
export function knowsItsKind({ state, stale, unserved }: Pick<Cache, 'state' | 'stale' | 'unserved'>): boolean {
  return state.type === 'synced' || stale || unserved;
}

function requestedSubjects({ spec }: Request): Subject[] {
  return Array.isArray(spec?.access) ? spec.access.flatMap((entry) => readSubject(entry) ?? []) : [];
}

/** The subjects that have a capital letter, in lower case. */
function cased(binding: Binding): string[] {
  return INDEXES.subject(binding)
    .filter((key) => /:.*[A-Z]/.test(key))
    .map((key) => key.toLowerCase());
}

function revoking(binding: Binding): string[] {
  return carriesGrants(binding) ? readBinding(binding).removals.map(({ subject }) => subjectKey(subject)) : [];
}

const REQUEST_INDEXES = {
  team: INDEXES.namespace,
  subject: (request: Request) => requestedSubjects(request).map(subjectKey),
  member: (request: Request) =>
    requestedSubjects(request).map((subject) => [request.metadata.namespace, ...subjectParts(subject)].join('\n')),
  host: ({ metadata, spec }: Request) => (spec?.environment ? [`${metadata.namespace}/${spec.environment}`] : []),
  access: ({ status }: Request) =>
    status?.access?.map(({ state }) => state).filter((state) => state === 'Removing') ?? [],
  verdict: verdictsOn,
  reason: ({ status }: Request) => [status?.conditions?.[0]?.reason ?? 'Unobserved'],
};
