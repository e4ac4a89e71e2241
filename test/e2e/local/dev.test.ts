import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { adminOf } from '../../support/admin.ts';
import { useCluster } from '../../support/cluster.ts';
import { WEB_IMAGE } from '../../support/pods/images.ts';
import { berth, CLI, ROOT, start, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { isReady, objectOf, workload } from '../../support/workloads.ts';

const cluster = useCluster({ pods: true });
const PLATFORM = ['--platform', join(ROOT, 'examples/web-app/berth.config.ts')];
const own = (kind: string, id: string, spec = {}) =>
  JSON.stringify(objectOf(`berth.dev/v1alpha1/${kind}`, id, { spec }));
const FILES = {
  'team.json': own('Team', 'shop'),
  'dev.json': own('Environment', 'shop/dev'),
  'web.json': own('WebApp', 'shop/web', { environment: 'dev', image: WEB_IMAGE, replicas: 1 }),
};
const dev = (...args: string[]) =>
  berth(['dev', '--once', ...PLATFORM, ...args], {
    cwd: temporaryFolder(FILES),
    env: { KUBECONFIG: cluster.kubeconfig },
  });

test('a cluster is touched only if its context is named, and named exactly', async () => {
  expect(await dev('--kubeconfig', cluster.kubeconfig)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('only if --context names it'),
  });
  expect(await dev('--context=')).toMatchObject({ code: 2, stderr: expect.stringContaining('--context is empty') });
  expect(await dev('--context=berth')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no context named "berth"'),
  });
  expect(await adminOf(cluster).list('CustomResourceDefinition')).toEqual([]);
});

test("berth dev --context keeps a folder applied to the user's cluster, where its pods run", async () => {
  const admin = adminOf(cluster);
  const cwd = temporaryFolder(FILES);
  const loop = start(process.execPath, [CLI, 'dev', ...PLATFORM, '--context=berth-local'], {
    cwd,
    env: { KUBECONFIG: cluster.kubeconfig },
  });
  onTestFinished(() => void loop.child.kill());
  await eventually(() => expect(loop.stdout + loop.stderr).toContain('WebApp shop/web: Ready'));
  expect((await admin.list('Pod')).map(isReady)).toEqual([true]);

  rmSync(join(cwd, 'web.json'));
  await eventually(async () => expect(await admin.list('Pod')).toEqual([]));
  loop.child.kill('SIGINT');
  expect(await loop.finished).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('What was applied stays in berth-local'),
  });
  expect(await admin.get('Namespace', 'shop-dev')).toBeDefined();
});

test('a cluster on which Berth is deployed is refused', async () => {
  await adminOf(cluster).apply(workload('Deployment', 'berth-system/berth', undefined, { replicas: 0 }));
  expect(await dev('--context=berth-local')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would replace its platform'),
  });
});
