import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { chown, mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export interface RunOptions {
  /** Names its log file and appears in errors. Default: the program's file name. */
  readonly name?: string;
  readonly env?: NodeJS.ProcessEnv;
  /** Default: KILL, since nothing in the folder is kept. */
  readonly stopSignal?: 'KILL' | 'QUIT' | 'INT' | 'TERM';
}

export interface Supervised {
  /** The exit code, or null after a signal. Never rejects. */
  readonly exited: Promise<number | null>;
  /** Resolves if the program ends without being asked to. */
  readonly crashed: Promise<Error>;
  /** An error that says how the program ended, with the end of its log. */
  failure(): Error;
  /** Polls until `isReady`, and rejects if the program ends first. A throw counts as not ready. */
  until(isReady: () => Promise<boolean>, signal?: AbortSignal): Promise<void>;
  stop(): Promise<void>;
}

export interface Supervisor {
  /** Private to the programs' user, and their working directory. Each logs to `<name>.log` in it. */
  readonly directory: string;
  run(program: string, args: readonly string[], options?: RunOptions): Supervised;
  /** Ends every program and removes the folder. */
  stop(): Promise<void>;
}

const NOBODY = 65534;
const START_DEADLINE_MS = 150_000;

// Both scripts wait for a pipe to close, which the kernel does however this process ends. TETHER then signals its own
// process group. Every program also holds JANITOR's pipe, so the folder is removed only after the last one ends.
const TETHER = 'exec 4<&0; (read _ <&4; kill -s "$0" 0) 3>&- & exec "$@" </dev/null 4<&-';
const JANITOR = 'read _; command -p rm -rf -- "$0"';

/**
 * Runs programs in a temporary folder. Neither outlives this process, even if it is killed. `unprivileged` is for
 * programs that refuse to run as root: if this process is root, they run as `nobody`.
 */
export async function startSupervisor(name: string, { unprivileged = false } = {}): Promise<Supervisor> {
  if (process.platform === 'win32') throw new Error('Local servers need Linux or macOS. On Windows, use WSL.');
  const directory = await mkdtemp(join(tmpdir(), `berth-${name}-`));
  const janitor = spawn('/bin/sh', ['-c', JANITOR, directory], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  const removed = exitOf(janitor);
  const user = unprivileged && process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) await chown(directory, user.uid, user.gid);
  const programs: Supervised[] = [];

  return {
    directory,
    run(program, args, { name = basename(program), env, stopSignal = 'KILL' } = {}) {
      const logFile = join(directory, `${name}.log`);
      const log = openSync(logFile, 'w');
      const child = spawn('/bin/sh', ['-c', TETHER, stopSignal, program, ...args], {
        ...user,
        cwd: directory,
        // The user's own ETCD_*, PG* and proxy settings are not meant for these servers.
        env: { PATH: process.env.PATH, ...env },
        detached: true,
        stdio: ['pipe', log, log, janitor.stdin],
      });
      closeSync(log);
      const supervised = supervise(name, child, logFile);
      programs.push(supervised);
      return supervised;
    },
    async stop() {
      await Promise.all(programs.map((program) => program.stop()));
      janitor.stdin.destroy();
      await removed;
    },
  };
}

function exitOf(child: ChildProcess): Promise<number | null> {
  return new Promise((resolve) => child.once('exit', resolve).once('error', () => resolve(null)));
}

function supervise(name: string, child: ChildProcess, logFile: string): Supervised {
  const exited = exitOf(child);
  const explain = (what: string) => {
    const tail = readFileSync(logFile, 'utf8').trimEnd().split('\n').slice(-5).join('\n');
    return new Error(`${name} ${what}.${tail && ` Its log ends:\n${tail}`}`);
  };
  const failure = () => explain(`stopped (${child.signalCode ?? `exit code ${child.exitCode}`})`);
  let stopping = false;
  return {
    exited,
    crashed: new Promise((resolve) => exited.then(() => stopping || resolve(failure()))),
    failure,
    async until(isReady, signal) {
      const deadline = Date.now() + START_DEADLINE_MS;
      while (!(await isReady().catch(() => false))) {
        if (child.exitCode !== null || child.signalCode !== null) throw failure();
        if (Date.now() > deadline) throw explain(`was not ready after ${START_DEADLINE_MS / 1000} s`);
        await sleep(50, undefined, { signal });
      }
    },
    async stop() {
      stopping = true;
      child.stdin?.destroy();
      await exited;
    },
  };
}
