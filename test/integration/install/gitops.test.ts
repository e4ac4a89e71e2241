import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { beforeAll, describe, expect, test } from 'vitest';
import { condaPackage } from '../../../local/catalog.ts';
import { findPrograms } from '../../../local/programs.ts';
import { useBerth } from '../../support/berth.ts';
import { manifest } from '../../support/offline.ts';
import { berth as cli, ROOT, run } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const EXAMPLE = join(ROOT, 'examples/gitops');
const berth = useBerth();
const tenant: Record<string, string> = {};

const documents = (folder: string) =>
  readdirSync(join(EXAMPLE, folder))
    .filter((name) => name.endsWith('.yaml'))
    .flatMap((name) => loadAll(readFileSync(join(EXAMPLE, folder, name), 'utf8')));

/** Runs kubectl as Flux would apply for a team: as the service account that the example names. */
const asTenant = (team: string, args: string[], input?: object) =>
  berth.cluster.kubectl(['--kubeconfig', tenant[team], ...args], { input: input && JSON.stringify(input) });

beforeAll(async () => {
  expect(await berth.cluster.kubectl(['apply', '--server-side', '-k', join(EXAMPLE, 'teams')])).toMatchObject({
    code: 0,
  });
  for (const { metadata, spec } of documents('flux/tenants').filter(({ kind }) => kind === 'Kustomization')) {
    const team = metadata.namespace;
    await berth.ready('Team', team);
    const account = documents('flux/tenants').find(
      (object) => object.kind === 'ServiceAccount' && object.metadata.namespace === team,
    );
    await berth.apply(account);
    tenant[team] = berth.cluster.writeKubeconfig(await berth.cluster.tokenFor(team, spec.serviceAccountName));
    await berth.allowed({ serviceAccount: `${team}/gitops` }, team, 'create environments.berth.dev');
  }
});

describe.concurrent('the example repository', () => {
  test('passes berth check with no warning', async () => {
    const { code, stdout } = await cli(['check', '-o', 'json', join(EXAMPLE, 'teams'), join(EXAMPLE, 'requests')]);
    expect([code, JSON.parse(stdout).findings]).toEqual([0, []]);
  });

  test('shows no drift in kubectl diff once Berth has reconciled it, and shows a real change', async () => {
    const folder = (team: string) => ['-k', join(EXAMPLE, 'requests', team)];
    for (const team of ['payments', 'storefront']) {
      expect(await asTenant(team, ['apply', '--server-side', ...folder(team)])).toMatchObject({ code: 0, stderr: '' });
    }
    for (const id of ['payments/checkout-dev', 'payments/checkout-prod', 'storefront/web']) {
      await berth.ready('Environment', id);
    }
    const clean = { code: 0, stdout: '', stderr: '' };
    expect(await asTenant('payments', ['diff', '--server-side', ...folder('payments')])).toEqual(clean);
    expect(await asTenant('storefront', ['diff', '--server-side', ...folder('storefront')])).toEqual(clean);
    expect(await berth.cluster.kubectl(['diff', '--server-side', '-k', join(EXAMPLE, 'teams')])).toEqual(clean);

    await berth.patch('Environment', 'storefront/web', { spec: { tier: 'staging' } });
    const drifted = await asTenant('storefront', [
      'diff',
      '--server-side',
      '--force-conflicts',
      ...folder('storefront'),
    ]);
    expect(drifted).toMatchObject({ code: 1, stdout: expect.stringContaining('+  tier: production') });
  });

  test.each([
    ["another team's request", manifest('Environment', 'theirs', {}, 'storefront')],
    ['its own Team', manifest('Team', 'payments', { members: [{ user: '*' }] })],
    [
      'an exception',
      manifest('PolicyException', 'mine', {
        rule: 'budget',
        team: 'payments',
        reason: 'No',
        until: '2099-01-01T00:00:00Z',
      }),
    ],
    ['a ConfigMap', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'mine', namespace: 'payments' } }],
  ])("does not let a team's Flux account apply %s", async (_, object) => {
    const { code, stderr } = await asTenant('payments', ['apply', '--server-side', '-f', '-'], object);
    expect([code, stderr]).toEqual([1, expect.stringContaining('"system:serviceaccount:payments:gitops" cannot')]);
  });

  test("keeps each team's Argo CD applications in a project that reaches only that team's requests", () => {
    const objects = documents('argocd');
    const applications = objects
      .filter(({ kind, metadata }) => kind !== 'AppProject' && metadata.name !== 'teams')
      .map(({ spec }) => spec.template?.spec ?? spec);
    expect(applications.map(({ project }) => project).sort()).toEqual(['payments', 'payments', 'storefront']);
    for (const { project, destination } of applications) {
      expect(destination.namespace).toBe(project);
      expect(
        objects.find(({ kind, metadata }) => kind === 'AppProject' && metadata.name === project).spec,
      ).toMatchObject({
        destinations: [destination],
        clusterResourceWhitelist: [],
        namespaceResourceWhitelist: [{ group: 'berth.dev', kind: '*' }],
      });
    }
  });

  test("gives a pull request Flux's preview, and deletes its namespace when the pull request closes", async () => {
    const { spec } = documents('flux/tenants').find(({ kind }) => kind === 'ResourceSet');
    const preview = JSON.parse(JSON.stringify(spec.resources[0]).replace('<< inputs.id >>', '7'));
    expect(await asTenant('payments', ['apply', '--server-side', '-f', '-'], preview)).toMatchObject({ code: 0 });
    expect((await berth.ready('Environment', 'payments/checkout-pr-7')).status.findings).toBeUndefined();
    expect(await asTenant('payments', ['delete', '--wait=false', '-f', '-'], preview)).toMatchObject({ code: 0 });
    await berth.gone('Namespace', 'payments-checkout-pr-7');
  });
});

describe.concurrent('helm install --wait', () => {
  const install = (number: number, ...flags: string[]) =>
    berth.cluster.helm([
      'install',
      `pr-${number}`,
      join(EXAMPLE, 'preview'),
      '-n',
      'payments',
      '--set',
      `pullRequest=${number}`,
      '--kube-as-user=lead',
      '--kube-as-group=payments-leads',
      '--wait',
      '--timeout',
      '150s',
      ...flags,
    ]);

  test("works because a team's owner may write Secrets there, though none that holds a token", async () => {
    const create = async (type: string) => {
      const metadata = { name: 'key', annotations: { 'kubernetes.io/service-account.name': 'ci' } };
      const headers = { 'impersonate-user': 'lead', 'impersonate-group': 'payments-leads' };
      return berth.cluster.request(
        'POST',
        '/api/v1/namespaces/payments/secrets?dryRun=All',
        { metadata, type },
        { headers },
      );
    };
    expect((await create('Opaque')).status).toBe(201);
    expect((await create('kubernetes.io/service-account-token')).body.message).toContain('would work for ever');
  });

  test('returns once the request is Ready', async () => {
    expect(await install(41)).toMatchObject({ code: 0 });
    const { status } = await berth.get('Environment', 'payments/checkout-pr-41');
    expect(status.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]);
    await berth.allowed({ group: 'payments-devs' }, 'payments-checkout-pr-41', 'create deployments.apps');
  });

  test('fails a denied request with the name of the rule, without waiting for its timeout', async () => {
    const { code, stderr } = await install(42, '--set', 'developers=strangers');
    expect([code, stderr]).toEqual([1, expect.stringContaining('team-members')]);
    expect(stderr).not.toContain('deadline');
  });
});

describe.concurrent("Argo CD's health check, in Lua 5.1", () => {
  let checks: Record<string, string>;
  let lua: string;
  beforeAll(async () => {
    ({ lua } = await findPrograms(condaPackage('lua', '5.1.5', ['lua'])));
    const { stdout } = await cli(['manifests', '--argocd-health', '--platform', 'examples/web-app/berth.config.ts']);
    checks = load(stdout).data;
  });

  function toLua(value): string {
    if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
    if (typeof value !== 'object') return String(value);
    if (Array.isArray(value)) return `{${value.map(toLua)}}`;
    return `{${Object.entries(value ?? {}).map(([key, child]) => `[${toLua(key)}]=${toLua(child)}`)}}`;
  }

  /** The script sees the object and `ipairs`, which is less than Argo CD gives it. */
  async function health(object) {
    const script = checks[`resource.customizations.health.berth.dev_${object.kind}`];
    const input = `
      getmetatable("").__index = nil
      local health = setfenv(assert(loadstring(${toLua(script)})), { ipairs = ipairs, obj = ${toLua(object)} })()
      io.write(health.status, ": ", health.message)`;
    const { stdout, stderr } = await run(lua, ['-'], { input });
    return stdout + stderr;
  }

  test('exists for every kind of the platform', () => {
    const kinds = Object.keys(checks).map((key) => key.split('_')[1]);
    expect(kinds).toEqual(['Environment', 'WebApp', 'Team', 'Policy', 'PolicyException', 'Lockout', 'Revocation']);
  });

  test('follows a request from filed, through Ready, an edit, a denial and expiry, to deletion', async () => {
    const id = `${await berth.team({ members: [] })}/app`;
    expect(await health(await berth.file('Environment', id))).toMatch(/^Progressing: Waiting for Berth/);
    expect(await health(await berth.ready('Environment', id))).toMatch(/^Healthy: \w/);

    const edited = await berth.file('Environment', id, { access: [{ user: 'stranger', role: 'viewer' }] });
    expect(edited.status.conditions[0]).toMatchObject({ type: 'Ready', status: 'True' });
    expect(await health(edited)).toMatch(/^Progressing/);
    expect(await health(await berth.reason('Environment', id, 'PolicyDenied'))).toMatch(
      /^Degraded: PolicyDenied: .*team-members/,
    );

    await berth.file('Environment', id, { expiresAt: '2020-01-01T00:00:00Z' }, { finalizers: ['example.com/hold'] });
    expect(await health(await berth.reason('Environment', id, 'Expired'))).toMatch(/^Healthy: .*expired/);
    expect(await health(await berth.remove('Environment', id))).toMatch(/^Progressing/);
  });

  test('waits for a Team that is yet to be applied', async () => {
    await berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'early' } });
    await berth.file('Environment', 'early/app');
    expect(await health(await berth.reason('Environment', 'early/app', 'TeamNotFound'))).toMatch(
      /^Progressing: TeamNotFound/,
    );
  });

  test("judges Berth's own kinds, and passes over another controller's conditions", async () => {
    await berth.file('Lockout', 'someone', { subject: { user: 'someone' } });
    const lockout = await berth.ready('Lockout', 'someone');
    const foreign = { op: 'add', path: '/status/conditions/-', value: { type: 'Scanned', status: 'True' } };
    const exception = { rule: 'budget', team: 'none', reason: 'Test', until: '2099-01-01T00:00:00Z' };
    await berth.file('PolicyException', 'any', exception);
    const objects = [
      lockout,
      await eventually(() => berth.patch('Team', 'storefront?status', [foreign])),
      await berth.ready('PolicyException', 'any'),
    ];
    for (const object of objects) expect(await health(object)).toMatch(/^Healthy/);
  });
});
