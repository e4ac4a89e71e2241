import { join } from 'node:path';
import { KubeClient } from '../kube/client.ts';
import { helm, kubectl } from '../local/catalog.ts';
import { findPrograms } from '../local/programs.ts';
import { replay } from './floor.ts';
import { execute, type Figures, inParallel, medianTime, timed } from './measure.ts';
import { type Rig, withRig } from './rig.ts';
import { type Rendering, renderAll, requestsOf, TEAM_NAMES, writeChart } from './workload.ts';

const FLEET = 500;
const SINGLES = 40;

interface Pace {
  readonly perSecond: number;
  /** What the control plane spent on each environment. */
  readonly serverMs: number;
}

interface Contender extends Pace {
  readonly singleMs: number;
}

/** 500 requests from filed to Ready, then single ones on the idle cluster. Each contender has a cluster of its own. */
export async function throughput(): Promise<Figures> {
  const fleet = renderAll(requestsOf(FLEET));
  const singles = renderAll(requestsOf(SINGLES, FLEET));
  const floor = await withRig((rig) => runFloor(rig, fleet, singles));
  const { figures, ...berth } = await withRig((rig) => runBerth(rig, fleet, singles));
  const programs = { ...(await findPrograms(kubectl())), ...(await findPrograms(helm())) };
  const byTool = (program: string, args: (chart: string) => string[]): Promise<Pace> =>
    withRig((rig) => {
      const { directory, kubeconfig } = rig.cluster;
      const command = [...args(writeChart(directory, fleet)), '--kubeconfig', kubeconfig];
      return paceOf(rig, () => execute(program, command, directory));
    });
  const applied = await byTool(programs.kubectl, (chart) => ['apply', '--server-side', '-f', join(chart, 'templates')]);
  const installed = await byTool(programs.helm, (chart) => ['install', 'fleet', chart]);
  return {
    'Berth, environments/s': berth.perSecond,
    'floor, environments/s': floor.perSecond,
    'kubectl apply --server-side, environments/s': applied.perSecond,
    'helm install, environments/s': installed.perSecond,
    'Berth ÷ floor (target 0.85 or more)': berth.perSecond / floor.perSecond,
    'Berth ÷ kubectl (target 1.3 or more)': berth.perSecond / applied.perSecond,
    'floor ÷ kubectl': floor.perSecond / applied.perSecond,
    'Berth ÷ Helm': berth.perSecond / installed.perSecond,
    'one request, Berth, ms': berth.singleMs,
    'one request, floor, ms': floor.singleMs,
    'one request, Berth ÷ floor (target 1.5 or less)': berth.singleMs / floor.singleMs,
    "control plane's CPU for an environment, under Berth, ms": berth.serverMs,
    "control plane's CPU for an environment, under the floor, ms": floor.serverMs,
    "control plane's CPU for an environment, under kubectl, ms": applied.serverMs,
    ...figures,
  };
}

async function paceOf(rig: Rig, work: () => Promise<unknown>): Promise<Pace> {
  const before = rig.controlPlaneCpuMs();
  const ms = await timed(work);
  return { perSecond: (FLEET / ms) * 1000, serverMs: (rig.controlPlaneCpuMs() - before) / FLEET };
}

async function runFloor(rig: Rig, fleet: Rendering[], singles: Rendering[]): Promise<Contender> {
  const client = await KubeClient.connect({ kubeconfig: rig.kubeconfig });
  const untilReady = async (renderings: Rendering[]): Promise<void> => {
    await inParallel(renderings, (rendering) => replay(rig, client, rendering));
    await Promise.all(renderings.map(({ request }) => rig.ready(request)));
  };
  const pace = await paceOf(rig, () => untilReady(fleet));
  const singleMs = await medianTime(SINGLES, (index) => untilReady(singles.slice(index, index + 1)));
  client.close();
  return { ...pace, singleMs };
}

async function runBerth(rig: Rig, fleet: Rendering[], singles: Rendering[]): Promise<Contender & { figures: Figures }> {
  const replica = await rig.startReplica();
  await replica.idle(TEAM_NAMES.length);
  const untilReady = (renderings: Rendering[]): Promise<void> =>
    rig.fileUntilReady(renderings.map(({ request }) => request));
  const [writesBefore, cpuBefore] = [await rig.writes(), replica.cpuMs()];
  const pace = await paceOf(rig, () => untilReady(fleet));
  const figures = {
    'writes for an environment of 7 objects (target 9)': ((await rig.writes()) - writesBefore) / FLEET - 1,
    "controller's CPU for an environment, ms": (replica.cpuMs() - cpuBefore) / FLEET,
    "controller's peak memory, MB (target 160)": replica.peakMegabytes(),
  };
  const singleMs = await medianTime(SINGLES, (index) => untilReady(singles.slice(index, index + 1)));
  return { ...pace, singleMs, figures };
}
