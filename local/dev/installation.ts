import { writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { resourceNamed, typeOf } from '../../apis/resources.ts';
import { clusterNameOf } from '../../engine/platform.ts';
import { hostNamespaces, installObjects } from '../../install/install.ts';
import { platformOn } from '../../install/installed.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Discovery } from '../../kube/discovery.ts';
import manifest from '../../package.json' with { type: 'json' };
import type { LoadedPlatform } from '../../platform/load.ts';
import { type LocalPostgres, servePostgres } from '../postgres.ts';
import type { Supervised, Supervisor } from '../supervisor.ts';
import type { DevCluster } from './cluster.ts';
import { MANAGER } from './sync.ts';

const PROGRAM = join(dirname(createRequire(import.meta.url).resolve('berth/package.json')), manifest.bin.berth);

export interface InstallationEvents {
  onProgress(message: string): void;
  /** A program has ended without being asked to. */
  onCrash(error: Error): void;
}

/** Berth under `berth dev`: what `berth manifests` prints, with a process in place of the Deployment's pods. */
export class Installation {
  #controller?: Supervised;
  #postgres?: LocalPostgres;
  /** The revision that is installed. Unset after an upgrade that failed midway. */
  revision?: string;
  readonly #cluster: DevCluster;
  readonly #client: KubeClient;
  readonly #supervisor: Supervisor;
  readonly #events: InstallationEvents;

  constructor(cluster: DevCluster, supervisor: Supervisor, events: InstallationEvents) {
    this.#cluster = cluster;
    this.#client = cluster.client;
    this.#supervisor = supervisor;
    this.#events = events;
  }

  get logFile(): string {
    return join(this.#supervisor.directory, 'controller.log');
  }

  /** Installs a platform, or upgrades to it. If the API server refuses it, the running controller is left alone. */
  async deploy(loaded: LoadedPlatform, signal: AbortSignal): Promise<void> {
    const { platform, revision, bundle } = loaded;
    this.revision = undefined;
    const { local } = this.#cluster;
    if (!local) await platformOn({ client: this.#client, signal }, platform, clusterNameOf(platform));
    const objects = installObjects({ platform, bundle, deployed: false, noPods: local !== undefined });
    for (const object of [...(local ? hostNamespaces(platform) : []), ...objects]) {
      await this.#client.apply(resourceNamed(typeOf(object)), object, { manager: MANAGER, force: true }, signal);
    }
    const discovery = new Discovery(this.#client);
    for (const { apiVersion, kind } of platform.kinds) {
      while (!(await discovery.resolve(apiVersion, kind, signal))) await sleep(50, undefined, { signal });
    }
    // Pods of another cluster could not reach a server on this machine's loopback.
    if (local && !this.#postgres) {
      this.#postgres = await servePostgres(platform, this.#client, { signal, onProgress: this.#events.onProgress });
      this.#postgres?.crashed.then(this.#events.onCrash);
    }

    await this.#controller?.stop();
    const { args: login, env } = await this.#cluster.controllerLogin(this.#supervisor.directory);
    await writeFile(join(this.#supervisor.directory, 'platform.cjs'), bundle);
    const name = clusterNameOf(platform);
    const args = [PROGRAM, 'controller', ...login, '--platform=platform.cjs', ...(name ? ['--cluster', name] : [])];
    this.#controller = this.#supervisor.run(process.execPath, args, { name: 'controller', env, stopSignal: 'TERM' });
    this.#controller.crashed.then(this.#events.onCrash);
    this.revision = revision;
  }

  async stop(): Promise<void> {
    await this.#supervisor.stop();
    await this.#postgres?.stop();
  }
}
