import { randomUUID } from 'node:crypto';
import type { TestContext } from 'vitest';
import { Cache } from '../../kube/cache.ts';
import { type ConnectOptions, KubeClient } from '../../kube/client.ts';
import type { TestCluster } from './cluster.ts';
import { startProxy } from './proxy.ts';
import { eventually } from './wait.ts';

export const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
export const AS_TEST = { manager: 'test' };

/** A namespace, a proxy and a client behind it, all of one test's own. */
export async function connectThroughProxy(cluster: TestCluster, context: TestContext, options: ConnectOptions = {}) {
  const namespace = `test-${randomUUID().slice(0, 8)}`;
  await cluster.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
  const proxy = await startProxy(cluster);
  const stop = new AbortController();
  const connect = async (more: ConnectOptions = {}) => {
    const kubeconfig = cluster.writeKubeconfig(cluster.adminToken, proxy);
    const client = await KubeClient.connect({ kubeconfig, ...options, ...more });
    stop.signal.addEventListener('abort', () => client.close());
    return client;
  };
  context.onTestFinished(async () => {
    stop.abort();
    await proxy.stop();
  });
  return {
    namespace,
    proxy,
    connect,
    client: await connect(),
    signal: stop.signal,
    path: `/api/v1/namespaces/${namespace}/configmaps`,
    ref: (name: string) => ({ name, namespace }),
    configMap: (name: string, data: Record<string, string> = {}, metadata = {}) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace, labels: { watched: 'yes' }, ...metadata },
      data,
    }),
  };
}

/** A cache of ConfigMaps behind a proxy of its own, with its changes written as `origin name before>after`. */
export async function watchThroughProxy(
  cluster: TestCluster,
  context: TestContext,
  { start = true, resource = CONFIG_MAPS } = {},
) {
  const kit = await connectThroughProxy(cluster, context);
  const { client, namespace, path, proxy, configMap, signal } = kit;
  const cache = new Cache(client, resource, {
    namespace,
    labelSelector: 'watched=yes',
    project: (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } }),
    indexes: { value: ({ data }) => Object.values(data ?? {}) },
  });
  const changes = [];
  cache.onChange((before, after, origin) => {
    changes.push(`${origin} ${(after ?? before).metadata.name} ${before?.data.v ?? '-'}>${after?.data.v ?? '-'}`);
  });
  const run = async () => {
    void cache.run(signal);
    await eventually(() => proxy.watches().length === 1);
  };
  if (start) await run();
  const create = async (name: string, v: string) => (await cluster.request('POST', path, configMap(name, { v }))).body;
  let marks = 0;
  return {
    ...kit,
    cache,
    changes,
    run,
    create,
    edit: (name: string, v: string) => cluster.request('PATCH', `${path}/${name}`, { data: { v } }),
    apply: (name: string, v: string, metadata = {}) =>
      cache.write(kit.ref(name), () =>
        client.apply(CONFIG_MAPS, configMap(name, { v }, metadata), { ...AS_TEST, force: true }, signal),
      ),
    remove: (object) =>
      cache.remove(object, () => client.delete(CONFIG_MAPS, object.metadata, { uid: object.metadata.uid }, signal)),
    /** Gives the changes so far, once the watch has delivered all that came before. */
    async settled() {
      const name = `mark${marks++}`;
      await create(name, 'mark');
      await eventually(() => cache.has(kit.ref(name)));
      return changes.filter((change) => !change.includes('mark'));
    },
    /** Takes the watch away until `release`, when it resumes where it was. */
    async suspendWatch() {
      const held = proxy.hold({ watch: true });
      proxy.cutWatches();
      await held.reached;
      return held;
    },
  };
}
