import { setTimeout as sleep } from 'node:timers/promises';
import type { Request } from '../apis/request.ts';
import { formatTime } from '../apis/time.ts';
import { type Figures, inParallel, timed } from './measure.ts';
import { removeFirstUser, untilOut } from './removal.ts';
import type { Replica } from './replica.ts';
import { type Rig, withRig } from './rig.ts';
import { requestsOf } from './workload.ts';

const GROUP = 50;
const OUTAGE_MS = 30_000;
const PHASES = ['detect', 'queue', 'act', 'verify'];

/**
 * The controller's own timings for removing access, first on a healthy cluster and then across a 30 s API server
 * outage. Some grants expire during the outage, and others are edited out as soon as the server is back.
 */
export function ledger(): Promise<Figures> {
  return withRig(async (rig) => {
    const replica = await rig.startReplica();
    const calm = requestsOf(GROUP);
    const lapsing = requestsOf(GROUP, GROUP);
    const edited = requestsOf(GROUP, 2 * GROUP);
    await rig.fileUntilReady([...calm, ...lapsing, ...edited]);
    const removeAll = (requests: Request[]): Promise<void> =>
      inParallel(requests, (request) => removeFirstUser(rig, request));
    const inCalm = await meansDuring(replica, 'in calm', () => removeAll(calm));

    await inParallel(lapsing, (request) => endFirstGrant(rig, request, Date.now() + OUTAGE_MS - 5000));
    let recoveryMs = 0;
    const inOutage = await meansDuring(replica, 'through the outage', async () => {
      await rig.cluster.stopApiServer();
      await sleep(OUTAGE_MS);
      await rig.cluster.startApiServer();
      const lapsed = (): Promise<void> => inParallel(lapsing, (request) => untilOut(rig, request));
      recoveryMs = await timed(() => removeAll(edited).then(lapsed));
    });
    return { ...inCalm, ...inOutage, 'from the server being ready to the last of 100 subjects out, ms': recoveryMs };
  });
}

async function endFirstGrant(rig: Rig, request: Request, at: number): Promise<void> {
  const access = request.spec.access?.map((grant, index) =>
    index === 0 ? { ...grant, until: formatTime(at) } : grant,
  );
  await rig.ready(await rig.apply({ ...request, spec: { ...request.spec, access } }));
}

/** The mean of each phase over the removals' reconciles. A deadline is detected only once the replica leads again. */
async function meansDuring(replica: Replica, name: string, work: () => Promise<void>): Promise<Figures> {
  await replica.idle();
  const before = await replica.scrape();
  await work();
  await replica.idle();
  const after = await replica.scrape();
  const grown = (series: string): number => after(series, 'priority="removal"') - before(series, 'priority="removal"');
  const mean = (histogram: string): number => (grown(`${histogram}_sum`) / grown(`${histogram}_count`)) * 1000;
  return Object.fromEntries(
    PHASES.map((phase) => [`${name}: ${phase}, mean ms`, mean(`berth_recovery_${phase}_seconds`)]),
  );
}
