import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { beforeAll, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { review } from '../../support/containment.ts';
import { berth as command, ROOT } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { objectOf } from '../../support/workloads.ts';

const PLATFORM = 'examples/company/berth.config.ts';
const berth = useBerth({ platform: PLATFORM });
const cli = (...args: string[]) => command([...args, '--kubeconfig', berth.cluster.kubeconfig]);
const objectsIn = (file: string) => loadAll(readFileSync(join(ROOT, 'examples/company/requests', file), 'utf8'));

beforeAll(async () => {
  for (const object of [...objectsIn('local-argocd.yaml'), ...objectsIn('payments.yaml')])
    await eventually(() => berth.apply(object));
  berth.learn({ apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject' });
  for (const name of ['dev', 'cards']) await berth.ready('Environment', `payments/${name}`);
});

test("an Environment has the company's fields, tiers, baseline and project", async () => {
  const { labels, annotations } = (await berth.get('Namespace', 'payments-dev')).metadata;
  expect([labels['example.com/cost-centre'], labels['berth.dev/tier'], annotations['example.com/contact']]).toEqual([
    'cc-1042',
    'dev',
    '#payments',
  ]);
  expect((await berth.get('ConfigMap', 'payments-dev/company-contacts')).data).toEqual({
    security: 'security@example.com',
  });
  expect((await berth.get('AppProject', 'argocd/payments-cards')).spec.destinations).toMatchObject([
    { namespace: 'payments-cards' },
  ]);
  await berth.allowed({ group: 'pci-auditors' }, 'payments-cards');
  expect(await berth.can({ group: 'pci-auditors' }, 'payments-dev')).toBe(false);

  await berth.patch('Namespace', 'payments-dev', { metadata: { annotations: { 'example.com/contact': 'eve' } } });
  await eventually(
    async () =>
      (await berth.get('Namespace', 'payments-dev')).metadata.annotations['example.com/contact'] === '#payments',
  );
  await expect(berth.file('Environment', 'payments/x', { costCentre: 'cc-1042', tier: 'production' })).rejects.toThrow(
    '"pci"',
  );
  await expect(berth.file('Environment', 'payments/x', {})).rejects.toThrow('costCentre: Required');
});

test("a tier like production has production's rules", async () => {
  await berth.file('Environment', 'payments/vault', { costCentre: 'cc-1042', tier: 'pci', deletionPolicy: 'Delete' });
  await berth.reason('Environment', 'payments/vault', 'PolicyDenied', 'production-retention');
  await berth.remove('Environment', 'payments/vault');
});

test("a kind in the company's group is served, warns of a renamed field, and is known to every role and command", async () => {
  await berth.file('Microservice', 'payments/old', { environment: 'dev', image: 'old:1', listen: 9000 });
  const { status } = await berth.ready('Microservice', 'payments/old');
  expect(status.outputs.address).toBe(`${(await berth.get('Service', 'payments-dev/old')).spec.clusterIP}:9000`);
  expect(status.findings).toMatchObject([{ severity: 'warn', path: 'spec.listen' }]);
  expect((await berth.ready('Microservice', 'payments/ledger')).status.outputs.address).toMatch(/:8080$/);

  await berth.allowed({ group: 'payments-leads' }, 'payments', 'create microservices.platform.example.com');
  expect((await review(berth)).findings).toMatchObject([{ request: { kind: 'Microservice', name: 'old' } }]);
  expect((await cli('review', '-o', 'policyreport')).stdout).toContain('apiVersion: platform.example.com/v1');
  expect((await cli('plan', '--platform', PLATFORM)).stdout).toMatch(
    /renamed to port.*Planned 4 requests: no changes/s,
  );
  expect((await cli('doctor', '--platform', PLATFORM)).stdout).not.toMatch(/Crd|RightMissing|GuardAbsent/);

  await berth.apply(objectOf('v1/Namespace', 'payments-live'));
  const { stdout } = await cli('import', 'payments-live', '-n', 'payments', '--platform', PLATFORM, '-o', 'json');
  expect(JSON.stringify(JSON.parse(stdout))).toMatch(/"tier":"prod".*"costCentre":"UNDECIDED"/);
});

test("a new platform moves in the company's order, keeps a renamed value, and prunes a retired place", async () => {
  for (const tier of ['qa', 'prod'])
    await berth.file('Environment', `payments/${tier}`, { costCentre: 'cc-2000', tier });
  for (const tier of ['qa', 'prod']) await berth.ready('Environment', `payments/${tier}`);
  await berth.killControllers();
  await berth.install('test/platforms/company-next.ts');
  await berth.restart();
  await eventually(async () => expect(await berth.list('AppProject', 'argocd')).toEqual([]));

  const deleted = berth.proxy
    .seen({ method: 'DELETE', path: '/appprojects/' })
    .map(({ path }) => path.split('-').at(-1));
  expect([...new Set(deleted)]).toEqual(['dev', 'qa', 'prod', 'cards']);
  expect((await berth.get('Namespace', 'payments-qa')).metadata.labels['example.com/payer']).toBe('cc-2000');

  await berth.killControllers();
  await berth.install(PLATFORM);
  await berth.restart();
  await eventually(async () => expect(await berth.list('AppProject', 'argocd')).toHaveLength(4));
});

test('an environment is removed whole', async () => {
  await berth.remove('Environment', 'payments/dev');
  await berth.gone('Environment', 'payments/dev');
  expect([await berth.get('Namespace', 'payments-dev'), await berth.get('AppProject', 'argocd/payments-dev')]).toEqual([
    undefined,
    undefined,
  ]);
});
