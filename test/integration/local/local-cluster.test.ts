import { existsSync, readFileSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { kubernetesVersion } from '../../../local/catalog.ts';
import { startSupervisor } from '../../../local/supervisor.ts';
import { useCluster } from '../../support/cluster.ts';
import { eventually } from '../../support/wait.ts';

const cluster = useCluster();

test('the cluster is the wanted version of Kubernetes, on loopback', async () => {
  const { body } = await cluster.request('GET', '/version');
  expect(body.gitVersion).toContain(kubernetesVersion());
  expect(cluster.url).toMatch(/^https:\/\/127\.0\.0\.1:/);
});

test('other local users can neither call the API server nor reach etcd or the credentials', async () => {
  for (const token of ['', 'guess']) {
    expect((await cluster.request('GET', '/version', undefined, { token })).status).toBe(401);
  }
  expect(statSync(cluster.directory).mode & 0o777).toBe(0o700);
  expect(statSync(join(cluster.directory, 'etcd:0')).isSocket()).toBe(true);
  expect(statSync(cluster.kubeconfig).mode & 0o777).toBe(0o600);
});

test("a ServiceAccount's token carries that account's rights and no more", async () => {
  const token = await cluster.tokenFor('default', 'default');
  const { status, body } = await cluster.request('GET', '/api/v1/secrets', undefined, { token });
  expect(status).toBe(403);
  expect(body.message).toContain('system:serviceaccount:default:default');
});

test('data and address survive a restart of the API server', async () => {
  const maps = '/api/v1/namespaces/default/configmaps';
  await cluster.request('POST', maps, { metadata: { name: 'kept' } });
  await cluster.compact();
  await cluster.restartApiServer();
  expect((await cluster.request('GET', `${maps}/kept`)).status).toBe(200);
});

test('a program that dies while starting is reported with the end of its log', async () => {
  const supervisor = await startSupervisor('test');
  const program = supervisor.run('/bin/sh', ['-c', 'echo no such flag; exit 3']);

  await expect(program.until(async () => false)).rejects.toThrow(
    'sh stopped (exit code 3). Its log ends:\nno such flag',
  );
  await supervisor.stop();
  expect(existsSync(supervisor.directory)).toBe(false);
});

test('an unprivileged program never runs as root, and can write to its folder', async () => {
  const supervisor = await startSupervisor('test', { unprivileged: true });
  onTestFinished(supervisor.stop);
  supervisor.run('/bin/sh', ['-c', 'id -u > uid']);

  const expected = `${userInfo().uid || 65534}\n`;
  await eventually(() => expect(readFileSync(join(supervisor.directory, 'uid'), 'utf8')).toBe(expected));
});
