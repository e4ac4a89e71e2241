import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { ClusterHost } from '../../../local/cluster.ts';
import { startSupervisor } from '../../../local/supervisor.ts';
import { type Address, relay } from './relay.ts';

export const NODE_ADDRESS = '10.99.0.1';
export const SERVICE_RANGE = '10.96.0.0/24';
/** Pods find the API server here. It is an address of the node itself, so no kube-proxy is needed. */
const API_SERVICE = '10.96.0.1';
/** The sandbox's root is this user outside, who owns nothing. */
const FIRST_ID = 100_000;

const SET_UP = `
  for folder in /run /var/lib /var/log; do mount -t tmpfs none $folder; done
  mount --make-rshared /
  hostname node
  ip link set lo up
  ip link add uplink type veth peer name nowhere
  ip link set uplink up && ip link set nowhere up
  ip address add ${NODE_ADDRESS}/24 dev uplink
  ip address add ${API_SERVICE}/32 dev lo
  ip route add default dev uplink`;

export interface Sandbox extends ClusterHost {
  /** Makes a port of this machine's loopback reachable from pods, at the same port of `NODE_ADDRESS`. */
  admit(port: number): Promise<void>;
}

/**
 * New user, network, mount and pid namespaces, in which a control plane and a node can run. Nothing in there reaches this
 * machine's network or has its privileges, and everything in there ends when this process does.
 */
export async function startSandbox(): Promise<Sandbox> {
  const supervisor = await startSupervisor('pods');
  const { directory } = supervisor;
  const held: ChildProcess[] = [];
  const servers: { close(): void }[] = [];

  /** Starts a program that prints a line once it is ready, and ends when its input closes. */
  async function hold(program: string, ...args: string[]): Promise<string> {
    const child = spawn(program, args, { cwd: '/' });
    held.push(child);
    const errors = text(child.stderr);
    const ended = once(child, 'exit').then(async () => Promise.reject(new Error(`${program}: ${await errors}`)));
    await Promise.race([once(child.stdout, 'data'), ended]);
    return String(child.pid);
  }

  const owner = await hold('unshare', '--user', 'sh', '-c', 'echo; read _');
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${owner}/${map}`, `0 ${FIRST_ID} 65536`);
  const spaces = ['--net', '--mount', '--uts', '--ipc'];
  const init = ['--pid', '--fork', '--kill-child', '--mount-proc', 'sh', '-ec', `${SET_UP}; echo; read _`];
  const pid = await hold('nsenter', '--user', '--target', owner, 'unshare', ...spaces, ...init);
  const enter = ['--target', pid, '--user', ...spaces, `--pid=/proc/${pid}/ns/pid_for_children`];

  const relayInside = (...pairs: [Address, Address][]) =>
    hold(
      'nsenter',
      '--net',
      '--target',
      pid,
      process.execPath,
      fileURLToPath(import.meta.resolve('./relay.ts')),
      JSON.stringify(pairs),
    );
  const ends = (port: number) => [{ host: '127.0.0.1', port }, { path: join(directory, `${port}.sock`) }] as const;

  return {
    directory,
    addresses: [API_SERVICE],
    run(program, args, options) {
      execFileSync('chown', ['-R', `${FIRST_ID}:${FIRST_ID}`, directory]);
      const command = [...enter, 'env', '-C', directory, program, ...args];
      return supervisor.run('nsenter', command, { name: basename(program), ...options });
    },
    async forward(port) {
      const [loopback, socket] = ends(port);
      servers.push(await relay(loopback, socket));
      await relayInside([socket, loopback], [{ host: API_SERVICE, port: 443 }, loopback]);
    },
    async admit(port) {
      const [loopback, socket] = ends(port);
      servers.push(await relay(socket, loopback));
      await relayInside([{ host: NODE_ADDRESS, port }, socket]);
    },
    async stop() {
      for (const server of servers) server.close();
      await supervisor.stop();
      for (const child of held) child.stdin?.destroy();
    },
  };
}
