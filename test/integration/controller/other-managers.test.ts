import { describe, expect, test } from 'vitest';
import { ALICE, as, binding, environmentIn, recordOf, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/kit.ts' });

const SPEC = { access: [as('viewer', ALICE)] };
const ENFORCE = 'pod-security.kubernetes.io/enforce';
const object = (apiVersion, kind, name, body = {}) => ({ apiVersion, kind, metadata: { name }, ...body });
const inside = (namespace, item) => ({ ...item, metadata: { ...item.metadata, namespace } });
const limitRange = (memory) =>
  object('v1', 'LimitRange', 'theirs', { spec: { limits: [{ type: 'Container', default: { memory } }] } });
const pod = (name, resources = {}) =>
  object('v1', 'Pod', name, { spec: { containers: [{ name: 'main', image: 'main:1', resources }] } });

/** A namespace from before Berth, with some objects in it, and a request that may adopt it. */
async function adopt(objects = [], metadata = {}, spec = {}) {
  const team = await berth.team();
  const [id, namespace] = [`${team}/dev`, `legacy-${team}`];
  const annotations = { 'berth.dev/adopt': id };
  await berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, annotations, ...metadata } });
  const stored = await Promise.all(objects.map((item) => berth.apply(inside(namespace, item))));
  const file = (edit = {}) => berth.file('Environment', id, { ...SPEC, namespace, ...spec, ...edit });
  await file();
  return { id, namespace, stored, file };
}

describe.concurrent('adoption', () => {
  test('keeps a stricter Pod Security level, through later edits too', async () => {
    const { id, namespace, file } = await adopt([], { labels: { [ENFORCE]: 'restricted' } });
    for (const application of ['one', 'two']) {
      await file({ application });
      await berth.ready('Environment', id);
      expect((await berth.get('Namespace', namespace)).metadata.labels[ENFORCE]).toBe('restricted');
    }
  });

  test('waits until the namespace has no ownerReference', async () => {
    const { kind, apiVersion, metadata } = await berth.apply(
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'tenant'),
    );
    const { id, namespace } = await adopt([], {
      ownerReferences: [{ kind, apiVersion, name: 'tenant', uid: metadata.uid }],
    });
    await berth.reason('Environment', id, 'NamespaceTaken', 'ownerReference to ClusterRole tenant');
    expect(await recordOf(berth, namespace)).toBeNull();
    await berth.patch('Namespace', namespace, { metadata: { ownerReferences: null } });
    await berth.ready('Environment', id);
  });

  test.for([
    object('networking.k8s.io/v1', 'NetworkPolicy', 'berth-peers', {
      spec: { podSelector: { matchLabels: { app: 'db' } } },
    }),
    object('v1', 'ResourceQuota', 'berth', { spec: { hard: { secrets: '5' } } }),
  ])("neither overwrites nor prunes someone's $kind that has one of Berth's names", async (theirs) => {
    const { id, namespace, stored, file } = await adopt([theirs], {}, { network: { allowTo: [{ namespace: 'db' }] } });
    const name = `${theirs.kind}/${theirs.metadata.name}`;
    await berth.reason('Environment', id, 'FieldConflict', `${name} already exists`);
    expect(await recordOf(berth, namespace)).toBeNull();
    expect(await berth.list('NetworkPolicy', namespace)).toHaveLength(theirs.kind === 'NetworkPolicy' ? 1 : 0);
    await file({ network: {} });
    await berth.reason('Environment', id, theirs.kind === 'NetworkPolicy' ? 'Reconciled' : 'FieldConflict');
    await berth.remove('Environment', id);
    await berth.gone('Environment', id);
    const { spec, metadata } = await berth.get(theirs.kind, `${namespace}/${theirs.metadata.name}`);
    expect([spec, metadata.uid, metadata.labels]).toEqual([stored[0].spec, stored[0].metadata.uid, undefined]);
  });

  test("waits while someone's RoleBinding has one of Berth's names", async () => {
    const { id, namespace, stored } = await adopt([binding('here/berth:viewer', 'view', user('old'))]);
    await berth.reason('Environment', id, 'NamespaceTaken', 'RoleBinding/berth:viewer');
    expect(await berth.list('RoleBinding', namespace)).toMatchObject([{ metadata: stored[0].metadata }]);
  });

  test('leaves pods the defaults that they had', async () => {
    const { id, namespace } = await adopt([limitRange('1000Mi')]);
    await berth.ready('Environment', id);
    const ranges = await berth.list('LimitRange', namespace);
    expect(
      ranges.map(
        ({
          spec: {
            limits: [limit],
          },
        }) => [limit.default.memory, limit.defaultRequest.memory],
      ),
    ).toEqual(Array(2).fill(['1000Mi', '1000Mi']));
    const { spec } = await eventually(() => berth.apply(inside(namespace, pod('plain'))));
    expect(spec.containers[0].resources.limits).toEqual({ memory: '1000Mi' });
  });
});

describe.concurrent('in a live namespace', () => {
  test('a request can ask for restricted Pod Security, and take that back', async () => {
    const env = await environmentIn(berth, { podSecurity: 'restricted' });
    const level = async () => (await berth.get('Namespace', env.namespace)).metadata.labels[ENFORCE];
    expect(await level()).toBe('restricted');
    await env.file({});
    await env.ready();
    expect(await level()).toBe('baseline');
  });

  test("a second LimitRange that contradicts Berth's is reported until it goes", async () => {
    const env = await environmentIn(berth);
    await berth.apply(inside(env.namespace, limitRange('1000Mi')));
    await env.reason('FieldConflict', /LimitRange\/theirs .* disagree on default.memory/);
    await berth.remove('LimitRange', `${env.namespace}/theirs`);
    await env.ready();
  });

  test('an ownerReference that appears later is reported', async () => {
    const env = await environmentIn(berth);
    const { kind, apiVersion, metadata } = await berth.get('ClusterRole', 'view');
    await berth.patch('Namespace', env.namespace, {
      metadata: { ownerReferences: [{ kind, apiVersion, name: 'view', uid: metadata.uid }] },
    });
    await env.reason('FieldConflict', 'ownerReference');
  });

  test('that vanishes is reported, and made again only when someone asks for that', async () => {
    const env = await environmentIn(berth, SPEC);
    const { namespaceUid } = await env.status();
    await berth.remove('Namespace', env.namespace);
    await env.reason('NamespaceLost', `berth.dev/recreate=${namespaceUid}`);
    await env.file({ ...SPEC, application: 'edited' });
    await env.reason('NamespaceLost');
    expect(await berth.get('Namespace', env.namespace)).toBeUndefined();
    await berth.patch('Environment', env.id, { metadata: { annotations: { 'berth.dev/recreate': namespaceUid } } });
    await env.ready();
    await berth.allowed(ALICE, env.namespace);
  });
});

describe.concurrent('what another controller changes', () => {
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web:1' }] } };
  const deployment = (hints = {}) =>
    object('apps/v1', 'Deployment', 'web', {
      hints: { blocking: false, ...hints },
      spec: { replicas: 2, selector: { matchLabels: labels }, template },
    });

  /** Files a Kit. `touch` edits it so that it is reconciled afresh, and waits for this reason. */
  async function kitOf(...objects) {
    const { team, namespace } = await environmentIn(berth);
    let edits = 0;
    async function touch(reason = 'Reconciled', rendered = objects) {
      const note = object('v1', 'ConfigMap', 'note', { data: { edits: String(edits++) } });
      await berth.file('Kit', `${team}/kit`, { environment: 'dev', objects: [...rendered, note] });
      return berth.reason('Kit', `${team}/kit`, reason);
    }
    await touch();
    return { namespace, touch };
  }
  const scaleToZero = async (namespace) =>
    expect(await berth.cluster.kubectl(['scale', '-n', namespace, 'deployment/web', '--replicas=0'])).toMatchObject({
      code: 0,
    });
  const specOf = async (kind, namespace) => (await berth.get(kind, `${namespace}/web`)).spec;

  test('a yielded replicas that is scaled to zero stays zero, through a new image too', async () => {
    const rendered = deployment({ yields: 'spec.replicas' });
    const { namespace, touch } = await kitOf(rendered);
    await scaleToZero(namespace);
    await touch();
    await touch('Reconciled', [JSON.parse(JSON.stringify(rendered).replace('web:1', 'web:2'))]);
    expect(await specOf('Deployment', namespace)).toMatchObject({
      replicas: 0,
      template: { spec: { containers: [{ image: 'web:2' }] } },
    });
  });

  test('one that is not yielded is a conflict, as any other number would be', async () => {
    const { namespace, touch } = await kitOf(deployment());
    await scaleToZero(namespace);
    await touch('FieldConflict');
    expect((await specOf('Deployment', namespace)).replicas).toBe(0);
  });

  test("an addition to an atomic map, as a progressive rollout makes to a Service's selector, stays", async () => {
    const { namespace, touch } = await kitOf(
      object('v1', 'Service', 'web', { spec: { selector: labels, ports: [{ port: 80 }] } }),
    );
    await berth.patch('Service', `${namespace}/web`, { spec: { selector: { hash: 'abc' } } }, 'rollouts');
    await touch();
    await touch();
    expect((await specOf('Service', namespace)).selector).toEqual({ ...labels, hash: 'abc' });
  });
});

describe.concurrent("a team's share", () => {
  test('of the budget is freed when its pods have gone, not when its quota is lowered', async () => {
    const env = await environmentIn(berth, { size: 'medium' }, { budget: { cpu: 10 } });
    await eventually(() => berth.apply(inside(env.namespace, pod('big', { requests: { cpu: '8' } }))));
    await env.file({ size: 'small' });
    await env.ready();
    await berth.file('Environment', `${env.team}/second`, { size: 'medium' });
    await berth.reason('Environment', `${env.team}/second`, 'PolicyDenied', 'would use cpu: 16');
    await berth.remove('Pod', `${env.namespace}/big`);
    await berth.ready('Environment', `${env.team}/second`);
  });

  test("of the names ends where another Team's longer name begins", async () => {
    for (const team of ['pay', 'pay-eu']) {
      await berth.file('Team', team);
      await berth.ready('Team', team);
    }
    await berth.file('Environment', 'pay/eu-prod');
    await berth.reason('Environment', 'pay/eu-prod', 'NamespaceTaken', 'Team pay-eu');
    await berth.file('Environment', 'pay-eu/prod');
    await berth.ready('Environment', 'pay-eu/prod');
  });
});

test('a Lockout acts at once on a restored namespace whose request has yet to be loaded', async () => {
  const env = await environmentIn(berth, { access: [as('viewer', { user: 'leaver' }), as('viewer', ALICE)] });
  const backup = [
    await berth.get('Namespace', env.namespace),
    ...(await berth.list('RoleBinding', env.namespace)).map((item) => ({
      ...item,
      ...binding('a/b', 'berth:viewer', ...item.subjects),
      metadata: item.metadata,
    })),
  ];
  for (const {
    status: _,
    metadata: { name, namespace, labels, annotations },
    ...body
  } of JSON.parse(JSON.stringify(backup).replaceAll(env.team, 'restored'))) {
    await berth.apply({ ...body, metadata: { name, namespace, labels, annotations } }, 'restore');
  }
  await berth.allowed({ user: 'leaver' }, 'restored-dev');
  await berth.file('Lockout', 'leaver', { subject: { user: 'leaver' } });
  await berth.denied({ user: 'leaver' }, 'restored-dev');
  // The wait for the rest of the backup is not over, or she would be out too.
  expect(await berth.can(ALICE, 'restored-dev')).toBe(true);
});

test('a retained dependent request loses a path that its host may no longer have, once that has become production', async () => {
  const env = await environmentIn(berth);
  const open = object('networking.k8s.io/v1', 'NetworkPolicy', 'open', {
    spec: { podSelector: {}, policyTypes: ['Egress'], egress: [{}] },
  });
  await berth.file('Store', `${env.team}/store`, { environment: 'dev', objects: [open] });
  await berth.ready('Store', `${env.team}/store`);
  await berth.remove('Store', `${env.team}/store`);
  await berth.gone('Store', `${env.team}/store`);
  await berth.settled();
  await env.paths('to anywhere all');
  await env.file({ tier: 'production' });
  await env.paths();
});
