import { LOCKOUTS, type Lockout } from '../../apis/lockout.ts';
import { type Owner, ownerKey, ownerOf, parseOwnerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../../apis/policy-exception.ts';
import { type OwnerRecord, readRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { isA, NAMESPACES } from '../../apis/resources.ts';
import { type Subject, subjectKey } from '../../apis/subject.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { addUsage, NO_USAGE, recordedUsage, subtractUsage, type Usage } from '../../apis/usage.ts';
import { namespaceOf } from '../../engine/acceptance.ts';
import type { Facts } from '../../engine/facts.ts';
import { compositionFor, type Platform } from '../../engine/platform.ts';

/** Objects by name, and by one other key. */
class Indexed<T extends KubeObject> {
  readonly all = new Map<string, T>();
  #groups?: Map<string, T[]>;
  readonly #keyOf: (object: T) => string;

  constructor(keyOf: (object: T) => string) {
    this.#keyOf = keyOf;
  }

  set(object: T): void {
    this.all.set(object.metadata.name, object);
    this.#groups = undefined;
  }

  find(key: string): readonly T[] {
    this.#groups ??= Map.groupBy(this.all.values(), this.#keyOf);
    return this.#groups.get(key) ?? [];
  }
}

/** What the engine may know, held in memory: filled from files, from a cluster, or from the one over the other. */
export class Fleet implements Facts {
  readonly teams = new Map<string, Team>();
  /** By `ownerKey`. */
  readonly requests = new Map<string, Request>();
  readonly namespaces = new Map<string, KubeObject>();
  readonly #exceptions = new Indexed<PolicyException>(({ spec }) => spec.team);
  readonly #lockouts = new Indexed<Lockout>(({ spec }) => subjectKey(spec.subject));
  readonly #reserved = new Map<string, Usage>();
  readonly platform: Platform;
  readonly source: 'cluster' | 'files';
  readonly now: number;

  constructor(platform: Platform, source: 'cluster' | 'files', now: number) {
    this.platform = platform;
    this.source = source;
    this.now = now;
  }

  /** Adds an object that fits its kind's schema, or replaces the one of its name. Other kinds are passed over. */
  put(object: KubeObject): void {
    if (isA(NAMESPACES, object)) this.#putNamespace(object);
    else if (isA(TEAMS, object)) this.teams.set(object.metadata.name, object as Team);
    else if (isA(POLICY_EXCEPTIONS, object)) this.#exceptions.set(object as PolicyException);
    else if (isA(LOCKOUTS, object)) this.#lockouts.set(object as Lockout);
    else if (this.isRequest(object)) this.requests.set(ownerKey(ownerOf(object)), object);
  }

  isRequest(object: KubeObject): object is Request {
    return compositionFor(this.platform, object.kind)?.api.apiVersion === object.apiVersion;
  }

  get allExceptions(): PolicyException[] {
    return [...this.#exceptions.all.values()];
  }

  get allLockouts(): Lockout[] {
    return [...this.#lockouts.all.values()];
  }

  team(name: string): Team | undefined {
    return this.teams.get(name);
  }

  request(owner: Owner): Request | undefined {
    return this.requests.get(ownerKey(owner));
  }

  exists(key: string): boolean {
    const { kind, name } = parseOwnerKey(key);
    return kind === TEAMS.kind ? this.teams.has(name) : this.requests.has(key);
  }

  namespace(name: string): KubeObject | undefined {
    return this.namespaces.get(name);
  }

  exceptions(team: string): readonly PolicyException[] {
    return this.#exceptions.find(team);
  }

  lockouts(subject: Subject): readonly Lockout[] {
    return this.#lockouts.find(subjectKey(subject));
  }

  usage(team: string, exceptNamespace: string): Usage {
    const left = readRecord(this.namespace(exceptNamespace));
    return subtractUsage(
      this.#reserved.get(team) ?? NO_USAGE,
      left?.owner.team === team ? recordedUsage(left) : NO_USAGE,
    );
  }

  /** Stores a record as the controller would, so that the requests that are judged next see it. */
  record(name: string, record: OwnerRecord): void {
    const live = this.namespace(name)?.metadata;
    const namespace = namespaceOf(name, record);
    const { labels, annotations } = namespace.metadata;
    this.put({
      ...namespace,
      metadata: { ...live, name, labels, annotations: { ...live?.annotations, ...annotations } },
    });
  }

  #putNamespace(namespace: KubeObject): void {
    this.#tally(this.namespace(namespace.metadata.name), subtractUsage);
    this.#tally(namespace, addUsage);
    this.namespaces.set(namespace.metadata.name, namespace);
  }

  #tally(namespace: KubeObject | undefined, combine: typeof addUsage): void {
    const record = readRecord(namespace);
    if (!record) return;
    const { team } = record.owner;
    this.#reserved.set(team, combine(this.#reserved.get(team) ?? NO_USAGE, recordedUsage(record)));
  }
}

/** A guest's verdict depends on its host's. Otherwise the order stays. */
export function hostsFirst<T>(items: readonly T[], objectOf: (item: T) => KubeObject): T[] {
  const isGuest = (item: T): number => Number(valueAt(objectOf(item), ['spec', 'environment']) !== undefined);
  return items.toSorted((a, b) => isGuest(a) - isGuest(b));
}
