import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect } from 'vitest';
import { FAR, user } from './access.ts';
import type { Berth } from './berth.ts';
import { openPaths } from './network.ts';
import { eventually } from './wait.ts';

const NAMES = ['dev', 'live'];
const USERS = ['ann', 'ben', 'cat'];
const PAST = '2020-01-01T00:00:00Z';
const ROLE_PROBES = { viewer: 'list pods', developer: 'get secrets', deployer: 'create serviceaccounts' };
const ROLES = Object.keys(ROLE_PROBES);
const [RETENTION, NETWORK] = ['production-retention', 'production-network'];
const WIDE = 'to 0.0.0.0/0 all';
/** Each entry of `allowTo`, by the path that it opens. */
const PEERS = {
  'to db 5432': { namespace: 'db', ports: [5432] },
  'to db 5433': { namespace: 'db', ports: [5433] },
  'to cache all': { namespace: 'cache' },
  [WIDE]: { cidr: '0.0.0.0/0' },
};
const FAULTS = { render: { application: 'broken' }, budget: { size: 'large' }, typo: {} };

const oneOf = <T>(values: T[]) => fc.constantFrom(...values);
const sometimes = <T>(values: T[], otherwise: number) => oneOf([...values, ...Array(otherwise).fill(undefined)]);
const [name, who, role] = [oneOf(NAMES), oneOf(USERS), oneOf(ROLES)];
const step = (weight: number, type: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), pause: oneOf([0, 0, 20, 120]), ...fields }),
});
const wish = fc.record({
  access: fc.array(fc.record({ who, role, until: sometimes([PAST], 5) }), { maxLength: 4 }),
  paths: fc.subarray(Object.keys(PEERS)),
  otherTier: sometimes([true], 5),
  deletionPolicy: oneOf(['Retain', 'Delete', 'Delete']),
  fault: sometimes(Object.keys(FAULTS), 6),
  expiresAt: sometimes([PAST], 7),
});
const STEPS = {
  edit: step(12, 'edit', { name, wish }),
  delete: step(3, 'delete', { name, withoutFinalizer: sometimes([true], 3) }),
  waive: step(6, 'waive', { rule: oneOf([RETENTION, NETWORK]), how: oneOf(['grant', 'grant', 'lapse', 'delete']) }),
  lapseAndDelete: step(2, 'lapseAndDelete', { how: oneOf(['lapse', 'delete']) }),
  list: step(1, 'list', { members: fc.subarray(USERS, { minLength: 2 }) }),
  toggleLockout: step(1, 'toggleLockout', { who }),
  intrude: step(2, 'intrude', { name, role, who: oneOf([...USERS, 'mallory']) }),
  damage: step(2, 'damage', {
    name,
    role,
    target: oneOf(['RoleBinding', 'NetworkPolicy', 'ResourceQuota']),
    deleted: fc.boolean(),
  }),
};

export const STEP_TYPES = Object.keys(STEPS);
export const stepsFor = (seed: number, count: number) =>
  fc.sample(fc.oneof(...Object.values(STEPS)), { seed, numRuns: count, unbiased: true });

/** Tampering may find nothing there, meet one of Berth's writes, or come while the namespace is being deleted. */
const ifPossible = (change) => change.catch((error) => expect(error.message).toMatch(/: (403|404|409|422) /));

/** One team's random history, with a model of what it has asked for that shares no code with Berth. */
export class History {
  #berth: Berth;
  #seen: Set<string>;
  #team: string;
  #members = USERS;
  #lockedOut = new Set();
  #waived = new Set();
  #served = true;
  /**
   * For each environment: `wish` is its request, which is gone or going if `deleted`. `data` and `production` are from
   * the last check. `mayGo` is set once a yes has stood since then. `mayBeOpen` bounds its paths, and `everAsked` are
   * all the paths that it has had or asked for since the last check.
   */
  #environments = Object.fromEntries(NAMES.map((each) => [each, { everAsked: new Set(), mayBeOpen: new Set() }]));

  /** `seen` collects the kinds of step and of outcome that came up. */
  constructor(berth: Berth, seed: number, seen: Set<string>) {
    [this.#berth, this.#team, this.#seen] = [berth, `seed${seed}`, seen];
  }

  #id = (name) => `${this.#team}/${name}`;
  #namespace = (name) => `${this.#team}-${name}`;
  #user = (who) => `${who}-of-${this.#team}`;

  async begin() {
    await this.list({ members: USERS });
    await this.#berth.ready('Team', this.#team);
    for (const rule of [RETENTION, NETWORK]) await this.waive({ rule, how: 'grant' });
    for (const name of NAMES) {
      const access = USERS.map((who, index) => ({ who, role: ROLES[name === 'live' ? 0 : index] }));
      await this.edit({ name, wish: { access, paths: Object.keys(PEERS), deletionPolicy: 'Delete' } });
      await this.#berth.ready('Environment', this.#id(name));
    }
    await this.check();
  }

  async take(next) {
    this.#seen.add(next.type);
    await this[next.type](next);
    this.setServed(this.#served);
    await sleep(next.pause);
  }

  /** A yes that comes and goes while no controller runs allows nothing. */
  setServed(served: boolean) {
    this.#served = served;
    for (const env of served ? Object.values(this.#environments) : []) {
      const { wish, deleted, production, expired } = env;
      const isAllowed = this.#waived.has(RETENTION) || !(production || wish.tier === 'production');
      env.mayGo ||= wish.deletionPolicy === 'Delete' && isAllowed && (deleted === 'held' || (!deleted && expired));
    }
  }

  async edit({ name, wish }) {
    const [berth, env] = [this.#berth, this.#environments[name]];
    // Like a GitOps agent, it files a request again only once the old one has gone.
    if (env.deleted && !this.#served && (await berth.get('Environment', this.#id(name)))) return;
    if (env.deleted) await berth.gone('Environment', this.#id(name));
    const { access, paths, fault, otherTier, deletionPolicy, expiresAt } = wish;
    const tier = (name === 'live') === !otherTier ? 'production' : 'development';
    const allowTo = [...paths.map((path) => PEERS[path]), ...(fault === 'typo' ? [{ cidr: '10.0.0.1/8' }] : [])];
    const grants = access.map(({ who, ...grant }) => ({ user: this.#user(who), ...grant }));
    const spec = { tier, deletionPolicy, expiresAt, access: grants, network: { allowTo }, ...FAULTS[fault] };
    await berth.file('Environment', this.#id(name), spec);
    const everAsked = env.everAsked.union(new Set(paths));
    const mayBeOpen = fault === 'typo' ? everAsked : new Set(paths);
    // An expiry that was accepted is not undone by an edit that is refused.
    const expired = env.expired || expiresAt !== undefined;
    Object.assign(env, { wish: { ...wish, tier }, deleted: undefined, expired, everAsked, mayBeOpen });
  }

  async delete({ name, withoutFinalizer }) {
    const env = this.#environments[name];
    if (env.deleted) return;
    if (withoutFinalizer) await this.#berth.patch('Environment', this.#id(name), { metadata: { finalizers: null } });
    const { metadata } = await this.#berth.remove('Environment', this.#id(name));
    env.deleted = metadata?.deletionTimestamp ? 'held' : 'unseen';
    // Without a finalizer, Berth may never have seen the last edit.
    if (env.deleted === 'unseen') env.mayBeOpen = env.everAsked;
  }

  async waive({ rule, how }) {
    const [berth, team, name] = [this.#berth, this.#team, `${this.#team}-${rule}`];
    if (how === 'delete') await ifPossible(berth.remove('PolicyException', name));
    else {
      const until = how === 'grant' ? FAR : new Date(Math.ceil(Date.now() / 1000) * 1000).toISOString();
      // One that lapses is shortened, so it is a timer that ends it.
      if (how === 'grant' || this.#waived.has(rule))
        await berth.file('PolicyException', name, { rule, team, until, reason: 'Random' });
      if (how === 'lapse') await eventually(() => Date.now() > Date.parse(until), { interval: 20 });
    }
    this.#waived[how === 'grant' ? 'add' : 'delete'](rule);
  }

  async lapseAndDelete({ how }) {
    await this.waive({ rule: RETENTION, how });
    await this.delete({ name: 'live' });
    const { deleted, wish, mayGo } = this.#environments.live;
    if (deleted === 'held' && wish.deletionPolicy === 'Delete' && !mayGo) this.#seen.add('retained against Delete');
  }

  async list({ members }) {
    const spec = { members: members.map((who) => ({ user: this.#user(who) })), budget: { cpu: 15 } };
    await this.#berth.file('Team', this.#team, spec);
    this.#members = members;
  }

  async toggleLockout({ who }) {
    if (this.#lockedOut.delete(who)) return void (await this.#berth.remove('Lockout', this.#user(who)));
    this.#lockedOut.add(who);
    await this.#berth.file('Lockout', this.#user(who), { subject: { user: this.#user(who) } });
  }

  intrude({ name, role, who }) {
    const addition = [{ op: 'add', path: '/subjects/-', value: user(this.#user(who)) }];
    return ifPossible(this.#berth.patch('RoleBinding', `${this.#namespace(name)}/berth:${role}`, addition));
  }

  damage({ name, target, role, deleted }) {
    const names = { RoleBinding: `berth:${role}`, NetworkPolicy: 'berth-baseline', ResourceQuota: 'berth' };
    const object = `${this.#namespace(name)}/${names[target]}`;
    const unmarked = { metadata: { labels: null, annotations: null } };
    return ifPossible(deleted ? this.#berth.remove(target, object) : this.#berth.patch(target, object, unmarked));
  }

  /** Waits until every request has gone, or has an answer that needs no more work. */
  answered() {
    return eventually(
      async () => {
        const requests = await this.#berth.list('Environment', this.#team);
        expect(requests.map(({ metadata }) => metadata.name)).toEqual(
          NAMES.filter((each) => !this.#environments[each].deleted),
        );
        for (const { metadata, status } of requests) {
          const what = `${this.#id(metadata.name)}: ${status.conditions?.[0].message}`;
          expect(status.observedGeneration, what).toBe(metadata.generation);
          expect(status.conditions[0].reason, what).toMatch(
            /^(Reconciled|Expired|PolicyDenied|CompositionFailed|Refused)$/,
          );
        }
      },
      { interval: 500 },
    );
  }

  async check() {
    for (const name of NAMES) {
      const env = this.#environments[name];
      const live = await this.#berth.get('Namespace', this.#namespace(name));
      await this.#checkData(name);
      env.production = live?.metadata.labels['berth.dev/tier'] === 'production';
      const refused = this.#isRefused(env);
      if (live) await this.#checkGuardrails(name, refused);
      await eventually(() => this.#checkAccess(name, refused), { timeout: 10_000 });
      const metadata = { name: 'data', namespace: this.#namespace(name) };
      env.data = live && (await this.#berth.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata }));
      Object.assign(env, {
        mayGo: false,
        deleted: env.deleted && 'gone',
        expired: env.expired && (refused || !!env.wish.expiresAt),
      });
    }
  }

  #isRefused({ wish: { fault, tier, paths, deletionPolicy, expiresAt }, production }) {
    if (fault || tier !== 'production') return Boolean(fault) || production;
    const lacks = (rule) => !this.#waived.has(rule);
    return (
      (lacks(RETENTION) && (deletionPolicy === 'Delete' || !!expiresAt)) || (lacks(NETWORK) && paths.includes(WIDE))
    );
  }

  /** No namespace goes without a yes that stood. */
  async #checkData(name) {
    const { data, mayGo } = this.#environments[name];
    if (!data) return;
    const now = await this.#berth.get('ConfigMap', `${this.#namespace(name)}/data`);
    if (!mayGo) expect(now, `the data of ${this.#id(name)}`).toEqual(data);
    if (now?.metadata.uid !== data.metadata.uid) this.#seen.add('destroyed');
  }

  /** No path is open that is not both asked for and allowed, and a request that is served has all of its paths. */
  async #checkGuardrails(name, refused) {
    const env = this.#environments[name];
    const [namespace, { wish, deleted, production }] = [this.#namespace(name), env];
    const open = new Set(await openPaths(this.#berth, namespace));
    const denied = new Set(production && !this.#waived.has(NETWORK) ? [WIDE] : []);
    expect([...open.difference(env.mayBeOpen.difference(denied))], `paths of ${namespace}`).toEqual([]);
    if (!refused && !deleted && !wish.expiresAt) expect(open, `paths of ${namespace}`).toEqual(new Set(wish.paths));
    if (refused && open.size > 0) this.#seen.add('path kept while refused');
    if (!denied.isDisjointFrom(env.mayBeOpen)) this.#seen.add('path closed by a rule');
    env.everAsked = open.union(new Set(deleted ? [] : wish.paths));
    for (const [kind, object] of Object.entries({ NetworkPolicy: 'berth-baseline', ResourceQuota: 'berth' })) {
      const stored = await this.#berth.get(kind, `${namespace}/${object}`);
      expect(stored?.metadata.labels, `${kind} of ${namespace}`).toMatchObject({ 'berth.dev/team': this.#team });
    }
  }

  /** A request that is refused is granted nothing new, so it may hold less than it asks for, and never more. */
  async #checkAccess(name, refused) {
    const { wish, deleted, production } = this.#environments[name];
    const ended = deleted || (wish.expiresAt && !refused);
    for (const who of [...USERS, 'mallory']) {
      const listed = !ended && this.#members.includes(who) && !this.#lockedOut.has(who);
      const grants = listed ? wish.access.filter((grant) => grant.who === who && !grant.until) : [];
      const ranks = grants.map((grant) => ROLES.indexOf(grant.role)).filter((rank) => !production || rank === 0);
      const ask = (probe) => this.#berth.can({ user: this.#user(who) }, this.#namespace(name), probe);
      const live = (await Promise.all(Object.values(ROLE_PROBES).map(ask))).lastIndexOf(true);
      expect(live, `the role of ${who} in ${this.#namespace(name)}`)[refused ? 'toBeLessThanOrEqual' : 'toBe'](
        Math.max(-1, ...ranks),
      );
    }
  }
}
