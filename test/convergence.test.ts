import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ACCESS_PLATFORM, as, user } from './support/access.ts';
import { useBerth } from './support/berth.ts';
import { eventually } from './support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });

// Another history: BERTH_SEED=7 npx vitest run test/convergence.test.ts
const SEED = Number(process.env.BERTH_SEED ?? 1);
const [ROUNDS, STEPS] = [4, 40];
const TEAMS = ['red', 'blue'];
const NAMES = ['one', 'two', 'three'];
const USERS = ['ann', 'ben', 'cat', 'dan'];
const IDS = TEAMS.flatMap((team) => NAMES.map((name) => `${team}/${name}`));
const PAST = '2020-01-01T00:00:00Z';
const ROLE_PROBES = { viewer: 'list pods', developer: 'get secrets', deployer: 'create serviceaccounts' };
const ROLES = Object.keys(ROLE_PROBES);

const oneOf = <T>(values: T[]) => fc.constantFrom(...values);
const rarely = <T>(value: T) => oneOf([undefined, undefined, undefined, undefined, undefined, value]);
const [someId, someUser, someRole] = [oneOf(IDS), oneOf(USERS), oneOf(ROLES)];
const someSpec = fc.record({
  access: fc.array(fc.record({ user: someUser, role: someRole, until: rarely(PAST) }), { maxLength: 5 }),
  size: oneOf(['small', 'medium']),
  application: rarely('broken'),
  expiresAt: rarely(PAST),
});
const step = (weight: number, type: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), pause: oneOf([0, 0, 10, 60]), ...fields }),
});
const someStep = fc.oneof(
  step(12, 'edit', { id: someId, spec: someSpec }),
  step(3, 'delete', { id: someId, withoutFinalizer: fc.boolean() }),
  step(2, 'list', { team: oneOf(TEAMS), members: fc.subarray(USERS, { minLength: 2 }) }),
  step(2, 'toggleLockout', { who: someUser }),
  step(3, 'intrude', { id: someId, role: someRole, who: oneOf([...USERS, 'mallory']) }),
  step(3, 'damage', {
    id: someId,
    target: oneOf(['RoleBinding', 'NetworkPolicy', 'ResourceQuota']),
    role: someRole,
    deleted: fc.boolean(),
  }),
  step(1, 'kill', { id: someId, spec: someSpec, afterWrites: fc.nat(4) }),
);

/** What the steps so far have asked for, kept apart from Berth's own code. */
const model = {
  requests: new Map<
    string,
    { access: { user: string; role: string; until?: string }[]; application?: string; expiresAt?: string }
  >(),
  members: new Map(TEAMS.map((team) => [team, USERS])),
  lockedOut: new Set<string>(),
};
const namespaceOf = (id: string) => id.replace('/', '-');

/** Tampering may find nothing there, or meet one of Berth's writes. */
async function ifPossible(change: Promise<unknown>) {
  await change.catch((error) => expect(error.message).toMatch(/: (404|409|422) /));
}

const ACTIONS = {
  async edit({ id, spec }) {
    // Like a GitOps agent, it files a request again only once the old one has gone.
    if (!model.requests.has(id)) await berth.gone('Environment', id);
    await berth.file('Environment', id, spec);
    model.requests.set(id, spec);
  },
  async delete({ id, withoutFinalizer }) {
    if (!model.requests.delete(id)) return;
    if (withoutFinalizer) await berth.patch('Environment', id, { metadata: { finalizers: null } });
    await berth.remove('Environment', id);
  },
  async list({ team, members }) {
    await berth.file('Team', team, { members: members.map((name) => ({ user: name })) });
    model.members.set(team, members);
  },
  async toggleLockout({ who }) {
    if (model.lockedOut.delete(who)) return void (await berth.remove('Lockout', who));
    model.lockedOut.add(who);
    await berth.file('Lockout', who, { subject: { user: who } });
  },
  intrude: ({ id, role, who }) =>
    ifPossible(
      berth.patch('RoleBinding', `${namespaceOf(id)}/berth:${role}`, [
        { op: 'add', path: '/subjects/-', value: user(who) },
      ]),
    ),
  damage({ id, target, role, deleted }) {
    const name = { RoleBinding: `berth:${role}`, NetworkPolicy: 'berth-baseline', ResourceQuota: 'berth' }[target];
    const object = `${namespaceOf(id)}/${name}`;
    const unmarked = { metadata: { labels: null, annotations: null } };
    return ifPossible(deleted ? berth.remove(target, object) : berth.patch(target, object, unmarked));
  },
  /** The controller dies in the middle of an edit, with one write taken but unanswered, unless it needs fewer. */
  async kill({ id, spec, afterWrites }) {
    if (!model.requests.has(id)) await berth.gone('Environment', id);
    const last = berth.proxy.holdReply({ write: true }, { skip: afterWrites, times: 1 });
    await ACTIONS.edit({ id, spec });
    await Promise.race([last.reached, sleep(500)]);
    await berth.killControllers();
    last.release();
    await berth.restart();
  },
};

/** The rank of the highest role that a user should hold there, or -1. */
function wantedRank(id: string, who: string) {
  const spec = model.requests.get(id);
  const listed = model.members.get(id.split('/')[0]).includes(who) && !model.lockedOut.has(who);
  const grants = listed ? (spec?.access ?? []).filter((grant) => grant.user === who && !grant.until) : [];
  // An expiry that is refused does nothing.
  const expired = spec?.expiresAt && !spec.application;
  return expired ? -1 : Math.max(-1, ...grants.map(({ role }) => ROLES.indexOf(role)));
}

async function liveRank(id: string, who: string) {
  const answers = await Promise.all(
    Object.values(ROLE_PROBES).map((probe) => berth.can({ user: who }, namespaceOf(id), probe)),
  );
  return answers.lastIndexOf(true);
}

/** A request that cannot be rendered is granted nothing new, so it may hold less than it asks for, and never more. */
async function accessFaults() {
  const faults = IDS.flatMap((id) =>
    [...USERS, 'mallory'].map(async (who) => {
      const [live, wanted] = [await liveRank(id, who), wantedRank(id, who)];
      const right = model.requests.get(id)?.application ? live <= wanted : live === wanted;
      return right ? [] : [`${who} in ${id} is ${ROLES[live]}, not ${ROLES[wanted]}`];
    }),
  );
  return (await Promise.all(faults)).flat();
}

async function expectSettledAsWanted(data: object[]) {
  await eventually(async () => {
    const requests = await berth.list('Environment');
    expect(requests.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`).sort()).toEqual(
      [...model.requests.keys()].sort(),
    );
    for (const { metadata, status } of requests) {
      expect(status.observedGeneration).toBe(metadata.generation);
      expect(status.conditions[0].reason).toMatch(/^(Reconciled|Expired|PolicyDenied|CompositionFailed)$/);
    }
  });
  await berth.settled();
  await eventually(async () => expect(await accessFaults()).toEqual([]), { timeout: 10_000 });
  expect(await Promise.all(IDS.map((id) => berth.get('ConfigMap', `${namespaceOf(id)}/data`)))).toEqual(data);
  for (const id of IDS) {
    for (const kind of ['NetworkPolicy', 'ResourceQuota']) {
      expect(await berth.list(kind, namespaceOf(id)), `${kind} of ${id}`).toMatchObject([
        { metadata: { labels: { 'berth.dev/team': id.split('/')[0] } } },
      ]);
    }
  }
}

test(`random edits, deletions, tampering, lockouts and kills settle with access as wanted, all data kept and no more writes (seed ${SEED})`, async () => {
  for (const team of TEAMS) {
    await ACTIONS.list({ team, members: USERS });
    await berth.ready('Team', team);
  }
  const data = await Promise.all(
    IDS.map(async (id) => {
      await ACTIONS.edit({ id, spec: { access: USERS.map((who, index) => as(ROLES[index % 3], { user: who })) } });
      await berth.ready('Environment', id);
      return berth.apply({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'data', namespace: namespaceOf(id) },
      });
    }),
  );
  const steps = fc.sample(someStep, { seed: SEED, numRuns: ROUNDS * STEPS, unbiased: true });
  expect(new Set(steps.map(({ type }) => type))).toEqual(new Set(Object.keys(ACTIONS)));

  for (let round = 0; round < ROUNDS; round++) {
    for (const next of steps.slice(round * STEPS, (round + 1) * STEPS)) {
      await ACTIONS[next.type](next);
      await sleep(next.pause);
    }
    await expectSettledAsWanted(data);
    expect(await berth.writesDuring(() => berth.restart()), `after round ${round + 1}`).toEqual([]);
  }
  expect(berth.logs()).not.toContain('pass failed');
});
