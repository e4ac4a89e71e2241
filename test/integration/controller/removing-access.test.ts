import { describe, expect, test } from 'vitest';
import {
  ACCESS_PLATFORM,
  ALICE,
  as,
  BOB,
  binding,
  clusterRole,
  environmentIn,
  group,
  inSeconds,
  user,
} from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });
const WRITE = 'create deployments.apps';
const REFUSED = { tier: 'preview' };

async function withAlice(spec = {}, teamSpec = {}) {
  const env = await environmentIn(berth, { access: [as('developer', ALICE)], ...spec }, teamSpec);
  await berth.allowed(ALICE, env.namespace, WRITE);
  return env;
}

const lockoutStatus = (name: string, expected: object) =>
  eventually(async () => {
    const { status } = await berth.ready('Lockout', name);
    expect(status).toMatchObject(expected);
    return status;
  });

describe.concurrent('a subject loses its access', () => {
  test.for([
    ['access is emptied', { access: [] }, 'Reconciled'],
    ['the access key is dropped', {}, 'Reconciled'],
    ['access is emptied in an edit that policy refuses', { access: [], ...REFUSED }, 'PolicyDenied'],
    ['the key is dropped in an edit that policy refuses', REFUSED, 'PolicyDenied'],
    ['the composition throws', { application: 'broken' }, 'CompositionFailed'],
    ['the composition refuses', { network: { allowTo: [{ cidr: '10.0.0.1/8' }] } }, 'Refused'],
  ])('when %s', async ([, edit, reason]) => {
    const env = await withAlice();
    await env.file(edit);
    await env.evidence({ subject: ALICE, role: 'developer', cause: 'RemovedFromRequest', outcome: 'Verified' });
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
    await env.reason(reason);
    await berth.gone('RoleBinding', `${env.namespace}/berth:developer`);
  });

  test('in a refused edit, which grants nobody else anything and leaves the others in', async () => {
    const carol = { user: 'carol' };
    const env = await withAlice({ access: [as('developer', ALICE), as('developer', carol)] });
    await env.file({ access: [as('developer', BOB), as('developer', carol)], ...REFUSED });
    await env.evidence({ subject: ALICE });
    const { status } = await env.reason('PolicyDenied');
    expect(status.access).toMatchObject([
      { ...BOB, state: 'Pending' },
      { ...carol, state: 'Granted' },
    ]);
    expect(await Promise.all([ALICE, BOB, carol].map((who) => berth.can(who, env.namespace)))).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('while every other write of the reconcile fails', async () => {
    const env = await withAlice();
    const failing = berth.proxy.answer(
      ({ write, path }) =>
        write && new RegExp(`/${env.team}(-dev)?(/|$)`).test(path) && !path.includes('/rolebindings/'),
      { status: 500 },
    );
    await env.file({ size: 'medium' });
    await env.evidence({ subject: ALICE, outcome: 'Verified' });
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
    await failing.reached;
    failing.remove();
    await env.ready();
  });

  test('while an earlier pass hangs on another write', async () => {
    const env = await withAlice();
    const held = berth.proxy.hold({ write: true, path: `/${env.namespace}/resourcequotas/` }, { times: 1 });
    await env.file({ size: 'medium', access: [as('developer', ALICE)] });
    await held.reached;
    await env.file({ size: 'medium' });
    await berth.denied(ALICE, env.namespace);
    held.release();
    await env.ready();
  });

  test('when its until passes, by a timer, even on a stalled request', async () => {
    const env = await withAlice();
    const until = inSeconds(3);
    await env.file({ access: [as('developer', ALICE, until)], application: 'broken' });
    const [{ removedAt }] = await env.evidence({ subject: ALICE, cause: 'GrantExpired', outcome: 'Verified' });
    expect(Date.parse(removedAt)).toBeGreaterThan(Date.parse(until) - 1000);
    expect(await berth.can(ALICE, env.namespace)).toBe(false);

    await env.file({ access: [as('developer', ALICE, until)] });
    const { status } = await env.ready();
    expect(status.access).toEqual([
      { ...ALICE, role: 'developer', state: 'Expired', until, since: `${until.slice(0, 19)}Z` },
    ]);
    await env.file({ access: [as('developer', ALICE, inSeconds(3600))] });
    await berth.allowed(ALICE, env.namespace);
  });

  test('when its until passes, though a refused edit has extended it', async () => {
    const env = await withAlice({ access: [as('developer', ALICE, inSeconds(3600))] });
    await env.file({ access: [as('developer', ALICE)], ...REFUSED });
    expect((await env.reason('PolicyDenied')).status.access).toMatchObject([
      { state: 'Granted', until: expect.any(String) },
    ]);
    // The hour is shortened in the binding's own note, so that the test need not race a timer.
    const granted = JSON.stringify({ 'user:alice': { since: inSeconds(-60), until: inSeconds(2) } });
    const annotations = { 'berth.dev/granted': granted };
    await berth.patch('RoleBinding', `${env.namespace}/berth:developer`, { metadata: { annotations } });
    await env.evidence({ subject: ALICE, cause: 'GrantExpired', outcome: 'Verified' });
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
  });

  test("when the request that its own lives in ends, which leaves the host's bindings alone until then", async () => {
    const env = await withAlice();
    const file = (access: object[]) => berth.file('Pass', `${env.team}/visit`, { environment: 'dev', access });
    await file([as('viewer', ALICE), as('viewer', BOB)]);
    await berth.allowed(BOB, env.namespace);
    await file([as('viewer', BOB)]);
    const first = {
      subject: ALICE,
      request: { kind: 'Pass' },
      outcome: 'Residual',
      residual: ['RoleBinding/berth:developer'],
    };
    await env.evidence(first);
    await env.delete();
    expect(await berth.revocations(env.namespace)).toContainEqual(
      expect.objectContaining({ subject: BOB, cause: 'HostEnded' }),
    );
    expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([false, false]);
  });

  test('only when the last of two entries for one grant has passed', async () => {
    const env = await withAlice({ access: [as('developer', ALICE, inSeconds(-5)), as('developer', ALICE)] });
    expect((await env.status()).access).toMatchObject([{ state: 'Granted' }]);
  });

  test('when the request is deleted, with or without its finalizer', async () => {
    for (const stripped of [false, true]) {
      const env = await withAlice();
      const held = berth.proxy.hold({ write: true, path: `/${env.team}/environments/dev` });
      if (stripped) await berth.patch('Environment', env.id, { metadata: { finalizers: null } });
      await berth.remove('Environment', env.id);
      held.release();
      await env.evidence({ subject: ALICE, cause: 'RequestDeleted', outcome: 'Verified' });
      expect(await berth.can(ALICE, env.namespace)).toBe(false);
      await berth.gone('Environment', env.id);
    }
  });

  test('when the Team stops listing it, and gets it back when listed again', async () => {
    const env = await withAlice({ access: [as('developer', ALICE), as('developer', BOB)] });
    await berth.file('Team', env.team, { members: [BOB] });
    await env.evidence({ subject: ALICE, cause: 'PolicyDenied', by: 'team-members' });
    const { status } = await env.reason('PolicyDenied', 'does not list user alice');
    expect(status.access).toMatchObject([{ state: 'Denied', by: 'team-members' }, { state: 'Granted' }]);
    expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([false, true]);
    await berth.file('Team', env.team, { members: [ALICE, BOB] });
    await berth.allowed(ALICE, env.namespace);
  });

  test("when the Team is deleted, as do its owners, and the team's namespace and data stay", async () => {
    const env = await withAlice({ deletionPolicy: 'Delete' }, { owners: [BOB] });
    const intact = await env.data();
    await berth.allowed(BOB, env.team, 'create environments.berth.dev');
    await berth.remove('Team', env.team);
    await env.evidence({ subject: ALICE, cause: 'TeamDeleted' });
    await berth.denied(BOB, env.team, 'create environments.berth.dev');
    await env.reason('TeamNotFound');
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
    await eventually(async () =>
      expect(await berth.revocations(env.team)).toMatchObject([{ subject: BOB, role: 'owner', cause: 'TeamDeleted' }]),
    );
    await intact();
  });

  test("when it leaves a Team's owners", async () => {
    const team = await berth.team({ owners: [ALICE, BOB] });
    await berth.file('Team', team, { owners: [BOB] });
    const expected = { subject: ALICE, cause: 'RemovedFromTeam', outcome: 'Verified', request: { kind: 'Team' } };
    await eventually(async () => expect(await berth.revocations(team)).toMatchObject([expected]));
    expect(await berth.can(ALICE, team, 'list environments.berth.dev')).toBe(false);
    await berth.allowed(BOB, team, 'list environments.berth.dev');
  });

  test('when a rule comes to deny the grant, and the rest of the edit is applied', async () => {
    const env = await withAlice();
    await env.file({ tier: 'production', access: [as('developer', ALICE), as('viewer', BOB)] });
    await env.evidence({ subject: ALICE, cause: 'PolicyDenied', by: 'production-write-access' });
    await berth.allowed(BOB, env.namespace);
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
  });

  test.for(['lapses', 'is deleted'])('when the exception that allowed it %s', async (how) => {
    const env = await environmentIn(berth, { tier: 'production' });
    const waiver = { rule: 'production-write-access', team: env.team, reason: 'Incident' };
    const until = inSeconds(3600);
    await berth.file('PolicyException', env.team, { ...waiver, until });
    await env.file({ tier: 'production', access: [as('developer', ALICE)] });
    expect((await env.ready()).status.access).toMatchObject([{ state: 'Granted', until }]);
    if (how === 'lapses') await berth.file('PolicyException', env.team, { ...waiver, until: inSeconds(2) });
    else await berth.remove('PolicyException', env.team);
    await env.evidence({ subject: ALICE, cause: 'ExceptionLapsed', by: env.team });
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
  });

  test("when the platform's standing access stops covering the tier", async () => {
    const env = await environmentIn(berth, { tier: 'staging' });
    await berth.allowed({ group: 'sre' }, env.namespace);
    expect((await env.status()).access).toMatchObject([{ group: 'sre', standing: true }]);
    await env.file({ tier: 'production' });
    await env.evidence({ subject: { group: 'sre' }, cause: 'RemovedFromPlatform', outcome: 'Verified' });
    expect(await berth.can({ group: 'sre' }, env.namespace)).toBe(false);
  });

  test("where the binding's annotations are too full for a note", async () => {
    const env = await withAlice({ access: [as('developer', ALICE), as('developer', BOB)] });
    const id = `${env.namespace}/berth:developer`;
    const used = Object.entries((await berth.get('RoleBinding', id)).metadata.annotations)
      .flat()
      .join('').length;
    await berth.patch('RoleBinding', id, { metadata: { annotations: { x: 'x'.repeat(256 * 1024 - used - 1) } } });
    await env.file({ access: [as('developer', BOB)] });
    await env.evidence({ subject: ALICE, outcome: 'Verified' });
    await env.ready();
    expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([false, true]);
    expect(await berth.list('RoleBinding', env.namespace)).toHaveLength(1);
  });

  test('where the cluster refuses bindings with no subjects', async () => {
    const env = await withAlice();
    const isEmptyBinding = ({ method, path, body }) =>
      method === 'PATCH' && path.includes(`/${env.namespace}/rolebindings/`) && JSON.parse(body).subjects.length === 0;
    berth.proxy.answer(isEmptyBinding, { status: 403 });
    await env.file({});
    await env.evidence({ subject: ALICE, outcome: 'Verified' });
    await env.ready();
    expect(await berth.list('RoleBinding', env.namespace)).toEqual([]);
  });
});

describe.concurrent('a Revocation', () => {
  test('says who lost what, why, when, and what was asked, and kubectl lists it as an audit trail', async () => {
    const env = await withAlice();
    const [{ since }] = (await env.status()).access;
    await env.delete();
    const [revocation] = await env.evidence({});
    expect(revocation).toEqual({
      subject: ALICE,
      role: 'developer',
      namespace: env.namespace,
      request: { kind: 'Environment', team: env.team, name: 'dev' },
      cause: 'RequestDeleted',
      clusterRole: 'berth:developer',
      mayHold: ['Sessions', 'Tokens', 'Secrets', 'Credentials'],
      grantedAt: since,
      removedAt: expect.toSatisfy((time) => time >= since),
      verifiedAt: expect.toSatisfy((time) => time >= revocation.removedAt),
      outcome: 'Verified',
      groups: ['system:authenticated'],
      checks: [
        { verb: 'get', resource: 'secrets', allowed: false },
        { verb: 'create', resource: 'deployments.apps', allowed: false },
        { verb: 'list', resource: 'pods', allowed: false },
      ],
    });
    const selector = `berth.dev/team=${env.team},berth.dev/request=dev`;
    const { stdout } = await berth.cluster.kubectl(['get', 'revocations', '-l', selector]);
    expect(
      stdout
        .trim()
        .split('\n')
        .map((line) => line.split(/ +/).slice(1)),
    ).toEqual([
      ['SUBJECT', 'ROLE', 'NAMESPACE', 'CAUSE', 'OUTCOME', 'GRANTED', 'REMOVED'],
      ['alice', 'developer', env.namespace, 'RequestDeleted', 'Verified', since, revocation.removedAt],
    ]);
  });

  test('records a lowered role as such, and a raised one not at all', async () => {
    const env = await withAlice();
    await env.file({ access: [as('viewer', ALICE)] });
    const lowered = { role: 'developer', cause: 'RoleLowered', remainingRoles: ['viewer'], outcome: 'Verified' };
    await env.evidence(lowered);
    await berth.allowed(ALICE, env.namespace);
    expect(await berth.can(ALICE, env.namespace, WRITE)).toBe(false);

    await env.file({ access: [as('deployer', ALICE)] });
    await env.ready();
    await berth.allowed(ALICE, env.namespace, WRITE);
    await env.evidence(lowered);
  });

  test('is Residual, and names each binding that still lets the subject in, which stays and blocks nothing', async () => {
    const dana = { user: 'dana' };
    const env = await environmentIn(berth, { access: [as('viewer', dana)] });
    await berth.apply(clusterRole('reads-secrets', { apiGroups: [''], resources: ['secrets'], verbs: ['get'] }));
    const foreign = await berth.apply(binding(`${env.namespace}/by-hand`, 'berth:viewer', user('dana')));
    await berth.apply(binding('dana-reads-secrets', 'reads-secrets', user('dana')));
    await berth.apply(binding(`${env.namespace}/to-no-role`, 'missing', user('dana')));
    await berth.allowed(dana, env.namespace, 'get secrets');
    await berth.file('Lockout', 'dana', { subject: dana, groups: [] });
    const residual = ['ClusterRoleBinding/dana-reads-secrets', 'RoleBinding/by-hand'];
    await env.evidence({ outcome: 'Residual', residual });
    await env.ready();
    await env.delete();
    expect(await berth.get('RoleBinding', `${env.namespace}/by-hand`)).toEqual(foreign);
  });

  test('is Residual for a service account that gets in as one of all the accounts of its namespace', async () => {
    const account = { serviceAccount: 'pipelines/ci' };
    const env = await environmentIn(berth, { access: [as('deployer', account)] });
    await berth.apply(binding(`${env.namespace}/accounts`, 'berth:viewer', group('system:serviceaccounts:pipelines')));
    await berth.allowed({ group: 'system:serviceaccounts:pipelines' }, env.namespace);
    await berth.file('Lockout', 'ci', { subject: { user: 'system:serviceaccount:pipelines:ci' } });
    await env.evidence({ subject: account, outcome: 'Residual', residual: ['RoleBinding/accounts'] });
    await lockoutStatus('ci', { remaining: [{ namespace: env.namespace, binding: 'RoleBinding/accounts' }] });
  });

  test('counts a right to a custom resource only if that lives in namespaces', async () => {
    const [erin, frank] = [{ user: 'erin' }, { user: 'frank' }];
    for (const [name, resource] of [
      ['erin', 'teams'],
      ['frank', 'webapps'],
    ]) {
      await berth.apply(clusterRole(name, { apiGroups: ['berth.dev'], resources: [resource], verbs: ['list'] }));
      await berth.apply(binding(name, name, user(name)));
    }
    const env = await environmentIn(berth, { access: [as('viewer', erin), as('viewer', frank)] });
    await env.file({});
    await env.evidence({ subject: erin, outcome: 'Verified' }, { subject: frank, outcome: 'Residual' });
  });

  test('is GroupsUnchecked for a user while groups are bound, and Verified for a group or an account', async () => {
    const [devs, leads, ci] = [{ group: 'devs' }, { group: 'leads' }, { serviceAccount: 'tools/ci' }];
    const env = await withAlice({ access: [ALICE, leads, ci, devs].map((who) => as('developer', who)) });
    await env.file({ access: [as('developer', devs)] });
    await env.evidence(
      { subject: ALICE, outcome: 'GroupsUnchecked', uncheckedGroups: ['devs'] },
      { subject: leads, outcome: 'Verified' },
      { subject: ci, outcome: 'Verified' },
    );
  });

  test('waits for an authorizer that lags behind the removal, and the request is not Ready meanwhile', async () => {
    const env = await withAlice();
    const reason = `RBAC: allowed by RoleBinding "berth:developer/${env.namespace}" of ClusterRole "berth:developer"`;
    const lagging = berth.proxy.answer(
      ({ path, body }) => path.endsWith('/subjectaccessreviews') && body.includes(`"${env.namespace}"`),
      { status: 201, body: { kind: 'SubjectAccessReview', status: { allowed: true, reason } } },
    );
    await env.file({});
    await env.reason('RemovingAccess', 'still lets user alice in');
    expect(await berth.revocations(env.namespace)).toEqual([]);
    lagging.remove();
    await env.evidence({ outcome: 'Verified' });
    await env.ready();
  });

  test('is pruned 400 days after it was written, by a timer, and not before', async () => {
    const env = await withAlice();
    await env.delete();
    const [spec] = await env.evidence({});
    const written = (seconds: number) => ({ ...spec, namespace: 'old', verifiedAt: inSeconds(seconds - 400 * 86_400) });
    await berth.file('Revocation', 'due-in-an-hour', written(3600));
    await berth.file('Revocation', 'overdue', written(-60));
    await berth.file('Revocation', 'due-soon', written(3));
    await berth.gone('Revocation', 'overdue');
    await berth.gone('Revocation', 'due-soon');
    expect(await berth.revocations('old')).toHaveLength(1);
    await env.evidence(spec);
  });
});

describe.concurrent('a Lockout', () => {
  test("takes a subject out of every binding, a team's owners included, until it is deleted", async () => {
    const leaver = { user: 'leaver' };
    const spec = { access: [as('developer', leaver), as('developer', BOB)] };
    const [one, other] = await Promise.all([
      environmentIn(berth, spec, { owners: [leaver] }),
      environmentIn(berth, spec),
    ]);
    await other.file({ ...spec, application: 'broken' });
    await berth.file('Lockout', 'leaver', { subject: leaver });

    const { removed, conditions } = await lockoutStatus('leaver', { removedCount: 3, remainingCount: 0 });
    expect(removed.map(({ namespace }) => namespace).sort()).toEqual([one.team, one.namespace, other.namespace].sort());
    expect(conditions[0].message).toContain('list them in spec.groups');
    for (const { namespace } of [one, other]) {
      expect([await berth.can(leaver, namespace), await berth.can(BOB, namespace)]).toEqual([false, true]);
    }
    expect(await berth.can(leaver, one.team, 'create environments.berth.dev')).toBe(false);
    await one.evidence({ cause: 'Lockout', by: 'leaver' });
    await eventually(async () =>
      expect((await one.ready()).status.access).toMatchObject([
        { state: 'LockedOut', by: 'leaver' },
        { state: 'Granted' },
      ]),
    );
    const later = await environmentIn(berth, spec);
    expect(await berth.can(leaver, later.namespace)).toBe(false);

    await berth.remove('Lockout', 'leaver');
    await berth.allowed(leaver, one.namespace);
    await berth.allowed(leaver, one.team, 'create environments.berth.dev');
  });

  test('says where the subject still gets in, through the groups that it is told too, and follows those bindings', async () => {
    const gina = { user: 'gina' };
    const [inGroup, outside] = await Promise.all(
      ['ginas-group', 'others'].map((name) =>
        environmentIn(berth, { access: [as('developer', gina), as('viewer', { group: name })] }),
      ),
    );
    await berth.file('Lockout', 'gina', { subject: gina, groups: ['ginas-group'] });
    await inGroup.evidence({ outcome: 'Residual', residual: ['RoleBinding/berth:viewer'] });
    await outside.evidence({ outcome: 'Verified', groups: ['ginas-group', 'system:authenticated'] });
    const throughGroup = {
      namespace: inGroup.namespace,
      binding: 'RoleBinding/berth:viewer',
      through: 'group ginas-group',
    };
    await lockoutStatus('gina', { removedCount: 2, remaining: [throughGroup] });

    await berth.apply(binding('gina-everywhere', 'berth:viewer', user('gina')));
    await inGroup.file({});
    await lockoutStatus('gina', {
      remaining: [{ binding: 'ClusterRoleBinding/gina-everywhere', through: 'user gina' }],
    });
  });

  test('is not Ready while a removal is stuck', async () => {
    const hugo = { user: 'hugo' };
    const env = await environmentIn(berth, { access: [as('viewer', hugo)] });
    const refusal = berth.proxy.answer({ write: true, path: `/${env.namespace}/rolebindings/` }, { status: 500 });
    await berth.file('Lockout', 'hugo', { subject: hugo });
    await berth.reason('Lockout', 'hugo', 'RemovingAccess', env.namespace);
    refusal.remove();
    await lockoutStatus('hugo', { removedCount: 1, remainingCount: 0 });
  });
});

test("a group that a cluster-wide binding lets in is unchecked too, unless it is the cluster's administrators", async () => {
  const env = await withAlice();
  await berth.apply(binding('administrators', 'cluster-admin', group('administrators')));
  await berth.apply(binding('support', 'berth:viewer', group('support')));
  await berth.settled();
  await env.file({});
  await env.evidence({ outcome: 'GroupsUnchecked', uncheckedGroups: ['support'] });
});

test('once all of that has settled, a restart writes nothing', async () => {
  await berth.settled();
  const writes = await berth.writesDuring(() => berth.restart());
  // A request whose Team is gone stalls a minute later.
  const waiting = (await berth.list('Environment')).filter(
    ({ status }) => status.conditions[0].reason === 'TeamNotFound',
  );
  expect(writes.filter((write) => !waiting.some(({ metadata }) => write.includes(`/${metadata.namespace}/`)))).toEqual(
    [],
  );
});

test('a new request gives nothing to a subject whose Lockout came while the watch was refused', async () => {
  const team = await berth.team();
  const refusal = berth.proxy.answer({ path: '/lockouts', watch: true }, () => ({ status: 429 }));
  await berth.restart();
  await berth.settled();
  await berth.file('Lockout', 'unseen', { subject: { user: 'unseen' } });
  await berth.file('Environment', `${team}/dev`, { access: [as('viewer', { user: 'unseen' })] });
  const { status } = await berth.ready('Environment', `${team}/dev`);
  refusal.remove();
  expect([status.access[0].state, await berth.list('RoleBinding', `${team}-dev`)]).toEqual(['LockedOut', []]);
});
