import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from './measure.ts';
import { cpuMsOf, peakMegabytesOf } from './processes.ts';

export const BERTH = resolve('dist/cli/main.js');

/** One controller process, as the Deployment runs it. */
export class Replica {
  readonly process: ChildProcess;
  readonly url: string;

  private constructor(process: ChildProcess, url: string) {
    this.process = process;
    this.url = url;
  }

  static async start(kubeconfig: string, bundle: string): Promise<Replica> {
    const args = [BERTH, 'controller', '--kubeconfig', kubeconfig, '--platform', bundle, '--listen', '127.0.0.1:0'];
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] });
    const [line] = await once(createInterface({ input: child.stderr }), 'line');
    return new Replica(child, `http://${JSON.parse(line).address}`);
  }

  /** Reads the metrics once. The result sums the series that start with a name and have all the given labels. */
  async scrape(): Promise<(name: string, ...labels: string[]) => number> {
    const lines = (await (await fetch(`${this.url}/metrics`)).text()).split('\n');
    return (name, ...labels) =>
      lines
        .filter((line) => line.startsWith(name) && labels.every((label) => line.includes(label)))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  async reconciles(): Promise<number> {
    return (await this.scrape())('controller_runtime_reconcile_total', 'controller="requests"');
  }

  synced(): Promise<void> {
    return until(async () => (await fetch(`${this.url}/readyz`)).ok, 20);
  }

  /** Waits until the replica has synced, has run at least `reconciles` reconciles, and has an empty queue. */
  async idle(reconciles = 1): Promise<void> {
    await this.synced();
    await until(async () => {
      await sleep(100);
      const sum = await this.scrape();
      const busy = sum('workqueue_depth') + sum('controller_runtime_active_workers');
      return busy === 0 && sum('controller_runtime_reconcile_total') >= reconciles;
    });
  }

  cpuMs(): number {
    return cpuMsOf(Number(this.process.pid));
  }

  peakMegabytes(): number {
    return peakMegabytesOf(Number(this.process.pid));
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    if (this.process.kill(signal)) await once(this.process, 'exit');
  }
}
