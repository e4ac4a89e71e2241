import { LOCKOUTS, type Lockout } from '../../apis/lockout.ts';
import { markedOwner, type Owner, ownerKey } from '../../apis/marks.ts';
import type { KubeObject, Ref } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../../apis/policy-exception.ts';
import { allRecords, guestRecordKey } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import { isA, isSealed, NAMESPACES, QUOTAS, ROLE_BINDINGS, typeOf } from '../../apis/resources.ts';
import { type Subject, subjectKey } from '../../apis/subject.ts';
import { TEAMS, type Team } from '../../apis/team.ts';
import { ownBindings } from '../../engine/access-plan.ts';
import { buildBinding } from '../../engine/bindings.ts';
import { Budgets } from '../../engine/budget.ts';
import type { Facts, Type, Unreadable } from '../../engine/facts.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import { childResources, compositionFor, type Platform } from '../../engine/platform.ts';

const keyOf = (type: Type, { namespace = '', name }: Ref): string => `${typeOf(type)} ${namespace}/${name}`;

/** A snapshot held in memory: filled from files, from a cluster, or from the one over the other. */
export class Fleet implements Facts {
  readonly platform: Platform;
  readonly source: 'cluster' | 'files';
  readonly now: number;
  /** The types that the caller may not list, as `v1/Secret`. */
  readonly unread: string[] = [];
  /** What has been taken out of it. */
  readonly deleted: KubeObject[] = [];
  readonly #objects = new Map<string, KubeObject>();
  /** By type, then index and value, such as `v1/Service owner WebApp/shop/web`. */
  readonly #indexes = new Map<string, Set<KubeObject>>();
  readonly #budgets = new Budgets();
  readonly #known: ReadonlySet<string>;

  constructor(platform: Platform, source: 'cluster' | 'files', now: number) {
    this.platform = platform;
    this.source = source;
    this.now = now;
    this.#known = new Set([...platform.kinds, ...childResources(platform), NAMESPACES, ROLE_BINDINGS].map(typeOf));
  }

  readonly get = <T extends KubeObject>(type: Type, ref: Ref): T | undefined =>
    this.#objects.get(keyOf(type, ref)) as T | undefined;
  readonly team = (name: string): Team | undefined => this.get(TEAMS, { name });
  readonly namespace = (name: string): KubeObject | undefined => this.get(NAMESPACES, { name });
  readonly exceptions = (team: string): PolicyException[] => this.#find(POLICY_EXCEPTIONS, `team ${team}`);
  readonly lockouts = (subject: Subject): Lockout[] => this.#find(LOCKOUTS, `subject ${subjectKey(subject)}`);
  readonly usage: Facts['usage'] = (owner, namespace) => this.#budgets.usage(owner, namespace);
  readonly owned = (type: Type, key: string): Ref[] => this.#find(type, `owner ${key}`).map(({ metadata }) => metadata);
  readonly within = (type: Type, namespace: string): Ref[] =>
    this.#find(type, `in ${namespace}`).map(({ metadata }) => metadata);
  readonly unreadable = (type: Type): Unreadable | undefined =>
    this.#known.has(typeOf(type)) ? undefined : { cause: 'unwatched' };

  readonly request = ({ kind, team, name }: Owner): Request | undefined => {
    const api = compositionFor(this.platform, kind)?.api;
    return api && this.get(api, { namespace: team, name });
  };

  all<T extends KubeObject>(type: Type): T[] {
    return this.#find(type, 'all');
  }

  get requests(): Request[] {
    return this.platform.compositions.flatMap(({ api }) => this.all<Request>(api));
  }

  isRequest(object: KubeObject): object is Request {
    return compositionFor(this.platform, object.kind)?.api.apiVersion === object.apiVersion;
  }

  /** Adds an object that fits its kind's schema, or replaces the one of its name. */
  put(object: KubeObject): void {
    this.#set(object, object);
  }

  delete(object: KubeObject): void {
    this.deleted.push(object);
    this.#set(object, undefined);
  }

  /** Changes the snapshot as the cluster would change if the action succeeded. */
  apply(owner: Owner, action: Action): void {
    switch (action.type) {
      case 'revoke':
      case 'grant':
        this.put(buildBinding(owner, { ...action.binding, removals: [] }));
        break;
      case 'verify':
        for (const live of ownBindings(action.wanted, this)) if (!live.subjects?.length) this.delete(live);
        break;
      case 'finalize':
        if (!action.hold) this.delete(action.live);
        break;
      case 'record':
        this.putRecord(action.object);
        break;
      case 'record-dependent':
        this.#annotate(action.namespace, guestRecordKey(owner), action.record && JSON.stringify(action.record));
        break;
      case 'apply':
        // A quota goes on counting its pods. Children that are not sealed matter to no other decision.
        if (isSealed(action.child.object)) this.put({ ...action.child.object, status: action.live?.status });
        break;
      case 'delete':
      case 'disown':
        this.delete(action.live);
    }
  }

  /** Stores a namespace as Berth would apply it, so that the requests that are judged next see its record. */
  putRecord(namespace: KubeObject): void {
    const live = this.namespace(namespace.metadata.name)?.metadata;
    const { name, labels, annotations } = namespace.metadata;
    this.put({
      ...namespace,
      metadata: { ...live, name, labels, annotations: { ...live?.annotations, ...annotations } },
    });
  }

  #annotate(name: string, key: string, value: string | undefined): void {
    const live = this.namespace(name);
    const { [key]: _, ...others } = live?.metadata.annotations ?? {};
    if (live)
      this.put({ ...live, metadata: { ...live.metadata, annotations: value ? { ...others, [key]: value } : others } });
  }

  #find<T extends KubeObject>(type: Type, index: string): T[] {
    return [...(this.#indexes.get(`${typeOf(type)} ${index}`) ?? [])] as T[];
  }

  #set(named: KubeObject, object: KubeObject | undefined): void {
    const key = keyOf(named, named.metadata);
    const before = this.#objects.get(key);
    if (before) for (const index of indexesOf(before)) this.#indexes.get(index)?.delete(before);
    if (object) for (const index of indexesOf(object)) this.#indexes.getOrInsert(index, new Set()).add(object);
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);
    if (isA(NAMESPACES, named)) this.#budgets.observeNamespace(named.metadata.name, object);
    if (isA(QUOTAS, named)) this.#budgets.observeQuota(named.metadata, object);
  }
}

function indexesOf(object: KubeObject): string[] {
  const owners = isA(NAMESPACES, object)
    ? allRecords(object).map(({ owner }) => ownerKey(owner))
    : (markedOwner(object) ?? []);
  return [
    'all',
    `in ${object.metadata.namespace}`,
    ...[owners].flat().map((key) => `owner ${key}`),
    ...(isA(POLICY_EXCEPTIONS, object) ? [`team ${(object as PolicyException).spec.team}`] : []),
    ...(isA(LOCKOUTS, object) ? [`subject ${subjectKey((object as Lockout).spec.subject)}`] : []),
  ].map((index) => `${typeOf(object)} ${index}`);
}

/** A guest's verdict depends on its host's. Otherwise the order stays. */
export function hostsFirst<T>(items: readonly T[], objectOf: (item: T) => KubeObject): T[] {
  const isGuest = (item: T): number => Number(valueAt(objectOf(item), ['spec', 'environment']) !== undefined);
  return items.toSorted((a, b) => isGuest(a) - isGuest(b));
}
