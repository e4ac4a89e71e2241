import { beforeAll, describe, expect, test } from 'vitest';
import { ABILITIES } from '../../../engine/access/abilities.ts';
import { describeResource } from '../../../engine/access/permissions.ts';
import type { Report } from '../../../review/report.ts';
import { useBerth } from '../../support/berth.ts';
import { HOSTILE_NAMES } from '../../support/hostile-names.ts';
import { berth as cli } from '../../support/run.ts';
import { binding, clusterRole } from '../../support/sample-cluster.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/reviewed.ts' });
const CANARY = 'canary-7f3a91c2';
const LATER = '2099-01-01T00:00:00Z';
const FORMATS = ['table', 'json', 'csv', 'policyreport', 'html'];
const kubeconfigs = { reviewer: '', nobody: '' };
let report: Report;

const review = (args: string[], kubeconfig = kubeconfigs.reviewer) =>
  cli(['review', '--kubeconfig', kubeconfig, ...args]);
async function reviewed(args: string[] = [], kubeconfig?: string) {
  const { stdout, stderr, code } = await review(['-o', 'json', ...args], kubeconfig);
  expect([code, stderr]).toEqual([0, '']);
  return JSON.parse(stdout);
}

const core = (kind: string, id: string, body = {}) => {
  const [name, namespace] = id.split('/').reverse();
  return { apiVersion: 'v1', kind, metadata: { name, namespace }, ...body };
};

async function fileRequests() {
  await berth.file('Team', 'shop', {
    owners: [{ group: 'leads' }],
    members: [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }],
  });
  await berth.ready('Team', 'shop');
  const exception = { rule: 'production-write-access', team: 'shop', subject: { user: 'oncall' }, reason: 'Incident' };
  await berth.file('PolicyException', 'incident', { ...exception, until: '2098-01-01T00:00:00Z' });
  const access = [
    { user: 'ana', role: 'developer', until: LATER },
    { user: 'leaver', role: 'developer' },
    { user: 'lapsed', role: 'developer', until: '2020-01-01T00:00:00Z' },
    { group: 'devs', role: 'viewer' },
    { serviceAccount: 'shop/ci', role: 'deployer' },
    ...HOSTILE_NAMES.map((user) => ({ user, role: 'viewer' })),
  ];
  await berth.file('Environment', 'shop/dev', {
    access,
    network: { allowTo: [{ environment: 'prod', ports: [80, 443] }] },
  });
  await berth.file('Environment', 'shop/prod', {
    tier: 'production',
    access: [
      { user: 'oncall', role: 'developer' },
      { user: 'ana', role: 'developer' },
    ],
    network: { allowFrom: [{ environment: 'dev', ports: [443] }] },
  });
  await berth.file('Environment', 'shop/old', { access: [{ user: 'leaver', role: 'developer' }] });
  await berth.file('WebApp', 'shop/site', { environment: 'dev', image: 'example.com/site:1' });
  await berth.file('WebApp', 'shop/legacy', { environment: 'old', image: 'example.com/legacy:1' });
  await berth.reason('Environment', 'shop/prod', 'PolicyDenied');
  for (const id of ['shop/dev', 'shop/old']) await berth.ready('Environment', id);
  for (const id of ['shop/site', 'shop/legacy']) await berth.ready('WebApp', id);
}

async function meddle() {
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const objects = [
    core('Namespace', 'elsewhere'),
    core('PersistentVolumeClaim', 'shop-old/data', { spec: claim }),
    core('ServiceAccount', 'shop-old/puller', { imagePullSecrets: [{ name: 'registry' }] }),
    clusterRole('one-secret', [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'], resourceNames: ['tls'] }]),
    binding('shop-dev/hotfix', 'view', [{ user: 'leaver' }]),
    binding('shop-prod/narrow', 'one-secret', [{ user: 'leaver' }]),
    binding('elsewhere/admins', 'admin', [{ group: 'ops' }]),
    binding('auditors', 'view', [{ group: 'auditors' }]),
    binding('reviewer', 'berth:reviewer', [{ serviceAccount: 'default/reviewer' }]),
    binding('workload-reviewer', 'berth:workload-reviewer', [{ serviceAccount: 'default/reviewer' }]),
  ];
  for (const object of objects) await berth.apply(object);
  // A client-side apply copies the value into an annotation, which even a metadata-only list returns.
  const secret = core('Secret', 'shop-dev/unreferenced', { stringData: { key: CANARY } });
  expect(await berth.cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(secret) })).toMatchObject({
    code: 0,
  });
  await berth.patch('Deployment', 'shop-dev/site?scale', { spec: { replicas: 5 } }, 'autoscaler');
  await berth.patch('ResourceQuota', 'shop-prod/berth', { spec: { hard: { pods: '999' } } }, 'meddler');
  await eventually(async () => (await berth.get('Environment', 'shop/prod')).status.lastRepair !== undefined);
  await berth.remove('WebApp', 'shop/legacy');
  await berth.gone('WebApp', 'shop/legacy');
  await berth.remove('Environment', 'shop/old');
  await berth.gone('Environment', 'shop/old');
  await berth.file('Lockout', 'leaver', { subject: { user: 'leaver' }, reason: 'Left' });
  await berth.ready('Lockout', 'leaver');
}

beforeAll(async () => {
  await fileRequests();
  await meddle();
  for (const name of ['reviewer', 'nobody']) {
    await berth.apply(core('ServiceAccount', `default/${name}`));
    kubeconfigs[name] = berth.cluster.writeKubeconfig(await berth.cluster.tokenFor('default', name));
  }
  await berth.allowed({ serviceAccount: 'default/reviewer' }, undefined, 'list pods');
  await berth.settled();
  report = await reviewed();
});

const nameOf = (subject: object) => Object.values(subject).join();
const linesOf = (name: string) => report.access.filter(({ subject }) => nameOf(subject) === name);

describe('the access matrix', () => {
  test('agrees with SubjectAccessReview in every line, and in every cell that it leaves empty', async () => {
    const questions = {
      ...Object.fromEntries(
        Object.entries(ABILITIES).map(([ability, all]) => [
          ability,
          all.map((one) => `${one.verb} ${describeResource(one)}`),
        ]),
      ),
      file: ['create', 'update', 'patch'].map((verb) => `${verb} environments.berth.dev`),
    };
    const subjects = new Map(report.access.map(({ subject }) => [JSON.stringify(subject), subject]));
    for (const user of ['lapsed', 'stranger']) subjects.set(user, { user });
    let cells = 0;
    for (const subject of subjects.values()) {
      const own = linesOf(nameOf(subject));
      // Kubernetes' own components are bound cluster-wide alone, so one namespace tells all.
      const places = report.namespaces.slice(0, own[0]?.origin === 'kubernetes' ? 1 : undefined);
      for (const { name } of places) {
        const reported = own.filter(({ namespace = name }) => namespace === name).flatMap(({ can }) => can);
        const answers = await Promise.all(
          Object.entries(questions).map(async ([ability, actions]) => {
            const allowed = await Promise.all(actions.map((action) => berth.can(subject, name, action)));
            return allowed.includes(true) ? [ability] : [];
          }),
        );
        expect(new Set(reported), `${nameOf(subject)} in ${name}`).toEqual(new Set(answers.flat()));
        cells++;
      }
    }
    expect(cells).toBeGreaterThan(100);
  });

  test('says through which request, since when and until when', async () => {
    const { status } = await berth.get('Environment', 'shop/dev');
    const request = { kind: 'Environment', team: 'shop', name: 'dev' };
    expect(linesOf('ana')).toMatchObject([
      {
        namespace: 'shop-dev',
        role: 'developer',
        origin: 'request',
        request,
        since: status.access[0].since,
        until: LATER,
      },
    ]);
    expect(linesOf('oncall')).toMatchObject([{ exception: 'incident', until: '2098-01-01T00:00:00Z' }]);
    expect(report.exceptions).toMatchObject([{ name: 'incident', state: 'active', grants: 1 }]);
  });

  test("marks standing access, team owners, and bindings that are not Berth's", () => {
    const origins = (name: string) => linesOf(name).map(({ origin, namespace = '*' }) => `${origin} ${namespace}`);
    expect(['sre', 'leads', 'leaver', 'auditors', 'system:kube-scheduler'].map((name) => origins(name)[0])).toEqual([
      'standing shop-prod',
      'owner shop',
      'foreign shop-dev',
      'foreign *',
      'kubernetes *',
    ]);
    // It is containing the leaver in shop-dev.
    expect(new Set(origins('berth-system/berth'))).toEqual(new Set(['controller *', 'controller shop-dev']));
  });
});

describe('the rest of a review', () => {
  const holders = (object: string, path: string, namespace = 'shop-dev') =>
    report.fields
      .find((each) => each.object === object && each.namespace === namespace)
      .managers.filter(({ paths }) => paths.includes(path))
      .map(({ manager, hold }) => `${manager} ${hold}`);

  test('names who holds each field, and what was last taken back', () => {
    expect(holders('Deployment/site', 'spec.replicas')).toEqual(['autoscaler taken']);
    expect(holders('Deployment/site', 'spec.template.spec.containers[0].image')).toEqual(['berth/webapp applied']);
    expect(holders('ResourceQuota/berth', 'spec.hard.pods', 'shop-prod')).toEqual(['berth/environment sealed']);
    expect(report.fields.filter(({ takenBack }) => takenBack)).toMatchObject([
      {
        namespace: 'shop-prod',
        object: 'ResourceQuota/berth',
        takenBack: { field: 'spec.hard.pods', manager: 'meddler' },
      },
    ]);
    expect(report.notes).toContainEqual(expect.stringContaining('You may not list secrets'));
  });

  test('lists findings, lockouts, network paths, and what a retained namespace holds', () => {
    expect(report.findings).toMatchObject([
      { severity: 'deny', rule: 'production-write-access', path: 'spec.access[1]' },
    ]);
    expect(report.lockouts).toMatchObject([{ name: 'leaver', removed: 1, remaining: 2 }]);
    expect(report.network).toMatchObject([
      { from: { name: 'shop-dev' }, to: { name: 'shop-prod' }, ports: ['443'], open: true },
    ]);
    expect(report.retained).toMatchObject([{ namespace: 'shop-old' }]);
    expect(report.retained[0].holds).toEqual({
      PersistentVolumeClaim: ['data'],
      WebApp: ['legacy'],
      Secret: ['registry'],
      ServiceAccount: ['puller'],
    });
  });

  test('puts the residual revocation first', () => {
    expect(report.revocations).toMatchObject([
      { namespace: 'shop-dev', outcome: 'Residual', stillOpen: ['RoleBinding/hotfix'] },
      { namespace: 'shop-old', cause: 'RequestDeleted' },
    ]);
  });
});

describe.concurrent('one person', () => {
  const secretsOf = ({ secrets }) =>
    secrets.map(({ namespace, names, endedAt }) => `${namespace} ${endedAt ? 'was' : 'is'} ${names}`);

  test('is followed through their groups and beyond Berth, with Secrets named by what refers to them', async () => {
    const person = await reviewed(['--user', 'leaver', '--group', 'ops']);
    expect(person.access.map(({ namespace, binding }) => `${namespace} ${binding}`)).toEqual([
      'elsewhere RoleBinding/admins',
      'shop-dev RoleBinding/hotfix',
      'shop-prod RoleBinding/narrow',
    ]);
    expect(secretsOf(person)).toEqual([
      'elsewhere is ',
      'shop-prod is tls',
      'shop-dev was site-session',
      'shop-old was registry',
    ]);
    expect(person.secretNamesFrom).toBe('references');
    expect(person.notes).toContainEqual(expect.stringContaining('A Secret that nothing refers to is missing'));
  });

  test('gets every Secret name from a caller who may list them, asking for metadata alone', async () => {
    const { adminToken, writeKubeconfig } = berth.cluster;
    const person = await reviewed(['--user', 'ana'], writeKubeconfig(adminToken, berth.proxy));
    const calls = berth.proxy.seen(({ headers }) => headers.authorization === `Bearer ${adminToken}`);
    const secrets = calls.filter(({ path }) => path.endsWith('/secrets')).map(({ headers }) => headers.accept);
    expect(new Set(calls.map(({ method }) => method))).toEqual(new Set(['GET']));
    expect([...new Set(secrets)]).toEqual([expect.stringMatching(/^[^,]*as=PartialObjectMetadataList[^,]*$/)]);
    expect([person.secretNamesFrom, secretsOf(person)]).toEqual(['list', ['shop-dev is site-session,unreferenced']]);
  });
});

describe.concurrent('Secrets', () => {
  test.each([
    'get secrets',
    'list secrets',
    'watch secrets',
    'get pods/log',
    'create pods/exec',
    'create serviceaccounts/token',
  ])('the shipped role cannot %s', async (action) =>
    expect(await berth.can({ serviceAccount: 'default/reviewer' }, 'shop-dev', action)).toBe(false),
  );

  test('the shipped role only reads', async () => {
    const { rules } = await berth.get('ClusterRole', 'berth:reviewer');
    expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list', 'watch']));
  });

  test.each(FORMATS)('-o %s shows no value, even to an administrator', async (format) => {
    const { data } = await berth.get('Secret', 'shop-dev/site-session');
    for (const args of [[], ['--user', 'ana']]) {
      const { code, stdout, stderr } = await review(['-o', format, ...args], berth.cluster.kubeconfig);
      expect([code, stdout]).toEqual([0, expect.stringContaining('shop-dev')]);
      for (const value of [CANARY, btoa(CANARY), data.SESSION_KEY, atob(data.SESSION_KEY)]) {
        expect(stdout + stderr).not.toContain(value);
      }
    }
  });
});

describe.concurrent('as a scheduled check', () => {
  test.each([
    [['--fail-on', 'residual'], 1, 'Failing on: residual (1 line).'],
    [['--fail-on', 'residual', '--until', '2020-01-01'], 0, ''],
    [['--fail-on', 'overdue,stalled'], 0, ''],
    [['--fail-on', 'high', '--request', 'shop/old'], 0, ''],
    [['--fail-on', 'access', '--user', 'lapsed', '--group', 'alumni'], 0, ''],
    [['--fail-on', 'access', '--user', 'lapsed'], 1, 'Failing on: groups (1 line).'],
    [['--fail-on', 'high', '--team', 'shpo'], 2, 'error: There is no Team shpo'],
  ])('%j exits with %i', async (args, expected, message) => {
    const { code, stderr } = await review(args);
    expect([code, stderr]).toEqual([expected, message && expect.stringContaining(message)]);
  });

  test('prints no partial review for a caller without the role, and names the role', async () => {
    const { code, stdout, stderr } = await review([], kubeconfigs.nobody);
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(/^error: .*berth:reviewer.*\n$/)]);
  });
});

test('in a pipe there is no colour', async () => {
  const { stdout } = await review([]);
  expect(stdout).toContain('\nNeeds attention\n');
  expect(stdout).not.toContain('\u001b');
});

test("a team's namespace that was there before Berth is reviewed like any other", async () => {
  await berth.apply(core('Namespace', 'older'));
  await berth.apply(binding('older/filers', 'berth:team-owner', [{ user: 'stranger' }]));
  await berth.file('Team', 'older');
  await berth.ready('Team', 'older');
  const { access } = await reviewed(['--team', 'older']);
  expect(access).toContainEqual(
    expect.objectContaining({ subject: { user: 'stranger' }, team: 'older', origin: 'foreign' }),
  );
  expect((await review(['-o', 'policyreport'])).stdout).toContain('namespace: older');
});

test('access that a stopped controller has not removed fails the check', async () => {
  await berth.killControllers();
  await berth.file('Lockout', 'ana', { subject: { user: 'ana' } });
  const { code, stdout } = await review(['--fail-on', 'overdue', '--section', 'attention']);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/overdue +user ana .* although the Lockout ana names it/)]);
});
