import { type Figures, inParallel, median, timed, until } from './measure.ts';
import { removeFirstUser } from './removal.ts';
import { withRig } from './rig.ts';
import { requestOf, requestsOf } from './workload.ts';

const BACKLOG = 1000;
const PROBES = 5;

/** One team files 1,000 requests while the controller is down. Then a removal and another team's request arrive. */
export function fairness(): Promise<Figures> {
  return withRig(async (rig) => {
    const replica = await rig.startReplica();
    const settled = requestsOf(PROBES, 0, 'team0');
    await rig.fileUntilReady(settled);
    const backlog = requestsOf(BACKLOG, 100, 'team0');
    await replica.stop();
    await inParallel(backlog, (request) => rig.apply(request));

    const next = await rig.startReplica();
    await until(async () => (await next.reconciles()) > 0, 20);
    const drained = timed(() => Promise.all(backlog.map((request) => rig.ready(request))));
    const removals: number[] = [];
    const newcomers: number[] = [];
    for (const [index, request] of settled.entries()) {
      removals.push(await timed(() => removeFirstUser(rig, request)));
      newcomers.push(await timed(() => rig.fileUntilReady([requestOf(50 + index, 'team1')])));
    }
    const backlogMs = await drained;
    return {
      'the backlog of 1,000, ms': backlogMs,
      'one removal behind it, ms': median(removals),
      'backlog ÷ removal (target 50 or more)': backlogMs / median(removals),
      "another team's request behind it, ms": median(newcomers),
      'backlog ÷ that request (target 20 or more)': backlogMs / median(newcomers),
    };
  });
}
