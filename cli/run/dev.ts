import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { isA } from '../../apis/resources.ts';
import { isApiError } from '../../kube/errors.ts';
import { joinCluster, startOwnCluster } from '../../local/dev/cluster.ts';
import { type DevOptions, readFolder } from '../../local/dev/folder.ts';
import { Installation } from '../../local/dev/installation.ts';
import { DevLoop } from '../../local/dev/loop.ts';
import type { Screen } from '../../local/dev/rows.ts';
import { startSupervisor } from '../../local/supervisor.ts';
import { UsageError } from '../../output/errors.ts';
import { shellWord } from '../../output/text.ts';
import { type LoadedPlatform, loadOnCluster } from '../../platform/load.ts';
import { createScreen } from '../print/dev.ts';
import type { GlobalOptions } from '../session.ts';
import { requireSome } from './files.ts';

const INTERRUPTS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs until interrupted or, with `once`, until settled. Gives the exit code. */
export async function dev(path: string, options: DevOptions & GlobalOptions): Promise<number> {
  const { context } = options;
  checkTarget(options);
  if (!existsSync(path)) throw new UsageError(`There is no folder "${path}".`);
  const loaded = await loadOnCluster(options);
  if (options.once) {
    const { objects, diagnostics } = await readFolder(path, loaded.platform, options);
    const ours = objects.filter((object) => loaded.platform.kinds.some((kind) => isA(kind, object)));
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
    screen.say(
      context === undefined
        ? 'Stopped. The cluster is gone.'
        : `Stopped. What was applied stays in ${context}, and no controller serves it until berth dev runs again.`,
    );
    // A run that was cut short has no verdict, and must not pass for a good one.
    return options.once ? 128 + constants.signals[interrupt] : 0;
  }
}

async function run(
  path: string,
  options: DevOptions & GlobalOptions,
  loaded: LoadedPlatform,
  screen: Screen,
  ending: AbortController,
): Promise<number> {
  const { signal } = ending;
  const { binaries, kubernetesVersion: version, kubeconfig, context } = options;
  const events = { onProgress: screen.progress, onCrash: (crash: Error) => ending.abort(crash) };
  await using running = new AsyncDisposableStack();
  try {
    const cluster = running.use(
      await (context === undefined
        ? startOwnCluster({ binaries, version, signal, onProgress: screen.progress })
        : joinCluster(kubeconfig, context, signal)),
    );
    const { client, local } = cluster;
    local?.crashed.then(events.onCrash);
    const installation = new Installation(cluster, await startSupervisor('controller'), events);
    running.defer(() => installation.stop());

    screen.progress('Installing Berth');
    await installation.deploy(loaded, signal);
    const loop = new DevLoop({ path, options, client, installation, screen, signal }, loaded);
    if (!options.once) {
      screen.say(
        local
          ? `Keeping ${path} applied to a local cluster.\nTo use it from another shell:\n\n  export KUBECONFIG=${shellWord(local.kubeconfig)}\n`
          : `Keeping ${path} applied to the context ${context}, at ${client.server}.`,
      );
      screen.say(`The controller logs to ${installation.logFile}`);
      return await loop.follow();
    }
    const ready = await loop.settle();
    screen.finish(loop.view);
    return ready ? 0 : 1;
  } catch (error) {
    // When a server has crashed, that is the cause of whatever else failed.
    if (signal.aborted) throw signal.reason;
    if (context === undefined || !isApiError(error)) throw error;
    throw new UsageError(
      `Cannot run on ${context}: ${error.message}. berth dev needs a cluster administrator's rights.`,
    );
  } finally {
    ending.abort();
  }
}

function checkTarget(options: DevOptions & GlobalOptions): void {
  const { context } = options;
  if (context?.trim() === '') throw new UsageError('--context is empty.');
  if (context === undefined && options.kubeconfig !== undefined) {
    throw new UsageError(
      'berth dev starts a cluster of its own, and touches another only if --context names it. Add that, or drop --kubeconfig.',
    );
  }
  if (context !== undefined && (options.binaries ?? options.kubernetesVersion) !== undefined)
    throw new UsageError(
      '--binaries and --kubernetes-version are for a cluster that berth dev starts. Drop them, or --context.',
    );
}
