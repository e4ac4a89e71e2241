import { describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, binding, environmentIn, recordOf, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

// Without the guard: repair must not depend on it.
const berth = useBerth({ platform: ACCESS_PLATFORM, guard: false });
const SPEC = { access: [as('viewer', ALICE)] };
const MALLORY = { user: 'mallory' };

const plainNamespace = (name: string, metadata = {}) =>
  berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...metadata } });

/** What is Berth's of a sealed object. */
const bodyOf = ({ spec, subjects, roleRef, metadata: { labels } }) => ({ spec, subjects, roleRef, labels });

describe.concurrent('a namespace', () => {
  test('that already exists is not touched, then or when the request is deleted', async () => {
    const team = await berth.team();
    const before = await plainNamespace(`${team}-dev`, {
      labels: { 'berth.dev/team': team, 'berth.dev/request': 'dev' },
    });
    await berth.file('Environment', `${team}/dev`, { ...SPEC, deletionPolicy: 'Delete' });
    await berth.reason('Environment', `${team}/dev`, 'NamespaceTaken', `berth.dev/adopt=${team}/dev`);
    await berth.remove('Environment', `${team}/dev`);
    await berth.gone('Environment', `${team}/dev`);
    expect(await berth.get('Namespace', `${team}-dev`)).toEqual(before);
    expect(berth.proxy.seen({ write: true, path: `/namespaces/${team}-dev` })).toEqual([]);
  });

  test('that someone makes while the claim is under way stays theirs', async () => {
    const team = await berth.team();
    const claim = berth.proxy.hold({ write: true, path: `/namespaces/${team}-dev` }, { times: 1 });
    await berth.file('Environment', `${team}/dev`, SPEC);
    await claim.reached;
    const theirs = await plainNamespace(`${team}-dev`);
    claim.release();
    await berth.reason('Environment', `${team}/dev`, 'NamespaceTaken');
    expect(await berth.get('Namespace', `${team}-dev`)).toEqual(theirs);
    expect(await berth.can(ALICE, `${team}-dev`)).toBe(false);
  });

  test('is adopted only by the request that its annotation names, which is no drift', async () => {
    const team = await berth.team();
    const labels = { 'pod-security.kubernetes.io/enforce': 'privileged', theirs: 'kept' };
    const { metadata } = await plainNamespace('legacy', { labels });
    for (const name of ['rival', 'heir']) {
      await berth.file('Environment', `${team}/${name}`, {
        namespace: 'legacy',
        access: [as('viewer', { user: name })],
      });
      await berth.reason('Environment', `${team}/${name}`, 'NamespaceTaken');
    }
    await berth.patch('Namespace', 'legacy', { metadata: { annotations: { 'berth.dev/adopt': `${team}/heir` } } });
    const { status } = await berth.ready('Environment', `${team}/heir`);
    expect([status.namespace, status.namespaceUid, status.lastRepair]).toEqual(['legacy', metadata.uid, undefined]);
    expect((await berth.get('Namespace', 'legacy')).metadata.labels).toMatchObject({
      'pod-security.kubernetes.io/enforce': 'baseline',
      theirs: 'kept',
    });
    await berth.allowed({ user: 'heir' }, 'legacy');

    await berth.patch('Namespace', 'legacy', { metadata: { annotations: { 'berth.dev/adopt': `${team}/rival` } } });
    await berth.reason('Environment', `${team}/rival`, 'NamespaceTaken', `belongs to Environment ${team}/heir`);
    expect(await berth.can({ user: 'rival' }, 'legacy')).toBe(false);
  });

  test('belongs to a team or to a request, never both, and two teams cannot spell their way into one', async () => {
    const env = await environmentIn(berth, SPEC, {});
    await berth.file('Team', env.namespace, { owners: [MALLORY] });
    await berth.reason('Team', env.namespace, 'NamespaceTaken');
    expect(await berth.can(MALLORY, env.namespace, 'create environments.berth.dev')).toBe(false);

    await berth.file('Environment', `${env.team}/a-b`, SPEC);
    await berth.ready('Environment', `${env.team}/a-b`);
    await berth.file('Team', `${env.team}-a`, {});
    await berth.ready('Team', `${env.team}-a`);
    await berth.file('Environment', `${env.team}/a`, {});
    await berth.reason('Environment', `${env.team}/a`, 'NamespaceTaken', `Team ${env.team}-a`);

    await berth.remove('Environment', `${env.team}/a-b`);
    await berth.gone('Environment', `${env.team}/a-b`);
    await berth.file('Environment', `${env.team}-a/b`, {});
    await berth.reason('Environment', `${env.team}-a/b`, 'NamespaceTaken', `Environment ${env.team}/a-b`);
    expect(await berth.can(ALICE, env.namespace)).toBe(true);
  });

  test("is unharmed by the deletion of a request that copies its owner's annotations and status", async () => {
    const env = await environmentIn(berth, { ...SPEC, deletionPolicy: 'Delete' });
    const { metadata, spec, status } = await env.ready();
    const { annotations } = (await berth.get('Namespace', env.namespace)).metadata;
    const copy = `${env.team}/copy`;
    const writes = () => berth.proxy.seen({ write: true, path: `/namespaces/${env.namespace}` }).length;
    const before = writes();
    await berth.file(
      'Environment',
      copy,
      { ...spec, namespace: env.namespace },
      { annotations, finalizers: metadata.finalizers },
    );
    await berth.reason('Environment', copy, 'NamespaceTaken');
    await berth.patch('Environment', `${copy}?status`, { status });
    await berth.remove('Environment', copy);
    await berth.gone('Environment', copy);
    expect([writes(), await berth.can(ALICE, env.namespace)]).toEqual([before, true]);
  });

  test("and its children carry none of the request's labels and annotations, and no ownerReference", async () => {
    const env = await environmentIn(berth);
    await env.file(SPEC, {
      labels: { 'app.kubernetes.io/instance': 'tracked', 'kustomize.toolkit.fluxcd.io/name': 'tracked' },
      annotations: { 'argocd.argoproj.io/tracking-id': 'tracked:berth.dev/Environment:dev' },
    });
    await env.ready();
    const kinds = ['RoleBinding', 'NetworkPolicy', 'ResourceQuota', 'LimitRange'];
    const children = (await Promise.all(kinds.map((kind) => berth.list(kind, env.namespace)))).flat();
    expect(children).toHaveLength(4);
    for (const { metadata } of [...children, await berth.get('Namespace', env.namespace)]) {
      expect(JSON.stringify(metadata)).not.toMatch(/tracked|ownerReferences/);
      expect(metadata.labels['app.kubernetes.io/managed-by']).toBe('berth');
    }
  });
});

describe('a foreign change to a sealed object', () => {
  const ENFORCE = 'pod-security.kubernetes.io/enforce';
  const add = (path: string, value: unknown) => [{ op: 'add', path, value }];
  const CHANGES = [
    [
      'an added subject',
      'RoleBinding/berth:viewer',
      add('/subjects/-', user('mallory')),
      'intruder changed subjects of',
    ],
    ['a replaced subject', 'RoleBinding/berth:viewer', { subjects: [user('mallory')] }, 'intruder changed subjects of'],
    ['an emptied binding', 'RoleBinding/berth:viewer', { subjects: null }, 'Someone changed subjects of'],
    ['a deleted binding', 'RoleBinding/berth:viewer', undefined, 'Someone deleted'],
    [
      'an allow-all rule',
      'NetworkPolicy/berth-baseline',
      add('/spec/ingress/-', {}),
      'intruder changed spec.ingress of',
    ],
    [
      'a narrowed pod selector',
      'NetworkPolicy/berth-baseline',
      { spec: { podSelector: { matchLabels: { nothing: 'matches' } } } },
      'intruder changed spec.podSelector.matchLabels of',
    ],
    [
      'a raised quota',
      'ResourceQuota/berth',
      { spec: { hard: { pods: '999' } } },
      'intruder changed spec.hard.pods of',
    ],
    [
      'an added quota key',
      'ResourceQuota/berth',
      { spec: { hard: { secrets: '0' } } },
      'intruder changed spec.hard.secrets of',
    ],
    ['a deleted quota', 'ResourceQuota/berth', undefined, 'Someone deleted'],
    [
      'a fence without its labels',
      'LimitRange/berth',
      { metadata: { labels: null } },
      'Someone changed metadata.labels[app.kubernetes.io/managed-by] of',
    ],
    [
      'a loosened Pod Security label',
      'Namespace',
      { metadata: { labels: { [ENFORCE]: 'privileged' } } },
      `intruder changed metadata.labels[${ENFORCE}] of`,
    ],
  ];
  const reported = [];

  test.concurrent.for(CHANGES)('is taken back and reported: %s', async ([, target, patch, report]) => {
    const env = await environmentIn(berth, SPEC);
    const [kind, name] = target.split('/');
    const id = name ? `${env.namespace}/${name}` : env.namespace;
    const before = bodyOf(await berth.get(kind, id));
    await (patch ? berth.patch(kind, id, patch, 'intruder') : berth.remove(kind, id));
    await eventually(async () => expect(bodyOf(await berth.get(kind, id))).toEqual(before));
    await berth.denied(MALLORY, env.namespace);
    await berth.allowed(ALICE, env.namespace);
    const object = `${kind}/${name ?? env.namespace}`;
    await eventually(async () => expect((await env.ready()).status.lastRepair).toMatchObject({ object }));
    reported.push([env, `${report} ${object}`]);
  });

  test.concurrent('is taken back when a binding is made anew with another role', async () => {
    const env = await environmentIn(berth, SPEC);
    const id = `${env.namespace}/berth:viewer`;
    const { labels, annotations } = (await berth.get('RoleBinding', id)).metadata;
    const swapped = binding(id, 'cluster-admin', user('alice'));
    const repair = berth.proxy.hold({ write: true, path: `/${env.namespace}/rolebindings/` }, { times: 1 });
    await berth.remove('RoleBinding', id);
    await berth.apply({ ...swapped, metadata: { ...swapped.metadata, labels, annotations } }, 'intruder');
    repair.release();
    await eventually(async () => (await berth.get('RoleBinding', id))?.roleRef.name === 'berth:viewer');
    await berth.denied(ALICE, env.namespace, 'get secrets');
    await eventually(async () =>
      expect(await berth.revocations(env.namespace)).toContainEqual(
        expect.objectContaining({ subject: ALICE, cause: 'NeverGranted', by: 'intruder' }),
      ),
    );
    await eventually(async () =>
      expect(await env.repairs()).toContain('intruder changed roleRef of RoleBinding/berth:viewer'),
    );
  });

  test.concurrent.for([
    ['an edit is refused', { tier: 'preview', size: 'large' }, 'PolicyDenied'],
    ['the composition throws', { application: 'broken', size: 'large' }, 'CompositionFailed'],
    ['the namespace is retained'],
  ])('is taken back from the record while %s', async ([, edit, reason]) => {
    const env = await environmentIn(berth, SPEC);
    await (edit ? env.file({ ...SPEC, ...edit }).then(() => env.reason(reason)) : env.delete());
    const fences = async () => [
      bodyOf(await berth.get('ResourceQuota', `${env.namespace}/berth`)),
      bodyOf(await berth.get('NetworkPolicy', `${env.namespace}/berth-baseline`)),
    ];
    const before = await fences();
    await berth.remove('ResourceQuota', `${env.namespace}/berth`);
    await berth.patch('NetworkPolicy', `${env.namespace}/berth-baseline`, add('/spec/egress/-', {}));
    await eventually(async () => expect(await fences()).toEqual(before));
  });

  test.concurrent('is repaired when all marks are stripped and the quota is deleted, and deletion still revokes', async () => {
    const env = await environmentIn(berth, SPEC);
    const [record, stripped] = [
      await recordOf(berth, env.namespace),
      { metadata: { labels: null, annotations: null } },
    ];
    await berth.patch('Namespace', env.namespace, stripped);
    await berth.patch('RoleBinding', `${env.namespace}/berth:viewer`, stripped);
    await berth.remove('ResourceQuota', `${env.namespace}/berth`);
    await eventually(async () => {
      expect(await recordOf(berth, env.namespace)).toEqual(record);
      for (const [kind, name] of [
        ['RoleBinding', 'berth:viewer'],
        ['ResourceQuota', 'berth'],
      ]) {
        expect((await berth.get(kind, `${env.namespace}/${name}`)).metadata.labels['berth.dev/team']).toBe(env.team);
      }
    });
    await env.delete();
    expect(await berth.can(ALICE, env.namespace)).toBe(false);
  });

  test.concurrent('stays if it is a label or an annotation of their own', async () => {
    const env = await environmentIn(berth, SPEC);
    const metadata = { labels: { theirs: 'kept' }, annotations: { theirs: 'kept' } };
    const targets = [
      ['Namespace', env.namespace],
      ['ResourceQuota', `${env.namespace}/berth`],
      ['RoleBinding', `${env.namespace}/berth:viewer`],
    ];
    for (const [kind, id] of targets) await berth.patch(kind, id, { metadata });
    await env.file({ size: 'medium', access: [...SPEC.access, as('viewer', { user: 'bob' })] });
    await env.ready();
    for (const [kind, id] of targets) expect((await berth.get(kind, id)).metadata).toMatchObject(metadata);
    reported.push([env]);
  });

  test.concurrent('does not keep a quota key that the composition drops, though another manager shares it', async () => {
    const env = await environmentIn(berth, { size: 'counted' });
    const metadata = { name: 'berth', namespace: env.namespace };
    await berth.apply(
      { apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard: { services: '5' } } },
      'other',
    );
    await env.file({ size: 'small' });
    await env.ready();
    expect((await berth.get('ResourceQuota', `${env.namespace}/berth`)).spec.hard).not.toHaveProperty('services');
  });

  test('is reported once, with its manager and its field, and not again after a restart', async () => {
    await berth.settled();
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
    expect(reported).toHaveLength(CHANGES.length + 1);
    for (const [env, ...reports] of reported) expect(await env.repairs()).toEqual(reports);
  });
});

describe('an object that is shared with another manager', () => {
  async function webApp() {
    const env = await environmentIn(berth);
    const [id, deployment] = [`${env.team}/shop`, `${env.namespace}/shop`];
    const file = (spec = {}) => berth.file('WebApp', id, { environment: 'dev', image: 'shop:1', ...spec });
    await file();
    await berth.ready('WebApp', id);
    return { id, deployment, file, spec: async () => (await berth.get('Deployment', deployment)).spec };
  }

  test('keeps a yielded field and a field of their own as they set them, and nothing loops', async () => {
    const app = await webApp();
    await app.file({ replicas: 3 });
    await eventually(async () => (await app.spec()).replicas === 3);
    await berth.settled();
    const rotate = (key: string) => ({
      spec: { template: { metadata: { annotations: { 'mesh.example.com/key': key } } } },
    });
    const writes = await berth.writesDuring(async () => {
      for (const replicas of [5, 7]) {
        await berth.patch('Deployment', `${app.deployment}?scale`, { spec: { replicas } }, 'autoscaler');
        await berth.patch('Deployment', app.deployment, rotate(`key-${replicas}`), 'autoscaler');
      }
    });
    expect(writes).toEqual([]);

    await app.file({ replicas: 4, image: 'shop:2', sessionKeyVersion: 2 });
    await berth.ready('WebApp', app.id);
    expect(await app.spec()).toMatchObject({
      replicas: 7,
      template: {
        metadata: { annotations: { 'mesh.example.com/key': 'key-7', 'example.com/session-key-version': '2' } },
        spec: { containers: [{ image: 'shop:2' }] },
      },
    });
    await berth.settled();
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
  });

  test('is not overwritten in a conflict, which names the manager and the field, and ends when they give way', async () => {
    const app = await webApp();
    const setImage = (value: string) =>
      berth.patch(
        'Deployment',
        app.deployment,
        [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value }],
        'hotfix',
      );
    await setImage('shop:hotfix');
    await berth.reason('WebApp', app.id, 'FieldConflict', 'hotfix holds spec.template.spec.containers[0].image');
    await berth.settled();
    expect((await app.spec()).template.spec.containers[0].image).toBe('shop:hotfix');
    await setImage('shop:1');
    await berth.ready('WebApp', app.id);
  });
});
