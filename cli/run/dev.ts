import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { API_VERSION } from '../../apis/kind.ts';
import { KubeClient } from '../../kube/client.ts';
import { startCluster } from '../../local/cluster.ts';
import type { DevOptions } from '../../local/dev/folder.ts';
import { readFolder } from '../../local/dev/folder.ts';
import { Installation } from '../../local/dev/installation.ts';
import { DevLoop } from '../../local/dev/loop.ts';
import type { Screen } from '../../local/dev/rows.ts';
import { startSupervisor } from '../../local/supervisor.ts';
import { UsageError } from '../../output/errors.ts';
import { shellWord } from '../../output/text.ts';
import { type LoadedPlatform, loadPlatform } from '../../platform/load.ts';
import { createScreen } from '../print/dev.ts';
import type { GlobalOptions } from '../session.ts';
import { requireSome } from './files.ts';

const INTERRUPTS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs until interrupted or, with `once`, until settled. Gives the exit code. */
export async function dev(path: string, options: DevOptions & GlobalOptions): Promise<number> {
  if (options.kubeconfig !== undefined || options.context !== undefined) {
    throw new UsageError(
      'berth dev starts a cluster of its own and touches no other. Drop --kubeconfig and --context.',
    );
  }
  if (!existsSync(path)) throw new UsageError(`There is no folder "${path}".`);
  const loaded = await loadPlatform(options.platform);
  if (options.once) {
    const { objects, diagnostics } = await readFolder(path, loaded.platform, options);
    const ours = objects.filter(({ apiVersion }) => apiVersion === API_VERSION);
    requireSome([path], 'requests', ours.length, diagnostics);
  }

  const screen = createScreen();
  const ending = new AbortController();
  let interrupt: (typeof INTERRUPTS)[number] | undefined;
  for (const name of INTERRUPTS) {
    process.once(name, () => {
      interrupt = name;
      ending.abort();
    });
  }
  // Without --once there is no exit code to wait for, so a closed pipe stops the run as a closed terminal does.
  if (!options.once) process.stdout.once('error', () => process.emit('SIGHUP', 'SIGHUP'));
  try {
    return await run(path, options, loaded, screen, ending);
  } catch (error) {
    screen.finish();
    if (!interrupt) throw error;
    screen.say('Stopped. The cluster is gone.');
    // A run that was cut short has no verdict, and must not pass for a good one.
    return options.once ? 128 + constants.signals[interrupt] : 0;
  }
}

async function run(
  path: string,
  options: DevOptions,
  loaded: LoadedPlatform,
  screen: Screen,
  ending: AbortController,
): Promise<number> {
  const { signal } = ending;
  const { binaries, kubernetesVersion: version } = options;
  const events = { onProgress: screen.progress, onCrash: (crash: Error) => ending.abort(crash) };
  await using running = new AsyncDisposableStack();
  try {
    const cluster = await startCluster({ binaries, version, signal, onProgress: screen.progress });
    running.defer(cluster.stop);
    cluster.crashed.then(events.onCrash);
    const client = await KubeClient.connect({ kubeconfig: cluster.kubeconfig });
    running.defer(() => client.close());
    const installation = new Installation(cluster, client, await startSupervisor('controller'), events);
    running.defer(() => installation.stop());

    screen.progress('Installing Berth');
    await installation.deploy(loaded, signal);
    const loop = new DevLoop({ path, options, client, installation, screen, signal }, loaded);
    if (!options.once) {
      screen.say(`Keeping ${path} applied to a local cluster.\nTo use it from another shell:\n`);
      screen.say(`  export KUBECONFIG=${shellWord(cluster.kubeconfig)}\n`);
      screen.say(`The controller logs to ${installation.logFile}`);
      return await loop.follow();
    }
    const ready = await loop.settle();
    screen.finish(loop.view);
    return ready ? 0 : 1;
  } catch (error) {
    // When a server has crashed, that is the cause of whatever else failed.
    throw signal.aborted ? signal.reason : error;
  } finally {
    ending.abort();
  }
}
