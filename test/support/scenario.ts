import { FINALIZER, ownerOf, parseOwnerKey } from '../../apis/marks.ts';
import { allRecords, readRecord } from '../../apis/record.ts';
import { NAMESPACES, NETWORK_POLICIES, ROLE_BINDINGS } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
import { formatTime } from '../../apis/time.ts';
import { Fleet, simulate } from '../../engine/fleet.ts';
import { changeSetOf } from '../../engine/lifecycle/reconcile.ts';
import { filedKey } from '../../engine/lifetime.ts';
import accessPlatform from '../platforms/access.ts';
import { pathsIn } from './network.ts';
import { manifest, NOW } from './offline.ts';

export const inHours = (hours: number) => formatTime(NOW + hours * 3_600_000);

/**
 * Builds the snapshots that the engine's tests start from, by applying its earlier change sets to a Fleet. It says
 * nothing about what an API server does. The Team `shop` lists anyone, and its request `dev` is the default subject.
 */
export class Scenario {
  fleet;

  constructor(platform = accessPlatform) {
    this.fleet = new Fleet(platform, 'cluster', NOW);
    this.team();
  }

  #put(object) {
    const before = this.fleet.get(object, object.metadata);
    const generation = (before?.metadata.generation ?? 0) + 1;
    this.fleet.put({ ...before, ...object, metadata: { ...before?.metadata, ...object.metadata, generation } });
    return this;
  }

  #request(name) {
    return this.fleet.requests.find(({ metadata }) => metadata.name === name);
  }

  team = (spec = {}, name = 'shop') => this.#put(manifest('Team', name, { members: [{ user: '*' }], ...spec }));
  lockout = (user) => this.#put(manifest('Lockout', user, { subject: { user } }));
  waive = (rule, until = inHours(24)) => this.#put(manifest('PolicyException', rule, { rule, team: 'shop', until }));

  file(spec = {}, name = 'dev', kind = 'Environment') {
    const request = manifest(kind, name, structuredClone(spec), 'shop');
    Object.assign(request.metadata, {
      finalizers: [FINALIZER],
      annotations: { [filedKey(request)]: inHours(0) },
      creationTimestamp: inHours(0),
    });
    return this.#put(request);
  }

  /** Deletes a request, which its finalizer then holds. */
  delete(name = 'dev') {
    const request = this.#request(name);
    return this.#put({ ...request, metadata: { ...request.metadata, deletionTimestamp: formatTime(this.fleet.now) } });
  }

  /** Takes an object away at once. `type` is a resource, and a request's is its API. */
  remove(type, name, namespace?) {
    this.fleet.delete(this.fleet.get(type, { name, namespace }));
    return this;
  }

  wait(hours: number) {
    this.fleet.now += hours * 3_600_000;
    return this;
  }

  /** Applies every owner's change sets until none has an action left. */
  settle() {
    const { fleet } = this;
    for (let round = 0; round < 10; round++) {
      const recorded = fleet.all(NAMESPACES).flatMap((live) => allRecords(live).map(({ owner }) => owner));
      const owners = [...[...fleet.all(TEAMS), ...fleet.requests].map(ownerOf), ...recorded];
      // A Fleet keeps only sealed children, so the others are applied afresh in every round.
      const done = owners.flatMap((owner) => simulate(fleet, owner).actions.filter(({ step }) => step !== 'objects'));
      for (const live of fleet.all(NAMESPACES)) live.metadata.uid ??= `uid-${round}-${live.metadata.name}`;
      if (done.length === 0) return this;
    }
    throw new Error('The change sets never came to rest');
  }

  /** The change set that is due now. `overrides` replace parts of the snapshot, such as `waves` or `unreadable`. */
  changes(key = 'Environment/shop/dev', overrides = {}) {
    const set = changeSetOf(this.fleet.platform, parseOwnerKey(key), { ...this.fleet, ...overrides });
    const nameOf = (action) =>
      (action.child?.object ?? action.object ?? action.live)?.metadata.name ?? action.binding?.name ?? '';
    const reasons = set.problems.map(({ reason }) => reason);
    return { ...set, reasons, lines: set.actions.map((action) => `${action.type} ${nameOf(action)}`.trim()) };
  }

  record = (namespace = 'shop-dev') => readRecord(this.fleet.namespace(namespace));
  status = (name = 'dev') => this.#request(name)?.status;
  #within = (type, namespace) => this.fleet.within(type, namespace).map((ref) => this.fleet.get(type, ref));
  paths = (namespace = 'shop-dev') => pathsIn(this.#within(NETWORK_POLICIES, namespace));

  /** Who is bound, each as `name role`. */
  bound = (namespace = 'shop-dev') =>
    this.#within(ROLE_BINDINGS, namespace)
      .flatMap(({ metadata, subjects }) => subjects.map(({ name }) => `${name} ${metadata.name.split(':').at(-1)}`))
      .sort();
}
