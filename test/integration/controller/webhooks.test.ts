import { describe, expect, test } from 'vitest';
import { ACCESS_PLATFORM, ALICE, as, BOB, environmentIn, group } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';
import { useWebhook } from '../../support/webhook.ts';

// Without the guard, which would refuse some of these changes before Berth saw them.
const berth = useBerth({ platform: ACCESS_PLATFORM, guard: false });
const mutate = useWebhook(berth);

const SPEC = { access: [as('viewer', ALICE)] };
const ENFORCE = 'pod-security.kubernetes.io/enforce';
const merging = (field: string, values: object) => (object) =>
  Object.assign(
    field.split('.').reduce((parent, key) => (parent[key] ??= {}), object),
    values,
  );

/** Files an environment whose objects the webhook changes from the start. */
async function meddledWith(kind, change, onFinished?) {
  const team = await berth.team();
  const [id, namespace] = [`${team}/dev`, `${team}-dev`];
  const stop = mutate(kind, namespace, change, onFinished);
  await berth.file('Environment', id, SPEC);
  return { id, namespace, stop };
}

describe.concurrent('a webhook', () => {
  test.for([
    ['NetworkPolicy', 'spec.egress', merging('spec', { egress: [{}] })],
    ['NetworkPolicy', 'spec.podSelector', merging('spec.podSelector.matchLabels', { app: 'none' })],
    ['ResourceQuota', 'requests.cpu', merging('spec.hard', { 'requests.cpu': '64' })],
    ['LimitRange', 'memory', (range) => Object.assign(range.spec.limits[0].default, { memory: '6Gi' })],
    ['Namespace', ENFORCE, merging('metadata.labels', { [ENFORCE]: 'privileged' })],
  ])(
    'that loosens a %s at %s stalls the request, and nobody is bound until it stops',
    async ([kind, field, change], { onTestFinished }) => {
      const { id, namespace, stop } = await meddledWith(kind, change, onTestFinished);
      const { status } = await berth.reason('Environment', id, 'ChangedOnWrite', field);
      expect(status.conditions[1].type).toBe('Stalled');
      expect(await berth.list('RoleBinding', namespace)).toEqual([]);
      stop();
      await berth.ready('Environment', id);
      await berth.allowed(ALICE, namespace);
    },
  );

  test.for([
    ['adds a label', 'NetworkPolicy', merging('metadata.labels', { scanned: 'yes' })],
    ['lowers a quota', 'ResourceQuota', merging('spec.hard', { pods: '5', secrets: '9' })],
    ['closes a path', 'NetworkPolicy', merging('spec', { ingress: [] })],
    ['raises Pod Security', 'Namespace', merging('metadata.labels', { [ENFORCE]: 'restricted' })],
  ])('that only %s is no fault', async ([, kind, change], { onTestFinished }) => {
    const { id, namespace } = await meddledWith(kind, change, onTestFinished);
    await berth.ready('Environment', id);
    await berth.allowed(ALICE, namespace);
  });

  test.for([
    [
      'appends a group',
      'adds the group outsiders',
      (binding) =>
        binding.subjects?.some(({ name }) => name === 'outsiders') || binding.subjects?.push(group('outsiders')),
    ],
    [
      'prefixes names',
      'adds the user oidc:bob',
      (binding) => {
        for (const subject of binding.subjects ?? []) subject.name = subject.name.replace(/^(oidc:)?/, 'oidc:');
      },
    ],
  ])(
    'that %s in a binding stalls the request at its new generation, and names the subject',
    async ([, message, change], { onTestFinished }) => {
      const env = await environmentIn(berth, SPEC);
      mutate('RoleBinding', env.namespace, change, onTestFinished);
      await env.file({ access: [as('viewer', ALICE), as('developer', BOB)] });
      await env.reason('ChangedOnWrite', message);

      await env.file({});
      await env.ready();
      expect(await berth.list('RoleBinding', env.namespace)).toEqual([]);
      await berth.denied({ group: 'outsiders' }, env.namespace);
    },
  );

  test('that opens a policy of a running environment keeps its people in, lets nobody new in, and stops no removal', async ({
    onTestFinished,
  }) => {
    const env = await environmentIn(berth, { access: [as('viewer', ALICE), as('viewer', { user: 'leaver' })] });
    mutate('NetworkPolicy', env.namespace, merging('spec', { egress: [{}] }), onTestFinished);
    await env.file({ access: [as('viewer', ALICE), as('viewer', BOB)], network: { allowTo: [{ namespace: 'db' }] } });
    await env.reason('ChangedOnWrite', 'spec.egress');
    await env.evidence({ subject: { user: 'leaver' } });
    expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([true, false]);
  });
});

test('a webhook that only tightens causes no write at rest, after a restart either', async () => {
  const { id, namespace } = await meddledWith('ResourceQuota', merging('spec.hard', { pods: '5' }));
  mutate('Namespace', namespace, merging('metadata.labels', { [ENFORCE]: 'restricted' }));
  await berth.ready('Environment', id);
  await berth.settled();
  expect((await berth.writesDuring(() => berth.restart())).filter((write) => write.includes(namespace))).toEqual([]);
});

test("a webhook that changes one of Berth's labels and stamps the time is met with growing pauses, after a restart too", async () => {
  const { id, namespace } = await meddledWith('Namespace', (object) => {
    merging('metadata.labels', { 'app.kubernetes.io/managed-by': 'meddler' })(object);
    merging('metadata.annotations', { stamped: String(performance.now()) })(object);
  });
  await berth.reason('Environment', id, 'ChangedOnWrite', 'managed-by');
  await berth.killControllers();
  const writes = () => berth.proxy.seen({ write: true, path: new RegExp(`/namespaces/${namespace}$`) });
  const before = writes().length;
  await berth.restart();
  await eventually(() => writes().length >= before + 3);
  // A slow machine can only make a pause longer.
  const [first, , third] = writes().slice(before);
  expect(third.at - first.at).toBeGreaterThan(2000);
});

test('a dependent request whose record a webhook strips is stalled, and gets nothing', async () => {
  const env = await environmentIn(berth);
  mutate('Namespace', env.namespace, ({ metadata: { annotations } }) => {
    for (const key of Object.keys(annotations)) if (key.startsWith('berth.dev/guest-')) delete annotations[key];
  });
  await berth.file('Pass', `${env.team}/audit`, { environment: 'dev', ...SPEC });
  await berth.reason('Pass', `${env.team}/audit`, 'ChangedOnWrite', 'berth.dev/guest-');
  expect(await berth.list('RoleBinding', env.namespace)).toEqual([]);
});
