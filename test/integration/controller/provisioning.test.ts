import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();

const FULL = {
  application: 'checkout',
  access: [
    { group: 'devs', role: 'developer' },
    { user: 'ada@example.com', role: 'viewer' },
  ],
  network: { allowFrom: [{ namespace: 'ingress', ports: [8080] }] },
};

const CHILD_KINDS = ['ResourceQuota', 'LimitRange', 'NetworkPolicy', 'RoleBinding'];
const FULL_CHILDREN = [
  'ResourceQuota/berth',
  'LimitRange/berth',
  'NetworkPolicy/berth-baseline',
  'NetworkPolicy/berth-peers',
  'RoleBinding/berth:developer',
  'RoleBinding/berth:viewer',
];

async function childrenOf(namespace) {
  const lists = await Promise.all(CHILD_KINDS.map((kind) => berth.list(kind, namespace)));
  return lists.flatMap((items, index) => items.map((item) => ({ kind: CHILD_KINDS[index], ...item })));
}
const namesIn = async (namespace) =>
  (await childrenOf(namespace)).map(({ kind, metadata }) => `${kind}/${metadata.name}`);

async function readyEnvironment(spec: object = FULL, teamSpec = {}) {
  const team = await berth.team(teamSpec);
  await berth.file('Environment', `${team}/web`, spec);
  return {
    team,
    id: `${team}/web`,
    namespace: `${team}-web`,
    request: await berth.ready('Environment', `${team}/web`),
  };
}

describe('a new Environment', () => {
  test('becomes a labelled, fenced namespace in which its people can work, and nowhere else', async () => {
    const { team, namespace, request } = await readyEnvironment(FULL, { labels: { 'cost-center': '4100' } });

    expect(request.status.namespace).toBe(namespace);
    expect((await berth.get('Namespace', namespace)).metadata.labels).toMatchObject({
      'app.kubernetes.io/managed-by': 'berth',
      'app.kubernetes.io/part-of': 'checkout',
      'cost-center': '4100',
      'pod-security.kubernetes.io/enforce': 'baseline',
      'pod-security.kubernetes.io/warn': 'restricted',
    });
    expect(await namesIn(namespace)).toEqual(FULL_CHILDREN);
    for (const { metadata } of await childrenOf(namespace)) {
      expect(metadata.labels['app.kubernetes.io/managed-by']).toBe('berth');
      expect(metadata.ownerReferences).toBeUndefined();
      expect(metadata.managedFields).toContainEqual(
        expect.objectContaining({ manager: 'berth/environment', operation: 'Apply' }),
      );
    }
    await berth.allowed({ group: 'devs' }, namespace, 'create deployments.apps');
    await berth.allowed({ user: 'ada@example.com' }, namespace, 'list pods');
    expect(await berth.can({ user: 'ada@example.com' }, namespace, 'get secrets')).toBe(false);
    for (const elsewhere of [team, 'default', undefined]) {
      expect(await berth.can({ group: 'devs' }, elsewhere, 'create deployments.apps')).toBe(false);
    }
  });

  test('needs no spec at all', async () => {
    const team = await berth.team();
    await berth.apply({
      apiVersion: 'berth.dev/v1alpha1',
      kind: 'Environment',
      metadata: { name: 'bare', namespace: team },
    });
    const { spec } = await berth.ready('Environment', `${team}/bare`);
    expect(spec).toEqual({ tier: 'development', size: 'small', deletionPolicy: 'Retain' });
  });

  test('costs its objects and two more writes in one reconcile, with the guardrails before any binding', async () => {
    const team = await berth.team();
    await berth.settled();
    const passes = () => berth.controller().metric('controller_runtime_reconcile_total');
    const before = await passes();
    const writes = await berth.writesDuring(async () => {
      await berth.file('Environment', `${team}/web`, FULL);
      await berth.ready('Environment', `${team}/web`);
    });
    expect(writes).toHaveLength(1 + FULL_CHILDREN.length + 2);
    const lastFence = writes.findLastIndex((write) => /resourcequotas|limitranges|networkpolicies/.test(write));
    expect(lastFence).toBeLessThan(writes.findIndex((write) => write.includes('rolebindings')));
    expect((await passes()) - before).toBe(1);
  });

  const WRITES = [...Array(FULL_CHILDREN.length + 3).keys()];

  test.for(WRITES)('is finished, with nothing duplicated, after the controller dies at write %i', async (skip) => {
    const team = await berth.team();
    const namespace = `${team}-web`;
    const ofThisTeam = (seen) => seen.write && new RegExp(`/${team}(-web)?(/|$)`).test(seen.path);
    const later = berth.proxy.hold(ofThisTeam);
    const last = berth.proxy.holdReply(ofThisTeam, { times: 1 });
    berth.proxy.intercept(ofThisTeam, (exchange) => exchange.forward(), { times: skip });
    await berth.file('Environment', `${team}/web`, FULL);
    await eventually(() => last.hits[0]?.status !== undefined);
    await berth.killControllers();
    const made = [await berth.get('Namespace', namespace), ...(await childrenOf(namespace))].filter(Boolean);
    later.remove();

    await berth.restart();
    await berth.ready('Environment', `${team}/web`);
    expect(await namesIn(namespace)).toEqual(FULL_CHILDREN);
    const finished = [await berth.get('Namespace', namespace), ...(await childrenOf(namespace))];
    expect(finished.map(({ metadata }) => metadata.uid)).toEqual(
      expect.arrayContaining(made.map(({ metadata }) => metadata.uid)),
    );
  });

  test.for(WRITES)('is finished when the reply to write %i is lost', async (skip) => {
    const team = await berth.team();
    const lost = berth.proxy.dropReply((seen) => seen.write && new RegExp(`/${team}(-web)?(/|$)`).test(seen.path), {
      skip,
      times: 1,
    });
    await berth.file('Environment', `${team}/web`, FULL);
    await lost.reached;
    await berth.ready('Environment', `${team}/web`);
    expect(await namesIn(`${team}-web`)).toEqual(FULL_CHILDREN);
  });
});

describe('a changed Environment', () => {
  test('converges, and what it dropped is pruned', async () => {
    const { id, namespace } = await readyEnvironment();
    await berth.file('Environment', id, { size: 'medium', access: [{ group: 'devs', role: 'developer' }] });
    await berth.ready('Environment', id);

    expect(await namesIn(namespace)).toEqual(FULL_CHILDREN.filter((name) => !/peers|viewer/.test(name)));
    expect((await berth.get('ResourceQuota', `${namespace}/berth`)).spec.hard['requests.cpu']).toBe('8');
    expect((await berth.get('Namespace', namespace)).metadata.labels).not.toHaveProperty(['app.kubernetes.io/part-of']);
    expect((await berth.get('Environment', id)).status.lastRepair).toBeUndefined();
  });

  test('is pruned even while another of its writes fails', async () => {
    const { id, namespace } = await readyEnvironment();
    const refusal = berth.proxy.answer({ write: true, path: `${namespace}/resourcequotas` }, { status: 500 });
    await berth.file('Environment', id, { ...FULL, size: 'medium', network: undefined });
    await berth.gone('NetworkPolicy', `${namespace}/berth-peers`);
    await berth.reason('Environment', id, 'Retrying', 'ResourceQuota');
    refusal.remove();
    await berth.ready('Environment', id);
  });

  test('takes keys that were left with no value, as after deleting the last entry of a list', async () => {
    const { team, id, namespace } = await readyEnvironment();
    await berth.file('Team', team, { owners: null, members: null, labels: null, budget: null });
    await berth.file('Environment', id, { access: null, network: { allowFrom: null } });
    await berth.ready('Environment', id);
    expect(await namesIn(namespace)).toEqual(FULL_CHILDREN.slice(0, 3));
    for (const spec of [{ network: null }, null]) {
      await berth.file('Environment', id, spec);
      await berth.ready('Environment', id);
    }
    await berth.ready('Team', team);
  });

  test("follows its Team's labels", async () => {
    const { team, namespace } = await readyEnvironment({}, { labels: { old: 'x' } });
    await berth.patch('Team', team, {
      spec: { labels: { old: null, 'pod-security.kubernetes.io/enforce': 'privileged', new: 'y' } },
    });
    const labels = await eventually(async () => {
      const { metadata } = await berth.get('Namespace', namespace);
      return metadata.labels.new === 'y' && metadata.labels;
    });
    expect(labels.old).toBeUndefined();
    expect(labels['pod-security.kubernetes.io/enforce']).toBe('baseline');
  });
});

describe('what the server stores', () => {
  test('is exactly the one namespace and port that were allowed, after create and after update', async () => {
    const { id, namespace } = await readyEnvironment();
    const rule = (name, port) => ({
      from: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } }],
      ports: [{ port, protocol: 'TCP' }],
    });
    const stored = async () => (await berth.get('NetworkPolicy', `${namespace}/berth-peers`)).spec;
    const policy = { podSelector: {}, policyTypes: ['Ingress', 'Egress'] };
    expect(await stored()).toEqual({ ...policy, ingress: [rule('ingress', 8080)] });

    await berth.file('Environment', id, { network: { allowFrom: [{ namespace: 'edge', ports: [443] }], allowTo: [] } });
    await berth.ready('Environment', id);
    expect(await stored()).toEqual({ ...policy, ingress: [rule('edge', 443)] });
  });

  test('opens only DNS and the namespace itself for empty lists of peers', async () => {
    const { namespace } = await readyEnvironment({ network: { allowFrom: [], allowTo: [] } });
    const dns = [53, 5353].map((port) => ({
      to: expect.any(Array),
      ports: ['UDP', 'TCP'].map((protocol) => ({ port, protocol })),
    }));
    expect((await berth.list('NetworkPolicy', namespace)).map(({ spec }) => spec)).toEqual([
      {
        podSelector: {},
        policyTypes: ['Ingress', 'Egress'],
        ingress: [{ from: [{ podSelector: {} }] }],
        egress: [{ to: [{ podSelector: {} }] }, ...dns],
      },
    ]);
  });

  test("has the LimitRange's defaults", async () => {
    const { namespace } = await readyEnvironment({});
    expect((await berth.get('LimitRange', `${namespace}/berth`)).spec.limits).toEqual([
      {
        type: 'Container',
        max: { memory: '8Gi' },
        default: { memory: '4Gi' },
        defaultRequest: { cpu: '100m', memory: '128Mi' },
      },
    ]);
  });

  test('binds a service account in the namespace that was named, and not its namesake', async () => {
    const { namespace } = await readyEnvironment({ access: [{ serviceAccount: 'ci/deployer', role: 'deployer' }] });
    await berth.allowed({ serviceAccount: 'ci/deployer' }, namespace, 'create deployments.apps');
    expect(await berth.can({ serviceAccount: `${namespace}/deployer` }, namespace)).toBe(false);
  });

  test('keeps strings that look like booleans and numbers', async () => {
    const words = ['no', 'on', '0755', '1e3'];
    const labels = Object.fromEntries(words.map((word) => [`label-${word}`, word]));
    const { namespace } = await readyEnvironment(
      { access: words.map((user) => ({ user, role: 'viewer' })) },
      { labels },
    );
    expect((await berth.get('Namespace', namespace)).metadata.labels).toMatchObject(labels);
    expect((await berth.get('RoleBinding', `${namespace}/berth:viewer`)).subjects.map(({ name }) => name)).toEqual(
      words,
    );
  });
});

describe('a settled fleet', () => {
  test('writes nothing when a request is reconciled again', async () => {
    const { id } = await readyEnvironment();
    await berth.settled();
    const passes = () => berth.controller().metric('controller_runtime_reconcile_total');
    const before = await passes();
    const writes = await berth.writesDuring(async () => {
      await berth.patch('Environment', id, { metadata: { annotations: { touched: 'once' } } });
      await eventually(async () => (await passes()) > before);
    });
    expect(writes).toEqual([]);
  });

  test('only lists and watches after a restart', async () => {
    await berth.settled();
    await berth.killControllers();
    const start = berth.proxy.requests.length;
    await berth.restart();
    await berth.settled();
    const calls = berth.proxy.requests.slice(start).filter(({ watch, query }) => !watch && !query.has('limit'));
    expect(calls.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
  });

  test.for(['environments', 'teams', 'namespaces', 'rolebindings', 'networkpolicies'])(
    'writes nothing after a restart in which the list of %s is slow',
    async (plural) => {
      const writes = await berth.writesDuring(async () => {
        const slow = berth.proxy.hold({ method: 'GET', path: new RegExp(`/${plural}$`) });
        const controller = await berth.restart();
        // The controller goes ahead without a list that is late, and that is what must do no harm.
        await eventually(
          async () => (await controller.metric('controller_runtime_reconcile_total{controller="requests"')) > 0,
        );
        await berth.settled();
        slow.release();
        await eventually(async () => (await fetch(`${controller.url}/readyz`)).ok);
      });
      expect(writes).toEqual([]);
    },
  );
});
