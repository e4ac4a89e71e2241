import { describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, environmentIn, inSeconds, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });
const RETAIN = { access: [as('developer', ALICE)] };
const DELETE = { ...RETAIN, deletionPolicy: 'Delete' };

async function expectRetained({ namespace }, intact: () => Promise<void>) {
  await eventually(async () => (await recordOf(berth, namespace)).state === 'retained');
  expect(await berth.can(ALICE, namespace)).toBe(false);
  for (const kind of ['NetworkPolicy', 'ResourceQuota', 'LimitRange'])
    expect(await berth.list(kind, namespace)).toHaveLength(1);
  expect((await berth.get('Namespace', namespace)).metadata.deletionTimestamp).toBeUndefined();
  await intact();
}

describe.concurrent('deletion', () => {
  test('with Delete puts the removal on record first, and then deletes the namespace', async () => {
    const env = await environmentIn(berth, DELETE);
    await env.delete();
    expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
    const writes = berth.proxy.seen(({ write, path, body }) => write && (path + body).includes(env.namespace));
    const evidence = writes.findIndex(({ path }) => path.endsWith('/revocations'));
    const deletion = writes.findIndex(({ method, path }) => method === 'DELETE' && path.endsWith(env.namespace));
    expect([evidence > 0, deletion > evidence]).toEqual([true, true]);
    await env.evidence({ subject: ALICE, outcome: 'Verified' });
  });

  test('by default keeps the namespace, its data and its guardrails, within the budget, for the same request', async () => {
    const env = await environmentIn(berth, RETAIN, { budget: { environments: 1 } });
    const intact = await env.data();
    await env.delete();
    await expectRetained(env, intact);
    await berth.file('Environment', `${env.team}/another`, {});
    await berth.reason('Environment', `${env.team}/another`, 'PolicyDenied', 'budget');
    await env.file(RETAIN);
    await berth.allowed(ALICE, env.namespace);
    await intact();
  });

  test.for([
    ['only the record says Delete', DELETE, { ...RETAIN, application: 'broken' }, 'CompositionFailed'],
    ['only a refused edit says Delete', RETAIN, { ...DELETE, tier: 'production' }, 'PolicyDenied'],
  ])('retains when %s', async ([, accepted, refused, reason]) => {
    const env = await environmentIn(berth, accepted);
    const intact = await env.data();
    await env.file(refused);
    await env.reason(reason);
    await env.delete();
    await expectRetained(env, intact);
  });

  test.for([
    ['Background', 'CompositionFailed', { application: 'broken' }],
    ['Foreground', 'CompositionFailed', { application: 'broken' }],
    ['Foreground', 'PolicyDenied', { tier: 'preview' }],
  ])('in the %s completes while the request reads %s', async ([propagationPolicy, reason, edit]) => {
    const env = await environmentIn(berth, DELETE);
    await env.file({ ...DELETE, ...edit });
    await env.reason(reason);
    await berth.remove('Environment', env.id, { propagationPolicy });
    // The garbage collector lifts its own finalizer, but takes half a minute to notice a new CRD.
    await eventually(async () => {
      const { finalizers = [] } = (await berth.get('Environment', env.id))?.metadata ?? {};
      expect(finalizers.filter((name) => name !== 'foregroundDeletion')).toEqual([]);
    });
    expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
  });

  test.for(['Namespace', 'ConfigMap'])(
    'removes access at once and names a foreign finalizer on a %s, which it leaves',
    async (kind) => {
      const env = await environmentIn(berth, DELETE);
      await env.data();
      const id = kind === 'Namespace' ? env.namespace : `${env.namespace}/data`;
      await berth.patch(kind, id, { metadata: { finalizers: ['example.com/backup'] } });
      await berth.remove('Environment', env.id);
      await env.reason('Deleting', 'example.com/backup');
      expect(await berth.can(ALICE, env.namespace)).toBe(false);
      expect((await berth.get(kind, id)).metadata.finalizers).toEqual(['example.com/backup']);
      await berth.patch(kind, id, { metadata: { finalizers: null } });
      await berth.gone('Environment', env.id);
    },
  );

  test('keeps the guardrails up for as long as a removal is stuck', async () => {
    const env = await environmentIn(berth, DELETE);
    const refusal = berth.proxy.answer({ write: true, path: `/${env.namespace}/rolebindings/` }, { status: 500 });
    await berth.remove('Environment', env.id);
    await refusal.reached;
    await berth.remove('NetworkPolicy', `${env.namespace}/berth-baseline`);
    await eventually(async () => expect(await berth.list('NetworkPolicy', env.namespace)).toHaveLength(1));
    refusal.remove();
    await berth.gone('Environment', env.id);
  });

  test("keeps a finalizer that is added between Berth's read and its write", async () => {
    const team = await berth.team();
    const write = berth.proxy.hold({ write: true, path: new RegExp(`/${team}/environments/dev$`) }, { times: 1 });
    await berth.file('Environment', `${team}/dev`, RETAIN);
    await write.reached;
    await berth.patch('Environment', `${team}/dev`, { metadata: { finalizers: ['example.com/audit'] } });
    write.release();
    await berth.ready('Environment', `${team}/dev`);
    await berth.remove('Environment', `${team}/dev`);
    await eventually(async () =>
      expect((await berth.get('Environment', `${team}/dev`)).metadata.finalizers).toEqual(['example.com/audit']),
    );
    expect(await berth.can(ALICE, `${team}-dev`)).toBe(false);
    await berth.reason('Environment', `${team}/dev`, 'Deleting', 'held by the finalizer example.com/audit');
  });
});

describe.concurrent('expiry', () => {
  test('removes access by a timer and keeps the request, with no Ready condition, and a later expiry revives it', async () => {
    const env = await environmentIn(berth, RETAIN);
    const intact = await env.data();
    await env.file({ ...RETAIN, expiresAt: inSeconds(3) });
    await env.evidence({ subject: ALICE, cause: 'RequestExpired' });
    await expectRetained(env, intact);
    const { status } = await env.reason('Expired');
    expect(status).toMatchObject({ conditions: [{ type: 'Expired', status: 'True' }], access: [{ state: 'Expired' }] });

    await env.file({ ...RETAIN, expiresAfter: '1h' });
    expect((await env.ready()).status.conditions).toHaveLength(1);
    await berth.allowed(ALICE, env.namespace);
    await intact();
  });

  test('with Delete deletes the namespace, and revival makes a new one', async () => {
    const env = await environmentIn(berth, DELETE);
    await env.file({ ...DELETE, expiresAfter: '1s' });
    await berth.gone('Namespace', env.namespace);
    await env.reason('Expired');
    await env.file({ ...DELETE, expiresAfter: '1h' });
    await env.ready();
    await berth.allowed(ALICE, env.namespace);
    expect(await env.repairs()).toEqual([]);
  });

  test('that has passed before the request is filed makes nothing', async () => {
    const team = await berth.team();
    await berth.file('Environment', `${team}/dev`, { ...RETAIN, expiresAt: inSeconds(-60) });
    const { status } = await berth.reason('Environment', `${team}/dev`, 'Expired');
    expect(status.access).toMatchObject([{ state: 'Expired' }]);
    expect(await berth.get('Namespace', `${team}-dev`)).toBeUndefined();
  });

  test('is no way around the budget', async () => {
    const env = await environmentIn(berth, RETAIN, { budget: { cpu: '2' } });
    await env.file({ ...RETAIN, size: 'large', expiresAt: inSeconds(-60) });
    await env.reason('Expired');
    await env.file({ ...RETAIN, size: 'large' });
    await env.reason('PolicyDenied', 'over its budget');
  });

  test('that is refused does nothing', async () => {
    const spec = { tier: 'production', access: [as('viewer', ALICE)] };
    const env = await environmentIn(berth, spec);
    await env.file({ ...spec, expiresAt: inSeconds(-60) });
    await env.reason('PolicyDenied', 'cannot expire');
    expect(await recordOf(berth, env.namespace)).not.toHaveProperty('expiresAt');
    expect(await berth.can(ALICE, env.namespace)).toBe(true);
  });

  test('whose extension is refused ends the access on time, but not the data', async () => {
    const env = await environmentIn(berth, { ...DELETE, expiresAfter: '1h' });
    const intact = await env.data();
    await env.file({ ...DELETE, expiresAfter: '2h', application: 'broken' });
    await env.reason('CompositionFailed');
    // The hour is shortened in the record, so that the test need not race a timer.
    const record = JSON.stringify({ ...(await recordOf(berth, env.namespace)), expiresAt: inSeconds(2) });
    await berth.patch('Namespace', env.namespace, { metadata: { annotations: { 'berth.dev/record': record } } });
    await env.evidence({ subject: ALICE, cause: 'RequestExpired' });
    await expectRetained(env, intact);
    await env.reason('CompositionFailed');
  });
});

test('a request stays gone when its last events are replayed', async () => {
  const env = await environmentIn(berth, RETAIN);
  const alive = await env.ready();
  const deleting = await berth.remove('Environment', env.id);
  await berth.gone('Environment', env.id);
  await berth.settled();
  const writes = await berth.writesDuring(() => {
    for (const object of [deleting, alive])
      expect(berth.proxy.inject({ path: '/environments' }, { type: 'MODIFIED', object })).toBe(1);
  });
  expect([writes, await berth.get('Environment', env.id), await berth.can(ALICE, env.namespace)]).toEqual([
    [],
    undefined,
    false,
  ]);
});

test('ended requests cost no write on a restart', async () => {
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
});

test('noting when a lifetime began leaves a client-side kubectl apply able to remove the last grant', async () => {
  const team = await berth.team();
  const apply = async (spec) => {
    const metadata = { name: 'dev', namespace: team };
    const input = JSON.stringify({ apiVersion: 'berth.dev/v1alpha1', kind: 'Environment', metadata, spec });
    expect(await berth.cluster.kubectl(['apply', '-f', '-'], { input })).toMatchObject({ code: 0 });
    return berth.ready('Environment', `${team}/dev`);
  };
  const { metadata } = await apply({ expiresAfter: '1h', access: [{ user: 'ann', role: 'viewer' }] });
  expect(Object.values(metadata.annotations)).toContain(metadata.creationTimestamp);
  expect((await apply({ expiresAfter: '1h' })).spec.access).toBeUndefined();
  await berth.denied({ user: 'ann' }, `${team}-dev`);
});
