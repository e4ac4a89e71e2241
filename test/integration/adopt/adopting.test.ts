import { loadAll } from 'js-yaml';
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
  recordOf,
  user,
} from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { customResourceDefinition } from '../../support/crd.ts';
import { berth as command, run } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });
const cli = (...args: string[]) => command([...args, '--kubeconfig', berth.cluster.kubeconfig]);
const ANYWHERE = [{ peer: 'anywhere' }];
const UNDECIDED = [{ peer: 'UNDECIDED' }];

/** A namespace from before Berth. Each object is put into it. */
async function legacy(name: string, objects: object[] = [], metadata = {}) {
  await berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...metadata } });
  for (const object of objects) {
    await eventually(() => berth.apply({ ...object, metadata: { ...object.metadata, namespace: name } }));
  }
}

function deployment(name: string, replicas: number, resources = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'main:1', resources }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
}

const object = (apiVersion: string, kind: string, name: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name },
  spec,
});
const policy = (name: string, spec: object) => object('networking.k8s.io/v1', 'NetworkPolicy', name, spec);
const local = (name: string, role: string, ...subjects: object[]) => binding(`here/${name}`, role, ...subjects);

async function drafts(...args: string[]) {
  const { code, stdout, stderr } = await cli('import', ...args, '-o', 'json');
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout).drafts.map(({ request, decisions }) => ({
    ...request,
    says: decisions.map(({ message, command = '' }) => `${message} ${command}`).join('\n'),
  }));
}

describe.concurrent('berth import', () => {
  test('drafts a request that passes berth check, and adopts the namespace once its command has been run', async () => {
    const team = await berth.team({ members: [ALICE, { group: 'shop-*' }, { serviceAccount: 'tools/*' }] });
    const namespace = `${team}-shop`;
    const account = (name: string, home?: string) => ({ kind: 'ServiceAccount', name, namespace: home });
    await legacy(
      namespace,
      [
        local('editors', 'edit', group('shop-devs')),
        local('readers', 'view', user('alice'), user('stranger'), group('system:authenticated')),
        local('pipeline', 'admin', account('ci', 'tools')),
        local('wiring', 'view', account('default')),
        deployment('shop', 4, { requests: { cpu: '1' }, limits: { memory: '1Gi' } }),
      ],
      { labels: { 'app.kubernetes.io/part-of': 'shop' } },
    );
    const before = [await berth.list('RoleBinding', namespace), await berth.list('Deployment', namespace)];
    const { stdout: draft, stderr } = await cli('import', namespace);
    expect(loadAll(draft)).toEqual([
      {
        apiVersion: 'berth.dev/v1alpha1',
        kind: 'Environment',
        metadata: { name: 'shop', namespace: team },
        spec: {
          namespace,
          application: 'shop',
          tier: 'development',
          size: 'medium',
          access: [
            as('developer', { group: 'shop-devs' }),
            as('deployer', { serviceAccount: 'tools/ci' }),
            as('viewer', ALICE),
          ],
          network: { allowFrom: ANYWHERE, allowTo: ANYWHERE },
        },
      },
    ]);
    const comments = draft.replaceAll(/\n# +/g, ' ');
    expect(comments).toContain(`Team ${team} does not list user stranger`);
    expect(comments).toContain("group system:authenticated is one of Kubernetes' own");
    expect(comments).toContain(`kubectl -n ${namespace} delete rolebinding -- editors`);
    expect(comments).not.toMatch(/wiring|-- readers/);
    const teamFile = JSON.stringify({ ...(await berth.get('Team', team)), metadata: { name: team } });
    expect(await command(['check', '-'], { input: `${draft}---\n${teamFile}` })).toMatchObject({ code: 0 });

    expect(await berth.cluster.kubectl(['apply', '-f', '-'], { input: draft })).toMatchObject({ code: 0 });
    await berth.reason('Environment', `${team}/shop`, 'NamespaceTaken');
    const [consent, words] = /kubectl (annotate .*)/.exec(draft);
    expect(stderr).toContain(consent);
    expect(await berth.cluster.kubectl(words.split(' '))).toMatchObject({ code: 0 });
    await berth.ready('Environment', `${team}/shop`);

    const { spec } = await berth.get('NetworkPolicy', `${namespace}/berth-peers`);
    expect(spec).toMatchObject({
      podSelector: {},
      ingress: [expect.toSatisfy(isEmpty)],
      egress: [expect.toSatisfy(isEmpty)],
    });
    const theirs = (await berth.list('RoleBinding', namespace)).filter(
      ({ metadata }) => !metadata.name.startsWith('berth:'),
    );
    expect([theirs, await berth.list('Deployment', namespace)]).toEqual(before);
    await berth.remove('RoleBinding', `${namespace}/editors`);
    await berth.denied({ group: 'shop-devs' }, namespace, 'impersonate serviceaccounts');
    await berth.allowed({ group: 'shop-devs' }, namespace, 'create deployments.apps');
  });

  test('leaves to a person each direction in which a request would open anything', async () => {
    const team = await berth.team();
    const both = { podSelector: {}, policyTypes: ['Ingress', 'Egress'] };
    const itself = [{ podSelector: {} }];
    const dns = (...protocols) => ({
      ports: protocols.flatMap((protocol) => [53, 5353].map((port) => ({ protocol, port }))),
    });
    const fenced = (rule) => [
      policy('fence', { ...both, ingress: [{ from: itself }], egress: [{ to: itself }, rule] }),
    ];
    const database = { podSelector: { matchLabels: { app: 'db' } } };
    await Promise.all([
      legacy('closed', [policy('deny-all', both)]),
      legacy('closed-in', [policy('deny-in', { podSelector: {} })]),
      legacy('partly', [policy('database', database)]),
      legacy('fenced', fenced(dns('UDP', 'TCP'))),
      legacy('udp-only', fenced(dns('UDP'))),
      legacy('one-port', [policy('web', { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] })]),
    ]);
    const names = ['closed', 'namespace/closed-in', 'partly', 'closed', 'fenced', 'udp-only', 'one-port'];
    const all = await drafts(...names, '-n', team);
    expect(all.map(({ spec }) => spec.network)).toEqual([
      { allowFrom: UNDECIDED, allowTo: UNDECIDED },
      { allowFrom: UNDECIDED, allowTo: ANYWHERE },
      { allowFrom: UNDECIDED, allowTo: ANYWHERE },
      undefined,
      { allowTo: UNDECIDED },
      { allowFrom: UNDECIDED, allowTo: ANYWHERE },
    ]);
    expect(all[2].says).toMatch(/database select.*OPENS THOSE PODS TOO/);
  });

  test('drafts what neither berth check nor the API server takes until a person has chosen', async () => {
    const team = await berth.team();
    await legacy('guarded', [policy('deny-in', { podSelector: {} })]);
    const { stdout: draft, stderr } = await cli('import', 'guarded', '-n', team);
    expect(await command(['check', '-'], { input: draft })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('left this for a person to choose'),
    });
    expect([draft, stderr]).toEqual([
      expect.stringContaining('CHOOSE spec.network.allowFrom'),
      expect.stringContaining('UNDECIDED'),
    ]);
    const applied = await berth.cluster.kubectl(['apply', '--validate=false', '-f', '-'], { input: draft });
    expect(applied).toMatchObject({ code: 1, stderr: expect.stringContaining('UNDECIDED') });
    expect(await berth.list('Environment', team)).toEqual([]);
    const chosen = draft.replace('peer: UNDECIDED', 'namespace: ingress');
    expect(await command(['check', '-'], { input: chosen })).toMatchObject({ code: 0 });
  });

  test("drafts no size below today's quota or an autoscaler's maximum, also for a reviewer", async () => {
    const team = await berth.team();
    const quota = (hard) => object('v1', 'ResourceQuota', 'theirs', { hard });
    const scaler = (kind) =>
      object('autoscaling/v2', 'HorizontalPodAutoscaler', 'web', {
        scaleTargetRef: { apiVersion: 'apps/v1', kind, name: 'web' },
        maxReplicas: 10,
      });
    await Promise.all([
      legacy('roomy', [quota({ cpu: '16', 'limits.memory': '64Gi', 'requests.memory': '32Gi' })]),
      legacy('roomier', [quota({ 'requests.cpu': '16', 'requests.memory': '64Gi' })]),
      legacy('scaled', [deployment('web', 1, { limits: { cpu: '1', memory: '1Gi' } }), scaler('Deployment')]),
      legacy('rolled', [scaler('Rollout')]),
    ]);
    await berth.apply(binding('workload-importer', 'berth:workload-reviewer', user('importer')));
    await berth.apply(binding('importer', 'berth:reviewer', user('importer')));
    await berth.allowed({ user: 'importer' }, undefined, 'list namespaces');
    const kubeconfig = berth.cluster.writeKubeconfig({ token: berth.cluster.adminToken, as: 'importer' });
    const { stdout } = await command([
      'import',
      'roomy',
      'roomier',
      'scaled',
      'rolled',
      '-n',
      team,
      '--kubeconfig',
      kubeconfig,
    ]);
    expect(loadAll(stdout).map(({ spec }) => spec.size)).toEqual(['large', 'UNDECIDED', 'large', 'UNDECIDED']);
    expect(stdout.replaceAll(/\n# +/g, ' ')).toMatch(
      /quota of 64Gi to 32Gi.*Deployment\/web at 10 replicas.*Rollout\/web/s,
    );
  });

  test('drafts the tier that the labels or the name suggest, unless one is given', async () => {
    const team = await berth.team();
    await legacy('till', [], { labels: { 'example.com/environment': 'Production' } });
    const names = ['till-prod', 'till-pre-prod', 'till-non-prod', 'products'];
    await Promise.all(names.map((name) => legacy(name)));
    const all = await drafts('till', ...names, '-n', team);
    expect(all.map(({ spec }) => spec.tier)).toEqual([
      'production',
      'production',
      'staging',
      'development',
      'development',
    ]);
    const [lowered] = await drafts('till', '-n', team, '--tier', 'development');
    expect([lowered.spec.tier, lowered.says]).toEqual(['development', expect.stringContaining('suggests production')]);
  });

  test('names the rights that a drafted role adds', async () => {
    await legacy('admins', [local('admins', 'admin', user('alice'))]);
    const [{ says }] = await drafts('admins', '-n', await berth.team());
    expect(says).toMatch(
      /deployer ADDS rights that ClusterRole admin lacks:.*pods\/ephemeralcontainers \(patch, update\)/,
    );
  });

  test('leaves it to a person to enforce a Pod Security level under which pods would be refused', async () => {
    const agent = deployment('agent', 1, { limits: { memory: '64Mi' } });
    Object.assign(agent.spec.template.spec, { hostNetwork: true });
    await legacy('agents', [agent]);
    await legacy('privileged', [], { labels: { 'pod-security.kubernetes.io/enforce': 'privileged' } });
    const all = await drafts('agents', 'privileged', '-n', await berth.team());
    expect(all.map(({ spec }) => spec.podSecurity)).toEqual(['UNDECIDED', 'UNDECIDED']);
    expect(all[0].says).toContain('Deployment/agent');
  });

  test('says what adoption waits for, will not take over, and keeps', async () => {
    const { metadata } = await berth.apply(
      clusterRole('parent', { apiGroups: [''], resources: ['pods'], verbs: ['get'] }),
    );
    const owner = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      name: 'parent',
      uid: metadata.uid,
    };
    const objects = [
      local('berth:viewer', 'view', user('alice')),
      policy('berth-peers', { podSelector: {} }),
      object('v1', 'LimitRange', 'theirs', { limits: [{ type: 'Container', default: { memory: '1000Mi' } }] }),
      deployment('plain', 4),
    ];
    await legacy('entangled', objects, { ownerReferences: [owner] });
    const [{ spec, says }] = await drafts('entangled', '-n', await berth.team());
    expect(says).toMatch(
      /ownerReference to ClusterRole\/parent.*RoleBinding\/berth:viewer.*waits.*NetworkPolicy\/berth-peers.*FieldConflict.*keep the defaults of LimitRange\/theirs/s,
    );
    // Four pods of 1000Mi leave a small environment no room to roll.
    expect([spec.size, says.includes('512Mi')]).toEqual(['medium', false]);
  });

  test('picks the smallest size that leaves room to roll, and says what will not fit or will be limited', async () => {
    const team = await berth.team();
    const claim = (storage: string) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
    });
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'lone' },
      spec: deployment('lone', 1, { limits: { cpu: '2', memory: '1Gi' } }).spec.template.spec,
    };
    await legacy('modest', [deployment('plain', 2), deployment('hungry', 1, { requests: { memory: '1Gi' } })]);
    await legacy('greedy', [deployment('vast', 1, { requests: { memory: '1Gi' }, limits: { memory: '12Gi' } })]);
    await legacy('tight', [pod]);
    await legacy('stored', [claim('200Gi')]);
    await legacy('huge', [deployment('big', 10, { limits: { cpu: '4', memory: '1Gi' } })]);
    const all = await drafts('modest', 'tight', 'stored', 'huge', 'greedy', '-n', team);
    expect(all.map(({ spec }) => spec.size)).toEqual(['UNDECIDED', 'medium', 'large', 'UNDECIDED', 'medium']);
    expect(all[0].says).toContain('write size: small');
    expect(all[0].says).toContain('Deployment/plain (main) will get a default memory limit of 4Gi');
    expect(all.map(({ says }) => says.includes('too small'))).toEqual([false, false, false, true, false]);
    expect(all[3].says).toContain('requests.cpu is 40 of 16');
  });

  test('says which labels adoption overwrites, and what policy would refuse', async () => {
    const team = await berth.team({ labels: { 'cost-center': '1' }, budget: { environments: 1 } });
    const labels = {
      'pod-security.kubernetes.io/enforce': 'restricted',
      'app.kubernetes.io/managed-by': 'Helm',
      'cost-center': '2',
    };
    await legacy('labelled', [local('editors', 'edit', user('alice'))], { labels });
    await legacy('unlabelled');
    const [labelled, unlabelled] = await drafts('labelled', 'unlabelled', '-n', team);
    expect(labelled.says).toMatch(
      /adoption keeps that level.*cost-center=2 will be overwritten with 1.*managed-by=Helm will be.*Another tool/s,
    );
    expect(labelled.spec.podSecurity).toBe('restricted');
    expect(unlabelled.says).toMatch(/Denied by budget.*--dry-run=server/s);

    const [production] = await drafts('labelled', '-n', team, '--tier', 'production');
    expect(production.spec).not.toHaveProperty('access');
    expect(production.says).toMatch(/Denied by production-network.*user alice cannot be a developer/s);
  });

  test('never drafts a role that allows more than a custom one does, and keeps odd names as text', async () => {
    await berth.apply(clusterRole('reads-logs', { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] }));
    await berth.apply(
      clusterRole('reads-all', { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }),
    );
    const name = "it's $(echo odd); -x";
    await legacy('custom', [local('logs', 'reads-logs', user('alice')), local('broken', 'view', user('x\nspec: {}'))]);
    await berth.cluster.request(
      'POST',
      berth.pathOf('RoleBinding', 'custom/').slice(0, -1),
      binding(`custom/${name}`, 'reads-all', user('no')),
    );
    const { stdout } = await cli('import', 'custom', '-n', 'newcomers');
    expect(loadAll(stdout)).toMatchObject([{ spec: { access: [{ user: 'no', role: 'viewer' }] } }]);
    expect(stdout).toContain('There is no Team newcomers yet');
    const [, word] = /delete rolebinding -- (.*)/.exec(stdout);
    expect((await run('sh', ['-c', `printf %s ${word}`])).stdout).toBe(name);
  });

  test('refuses what cannot be adopted, and prints no draft', async () => {
    const [env] = await Promise.all([environmentIn(berth), berth.team(), legacy('whose')]);
    for (const [namespace, why] of [
      ['missing', 'There is no namespace missing'],
      ['kube-system', 'part of the cluster itself'],
      [env.team, 'files its requests'],
      [env.namespace, `already belongs to Environment ${env.id}`],
      ['whose', 'berth import whose -n TEAM'],
    ]) {
      expect(await cli('import', namespace)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(why) });
    }
  });
});

describe.concurrent('berth release', () => {
  const GUARDRAILS = ['NetworkPolicy', 'ResourceQuota', 'LimitRange'];
  const fencesIn = async (namespace: string) =>
    (await Promise.all(GUARDRAILS.map((kind) => berth.list(kind, namespace))))
      .flat()
      .map(({ metadata }) => metadata.name);

  test("strips a retained namespace's guardrails, marks and record, keeps the rest, and frees its budget", async () => {
    const env = await environmentIn(berth, { access: [as('viewer', BOB)] }, { budget: { environments: 1 } });
    const intact = await env.data();
    await berth.apply({
      ...policy('theirs', { podSelector: {} }),
      metadata: { name: 'theirs', namespace: env.namespace },
    });
    await berth.patch('Namespace', env.namespace, { metadata: { annotations: { 'berth.dev/adopt': env.id } } });
    await berth.file('WebApp', `${env.team}/web`, { environment: 'dev', image: 'web:1' });
    await berth.ready('WebApp', `${env.team}/web`);
    await env.delete();
    await berth.file('Environment', `${env.team}/next`, {});
    await berth.reason('Environment', `${env.team}/next`, 'PolicyDenied');

    expect((await cli('release', env.namespace, '--dry-run')).stdout).toContain('would delete ResourceQuota/berth');
    expect(await fencesIn(env.namespace)).toHaveLength(4);
    expect(await cli('release', env.namespace)).toMatchObject({ code: 0, stdout: expect.stringContaining('Released') });
    await berth.ready('Environment', `${env.team}/next`);
    const { metadata } = await berth.get('Namespace', env.namespace);
    const secret = await berth.get('Secret', `${env.namespace}/web-session`);
    expect(JSON.stringify([metadata, secret.metadata])).not.toMatch(/berth(\.dev)?\/|"berth"/);
    expect(metadata.labels['pod-security.kubernetes.io/enforce']).toBe('baseline');
    await intact();

    await env.file({});
    await env.reason('NamespaceTaken');
    expect(await fencesIn(env.namespace)).toEqual(['theirs']);
  });

  test("refuses a namespace that is in use or is not Berth's, and anyone short of an administrator", async () => {
    const env = await environmentIn(berth);
    const refusal = (why: string) => ({ code: 2, stdout: '', stderr: expect.stringContaining(why) });
    expect(await cli('release', env.namespace)).toEqual(refusal(`not retained: Environment ${env.id} still uses it`));
    expect(await cli('release', env.team)).toEqual(refusal('Delete the Team first'));
    expect(await cli('release', 'default')).toEqual(refusal("is not Berth's"));
    await env.delete();
    await berth.apply(binding('releaser', 'berth:controller', user('releaser')));
    await berth.allowed({ user: 'releaser' }, undefined, 'patch namespaces');
    const kubeconfig = berth.cluster.writeKubeconfig({ token: berth.cluster.adminToken, as: 'releaser' });
    expect(await command(['release', env.namespace, '--kubeconfig', kubeconfig])).toEqual(
      refusal('takes a cluster administrator'),
    );
    expect([(await recordOf(berth, env.namespace)).state, (await fencesIn(env.namespace)).length]).toEqual([
      'retained',
      3,
    ]);
  });
});

test("berth import leaves the network to a person where a plug-in's own policies may close it", async () => {
  const type = { apiVersion: 'cilium.io/v2', kind: 'CiliumNetworkPolicy' };
  await berth.apply(customResourceDefinition(type));
  berth.learn(type);
  await legacy('meshed', [{ ...type, metadata: { name: 'deny' } }]);
  await legacy('unmeshed');
  const all = await drafts('meshed', 'unmeshed', '-n', await berth.team());
  expect(all.map(({ spec }) => spec.network.allowFrom)).toEqual([UNDECIDED, ANYWHERE]);
});

test("a Team's namespace can be released once the Team is gone", async () => {
  const team = await berth.team({ owners: [BOB] });
  await berth.remove('Team', team);
  await berth.gone('RoleBinding', `${team}/berth:owner`);
  expect(await cli('release', team)).toMatchObject({ code: 0 });
  expect(await recordOf(berth, team)).toBeNull();
});

test('a release is not undone by a controller that has yet to hear of it', async () => {
  const env = await environmentIn(berth);
  await env.delete();
  await berth.settled();
  const muted = berth.proxy.muteWatches({ path: /\/namespaces$/ });
  const writes = await berth.writesDuring(async () =>
    expect(await cli('release', env.namespace)).toMatchObject({ code: 0 }),
  );
  muted.remove();
  expect(writes.filter((write) => write.includes(env.namespace))).toEqual([]);
});

function isEmpty(rule: object) {
  return Object.keys(rule).length === 0;
}
