import type { Owner } from '../apis/marks.ts';
import type { KubeObject, Ref } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { dependentRecordKey } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { isA, isSealed, NAMESPACES, QUOTAS, ROLE_BINDINGS, STORAGE_CLASSES, typeOf } from '../apis/resources.ts';
import { buildBinding } from './access/bindings.ts';
import { ownBindings } from './access/wanted.ts';
import { Budgets } from './budget.ts';
import type { Action, ChangeSet } from './lifecycle/change-set.ts';
import { changeSetOf } from './lifecycle/reconcile.ts';
import { childResources, compositionFor, type Platform, placesElsewhere } from './platform.ts';
import { childKey } from './render/child.ts';
import { INDEXES, lookupsIn, type Snapshot, type Type, type Unreadable } from './snapshot.ts';
import { conditionsOf } from './status/conditions.ts';
import { requestStatement } from './status/owner.ts';

const keyOf = (type: Type, { namespace = '', name }: Ref): string => `${typeOf(type)} ${namespace}/${name}`;

/** A snapshot held in memory: filled from files, from a cluster, or from the one over the other. */
export class Fleet implements Snapshot {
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
  readonly #assumed = new Map<string, KubeObject | undefined>();
  readonly #budgets = new Budgets();
  readonly #known: ReadonlySet<string>;

  constructor(platform: Platform, source: 'cluster' | 'files', now: number) {
    this.platform = platform;
    this.source = source;
    this.now = now;
    this.#known = new Set(
      [
        ...platform.kinds,
        ...childResources(platform),
        ...placesElsewhere(platform),
        NAMESPACES,
        ROLE_BINDINGS,
        STORAGE_CLASSES,
      ].map(typeOf),
    );
  }

  readonly get = <T extends KubeObject>(type: Type, ref: Ref): T | undefined =>
    this.#objects.get(keyOf(type, ref)) as T | undefined;
  readonly indexed: Snapshot['indexed'] = (type, index, value) =>
    this.#find(type, `${index} ${value}`).map(({ metadata }) => metadata);
  readonly #lookups = lookupsIn(this);
  readonly team = this.#lookups.team;
  readonly namespace = this.#lookups.namespace;
  readonly exceptions = this.#lookups.exceptions;
  readonly policies = this.#lookups.policies;
  readonly lockouts = this.#lookups.lockouts;
  readonly owned = this.#lookups.owned;
  readonly within = this.#lookups.within;
  readonly usage: Snapshot['usage'] = (owner, namespace) => this.#budgets.usage(owner, namespace);
  readonly unreadable = (type: Type): Unreadable | undefined =>
    this.#known.has(typeOf(type)) ? undefined : { cause: 'unwatched' };

  readonly request = ({ kind, team, name }: Owner): Request | undefined => {
    const api = compositionFor(this.platform, kind)?.api;
    return api && this.get(api, { namespace: team, name });
  };

  /** An object that was assumed without a namespace stands for one of its name in any. */
  readonly assumed: Snapshot['assumed'] = (named, stored) => {
    const keys = [named.metadata, { name: named.metadata.name }].map((ref) => childKey({ ...named, metadata: ref }));
    const key = keys.find((each) => this.#assumed.has(each));
    return key === undefined ? stored : this.#assumed.get(key);
  };

  /** Has renders observe this state, or no object, under a `childKey`. */
  assume(key: string, object: KubeObject | undefined): void {
    this.#assumed.set(key, object);
  }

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
        this.#annotate(action.namespace, dependentRecordKey(owner), action.record && JSON.stringify(action.record));
        break;
      case 'apply':
        // A quota goes on counting its pods. Children that are not sealed matter to no other decision.
        if (isSealed(action.child.object)) this.put({ ...action.child.object, status: action.live?.status });
        break;
      case 'share-pull-secrets':
        this.put({ ...action.live, imagePullSecrets: action.names.map((name) => ({ name })) });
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
  const keys = Object.entries(INDEXES).flatMap(([index, valuesOf]) =>
    valuesOf(object).map((value) => `${index} ${value}`),
  );
  return ['all', ...keys].map((key) => `${typeOf(object)} ${key}`);
}

/** A dependent's verdict depends on its host's. Otherwise the order stays. */
export function hostsFirst<T>(items: readonly T[], objectOf: (item: T) => KubeObject): T[] {
  const isDependent = (item: T): number => Number(valueAt(objectOf(item), ['spec', 'environment']) !== undefined);
  return items.toSorted((a, b) => isDependent(a) - isDependent(b));
}

/** One reconcile in which every call succeeds. Gives the change set, and those of its actions that could be done. */
export function simulate(
  fleet: Fleet,
  owner: Owner,
  set: ChangeSet = changeSetOf(fleet.platform, owner, fleet),
  beforeAction?: (action: Action) => void,
): { set: ChangeSet; actions: Action[] } {
  // A child that is not ready yet will be, so only a step that cannot succeed keeps an action from happening.
  const unmet = new Set([...set.unmet].filter((name) => !name.includes('/')));
  const actions = set.actions.filter((action) => {
    if (action.needs?.some((name) => unmet.has(name))) return void unmet.add(action.step);
    beforeAction?.(action);
    fleet.apply(owner, action);
    return true;
  });
  // A Team's requests read which hosts it holds.
  const team = set.hosts && fleet.team(owner.name);
  if (team) fleet.put({ ...team, status: { ...team.status, hosts: set.hosts } });
  // Dependent requests read their host's status.
  const request = fleet.request(owner);
  if (request) {
    const statement = requestStatement(
      request,
      set,
      { ...set, repairs: [], succeeded: (step) => !unmet.has(step) },
      fleet,
    );
    const { generation } = request.metadata;
    const { conditions, stalled } = conditionsOf(request.status?.conditions, { ...statement, generation }, fleet.now);
    fleet.put({ ...request, status: { ...statement.details(stalled), conditions, observedGeneration: generation } });
  }
  return { set, actions };
}
