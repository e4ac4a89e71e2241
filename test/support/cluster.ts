import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { helm, kubectl } from '../../local/catalog.ts';
import { type ClusterOptions, startCluster } from '../../local/cluster.ts';
import { type Endpoint, kubeconfigFor } from '../../local/credentials.ts';
import { FILES } from '../../local/flags.ts';
import { findPrograms } from '../../local/programs.ts';
import { type Call, call } from '../../local/request.ts';
import { startPodCluster } from './pods/node.ts';
import { type RunOptions, run } from './run.ts';

export const AUDITED = { name: 'lee@example.com', token: randomUUID() };

export type TestCluster = Awaited<ReturnType<typeof startTestCluster>>;

/** One cluster for a test file. Call it at the top; the result is filled in before later hooks and tests run. */
export function useCluster(options?: ClusterOptions): TestCluster {
  const cluster = {} as TestCluster;
  beforeAll(async () => {
    Object.assign(cluster, await startTestCluster(options));
  });
  afterAll(() => cluster.stop?.());
  return cluster;
}

export async function startTestCluster(options?: ClusterOptions & { pods?: boolean; audited?: boolean }) {
  const audit = ['--audit-policy-file=audit.json', '--audit-log-path=audit.log'];
  const apiServerFlags = [...(options?.apiServerFlags ?? [])];
  const cluster = await (options?.pods ? startPodCluster() : startCluster({ ...options, apiServerFlags }));
  if (options?.audited) {
    const policy = { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [{ level: 'Metadata' }] };
    writeFileSync(join(cluster.directory, 'audit.json'), JSON.stringify(policy));
    appendFileSync(join(cluster.directory, FILES.tokens), `${AUDITED.token},${AUDITED.name},lee,night-shift\n`);
    apiServerFlags.push(...audit);
    await cluster.restartApiServer();
  }
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: join(cluster.directory, 'kubectl-cache'),
    HELM_CACHE_HOME: join(cluster.directory, 'helm'),
    HELM_CONFIG_HOME: join(cluster.directory, 'helm'),
    HELM_DATA_HOME: join(cluster.directory, 'helm'),
  };
  const runTool = (program: string, args: string[], options?: RunOptions) =>
    run(program, args, { ...options, env: { ...env, ...options?.env } });

  async function etcd(path: string, body: object) {
    const socketPath = join(cluster.directory, FILES.etcdSocket);
    const sent = httpRequest({ socketPath, path, method: 'POST', agent: false }).end(JSON.stringify(body));
    const [response] = await once(sent, 'response');
    if (response.statusCode !== 200) throw new Error(`etcd answered ${path} with ${response.statusCode}`);
    return (await json(response)) as { header: { revision: string } };
  }

  return {
    ...cluster,

    /** A raw request, by default as the administrator. A PATCH is a merge patch unless `headers` say otherwise. */
    async request(method: string, path: string, body?: unknown, options: Partial<Call> = {}) {
      const headers = {
        ...(method === 'PATCH' && { 'content-type': 'application/merge-patch+json' }),
        ...options.headers,
      };
      const reply = await call(cluster, path, { token: cluster.adminToken, ...options, method, body, headers });
      return { status: reply.status, body: reply.text.startsWith('{') ? JSON.parse(reply.text) : reply.text };
    },

    /** Writes a kubeconfig and gives its path. `user` is a token or a whole user entry; `endpoint` may be a proxy. */
    writeKubeconfig(user: string | Record<string, unknown>, endpoint: Endpoint = cluster) {
      const path = join(cluster.directory, `${randomUUID()}.kubeconfig`);
      writeFileSync(path, kubeconfigFor(endpoint, typeof user === 'string' ? { token: user } : user), { mode: 0o600 });
      return path;
    },

    /** Gives `{ code, stdout, stderr }`. Runs as the administrator unless `--kubeconfig` or `--as` is passed. */
    kubectl: async (args: string[], runOptions?: RunOptions) =>
      runTool((await findPrograms(kubectl(options?.version))).kubectl, args, runOptions),
    helm: async (args: string[], runOptions?: RunOptions) =>
      runTool((await findPrograms(helm())).helm, args, runOptions),

    /** Puts an object straight into etcd, so that it keeps its UID, its generation and its managedFields. */
    store: (key: string, object: object) =>
      etcd('/v3/kv/put', {
        key: btoa(`/registry/${key}`),
        value: Buffer.from(JSON.stringify(object)).toString('base64'),
      }),

    /** Discards etcd's history. The API server's watch cache keeps its own until `restartApiServer`. */
    async compact() {
      const { header } = await etcd('/v3/kv/range', { key: btoa('/') });
      await etcd('/v3/kv/compaction', { revision: header.revision, physical: true });
    },
  };
}
