import { isDeepStrictEqual } from 'node:util';
import { ANNOTATIONS, markedOwner, ownerKey, ownerOf, parseOwnerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Policy } from '../../apis/policy.ts';
import { covers, type PolicyException } from '../../apis/policy-exception.ts';
import { allRecords, dependentRecords, readRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { isA, LIMIT_RANGES, SERVICE_ACCOUNTS } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { readSubject, type Subject, subjectKey } from '../../apis/subject.ts';
import type { Team } from '../../apis/team.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import { carriesGrants } from '../../engine/access/bindings.ts';
import { grantKey } from '../../engine/access/grants.ts';
import { losingAccess } from '../../engine/access/losing.ts';
import { asksToBeExpired } from '../../engine/lifetime.ts';
import { viewOf } from '../../engine/rules/judge.ts';
import { INDEXES } from '../../engine/snapshot.ts';
import { overlaps } from '../../engine/workloads/hosts.ts';
import type { Cache } from '../../kube/cache.ts';
import type { Origin } from '../../kube/mirror.ts';
import { snapshotOf } from '../reconcile.ts';
import type { Priority } from '../runtime/queue.ts';
import type { Services } from '../services.ts';
import { knowsItsKind } from './caches.ts';

type Listener<T> = (latest: T, before: T | undefined, after: T | undefined, origin: Origin) => void;

/** Listens for changes after the initial list. The resync covers the objects in that list. */
export function onLaterChange<T extends KubeObject>(cache: Cache<T>, listener: Listener<T>): void {
  cache.onChange((before, after, origin) => {
    const latest = after ?? before;
    if (latest && origin !== 'initial') listener(latest, before, after, origin);
  });
}

/** Turns each change into the keys that it concerns, and no others. A reconcile's own writes do not wake it again. */
export class Triggers {
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  connect(): void {
    const { caches } = this.#services;
    for (const cache of caches.requests.values()) onLaterChange(cache, this.#request);
    for (const cache of caches.children.values()) onLaterChange(cache, this.#child);
    onLaterChange(caches.namespaces, this.#namespace);
    onLaterChange(caches.teams, this.#team);
    onLaterChange(caches.teams, this.#hosts);
    onLaterChange(caches.storageClasses, (_, before, after) => {
      const isDefault = (each?: KubeObject): boolean => each !== undefined && INDEXES.default(each).length > 0;
      if (isDefault(before) === isDefault(after)) return;
      for (const key of caches.namespaces.values('owner')) this.#services.enqueue(key, 'backlog');
    });
    onLaterChange(caches.exceptions, (_, before, after) => {
      if (isDeepStrictEqual(before?.spec, after?.spec)) return;
      if (before) this.#excepted(before, 'removal');
      if (after) this.#excepted(after, 'edit');
    });
    onLaterChange(caches.policies, (_, before, after) => {
      if (isDeepStrictEqual(before?.spec, after?.spec)) return;
      if (after) this.#deniedBy([after]);
      for (const key of caches.namespaces.values('owner')) this.#services.enqueue(key, 'backlog');
      for (const team of new Set([...caches.requests.values()].flatMap((cache) => [...cache.values('team')])))
        this.#requests('team', team, 'backlog');
    });
    onLaterChange(caches.lockouts, (_, before, after) => {
      if (isDeepStrictEqual(before?.spec.subject, after?.spec.subject)) return;
      if (before) this.#naming(before.spec.subject, 'edit');
      if (after) this.#naming(after.spec.subject, 'removal', parseTime(after.metadata.creationTimestamp));
    });
  }

  /** Queues every owner. Those that probably lost access while no controller was watching go first. */
  resync(): void {
    const { caches, enqueue, clock, rollout } = this.#services;
    for (const cache of caches.requests.values()) {
      for (const request of cache.list()) {
        rollout.expect(ownerKey(ownerOf(request)));
        enqueue(ownerKey(ownerOf(request)), urgencyOf(request, undefined, clock.now()));
      }
    }
    if ([...caches.requests.values()].every(knowsItsKind)) rollout.resynced();
    for (const team of caches.teams.list()) enqueue(ownerKey(ownerOf(team)), 'removal');
    for (const { spec } of caches.lockouts.list()) this.#naming(spec.subject, 'removal');
    this.#deniedBy(
      [...caches.policies.list()].filter(({ metadata, status }) => status?.observedGeneration !== metadata.generation),
    );
    this.#wakeSubjects((team, subject) => {
      const listed = caches.teams.get({ name: team });
      const out = listed ? !viewOf(listed).hasMember(subject) : knowsItsKind(caches.teams);
      return out ? 'removal' : undefined;
    });
    for (const key of caches.namespaces.values('owner')) enqueue(key, 'backlog');
    for (const key of caches.bindings.values('owner')) enqueue(key, this.#isGone(key) ? 'removal' : 'backlog');
  }

  /** Puts the requests that these Policies take access from at the front of the queue. */
  #deniedBy(policies: readonly Policy[]): void {
    const { caches, enqueue, clock } = this.#services;
    const snapshot = snapshotOf(this.#services, { kind: '' }, clock.now());
    const requests = [...caches.requests.values()].flatMap((cache) => [...cache.list()]);
    for (const request of losingAccess(policies, requests, snapshot))
      enqueue(ownerKey(ownerOf(request)), 'removal', undefined, 'policy');
  }

  /** False until the owner's kind is listed, or every owner would look deleted and delay the real removals. */
  #isGone(key: string): boolean {
    const { caches, exists } = this.#services;
    const { kind } = parseOwnerKey(key);
    const cache = kind === 'Team' ? caches.teams : caches.requests.get(kind);
    return !exists(key) && (!cache || knowsItsKind(cache));
  }

  readonly #request: Listener<Request> = (latest, before, after, origin) => {
    const { enqueue, clock } = this.#services;
    const owner = ownerOf(latest);
    const cause = causeOf(before, after);
    if (!isDeepStrictEqual(asHost(before), asHost(after))) {
      const ending = !after || after.metadata.deletionTimestamp;
      this.#requests('host', `${owner.team}/${owner.name}`, ending ? 'removal' : 'edit', cause);
    }
    if (!after) enqueue(ownerKey(owner), origin === 'own' ? 'backlog' : 'removal', undefined, cause);
    else if (origin === 'watch' && !isDeepStrictEqual(asInput(before), asInput(after))) {
      const urgency = urgencyOf(after, before, clock.now());
      enqueue(ownerKey(owner), urgency === 'backlog' ? 'edit' : urgency, changedAt(after, before), cause);
    }
  };

  readonly #child: Listener<KubeObject> = (latest, before, after, origin) => {
    if (origin === 'own' || sameButForVersion(before, after)) return;
    const { caches, enqueue } = this.#services;
    const owners = [before, after].flatMap((child) => (child && markedOwner(child)) ?? []);
    if ((carriesGrants(latest) || isA(LIMIT_RANGES, latest)) && owners.length === 0) {
      const namespace = latest.metadata.namespace ?? '';
      this.#services.wakeups.fire(`namespace ${namespace}`);
      owners.push(...allRecords(caches.namespaces.get({ name: namespace })).map(({ owner }) => ownerKey(owner)));
      if (caches.teams.has({ name: namespace })) owners.push(teamKey(namespace));
    }
    if (isA(SERVICE_ACCOUNTS, latest)) owners.push(...this.#sharingPullSecrets(latest));
    for (const key of owners) enqueue(key, carriesGrants(latest) && after ? 'removal' : 'edit');
  };

  #sharingPullSecrets({ metadata: { namespace = '' } }: KubeObject): string[] {
    const record = readRecord(this.#services.caches.namespaces.get({ name: namespace }));
    return record?.pullSecrets ? [ownerKey(record.owner)] : [];
  }

  readonly #namespace: Listener<KubeObject> = ({ metadata: { name } }, before, after, origin) => {
    const { caches, enqueue, wakeups } = this.#services;
    wakeups.fire(`namespace ${name}`);
    if (origin === 'watch' && caches.teams.has({ name })) enqueue(teamKey(name), 'edit');
    const [recordBefore, recordAfter] = [before, after].map((one) => one?.metadata.annotations?.[ANNOTATIONS.record]);
    // A dependent request's write has no version check, so its response may hold a change that the host must see.
    const byDependent = origin === 'own' && !isDeepStrictEqual(dependentRecords(before), dependentRecords(after));
    const owners = [before, after].flatMap((namespace) => readRecord(namespace)?.owner ?? []);
    if (byDependent) for (const owner of owners) enqueue(ownerKey(owner), 'edit');
    if (origin !== 'own' || recordBefore !== recordAfter)
      for (const owner of owners) this.#requests('host', `${owner.team}/${owner.name}`, 'edit');
    // A retained dependent has no request left, and its paths are judged at its host's tier.
    const changed = recordBefore === recordAfter ? [] : dependentRecords(after);
    for (const { owner } of origin === 'own' ? changed : [before, after].flatMap(allRecords))
      enqueue(ownerKey(owner), 'edit');
  };

  readonly #team: Listener<Team> = ({ metadata: { name } }, before, after, origin) => {
    const { enqueue, wakeups } = this.#services;
    if (origin === 'own' || isDeepStrictEqual(asInput(before), asInput(after))) return;
    enqueue(teamKey(name), before ? 'removal' : 'edit');
    wakeups.fire(`namespace ${name}`);
    if (!before || !after) return this.#requests('team', name, after ? 'edit' : 'removal', 'team');
    if (!isDeepStrictEqual(before.spec.labels, after.spec.labels)) this.#requests('team', name, 'backlog');
    if (!isDeepStrictEqual(before.spec.budget, after.spec.budget)) wakeups.fire(`budget ${name}`);
    const [was, is] = [viewOf(before), viewOf(after)];
    this.#wakeSubjects((_, subject) => {
      const changed = (['hasMember', 'hasOwner'] as const).filter((asks) => was[asks](subject) !== is[asks](subject));
      if (changed.length === 0) return undefined;
      return changed.some((asks) => was[asks](subject)) ? 'removal' : 'edit';
    }, name);
  };

  /** A Team's hosts concern its own namespaces, retained ones too, and the Teams that list one of the same. */
  readonly #hosts: Listener<Team> = ({ metadata: { name } }, before, after) => {
    const { caches, enqueue } = this.#services;
    const hostsOf = (team?: Team): string[][] => [team?.spec.hosts ?? [], team?.status?.hosts ?? []];
    if (isDeepStrictEqual(hostsOf(before), hostsOf(after))) return;
    for (const key of caches.namespaces.values('owner')) if (parseOwnerKey(key).team === name) enqueue(key, 'edit');
    const concerned = [before, after].flatMap(hostsOf).flat();
    for (const { metadata, spec } of caches.teams.find('hosts', ''))
      if (concerned.some((host) => overlaps(spec.hosts, host))) enqueue(teamKey(metadata.name), 'edit');
  };

  #excepted({ spec }: PolicyException, priority: Priority): void {
    const { caches, enqueue } = this.#services;
    const { team, request, subject } = spec;
    if (!subject) this.#retained(spec, priority);
    for (const [kind, cache] of caches.requests) {
      const named =
        request === undefined ? undefined : [{ namespace: team, name: request }].filter((ref) => cache.has(ref));
      const refs = named ?? (subject ? cache.refs('subject', subjectKey(subject)) : cache.refs('team', team));
      for (const { namespace, name } of refs) if (namespace === team) enqueue(ownerKey({ kind, team, name }), priority);
    }
  }

  /** A retained namespace may have a path open under an exception. */
  #retained(exception: PolicyException['spec'], priority: Priority): void {
    const { caches, enqueue, exists } = this.#services;
    for (const key of caches.namespaces.values('owner')) {
      if (key.includes(`/${exception.team}/`) && covers(exception, parseOwnerKey(key)) && !exists(key))
        enqueue(key, priority);
    }
  }

  /** Wakes every owner that grants a subject access, or would. */
  #naming(subject: Subject, priority: Priority, occurredAt?: number): void {
    const { caches, enqueue, platform } = this.#services;
    const key = subjectKey(subject);
    const cause = `lockout ${key}`;
    const isIt = (other: Subject): boolean => subjectKey(other) === key;
    for (const binding of caches.bindings.find('subject', key).filter(carriesGrants)) {
      const owner = markedOwner(binding);
      if (owner) enqueue(owner, priority, occurredAt, cause);
    }
    this.#requests('subject', key, 'edit', cause);
    for (const { api } of platform.compositions.filter(({ standingAccess }) => standingAccess.some(isIt))) {
      for (const request of caches.requests.get(api.kind)?.list() ?? [])
        enqueue(ownerKey(ownerOf(request)), 'edit', undefined, cause);
    }
    for (const team of caches.teams.list())
      if (team.spec.owners?.some(isIt)) enqueue(teamKey(team.metadata.name), 'edit');
  }

  /** Asks once about each subject that a team's requests name, rather than about each request. */
  #wakeSubjects(priorityOf: (team: string, subject: Subject) => Priority | undefined, onlyTeam?: string): void {
    const { caches, enqueue } = this.#services;
    for (const [kind, cache] of caches.requests) {
      for (const value of cache.values('member')) {
        const [team = '', type = '', name = ''] = value.split('\n');
        const priority = (onlyTeam ?? team) === team && priorityOf(team, { [type]: name });
        if (priority)
          for (const ref of cache.refs('member', value)) enqueue(ownerKey({ kind, team, name: ref.name }), priority);
      }
    }
  }

  #requests(index: 'team' | 'subject' | 'host', value: string, priority: Priority, cause?: string): void {
    for (const [kind, cache] of this.#services.caches.requests) {
      for (const { namespace: team = '', name } of cache.refs(index, value)) {
        this.#services.enqueue(ownerKey({ kind, team, name }), priority, undefined, cause);
      }
    }
  }
}

function teamKey(name: string): string {
  return ownerKey({ kind: 'Team', team: name, name });
}

/** The fields whose change needs a reconcile. Rules read labels and annotations, and status can be tampered with. */
function asInput(object: Request | Team | undefined): unknown {
  return object && { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
}

/** The fields of a host that its dependent requests read. */
function asHost(request: Request | undefined): unknown {
  const expired = findCondition(request?.status, 'Expired') !== undefined;
  return [request?.metadata.uid, request?.metadata.deletionTimestamp, request?.status?.namespaceUid, expired];
}

/** True when only what the cache drops has changed, such as a quota's usage. */
function sameButForVersion(before: KubeObject | undefined, after: KubeObject | undefined): boolean {
  if (!before || !after) return false;
  return isDeepStrictEqual(
    { ...before, metadata: { ...before.metadata, resourceVersion: after.metadata.resourceVersion } },
    after,
  );
}

function changedAt({ metadata }: Request, before: Request | undefined): number | undefined {
  const latestChange = metadata.managedFields?.[0]?.time;
  return parseTime(metadata.deletionTimestamp ?? (before ? latestChange : metadata.creationTimestamp));
}

const SOON_MS = 600_000;

/** Where a request belongs in the queue: at the front if its reconcile is likely to remove access. No rule is run for this. */
function urgencyOf(request: Request, before: Request | undefined, now: number): Priority {
  const { metadata, status, spec } = request;
  if (metadata.deletionTimestamp) return 'removal';
  const bound = (status?.access ?? []).filter(({ state }) => state === 'Granted' || state === 'Removing');
  const lapsed = bound.some(
    ({ until, state }) => state === 'Removing' || (until !== undefined && hasPassed(until, now)),
  );
  if (lapsed || (bound.length > 0 && spec && asksToBeExpired(request, now))) return 'removal';
  if (status?.observedGeneration === metadata.generation) {
    // Expiry timers are set by a reconcile, so a request with an expiry soon must not wait in the backlog.
    const ends = [status?.expiresAt, ...bound.map(({ until }) => until)];
    return ends.some((end) => end !== undefined && hasPassed(end, now + SOON_MS)) ? 'edit' : 'backlog';
  }

  const wanted = new Set(keysOf(spec?.access, now));
  const held = [
    ...keysOf(
      bound.filter(({ standing }) => !standing),
      now,
    ),
    ...keysOf(before?.spec?.access, now),
  ];
  const retiered = (before ? spec?.tier !== before.spec?.tier : spec?.tier === 'production') && held.length > 0;
  return retiered || held.some((key) => !wanted.has(key)) ? 'removal' : 'edit';
}

/** The kind of change to a request. Each kind has its own turn in the queue. */
function causeOf(before: Request | undefined, after: Request | undefined): string {
  if (!after || after.metadata.deletionTimestamp) return 'deletion';
  return before ? 'edit' : 'creation';
}

function keysOf(entries: readonly { role: string; until?: string }[] | undefined, now: number): string[] {
  return (Array.isArray(entries) ? entries : []).flatMap((entry) => {
    const subject = readSubject(entry);
    const inForce = subject && (entry.until === undefined || !hasPassed(entry.until, now));
    return inForce ? [grantKey({ subject, role: entry.role })] : [];
  });
}
