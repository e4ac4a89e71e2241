import { describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, environmentIn, FAR, inSeconds, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });

const PAST = '2020-01-01T00:00:00Z';
const DISPOSABLE = { deletionPolicy: 'Delete', access: [as('viewer', ALICE)] };
const PRODUCTION = { ...DISPOSABLE, tier: 'production' };
const disposableProduction = (spec = {}) =>
  environmentIn(berth, { ...PRODUCTION, ...spec }, {}, ['production-retention']);

async function expectRetained(env, intact, why) {
  await eventually(async () => expect((await recordOf(berth, env.namespace)).state).toBe('retained'));
  await intact();
  await berth.denied(ALICE, env.namespace);
  await eventually(async () => expect(await env.events('Retained')).toEqual([expect.stringContaining(why)]));
}

describe.concurrent('data that a request asks to have deleted', () => {
  test('goes while the exception that allows that stands', async () => {
    const env = await disposableProduction();
    await env.delete();
    expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
  });

  test.for([
    ['lapsed', (env) => env.waive('production-retention', PAST)],
    ['been deleted', (env) => berth.remove('PolicyException', `${env.team}-production-retention`)],
  ])('is retained once that exception has %s, and an Event says why', async ([, withdraw]) => {
    const env = await disposableProduction();
    const intact = await env.data();
    await withdraw(env);
    await env.delete();
    await expectRetained(env, intact, 'production-retention');
  });

  test('is retained after an edit to production, though that edit was refused', async () => {
    const env = await environmentIn(berth, DISPOSABLE);
    const intact = await env.data();
    await env.file(PRODUCTION);
    await env.reason('PolicyDenied', 'production-retention');
    await env.delete();
    await expectRetained(env, intact, 'production-retention');
  });

  test('is retained if its Team has gone, since no rule can be asked', async () => {
    const env = await environmentIn(berth, DISPOSABLE);
    const intact = await env.data();
    await berth.remove('Team', env.team);
    await env.delete();
    await expectRetained(env, intact, 'There is no Team');
  });

  test.for([
    ['its size', { size: 'large' }, 'PolicyDenied'],
    ['a render that fails', { application: 'broken' }, 'CompositionFailed'],
  ])('still goes when the last edit was refused for %s', async ([, edit, reason]) => {
    const preview = { ...DISPOSABLE, tier: 'preview', expiresAfter: '2h' };
    const env = await environmentIn(berth, preview, { budget: { cpu: 2 } });
    await env.file({ ...preview, ...edit });
    await env.reason(reason);
    await env.delete();
    expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
  });
});

describe('while no controller runs', () => {
  test('an exception that lapses saves the data of a request that is deleted, and of one that expires', async () => {
    const deleted = await disposableProduction();
    const expiring = await disposableProduction();
    const intact = await Promise.all([deleted.data(), expiring.data()]);
    const expiresAt = inSeconds(5);
    await expiring.file({ ...PRODUCTION, expiresAt });
    await eventually(async () => (await recordOf(berth, expiring.namespace)).expiresAt !== undefined);
    await berth.killControllers();
    for (const env of [deleted, expiring]) await env.waive('production-retention', PAST);
    await berth.remove('Environment', deleted.id);
    await eventually(() => Date.now() > Date.parse(expiresAt));
    await berth.restart();
    await expectRetained(deleted, intact[0], 'production-retention');
    await expectRetained(expiring, intact[1], 'production-retention');
  });
});

test("an exception whose withdrawal the controller's cache has yet to see allows no deletion", async () => {
  const env = await disposableProduction();
  const intact = await env.data();
  const muted = berth.proxy.muteWatches({ path: /policyexceptions$/ });
  await berth.remove('PolicyException', `${env.team}-production-retention`);
  await env.delete();
  muted.remove();
  berth.proxy.cutWatches({ path: /policyexceptions$/ });
  await expectRetained(env, intact, 'production-retention');
});

const [DB, CACHE, MAIL] = [{ namespace: 'db', ports: [5432, 5433] }, { namespace: 'cache' }, { namespace: 'mail' }];
const network = (allowTo, allowFrom = []) => ({ network: { allowTo, allowFrom } });

describe.concurrent('the network of a request that is refused', () => {
  test.for([
    ['its tier', { tier: 'preview' }, 'PolicyDenied'],
    ['its size', { size: 'large' }, 'PolicyDenied'],
    ['a render that fails', { application: 'broken' }, 'CompositionFailed'],
  ])('for %s loses the peers and ports that it dropped, keeps the others and gains none', async ([, edit, reason]) => {
    const env = await environmentIn(berth, network([DB, CACHE], [CACHE]), { budget: { cpu: 2 } });
    await env.file({ ...edit, ...network([{ ...DB, ports: [5432, 80] }, MAIL], [{ ...CACHE, ports: [8080] }]) });
    await env.reason(reason);
    await env.paths('to db 5432', 'from cache 8080');

    await env.file({ ...edit, ...network([DB, CACHE], [CACHE]) });
    await env.reason(reason);
    await berth.remove('NetworkPolicy', `${env.namespace}/berth-peers`);
    await env.paths('to db 5432', 'from cache 8080');

    await env.file(network([DB]));
    await env.ready();
    await env.paths('to db 5432', 'to db 5433');
  });

  test('keeps the part of a block of addresses that it still asks for', async () => {
    const env = await environmentIn(berth, network([{ cidr: '10.1.0.0/16' }, { cidr: '10.2.3.0/24' }]));
    await env.file({ tier: 'preview', ...network([{ cidr: '10.1.2.0/24' }, { cidr: '10.2.0.0/16' }]) });
    await env.paths('to 10.1.2.0/24 all', 'to 10.2.3.0/24 all');
  });

  test('for a typo in one list keeps the old paths of that list and names them, while the other list closes', async () => {
    const env = await environmentIn(berth, network([{ cidr: '10.1.0.0/16', ports: [5432] }], [CACHE]));
    await env.file(network([{ cidr: '10.1.0.1/16', ports: [5432] }]));
    await env.reason('Refused', /allowTo is fixed, these paths stay open: to 10.1.0.0\/16 on 5432\/TCP/);
    await env.paths('to 10.1.0.0/16 5432');
  });

  test('closes when its Team has gone too', async () => {
    const env = await environmentIn(berth, network([DB, CACHE]));
    await berth.remove('Team', env.team);
    await env.reason('TeamNotFound');
    await env.file(network([CACHE]));
    await env.paths('to cache all');
  });
});

describe.concurrent('a path that an exception allowed', () => {
  const WIDE = { tier: 'production', ...network([{ cidr: '0.0.0.0/0' }, CACHE]) };
  const wideOpen = () => environmentIn(berth, WIDE, {}, ['production-network']);

  test('closes when that lapses, is not restored, and opens again with a new one', async () => {
    const env = await wideOpen();
    await env.paths('to 0.0.0.0/0 all', 'to cache all');
    await env.waive('production-network', inSeconds(2));
    await env.paths('to cache all');
    await env.reason('PolicyDenied', 'production-network');
    await eventually(async () =>
      expect(await env.events('NetworkClosed')).toEqual([expect.stringContaining('0.0.0.0/0')]),
    );
    await berth.remove('NetworkPolicy', `${env.namespace}/berth-peers`);
    await env.paths('to cache all');
    await env.waive('production-network');
    await env.paths('to 0.0.0.0/0 all', 'to cache all');
  });

  test('closes in a retained namespace too, where the lawful paths stay', async () => {
    const env = await wideOpen();
    await env.delete();
    await env.paths('to 0.0.0.0/0 all', 'to cache all');
    await env.waive('production-network', inSeconds(2));
    await env.paths('to cache all');
  });

  test('closes in an expired one', async () => {
    const env = await wideOpen();
    await env.waive('production-retention');
    await env.file({ ...WIDE, expiresAt: PAST });
    await env.reason('Expired');
    await berth.remove('PolicyException', `${env.team}-production-network`);
    await env.paths('to cache all');
  });
});

describe.concurrent('an exception', () => {
  const statusOf = async (name) => (await berth.ready('PolicyException', name)).status;

  test('that names a kind waives nothing for a request of another kind with that name, and says what it waives', async () => {
    const { team } = await environmentIn(berth, { tier: 'production' }, { members: [] });
    const access = [as('viewer', ALICE)];
    await berth.file('Environment', `${team}/x`, { access });
    await berth.file('Pass', `${team}/x`, { environment: 'dev', access });
    const spec = { rule: 'team-members', team, request: 'x', reason: 'A dependent', until: FAR };
    await berth.file('PolicyException', team, { ...spec, kind: 'Environment' });
    await berth.ready('Environment', `${team}/x`);
    await berth.reason('Pass', `${team}/x`, 'PolicyDenied', 'team-members');
    expect(await berth.can(ALICE, `${team}-dev`)).toBe(false);
    await eventually(async () =>
      expect(await statusOf(team)).toMatchObject({ waivesCount: 1, waives: [`Environment ${team}/x`] }),
    );

    await berth.file('PolicyException', team, spec);
    await eventually(async () =>
      expect(await statusOf(team)).toMatchObject({ waivesCount: 2, warnings: [expect.stringContaining('Set kind')] }),
    );
  });

  test.for([
    ['rule', { rule: 'team-member' }, 'team-members'],
    ['team', { team: 'nobody' }, 'There is no Team nobody'],
    ['request', { request: 'nothing' }, 'has no request named nothing'],
    ['kind', { kind: 'Enviroment' }, 'Environment'],
  ])('that names no known %s says so', async ([name, spec, warning]) => {
    const team = await berth.team();
    await berth.file('PolicyException', name, { rule: 'budget', team, reason: 'A typo', until: FAR, ...spec });
    expect(await statusOf(name)).toMatchObject({ waivesCount: 0, warnings: [expect.stringContaining(warning)] });
  });
});
