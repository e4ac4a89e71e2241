import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { call } from '../../local/request.ts';
import { CLI, type RunOptions, start } from './run.ts';
import { eventually } from './wait.ts';

/** Starts `berth dev` in a process group of its own, as a shell would, and waits until it has a cluster. */
export async function startDev(args: string[], options?: RunOptions) {
  const running = start(process.execPath, [CLI, 'dev', ...args], { ...options, detached: true });
  await eventually(() => running.child.exitCode !== null || running.stdout.includes('controller.log'));
  const [, kubeconfig, log] = /export KUBECONFIG=(\S+).*logs to (\S+)/s.exec(running.stdout) ?? [];
  if (!kubeconfig || !log) throw new Error(`berth dev did not start:\n${running.stdout}${running.stderr}`);

  const tokenIn = (file: string): string => JSON.parse(readFileSync(file, 'utf8')).users[0].user.token;
  const { cluster } = JSON.parse(readFileSync(kubeconfig, 'utf8')).clusters[0];
  const endpoint = { url: cluster.server, ca: atob(cluster['certificate-authority-data']) };
  const adminToken = tokenIn(kubeconfig);
  return Object.assign(running, {
    kubeconfig,
    /** Its temporary folders. Each is removed only after the last program that ran in it has ended. */
    folders: [dirname(kubeconfig), dirname(log)],
    controllerToken: () => tokenIn(`${dirname(log)}/kubeconfig`),
    async request(method: string, path: string, body?: unknown, token = adminToken) {
      const headers = method === 'PATCH' ? { 'content-type': 'application/merge-patch+json' } : undefined;
      const reply = await call(endpoint, path, { method, body, token, headers });
      return { status: reply.status, body: JSON.parse(reply.text) };
    },
  });
}
