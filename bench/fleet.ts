import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../apis/kind.ts';
import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import type { Request } from '../apis/request.ts';
import { QUOTAS } from '../apis/resources.ts';
import type { Subject } from '../apis/subject.ts';
import { execute, type Figures, medianTime, timed, until } from './measure.ts';
import { firstUser, namespaceOf, removeFirstUser, untilOut } from './removal.ts';
import { BERTH, type Replica } from './replica.ts';
import { NEVER, type Rig, withRig } from './rig.ts';
import { requestOf, requestsOf, TEAM_NAMES, teamOf } from './workload.ts';

const IDLE_MS = 10_000;

/** The same work on a fleet of 1,000 and of 10,000, each on a cluster of its own. */
export async function fleets(): Promise<Figures> {
  const [small, large] = [await fleet(1000), await fleet(10_000)];
  const pace = 'filed to Ready, ms an environment';
  const named = (size: string, figures: Figures): [string, number][] =>
    Object.entries(figures).map(([name, value]) => [`${size}: ${name}`, value]);
  return {
    ...Object.fromEntries([...named('1,000', small), ...named('10,000', large)]),
    'time an environment, 10,000 ÷ 1,000 (target 1.3 or less)': (large[pace] ?? 0) / (small[pace] ?? 0),
  };
}

export function fleet(size: number): Promise<Figures> {
  return withRig(async (rig) => {
    const first = await rig.startReplica();
    await first.idle(TEAM_NAMES.length);
    const filedMs = await timed(() => rig.fileUntilReady(requestsOf(size)));
    await first.idle();
    const figures = {
      'filed to Ready, ms an environment': filedMs / size,
      'writes in 10 s at rest': await writesDuring(rig, () => sleep(IDLE_MS)),
      ...(await smallChanges(rig, first)),
      ...(await commands(rig)),
    };
    const peak = first.peakMegabytes();
    const { leader, ...recovery } = await restartAndFailOver(rig, first, size);
    const removalMs = await timed(() => lockOut(rig, 'auditors', { group: 'auditors' }, size));
    return {
      ...figures,
      ...recovery,
      'a group removed from every environment, with evidence, ms an environment': removalMs / size,
      "controller's peak memory, MB": Math.max(peak, leader.peakMegabytes()),
    };
  });
}

async function writesDuring(rig: Rig, work: () => Promise<unknown>): Promise<number> {
  const before = await rig.writes();
  await work();
  return (await rig.writes()) - before;
}

async function lockOut(rig: Rig, name: string, subject: Subject, removals: number): Promise<void> {
  await rig.apply({ apiVersion: API_VERSION, kind: LOCKOUTS.kind, metadata: { name }, spec: { subject } });
  const removed = async (): Promise<unknown> =>
    (await rig.admin.get<Lockout>(LOCKOUTS, { name }, NEVER))?.status?.removedCount;
  if (removals > 0) await until(async () => (await removed()) === removals, 100);
}

/** Changes that touch one environment of the fleet. */
async function smallChanges(rig: Rig, replica: Replica): Promise<Figures> {
  const counted = async (name: string, work: () => Promise<unknown>): Promise<Figures> => {
    const before = await replica.reconciles();
    const ms = await timed(work);
    await replica.idle();
    return { [`${name}, ms`]: ms, [`${name}, reconciles`]: (await replica.reconciles()) - before };
  };
  const locked = requestOf(1);
  const visited: Request = requestOf(2);
  visited.spec.access = [{ user: 'visitor@example.org', role: 'viewer' }, ...(visited.spec.access ?? [])];
  const team = teamOf('team2');
  await rig.apply({
    ...team,
    spec: { ...team.spec, members: [...(team.spec.members ?? []), { user: firstUser(visited) }] },
  });
  await rig.ready(await rig.apply(visited));
  await replica.idle();
  return {
    ...(await counted('a Lockout', () =>
      lockOut(rig, 'one', { user: firstUser(locked) }, 0).then(() => untilOut(rig, locked)),
    )),
    ...(await counted('a Team edit', () => rig.apply(team).then(() => untilOut(rig, visited)))),
    'a removal from a request, ms': await medianTime(5, (index) => removeFirstUser(rig, requestOf(10 + index))),
    'a deleted quota repaired, ms': await medianTime(5, (index) => deleteQuota(rig, requestOf(20 + index))),
  };
}

async function deleteQuota({ admin }: Rig, request: Request): Promise<void> {
  const ref = { namespace: namespaceOf(request), name: 'berth' };
  const uidNow = async (): Promise<string | undefined> => (await admin.get(QUOTAS, ref, NEVER))?.metadata.uid;
  await admin.delete(QUOTAS, ref, { uid: (await uidNow()) ?? '' }, NEVER);
  await until(async () => (await uidNow()) !== undefined);
}

async function commands({ cluster }: Rig): Promise<Figures> {
  const run = (...args: string[]): Promise<number> =>
    timed(() => execute(process.execPath, [BERTH, ...args, '--kubeconfig', cluster.kubeconfig], cluster.directory));
  return { 'berth plan, ms': await run('plan'), 'berth review -o html, ms': await run('review', '-o', 'html') };
}

async function restartAndFailOver(
  rig: Rig,
  first: Replica,
  size: number,
): Promise<{ leader: Replica } & Record<`${string}, ${string}`, number>> {
  await first.idle();
  const [before, start] = [await rig.writes(), performance.now()];
  await first.stop();
  const second = await rig.startReplica();
  await second.idle(size);
  const restartMs = performance.now() - start;
  const restartWrites = (await rig.writes()) - before;

  const standby = await rig.startReplica();
  await standby.synced();
  const handoverMs = await timed(() => second.stop().then(() => removeFirstUser(rig, requestOf(30))));
  const last = await rig.startReplica();
  await Promise.all([last.synced(), standby.idle(size)]);
  const crashMs = await timed(() => standby.stop('SIGKILL').then(() => removeFirstUser(rig, requestOf(31))));
  await last.idle(size);
  return {
    leader: last,
    'a restart, ms until every request is reconciled': restartMs,
    'a restart, writes': restartWrites,
    'a removal across a handover, ms': handoverMs,
    "a removal across the leader's crash, ms": crashMs,
  };
}
