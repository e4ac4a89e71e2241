import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { REVOCATIONS } from '../../apis/revocation.ts';
import { hostNamespaces, installObjects } from '../../install/install.ts';
import { Cache } from '../../kube/cache.ts';
import { KubeClient } from '../../kube/client.ts';
import { loadOnCluster } from '../../platform/load.ts';
import { adminOf } from './admin.ts';
import { startTestCluster } from './cluster.ts';
import { startProxy } from './proxy.ts';
import { CLI, ROOT, start } from './run.ts';
import { statusFaults } from './status-invariants.ts';
import { eventually } from './wait.ts';

interface Options {
  /** A platform file, from the repository's root. */
  platform?: string;
  /** Whether to start a controller. */
  controller?: boolean;
  /** Whether to install the guard. */
  guard?: boolean;
  /**
   * `run`: the cluster has a node, and without `controller`, Berth runs there as its Deployment. `awaited`: it has none,
   * and requests wait for their pods all the same. Otherwise they do not, as under `berth dev`.
   */
  pods?: 'run' | 'awaited';
  /** The API server knows the user `AUDITED`, and writes audit.log into the cluster's folder. */
  audited?: boolean;
  /** Which of the platform's clusters this is. */
  name?: string;
}

export type Berth = Awaited<ReturnType<typeof startBerth>>;

/**
 * A real cluster with Berth installed, for one test file. The controller is a process that runs as the shipped
 * ServiceAccount, behind `proxy`. Every status that the server stores is checked against the invariants.
 */
export function useBerth(options?: Options): Berth {
  const berth = {} as Berth;
  beforeAll(async () => {
    Object.assign(berth, await startBerth(options));
  });
  afterEach(() => expect(berth.faults.splice(0)).toEqual([]));
  afterAll(() => berth.stop?.());
  return berth;
}

export async function startBerth({
  platform = 'berth.config.ts',
  controller = true,
  guard = true,
  pods,
  audited,
  name,
}: Options = {}) {
  const cluster = await startTestCluster({ pods: pods === 'run', audited });
  const proxy = await startProxy(cluster);
  const admin = adminOf(cluster);
  const client = await KubeClient.connect({ kubeconfig: cluster.kubeconfig });
  const stopped = new AbortController();
  const faults: string[] = [];
  const checked = new Set<string>();
  const running = new Set<{ kill(): Promise<unknown>; metric(name: string): Promise<number> }>();
  const logs: (() => string)[] = [];
  let bundle = '';

  function checkStatuses(kind) {
    checked.add(kind.kind);
    const cache = new Cache(client, kind);
    cache.onChange((_, after) => {
      if (after) faults.push(...statusFaults(after).map((fault) => `${kind.kind} ${after.metadata.name}: ${fault}`));
    });
    void cache.run(stopped.signal);
  }

  /** Applies a platform's install, as GitOps would. Controllers that start afterwards run its bundle. */
  async function install(file = platform) {
    const loaded = await loadOnCluster({ platform: resolve(ROOT, file), cluster: name });
    bundle = join(cluster.directory, `${loaded.revision}.cjs`);
    writeFileSync(bundle, loaded.bundle);
    const objects = installObjects({ ...loaded, deployed: pods !== 'run' || !controller, noPods: !pods });
    for (const namespace of hostNamespaces(loaded.platform)) await admin.apply(namespace, 'gitops');
    for (const object of objects.filter(({ kind }) => guard || !kind.startsWith('ValidatingAdmission')))
      await admin.apply(object, 'gitops', true);
    for (const kind of loaded.platform.kinds) {
      admin.learn(kind);
      await eventually(() => admin.list(kind.kind));
      if (kind.kind !== REVOCATIONS.kind && kind.status && !checked.has(kind.kind)) checkStatuses(kind);
    }
    await eventually(async () => (await admin.get('ClusterRole', 'berth:team-owner')).rules?.length > 0);
    await eventually(async () => (await admin.get('ClusterRole', 'berth:deployer')).rules?.length > 0);
    return loaded;
  }

  await install();
  const token = await cluster.tokenFor('berth-system', 'berth');
  const kubeconfig = cluster.writeKubeconfig(token, proxy);

  /** Resolves once it listens. Pass `args: []` for leader election, and `kubeconfig` for another route or user. */
  async function startController(options: { args?: string[]; kubeconfig?: string } = {}) {
    const { args = ['--no-leader-election'] } = options;
    const flags = [
      '--platform',
      bundle,
      '--listen',
      '127.0.0.1:0',
      '--log-level',
      'trace',
      ...args,
      ...(name ? ['--cluster', name] : []),
    ];
    const process_ = start(process.execPath, [
      CLI,
      'controller',
      '--kubeconfig',
      options.kubeconfig ?? kubeconfig,
      ...flags,
    ]);
    const end = (signal) => {
      running.delete(handle);
      process_.child.kill(signal);
      return process_.finished;
    };
    const handle = {
      child: process_.child,
      finished: process_.finished,
      url: '',
      log: () => process_.stdout + process_.stderr,
      metrics: async () => (await fetch(`${handle.url}/metrics`)).text(),
      /** The sum of the series that start with `name`. */
      metric: async (name: string) =>
        (await handle.metrics())
          .split('\n')
          .filter((line) => line.startsWith(name))
          .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0),
      kill: () => end('SIGKILL'),
      stop: () => end('SIGTERM'),
    };
    running.add(handle);
    logs.push(handle.log);
    const [, address] = await eventually(() => /"address":"([^"]+)"/.exec(handle.log()) ?? expect.fail(handle.log()));
    handle.url = `http://${address}`;
    return handle;
  }

  const killControllers = () => Promise.all([...running].map((each) => each.kill()));
  const writes = () => proxy.seen((seen) => seen.write && !seen.path.includes('/leases'));

  /** Waits until the controllers have synced, have no reconcile running or queued, and have stopped calling. */
  async function settled() {
    const activity = async () => {
      const sum = async (name: string) =>
        (await Promise.all([...running].map((each) => each.metric(name)))).reduce((a, b) => a + b, 0);
      const busy = (await sum('workqueue_depth')) + (await sum('controller_runtime_active_workers'));
      const passes = await sum('controller_runtime_reconcile_total');
      return { busy, passes, writes: writes().length };
    };
    await eventually(async () => {
      const before = await activity();
      await sleep(400);
      expect(before.passes).toBeGreaterThan(0);
      expect([before.busy, await activity()]).toEqual([0, before]);
    });
  }

  const state = { controller: controller ? await startController() : undefined };

  return {
    ...admin,
    cluster,
    proxy,
    /** The shipped ServiceAccount's token, and its kubeconfig through the proxy. */
    token,
    kubeconfig,
    faults,
    install,
    startController,
    killControllers,
    /** The controller that `useBerth` or `restart` last started. */
    controller: () => state.controller ?? expect.fail('No controller was started'),
    async restart() {
      await killControllers();
      state.controller = await startController();
      return state.controller;
    },
    /** What every controller so far has logged. */
    logs: () => logs.map((log) => log()).join(''),
    /** The controllers' writes so far, leases aside. */
    writes,
    settled,
    /** The writes that the controllers make from the start of `action` until they have settled. */
    async writesDuring(action: () => unknown) {
      const before = writes().length;
      await action();
      await settled();
      return writes()
        .slice(before)
        .map(({ method, path }) => `${method} ${path}`);
    },
    async stop() {
      stopped.abort();
      client.close();
      await killControllers();
      await proxy.stop();
      await cluster.stop();
    },
  };
}
