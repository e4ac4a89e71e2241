import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { chromium } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { as, environmentIn } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { contained } from '../../support/containment.ts';
import { manifest } from '../../support/offline.ts';
import { berth as command, temporaryFolder } from '../../support/run.ts';

const platform = 'test/platforms/two-clusters.ts';
const [eu, us] = [useBerth({ platform, name: 'eu' }), useBerth({ platform, name: 'us' })];
const lockout = manifest('Lockout', 'lee', { subject: { user: 'lee' }, groups: [] });
let kubeconfig: string;
const both = (args: string[], input?: string) =>
  command([...args, '--platform', platform, '--kubeconfig', kubeconfig, '--context', 'one', '--context', 'two'], {
    input,
  });
const clustersOf = (lines) => lines.map(({ cluster }) => cluster);

beforeAll(async () => {
  const parts = Object.entries({ one: eu, two: us }).map(([name, { cluster }]) => {
    const { clusters, users } = load(readFileSync(cluster.kubeconfig, 'utf8'));
    return {
      cluster: { ...clusters[0], name },
      user: { ...users[0], name },
      context: { name, context: { cluster: name, user: name } },
    };
  });
  kubeconfig = join(eu.cluster.directory, 'both.kubeconfig');
  const [clusters, users, contexts] = ['cluster', 'user', 'context'].map((part) => parts.map((each) => each[part]));
  writeFileSync(kubeconfig, JSON.stringify({ apiVersion: 'v1', kind: 'Config', clusters, users, contexts }));
  for (const berth of [eu, us]) await environmentIn(berth, { access: [as('developer', { user: 'lee' })] });
});

test('each cluster renders its own values, and commands learn its name from the install', async () => {
  const regions = await Promise.all(
    [eu, us].map(async (berth) => (await berth.get('Namespace', 'team1-dev')).metadata.labels['example.com/region']),
  );
  expect(regions).toEqual(['eu-west', 'us-east']);
  expect(await both(['plan'])).toMatchObject({ code: 0, stdout: 'Planned 2 requests: no changes.\n' });
  expect((await both(['doctor'])).stdout).toMatch(/ok +eu: CRDs.*ok +us: CRDs/s);
  const wrong = await command([
    'plan',
    '--platform',
    platform,
    '--kubeconfig',
    eu.cluster.kubeconfig,
    '--cluster',
    'us',
  ]);
  expect([wrong.code, wrong.stderr]).toEqual([2, expect.stringContaining('installed as eu')]);
  expect(await both(['release', 'team1-dev'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('takes one --context'),
  });
});

test('one Lockout reaches both, and one report passes only once the person is gone from both', async () => {
  expect((await both(['plan', '-'], JSON.stringify(lockout))).stdout).toMatch(
    /eu: Environment team1\/dev\n- +user lee loses.*\n +us: Environment/,
  );
  const person = (...args: string[]) => both(['review', '--user=lee', '--fail-on=high', ...args]);
  await eu.apply(lockout);
  await contained(eu, 'lee');
  const half = await person('-ojson');
  expect([half.code, clustersOf(JSON.parse(half.stdout).access)]).toEqual([1, ['us']]);

  await us.apply(lockout);
  await contained(us, 'lee');
  const whole = await person('-ojson');
  expect([whole.code, clustersOf(JSON.parse(whole.stdout).containment)]).toEqual([0, ['eu', 'us']]);
  expect((await person('-ocsv', '--section=revocations')).stdout).toMatch(/^"Cluster",.*\r\n"eu",.*\r\n"us",/);
  expect((await person('--section=lockouts')).stdout).toMatch(/CLUSTER .*\neu .*\nus /);
  expect((await both(['review', '-opolicyreport'])).stdout).toMatch(/cluster: eu.*cluster: us/s);
  const earlier = join(temporaryFolder({ 'earlier.json': whole.stdout }), 'earlier.json');
  expect(JSON.parse((await person('-ojson', '--against', earlier)).stdout)).toMatchObject({
    changes: [],
    attention: [],
  });

  await using browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
  const page = await browser.newPage();
  await page.setContent((await both(['review', '-ohtml'])).stdout);
  expect(await page.locator('#containment td[data-column=Cluster]').allInnerTexts()).toEqual(['eu', 'us']);
  expect(await page.locator('#access h3.cluster').allInnerTexts()).toEqual(['Cluster eu', 'Cluster us']);
});

test('with one of them stopped, nothing passes, and the report names it', async () => {
  await us.killControllers();
  await us.cluster.stop();
  const [review, plan, doctor] = await Promise.all([
    both(['review', '--user=lee', '-ojson']),
    both(['plan']),
    both(['doctor']),
  ]);
  expect([review, plan, doctor].map(({ code }) => code)).toEqual([2, 2, 2]);
  expect(JSON.parse(review.stdout).attention).toMatchObject([{ concern: 'unread', cluster: 'two' }]);
  expect([plan.stdout, doctor.stdout]).toEqual([
    expect.stringContaining('the cluster two'),
    expect.stringContaining('FAIL  two: Connection'),
  ]);
});
