import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../apis/kind.ts';
import { SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import type { KubeObject, Resource } from '../apis/object.ts';
import type { Request } from '../apis/request.ts';
import { NAMESPACES, resourceNamed, typeOf } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import platform from '../berth.config.ts';
import { installObjects } from '../install/install.ts';
import { DEFAULT_BUNDLE } from '../install/revision.ts';
import { Cache } from '../kube/cache.ts';
import { KubeClient } from '../kube/client.ts';
import { type LocalCluster, startCluster } from '../local/cluster.ts';
import { kubeconfigFor } from '../local/credentials.ts';
import { call } from '../local/request.ts';
import { inParallel, until } from './measure.ts';
import { cpuMsOf, processesIn } from './processes.ts';
import { Replica } from './replica.ts';
import { TEAM_NAMES, teamOf } from './workload.ts';

export const ENVIRONMENTS: Resource = resourceNamed(`${API_VERSION}/Environment`);
export const NEVER: AbortSignal = new AbortController().signal;

const GUARD_WARM_UP_MS = 2000;

const resourceOf = (object: KubeObject): Resource => resourceNamed(typeOf(object));

/** Runs `work` on a fresh cluster with Berth installed, the guard in force and the Teams filed. */
export async function withRig<T>(
  work: (rig: Rig) => Promise<T>,
  start: () => Promise<LocalCluster> = startCluster,
): Promise<T> {
  const cluster = await start();
  const rig = new Rig(cluster, await KubeClient.connect({ kubeconfig: cluster.kubeconfig }));
  try {
    await rig.install();
    return await work(rig);
  } finally {
    await rig.close();
  }
}

export class Rig {
  /** A kubeconfig for the controller's ServiceAccount. */
  readonly kubeconfig: string;
  readonly #replicas: Replica[] = [];
  readonly #stop = new AbortController();
  /** The generation at which each request was last seen Ready, by a watch of the rig's own. */
  readonly #ready = new Map<string, number>();
  readonly #waiting = new Map<string, () => void>();
  readonly cluster: LocalCluster;
  readonly admin: KubeClient;

  constructor(cluster: LocalCluster, admin: KubeClient) {
    this.cluster = cluster;
    this.admin = admin;
    this.kubeconfig = join(cluster.directory, 'berth.kubeconfig');
  }

  async install(): Promise<void> {
    for (const object of installObjects({ platform, bundle: DEFAULT_BUNDLE })) await this.apply(object);
    const token = await this.cluster.tokenFor(SYSTEM_NAMESPACE, SERVICE_ACCOUNT);
    writeFileSync(this.kubeconfig, kubeconfigFor(this.cluster, { token }));
    writeFileSync(join(this.cluster.directory, 'platform.cjs'), DEFAULT_BUNDLE);
    await sleep(GUARD_WARM_UP_MS);
    await inParallel(TEAM_NAMES, async (name) => {
      await this.apply({ apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, metadata: { name } });
      await this.apply(teamOf(name));
    });
    const requests = new Cache<Request>(this.admin, ENVIRONMENTS);
    requests.onChange((_, request) => {
      const ready = findCondition(request?.status, 'Ready');
      if (!request || ready?.status !== 'True') return;
      this.#ready.set(request.metadata.name, ready.observedGeneration ?? 0);
      this.#waiting.get(request.metadata.name)?.();
    });
    void requests.run(this.#stop.signal);
    await until(() => requests.state.type === 'synced');
  }

  apply<T extends KubeObject>(object: T, client = this.admin, manager = 'gitops'): Promise<T> {
    return client.apply<T>(resourceOf(object), object, { manager, force: true }, NEVER);
  }

  /** Resolves when the watch shows this generation of the request Ready. */
  async ready({ metadata: { name, generation = 1 } }: Request): Promise<void> {
    while ((this.#ready.get(name) ?? 0) < generation) await new Promise<void>((wake) => this.#waiting.set(name, wake));
  }

  async fileUntilReady(requests: readonly Request[]): Promise<void> {
    await inParallel(requests, (request) => this.apply(request));
    await Promise.all(requests.map((request) => this.ready(request)));
  }

  async startReplica(): Promise<Replica> {
    const replica = await Replica.start(this.kubeconfig, join(this.cluster.directory, 'platform.cjs'));
    this.#replicas.push(replica);
    return replica;
  }

  /** The API server's own count of writes to the kinds that Berth writes, its lease aside. */
  async writes(): Promise<number> {
    const { text } = await call(this.cluster, '/metrics', { token: this.cluster.adminToken });
    const berths =
      /resource="(environments|teams|lockouts|revocations|namespaces|rolebindings|networkpolicies|limitranges|events)"|resource="resourcequotas".*subresource=""/;
    return text
      .split('\n')
      .filter(
        (line) =>
          line.startsWith('apiserver_request_total') &&
          /verb="(APPLY|PATCH|POST|PUT|DELETE)"/.test(line) &&
          berths.test(line),
      )
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  /** The CPU time that etcd, the API server and the controller manager have used. They run in the cluster's folder. */
  controlPlaneCpuMs(): number {
    return processesIn(this.cluster.directory).reduce((sum, pid) => sum + cpuMsOf(pid), 0);
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all(this.#replicas.map((replica) => replica.stop('SIGKILL')));
    this.admin.close();
    await this.cluster.stop();
  }
}
