import { describe, expect, test } from 'vitest';
import { LOCKOUTS } from '../../../apis/lockout.ts';
import { POLICY_EXCEPTIONS } from '../../../apis/policy-exception.ts';
import { NAMESPACES, NETWORK_POLICIES, QUOTAS } from '../../../apis/resources.ts';
import { TEAMS } from '../../../apis/team.ts';
import { definePlatform, defineRule } from '../../../index.ts';
import accessPlatform from '../../platforms/access.ts';
import { inHours, Scenario } from '../../support/scenario.ts';

const ENVIRONMENTS = { apiVersion: 'berth.dev/v1alpha1', kind: 'Environment' };
const [ann, bob] = ['ann', 'bob'].map((user) => ({ user, role: 'viewer' }));
const DELETE = { deletionPolicy: 'Delete', access: [ann] };
const PRODUCTION = { ...DELETE, tier: 'production' };
const BROKEN = { application: 'broken' };
const to = (...allowTo) => ({ network: { allowTo } });
const [DB, CACHE] = [{ namespace: 'db', ports: [5432, 5433] }, { namespace: 'cache' }];

const serving = (spec = {}) => new Scenario().file(spec).settle();
const unreadable = (kind, cause) => ({ unreadable: (type) => (type.kind === kind ? { cause } : undefined) });

describe('a new request', () => {
  test('is recorded, then guarded, and only then is anyone let in', () => {
    const { lines, actions } = new Scenario().file({ access: [ann] }).changes();
    expect(lines).toEqual([
      'record shop-dev',
      'apply berth',
      'apply berth',
      'apply berth-baseline',
      'grant berth:viewer',
    ]);
    expect(actions.at(-1).needs).toEqual(expect.arrayContaining(['record', 'guardrails']));
    expect(actions.filter(({ reason }) => !reason)).toEqual([]);
  });

  test('needs nothing more once it is served', () => {
    expect(serving({ access: [ann], ...to(DB) }).changes()).toMatchObject({ actions: [], problems: [], wakes: [] });
  });

  test.for([
    ['a rule denies it', { tier: 'preview' }, 'PolicyDenied'],
    ['its render fails', BROKEN, 'CompositionFailed'],
    ['it has already expired', { expiresAt: inHours(-1) }, undefined],
  ])('gets nothing if %s', ([, spec, reason]) => {
    const { actions, reasons } = new Scenario().file({ access: [ann], ...spec }).changes();
    expect([actions, reasons[0]]).toEqual([[], reason]);
  });

  test('waits for budget, and gets it when another shrinks', () => {
    const scenario = new Scenario()
      .team({ budget: { cpu: 9 } })
      .file({ size: 'medium' }, 'big')
      .settle()
      .file();
    expect(scenario.changes()).toMatchObject({ actions: [], reasons: ['PolicyDenied'], waitsFor: ['budget shop'] });
    expect(scenario.file({}, 'big').settle().record()).toMatchObject({ state: 'active' });
  });
});

describe('a namespace that is there already', () => {
  const existing = (metadata = {}) => {
    const scenario = new Scenario().file({ access: [ann] });
    scenario.fleet.put({ ...NAMESPACES, metadata: { name: 'shop-dev', uid: 'theirs', ...metadata } });
    return scenario;
  };
  const offered = { annotations: { 'berth.dev/adopt': 'shop/dev' } };

  test.for([
    ['nobody has offered it', {}],
    ['it is offered to another request', { annotations: { 'berth.dev/adopt': 'shop/other' } }],
    ['it has an owner', { ...offered, ownerReferences: [{ kind: 'Tenant', name: 'old' }] }],
  ])('is not touched if %s', ([, metadata]) => {
    expect(existing(metadata).changes()).toMatchObject({ actions: [], reasons: ['NamespaceTaken'] });
  });

  test.for(['restricted', 'privileged'])(
    "is adopted when offered, at the stricter of %s and the platform's level",
    (level) => {
      const ENFORCE = 'pod-security.kubernetes.io/enforce';
      const [record] = existing({ ...offered, labels: { [ENFORCE]: level } }).changes().actions;
      expect(record).toMatchObject({
        reason: 'it is adopted',
        object: { metadata: { labels: { [ENFORCE]: level === 'restricted' ? level : 'baseline' } } },
      });
    },
  );

  test('and then vanishes is not made again unasked', () => {
    expect(serving().remove(NAMESPACES, 'shop-dev').changes()).toMatchObject({
      actions: [],
      reasons: ['NamespaceLost'],
    });
  });
});

describe('access', () => {
  test('is removed first, with no precondition', () => {
    const [first] = serving({ access: [ann] })
      .file({ size: 'medium', access: [bob] })
      .changes().actions;
    expect(first).toMatchObject({
      type: 'revoke',
      removed: [{ subject: { user: 'ann' }, cause: 'RemovedFromRequest' }],
    });
    expect([first.needs, first.confirm]).toEqual([undefined, undefined]);
  });

  test.for([
    ['Lockout', (scenario) => scenario.lockout('ann')],
    ['GrantExpired', (scenario) => scenario.wait(3)],
    ['PolicyDenied', (scenario) => scenario.team({ members: [] })],
    ['TeamDeleted', (scenario) => scenario.remove(TEAMS, 'shop')],
    ['RequestDeleted', (scenario) => scenario.delete()],
    ['RequestDeleted', (scenario) => scenario.remove(ENVIRONMENTS, 'dev', 'shop')],
    ['RemovedFromRequest', (scenario) => scenario.file(BROKEN)],
  ])('ends with the cause %s', ([cause, change]) => {
    const scenario = change(serving({ access: [{ ...ann, until: inHours(2) }] }));
    expect(scenario.changes().actions[0].removed).toMatchObject([{ cause }]);
    expect(scenario.settle().bound()).toEqual([]);
  });

  test('that ends by itself sets a timer', () => {
    expect(serving({ access: [{ ...ann, until: inHours(2) }] }).changes().wakes).toContainEqual({
      at: Date.parse(inHours(2)),
      closes: true,
    });
  });

  test('is neither added nor extended by an edit that is refused', () => {
    const scenario = serving({ access: [{ ...ann, until: inHours(2) }] }).file({ ...BROKEN, access: [ann, bob] });
    expect(scenario.settle().bound()).toEqual(['ann viewer']);
    expect(scenario.wait(3).settle().bound()).toEqual([]);
  });

  test.for([TEAMS, POLICY_EXCEPTIONS, LOCKOUTS])(
    'is not added while $kind cannot be read, and what was removed still goes',
    ({ kind }) => {
      const { lines } = serving({ access: [ann] })
        .file({ access: [bob] })
        .changes(undefined, unreadable(kind, 'failed'));
      expect(lines).toEqual(['revoke berth:viewer', 'verify']);
    },
  );

  test("of a Team's owners follows the Team, whose namespace stays", () => {
    const scenario = new Scenario().team({ owners: [{ user: 'lead' }] }).settle();
    expect(scenario.bound('shop')).toEqual(['lead owner']);
    expect(scenario.remove(TEAMS, 'shop').changes('Team/shop/shop').lines).toEqual(['revoke berth:owner', 'verify']);
  });
});

describe('guardrails', () => {
  test('that the render has dropped are pruned, after a fresh read of the request', () => {
    const prune = serving(to(DB)).file().changes().actions.at(-1);
    expect(prune).toMatchObject({
      type: 'delete',
      live: { metadata: { name: 'berth-peers' } },
      confirm: [{ ref: { name: 'dev' } }],
    });
  });

  test.for([
    ['served', (scenario) => scenario],
    ['refused', (scenario) => scenario.file({ ...BROKEN, size: 'large' })],
    ['retained', (scenario) => scenario.delete()],
  ])('are put back as last accepted while the request is %s', ([, change]) => {
    const { actions } = change(serving()).settle().remove(QUOTAS, 'berth', 'shop-dev').changes();
    expect(actions).toMatchObject([{ type: 'apply', child: { object: { spec: { hard: { 'requests.cpu': '2' } } } } }]);
  });
});

describe('a network path', () => {
  test.for([
    ['refused', (scenario) => scenario.file(BROKEN)],
    ['deleted', (scenario) => scenario.delete()],
  ])('whose policy a failed call left behind closes while the request is %s', ([, change]) => {
    const scenario = serving(to(CACHE));
    const policy = scenario.fleet.get(NETWORK_POLICIES, { namespace: 'shop-dev', name: 'berth-peers' });
    scenario.file().settle().fleet.put(policy);
    expect(change(scenario).settle().paths()).toEqual([]);
  });

  test('that is dropped waits for no other policy, as long as the stored ones isolate every pod', () => {
    const scenario = serving(to(CACHE)).file();
    expect(scenario.changes().actions.at(-1)).toMatchObject({ type: 'delete', needs: [] });
    scenario.remove(NETWORK_POLICIES, 'berth-baseline', 'shop-dev');
    expect(scenario.changes().actions.at(-1)).toMatchObject({
      type: 'delete',
      needs: [expect.stringContaining('berth-baseline')],
    });
  });

  test.for([
    ['a peer is dropped', [DB], ['to db 5432', 'to db 5433']],
    ['a port is dropped and a peer added', [{ ...DB, ports: [5433] }, { namespace: 'mail' }], ['to db 5433']],
    ['all ports become one', [{ ...CACHE, ports: [80] }], ['to cache 80']],
    ['some ports become all', [{ namespace: 'db' }], ['to db 5432', 'to db 5433']],
    ['the list is emptied', [], []],
    ['the list itself has a typo', [{ cidr: '10.0.0.1/8' }], ['to cache all', 'to db 5432', 'to db 5433']],
  ])('of a refused request stays only if it was open and is still asked for, when %s', ([, peers, open]) => {
    expect(
      serving(to(DB, CACHE))
        .file({ tier: 'preview', ...to(...peers) })
        .settle()
        .paths(),
    ).toEqual(open);
  });

  test.for([
    ['lives', (scenario) => scenario],
    ['was deleted', (scenario) => scenario.delete().settle()],
  ])('closes when its exception lapses, while its request %s', ([, change]) => {
    const scenario = change(
      new Scenario()
        .waive('production-network')
        .file({ tier: 'production', ...to(CACHE, { cidr: '0.0.0.0/0' }) })
        .settle(),
    );
    expect(scenario.changes().wakes).toContainEqual({ at: Date.parse(inHours(24)), closes: true });
    expect(scenario.paths()).toEqual(['to 0.0.0.0/0 all', 'to cache all']);
    expect(scenario.wait(25).settle().remove(NETWORK_POLICIES, 'berth-peers', 'shop-dev').settle().paths()).toEqual([
      'to cache all',
    ]);
  });
});

describe("a platform's own rule", () => {
  const withRule = (request) =>
    new Scenario(
      definePlatform({ extends: accessPlatform, rules: [defineRule({ name: 'own', description: '', request })] }),
    );
  const NO = { message: 'No.', remedy: 'None.' };

  test('that reads spec.network closes the entries that it names, in an expired request too', () => {
    const scenario = withRule(({ request }) =>
      request.spec.network?.allowTo.flatMap(({ namespace }, index) =>
        namespace === 'db' ? [] : { ...NO, path: `spec.network.allowTo[${index}]` },
      ),
    );
    scenario
      .waive('own')
      .file({ expiresAfter: '1h', ...to(CACHE, DB, { namespace: 'mail' }) })
      .settle()
      .wait(2)
      .settle();
    expect(scenario.paths()).toHaveLength(4);
    expect(scenario.wait(24).settle().paths()).toEqual(['to db 5432', 'to db 5433']);
  });

  test('that allows a path by a field of the request cuts nothing once the request has gone', () => {
    const scenario = withRule(({ request, objects }) =>
      JSON.stringify(objects).includes('cache') && !request.spec.application ? NO : undefined,
    );
    expect(
      scenario
        .file({ application: 'shop', ...to(CACHE) })
        .settle()
        .delete()
        .settle()
        .paths(),
    ).toEqual(['to cache all']);
  });

  test('with one objection to both an expiry and Delete keeps the data once its exception has lapsed', () => {
    const scenario = withRule(({ request: { spec } }) =>
      spec.deletionPolicy === 'Delete' || spec.expiresAt ? NO : undefined,
    );
    scenario
      .waive('own')
      .file({ ...DELETE, expiresAt: inHours(100) })
      .settle()
      .wait(25);
    expect(scenario.delete().settle().record().state).toBe('retained');
  });
});

describe('the data of a request that ends', () => {
  const fateOf = (scenario) => scenario.settle().record()?.state ?? 'destroyed';
  const excepted = () => new Scenario().waive('production-retention');

  test.for([
    ['by default', 'retained', () => serving().delete()],
    ['with Delete', 'destroyed', () => serving(DELETE).delete()],
    ['by expiring, with Delete', 'destroyed', () => serving({ ...DELETE, expiresAfter: '1h' }).wait(2)],
    [
      'after an edit that was refused for something else',
      'destroyed',
      () =>
        serving(DELETE)
          .file({ ...DELETE, ...BROKEN })
          .settle()
          .delete(),
    ],
    ['in production, under an exception', 'destroyed', () => excepted().file(PRODUCTION).settle().delete()],
    ['in production, once that has lapsed', 'retained', () => excepted().file(PRODUCTION).settle().wait(25).delete()],
    [
      'by expiring after that has lapsed',
      'retained',
      () =>
        excepted()
          .file({ ...PRODUCTION, expiresAfter: '30h' })
          .settle()
          .wait(31),
    ],
    ['after a refused edit to production', 'retained', () => serving(DELETE).file(PRODUCTION).settle().delete()],
    [
      'after a refused edit out of production',
      'retained',
      () => excepted().file(PRODUCTION).settle().wait(25).file(DELETE).delete(),
    ],
    [
      'with a Delete that was never accepted',
      'retained',
      () =>
        serving()
          .file({ ...DELETE, ...BROKEN })
          .settle()
          .delete(),
    ],
    ['with a Retain that was never accepted', 'retained', () => serving(DELETE).file(BROKEN).settle().delete()],
    ['without its finalizer', 'retained', () => serving(DELETE).remove(ENVIRONMENTS, 'dev', 'shop')],
    ['after its Team', 'retained', () => serving(DELETE).remove(TEAMS, 'shop').delete()],
    [
      'by an old expiry whose extension is refused',
      'retained',
      () =>
        serving({ ...DELETE, expiresAfter: '1h' })
          .file({ ...DELETE, ...BROKEN })
          .wait(2),
    ],
  ])('%s is %s', ([, fate, arrange]) => expect(fateOf(arrange())).toBe(fate));

  test('is retained if a rule fails, and the Event says so', () => {
    let failing = false;
    const request = () => {
      if (failing) throw new Error('It broke');
    };
    const platform = definePlatform({
      extends: accessPlatform,
      rules: [defineRule({ name: 'brittle', description: '', request })],
    });
    const scenario = new Scenario(platform).file(DELETE).settle().delete();
    failing = true;
    expect(scenario.changes().actions.flatMap(({ notice }) => notice ?? [])).toEqual([
      { reason: 'Retained', message: expect.stringContaining('The rule brittle failed') },
    ]);
    expect(fateOf(scenario)).toBe('retained');
  });

  test('goes only after access has, and after all that the decision rests on is read again', () => {
    const { lines, actions } = excepted().file(PRODUCTION).settle().delete().changes();
    expect(lines).toEqual(['revoke berth:viewer', 'verify', 'delete shop-dev', 'finalize dev']);
    expect(actions[2].needs).toEqual(expect.arrayContaining(['revoke', 'verify']));
    expect(actions[2].confirm.map(({ of, type }) => type?.kind ?? of).sort()).toEqual([
      'CustomResourceDefinition',
      'Environment',
      'Namespace',
      'PolicyException',
      'Team',
      'bindings',
      'policies',
    ]);
  });

  test('waits while the exceptions cannot be read, and access does not', () => {
    const { lines, unmet } = serving(DELETE).delete().changes(undefined, unreadable(POLICY_EXCEPTIONS.kind, 'failed'));
    expect([lines[0], lines.includes('delete shop-dev'), unmet.has('retire')]).toEqual([
      'revoke berth:viewer',
      false,
      true,
    ]);
  });

  test('that was retained is picked up by the same request, and cannot be given a lower tier', () => {
    const scenario = serving({ tier: 'production' }).delete().settle();
    expect(scenario.file({ access: [ann] }).changes()).toMatchObject({ actions: [], reasons: ['PolicyDenied'] });
    expect(
      scenario
        .file({ tier: 'production', access: [ann] })
        .settle()
        .bound(),
    ).toEqual(['ann viewer']);
  });
});

describe('a dependent request', () => {
  const PASS = 'Pass/shop/audit';
  const hosting = (spec) =>
    serving(spec)
      .file({ environment: 'dev', access: [bob] }, 'audit', 'Pass')
      .settle();

  test('waits for its host', () => {
    const scenario = new Scenario().file(BROKEN).file({ environment: 'dev' }, 'audit', 'Pass');
    expect(scenario.changes(PASS)).toMatchObject({ actions: [], reasons: ['WaitingForHost'] });
  });

  test("lets nobody new in while its host's guardrails are not in place", () => {
    const scenario = hosting().remove(NETWORK_POLICIES, 'berth-baseline', 'shop-dev');
    const { reasons, unmet } = scenario.file({ environment: 'dev', access: [ann] }, 'audit', 'Pass').changes(PASS);
    expect([reasons, unmet.has('guardrails')]).toEqual([['WaitingForHost'], true]);
  });

  test("is torn down before its host's namespace goes", () => {
    const scenario = hosting(DELETE).delete();
    expect(scenario.changes()).toMatchObject({ dependents: [PASS], reasons: ['Deleting'] });
    expect(scenario.changes().lines).not.toContain('delete shop-dev');
    expect(scenario.changes(PASS).actions[0].removed).toMatchObject([{ cause: 'HostEnded' }]);
    expect(scenario.settle().record()).toBeUndefined();
  });

  test('loses its access when its host expires, and gets it back when that is revived', () => {
    const scenario = hosting({ expiresAfter: '1h' });
    expect(scenario.wait(2).settle().bound()).toEqual([]);
    expect(scenario.file({ expiresAfter: '5h' }).settle().bound()).toEqual(['bob viewer']);
  });
});
