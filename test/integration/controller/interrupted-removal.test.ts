import { afterEach, describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, BOB, environmentIn, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import type { Seen } from '../../support/proxy.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });
const WRITE = 'create deployments.apps';
const bindingWrite = (namespace: string) => ({ write: true, path: `/${namespace}/rolebindings/` });

afterEach(() => {
  berth.proxy.clearRules();
});

/**
 * Lets the server take only the first `count` writes about one team. To that team, the controller has then died, so a
 * single kill can stand for a crash at every point. `reached` resolves once a later write has been kept back.
 */
function dieAfter(team: string, count: number) {
  const about = new RegExp(`\\b${team}\\b`);
  const concerns = ({ write, path, body }: Seen) => write && about.test(path + body);
  return berth.proxy.intercept(concerns, () => new Promise(() => {}), { skip: count });
}

/** Kills the controller, runs `meanwhile`, and starts another on a network that works. */
async function crash(meanwhile: () => unknown = () => {}) {
  await berth.killControllers();
  berth.proxy.clearRules();
  await meanwhile();
  await berth.restart();
}

/** How many writes `action` takes when nothing disturbs it. */
async function countWrites(action: () => Promise<unknown>) {
  await berth.settled();
  const { length } = await berth.writesDuring(action);
  expect(length).toBeGreaterThan(2);
  return Array.from({ length }, (_, count) => count);
}

describe('a controller that is killed after any one of its writes', () => {
  test('while it provisions leaves no grant once the request is deleted', async () => {
    const spec = { access: [as('developer', ALICE), as('viewer', BOB)] };
    const sample = await berth.team();
    const counts = await countWrites(async () => {
      await berth.file('Environment', `${sample}/dev`, spec);
      await berth.ready('Environment', `${sample}/dev`);
    });
    const teams = await Promise.all(counts.map(() => berth.team()));
    await Promise.all(
      teams.map(async (team, count) => {
        const { reached } = dieAfter(team, count);
        await berth.file('Environment', `${team}/dev`, spec);
        await reached;
      }),
    );
    await eventually(() => berth.can(ALICE, `${teams.at(-1)}-dev`));
    await crash(() => Promise.all(teams.map((team) => berth.remove('Environment', `${team}/dev`))));

    for (const team of teams) {
      await berth.gone('Environment', `${team}/dev`);
      expect(await berth.list('RoleBinding', `${team}-dev`)).toEqual([]);
      for (const who of [ALICE, BOB]) expect(await berth.can(who, `${team}-dev`)).toBe(false);
    }
  });

  /** Interrupts `action` after each number of writes, on an environment of its own for each. */
  async function interrupt(
    action: (env) => Promise<unknown>,
    done: (env) => Promise<unknown>,
    whileDown = async (_env) => {},
  ) {
    const spec = { access: [as('developer', ALICE), as('developer', BOB)] };
    const sample = await environmentIn(berth, spec);
    const counts = await countWrites(() => action(sample).then(() => done(sample)));
    const envs = await Promise.all(counts.map(() => environmentIn(berth, spec)));
    await Promise.all(envs.map((env, count) => Promise.all([dieAfter(env.team, count).reached, action(env)])));
    await crash(() => Promise.all(envs.map(whileDown)));
    await Promise.all(envs.map(done));
    await berth.settled();
    return envs;
  }

  test('while it lowers a role never leaves both roles bound, and one Revocation is written', async () => {
    const envs = await interrupt(
      (env) => env.file({ access: [as('viewer', ALICE), as('developer', BOB)] }),
      (env) => env.ready(),
      async ({ namespace }) => {
        if (await berth.get('RoleBinding', `${namespace}/berth:viewer`)) await berth.denied(ALICE, namespace, WRITE);
      },
    );
    for (const env of envs) {
      expect(await berth.revocations(env.namespace)).toMatchObject([{ subject: ALICE, cause: 'RoleLowered' }]);
      expect([await berth.can(ALICE, env.namespace), await berth.can(ALICE, env.namespace, WRITE)]).toEqual([
        true,
        false,
      ]);
      expect(await env.repairs()).toEqual([]);
    }
  });

  test('while it tears down writes one Revocation for each grant, and retains the namespace', async () => {
    const envs = await interrupt(
      (env) => berth.remove('Environment', env.id),
      (env) => berth.gone('Environment', env.id),
    );
    for (const { namespace, evidence } of envs) {
      await evidence({ subject: ALICE }, { subject: BOB });
      expect([await berth.can(ALICE, namespace), await berth.can(BOB, namespace)]).toEqual([false, false]);
      expect(await recordOf(berth, namespace)).toMatchObject({ state: 'retained' });
    }
  });
});

describe('a write that is late or lost', () => {
  test.for([
    ['makes the binding', []],
    ['adds to the binding', [as('developer', BOB)]],
  ])('and %s does not bring a removed subject back', async ([, access]) => {
    const env = await environmentIn(berth, { access });
    const held = berth.proxy.hold(bindingWrite(env.namespace), { times: 1 });
    await env.file({ access: [...access, as('developer', ALICE)] });
    const late = await held.reached;
    await env.file({ access });
    await env.ready();
    held.release();
    await eventually(() => late.status !== undefined);
    await berth.settled();
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
    await env.ready();
  });

  test('and was made from an older version of the binding is refused by the server', async () => {
    const env = await environmentIn(berth, { access: [as('developer', ALICE)] });
    const held = berth.proxy.hold(bindingWrite(env.namespace), { times: 1 });
    await env.file({ access: [as('developer', ALICE), as('developer', BOB)] });
    const late = await held.reached;
    await env.file({ access: [as('developer', BOB)] });
    await env.evidence({ subject: ALICE });
    held.release();
    await eventually(() => late.status !== undefined);
    expect([late.status, await berth.can(ALICE, env.namespace)]).toEqual([409, false]);
  });

  test('gives one Revocation when the replies to the removal and to the evidence are both lost', async () => {
    const env = await environmentIn(berth, { access: [as('developer', ALICE)] });
    const lost = [bindingWrite(env.namespace), { method: 'POST', path: '/revocations' }].map((matcher) =>
      berth.proxy.dropReply(matcher, { times: 1 }),
    );
    await env.file({});
    await Promise.all(lost.map(({ reached }) => reached));
    await env.ready();
    expect(await berth.revocations(env.namespace)).toMatchObject([{ subject: ALICE, outcome: 'Verified' }]);
  });
});

test('a removal that the server refuses keeps the request from being Ready, across a restart, and then goes unaided', async () => {
  const env = await environmentIn(berth, { access: [as('developer', ALICE), as('viewer', BOB)] });
  const refusal = berth.proxy.answer(
    { write: true, path: new RegExp(`/${env.namespace}/rolebindings/berth%3Adeveloper$`) },
    { status: 403 },
  );
  await env.file({ access: [as('viewer', ALICE)] });
  await env.evidence({ subject: BOB });
  await env.reason('Forbidden', 'still bound');
  await berth.killControllers();
  const { length } = refusal.hits;
  await berth.restart();
  await eventually(() => refusal.hits.length > length);
  const { status } = await env.reason('Forbidden');
  expect(status.access).toMatchObject([
    { ...ALICE, role: 'viewer', state: 'Pending' },
    { ...ALICE, role: 'developer', state: 'Removing' },
  ]);
  expect(await berth.can(ALICE, env.namespace, WRITE)).toBe(true);

  refusal.remove();
  await env.ready();
  expect(await berth.can(ALICE, env.namespace, WRITE)).toBe(false);
  expect(await berth.revocations(env.namespace)).toMatchObject([
    { subject: BOB },
    { subject: ALICE, cause: 'RoleLowered' },
  ]);
  expect(await berth.list('RoleBinding', env.namespace)).toHaveLength(1);
});

test('a subject that is granted again before its removal is checked gets a Revocation that says so', async () => {
  const spec = { access: [as('viewer', ALICE), as('viewer', BOB)] };
  const env = await environmentIn(berth, spec);
  const failure = berth.proxy.answer({ path: '/subjectaccessreviews' }, { status: 500 });
  await env.file({ access: [as('viewer', BOB)] });
  await berth.denied(ALICE, env.namespace);
  await env.file(spec);
  await berth.allowed(ALICE, env.namespace);
  failure.remove();
  const [revocation] = await env.evidence({ subject: ALICE, outcome: 'Regranted', regrantedAt: expect.any(String) });
  expect(revocation.residual).toBeUndefined();
});

test('a removal that can be noted nowhere still gets its Revocation', async () => {
  const env = await environmentIn(berth, { access: [as('viewer', ALICE), as('viewer', BOB)] });
  const noting = ({ write, path, body }: Seen) =>
    write && path.includes(`/${env.namespace}/`) && body.includes('removedAt');
  berth.proxy.answer(noting, { status: 422 });
  const failure = berth.proxy.answer({ write: true, path: '/revocations' }, { status: 500 });
  await env.file({ access: [as('viewer', BOB)] });
  await berth.denied(ALICE, env.namespace);
  await env.reason('Retrying', '500');
  failure.remove();
  await env.evidence({ subject: ALICE, outcome: 'Verified' });
});

describe('a stale cache', () => {
  test.for([
    ['Lockout', (_env) => berth.file('Lockout', 'ivan', { subject: { user: 'ivan' } })],
    ['Team', (env) => berth.file('Team', env.team, {})],
    ['Environment', (env) => env.file({})],
  ])('of a %s does not bring back what another replica has removed', async ([kind, withdraw]) => {
    const who = { user: kind === 'Lockout' ? 'ivan' : 'judy' };
    const env = await environmentIn(berth, { access: [as('developer', who)] });
    berth.proxy.muteWatches({ path: `/${kind.toLowerCase()}s` });
    await withdraw(env);
    const writes = await berth.writesDuring(async () => {
      await berth.remove('RoleBinding', `${env.namespace}/berth:developer`);
      await eventually(async () => (await env.status()).access?.[0].state !== 'Granted');
    });
    expect(writes.filter((write) => write.includes('/rolebindings/berth%3Adeveloper'))).toEqual([]);
    expect(await berth.can(who, env.namespace)).toBe(false);
  });

  test('does not hide a binding from a teardown', async () => {
    const env = await environmentIn(berth);
    berth.proxy.muteWatches({ path: '/rolebindings' });
    const { reached, release } = berth.proxy.holdReply(bindingWrite(env.namespace), { times: 1 });
    await env.file({ access: [as('developer', ALICE)] });
    await reached;
    await berth.allowed(ALICE, env.namespace);
    await env.delete();
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
    release();
  });
});

test('what ended while no controller ran is removed when one starts', async () => {
  const spec = { access: [as('developer', ALICE)] };
  const [vanished, unmarked, teamless] = await Promise.all(
    [1, 2, 3].map(() => environmentIn(berth, { ...spec, deletionPolicy: 'Delete' })),
  );
  const intact = await vanished.data();
  await crash(async () => {
    await berth.patch('Environment', vanished.id, { metadata: { finalizers: null } });
    await vanished.delete();
    const stripped = { metadata: { labels: null, annotations: null } };
    await berth.patch('Namespace', unmarked.namespace, stripped);
    await berth.patch('RoleBinding', `${unmarked.namespace}/berth:developer`, stripped);
    await berth.remove('Environment', unmarked.id);
    await berth.remove('Team', teamless.team);
  });
  for (const env of [vanished, unmarked, teamless]) {
    await env.evidence({ subject: ALICE, outcome: 'Verified' });
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
  }
  await berth.gone('Environment', unmarked.id);
  await eventually(async () => (await recordOf(berth, vanished.namespace)).state === 'retained');
  await intact();
});

test('a request that is filed anew for another namespace loses its access to the old one, which is retained', async () => {
  const spec = { access: [as('developer', ALICE)] };
  const env = await environmentIn(berth, spec);
  await crash(async () => {
    await berth.patch('Environment', env.id, { metadata: { finalizers: null } });
    await env.delete();
    await env.file({ ...spec, namespace: 'default' });
  });
  await env.evidence({ subject: ALICE, cause: 'NamespaceLost' });
  expect([await berth.can(ALICE, env.namespace), await berth.can(ALICE, 'default')]).toEqual([false, false]);
  await eventually(async () => (await recordOf(berth, env.namespace)).state === 'retained');
});

test('a role that the platform drops is unbound, though Berth may no longer bind it, and that is on record', async () => {
  const env = await environmentIn(berth, { access: [as('deployer', ALICE), as('viewer', BOB)] });
  await crash(() => berth.install('test/platforms/viewers-only.ts'));
  await env.evidence({ subject: ALICE, role: 'deployer', cause: 'RemovedFromPlatform', outcome: 'Verified' });
  expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([false, true]);
  await eventually(async () => expect(await berth.list('RoleBinding', env.namespace)).toHaveLength(1));
});
