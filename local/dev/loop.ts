import { setTimeout as sleep } from 'node:timers/promises';
import { NAMESPACES } from '../../apis/resources.ts';
import type { KubeClient } from '../../kube/client.ts';
import { isError } from '../../manifests/diagnostic.ts';
import { messageOf } from '../../output/errors.ts';
import { type LoadedPlatform, loadOnCluster } from '../../platform/load.ts';
import { type Changes, watchChanges } from './changes.ts';
import { type DevOptions, type Folder, readFolder } from './folder.ts';
import type { Installation } from './installation.ts';
import { rowsOf, type Screen, type View } from './rows.ts';
import { Sync, type Unapplied } from './sync.ts';

export interface Setting {
  readonly path: string;
  readonly options: DevOptions;
  readonly client: KubeClient;
  readonly installation: Installation;
  readonly screen: Screen;
  readonly signal: AbortSignal;
}

const TICK_MS = 100;
const RETRY_MS = 1000;
/** A change still in progress may fix a failure, so one is final only after this long without changes. */
const VERDICT_MS = 3000;

/** The loop of `berth dev`: follow the platform and the folder, apply, and show. */
export class DevLoop {
  readonly #sync: Sync;
  #folder: Folder = { objects: [], diagnostics: [] };
  #unapplied: Unapplied[] = [];
  #platformError?: string;
  #loaded: LoadedPlatform;
  #stale = true;
  #reconciledAt = 0;
  #changedAt = performance.now();
  view: View = { rows: [], diagnostics: [] };
  readonly #setting: Setting;

  constructor(setting: Setting, loaded: LoadedPlatform) {
    this.#loaded = loaded;
    this.#setting = setting;
    this.#sync = new Sync(setting.client, () => this.#touch(), setting.signal);
  }

  /** Waits until nothing more changes, and resolves to whether everything is Ready. */
  async settle(): Promise<boolean> {
    const { options, screen } = this.#setting;
    await this.#read();
    for (;;) {
      await this.#tick();
      const { rows, diagnostics } = this.view;
      const quiet = performance.now() - this.#changedAt;
      const known = !this.#stale && this.#isSynced();
      if (known && rows.every(({ state }) => state === 'Ready')) return !diagnostics.some(isError);
      if (known && quiet > VERDICT_MS && rows.every(({ state }) => state !== 'Waiting')) return false;
      if (quiet > options.timeout * 1000) {
        screen.say(`Nothing has changed for ${options.timeout} s. To wait longer, pass --timeout.`);
        return false;
      }
    }
  }

  /** Ends only by throwing, as it does when the signal aborts. */
  async follow(): Promise<never> {
    const files = await this.#watch([this.#setting.path]);
    let code = await this.#watch(this.#loaded.files);
    // The platform may have been edited while the cluster started.
    let reloadAt: number | undefined = 0;
    try {
      await this.#read();
      for (;;) {
        if (code.take() || (reloadAt !== undefined && performance.now() > reloadAt)) {
          code = await this.#reload(code);
          // The fix for a broken platform may be a file that is not yet known to be part of it.
          reloadAt = this.#platformError === undefined ? undefined : performance.now() + RETRY_MS;
        }
        if (files.take()) await this.#read();
        await this.#tick();
      }
    } finally {
      await Promise.all([files.close(), code.close()]);
    }
  }

  #touch(): void {
    this.#stale = true;
    this.#changedAt = performance.now();
  }

  #isSynced(): boolean {
    const shown = this.#loaded.platform.kinds.filter(({ status }) => status);
    return [NAMESPACES, ...shown].every((resource) => this.#sync.cacheOf(resource).state.type === 'synced');
  }

  #watch(paths: readonly string[]): Promise<Changes> {
    return watchChanges(paths, (error) => this.#setting.screen.say(`A change may go unseen: ${messageOf(error)}`));
  }

  async #read(): Promise<void> {
    this.#folder = await readFolder(this.#setting.path, this.#loaded.platform, this.#setting.options);
    this.#touch();
  }

  /** Reloads the platform. Returns the watch to use from now on, since its set of files may have changed. */
  async #reload(code: Changes): Promise<Changes> {
    const { options, installation, screen, signal } = this.#setting;
    let next = code;
    try {
      const loaded = await loadOnCluster(options);
      if (loaded.files.join() !== this.#loaded.files.join()) {
        next = await this.#watch(loaded.files);
        await code.close();
      }
      if (loaded.revision !== installation.revision) {
        await installation.deploy(loaded, signal);
        screen.say(`Reloaded the platform: revision ${loaded.revision}`);
      }
      this.#loaded = loaded;
      this.#platformError = undefined;
      await this.#read();
    } catch (error) {
      signal.throwIfAborted();
      this.#platformError = messageOf(error);
      this.#touch();
    }
    return next;
  }

  async #tick(): Promise<void> {
    const { options, screen, signal } = this.#setting;
    await sleep(TICK_MS, undefined, { signal });
    const retry = this.#unapplied.length > 0 && performance.now() - this.#reconciledAt > RETRY_MS;
    if (!(this.#stale || retry)) return;
    this.#stale = false;
    const { objects, diagnostics } = this.#folder;
    const prune = !diagnostics.some(isError);
    this.#unapplied = await this.#sync.reconcile(objects, { prune, namespace: options.namespace });
    this.#reconciledAt = performance.now();
    const rows = rowsOf(this.#loaded.platform.kinds, this.#sync, this.#unapplied);
    this.view = { rows, diagnostics, platformError: this.#platformError };
    screen.show(this.view);
  }
}
