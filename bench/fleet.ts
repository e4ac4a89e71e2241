import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../apis/kind.ts';
import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import type { Request } from '../apis/request.ts';
import { QUOTAS } from '../apis/resources.ts';
import type { Subject } from '../apis/subject.ts';
import { execute, type Figures, medianTime, timed, until } from './measure.ts';
import { firstUser, namespaceOf, removeFirstUser, untilOut } from './removal.ts';
import { BERTH, type Replica } from './replica.ts';
import { NEVER, onStand, type Stand } from './stand.ts';
import { requestOf, requestsOf, TEAM_NAMES, teamOf } from './workload.ts';

const REST_MS = 10_000;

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
  return onStand(async (stand) => {
    const first = await stand.startReplica();
    await first.idle(TEAM_NAMES.length);
    const filedMs = await timed(() => stand.fileUntilReady(requestsOf(size)));
    await first.idle();
    const figures = {
      'filed to Ready, ms an environment': filedMs / size,
      'writes in 10 s at rest': await writesDuring(stand, () => sleep(REST_MS)),
      ...(await smallChanges(stand, first)),
      ...(await commands(stand)),
    };
    const peak = first.peakMegabytes();
    const { leader, ...recovery } = await restartAndFailOver(stand, first, size);
    const removalMs = await timed(() => lockOut(stand, 'auditors', { group: 'auditors' }, size));
    return {
      ...figures,
      ...recovery,
      'a group removed from every environment, with evidence, ms an environment': removalMs / size,
      "controller's peak memory, MB": Math.max(peak, leader.peakMegabytes()),
    };
  });
}

async function writesDuring(stand: Stand, work: () => Promise<unknown>): Promise<number> {
  const before = await stand.writes();
  await work();
  return (await stand.writes()) - before;
}

async function lockOut(stand: Stand, name: string, subject: Subject, removals: number): Promise<void> {
  await stand.apply({ apiVersion: API_VERSION, kind: LOCKOUTS.kind, metadata: { name }, spec: { subject } });
  const removed = async (): Promise<unknown> =>
    (await stand.admin.get<Lockout>(LOCKOUTS, { name }, NEVER))?.status?.removedCount;
  if (removals > 0) await until(async () => (await removed()) === removals, 100);
}

/** Changes that touch one environment of the fleet. */
async function smallChanges(stand: Stand, replica: Replica): Promise<Figures> {
  const counted = async (name: string, work: () => Promise<unknown>): Promise<Figures> => {
    const before = await replica.passes();
    const ms = await timed(work);
    await replica.idle();
    return { [`${name}, ms`]: ms, [`${name}, passes`]: (await replica.passes()) - before };
  };
  const locked = requestOf(1);
  const guest: Request = requestOf(2);
  guest.spec.access = [{ user: 'guest@example.org', role: 'viewer' }, ...(guest.spec.access ?? [])];
  const team = teamOf('team2');
  await stand.apply({
    ...team,
    spec: { ...team.spec, members: [...(team.spec.members ?? []), { user: firstUser(guest) }] },
  });
  await stand.ready(await stand.apply(guest));
  await replica.idle();
  return {
    ...(await counted('a Lockout', () =>
      lockOut(stand, 'one', { user: firstUser(locked) }, 0).then(() => untilOut(stand, locked)),
    )),
    ...(await counted('a Team edit', () => stand.apply(team).then(() => untilOut(stand, guest)))),
    'a removal from a request, ms': await medianTime(5, (index) => removeFirstUser(stand, requestOf(10 + index))),
    'a deleted quota repaired, ms': await medianTime(5, (index) => deleteQuota(stand, requestOf(20 + index))),
  };
}

async function deleteQuota({ admin }: Stand, request: Request): Promise<void> {
  const ref = { namespace: namespaceOf(request), name: 'berth' };
  const uidNow = async (): Promise<string | undefined> => (await admin.get(QUOTAS, ref, NEVER))?.metadata.uid;
  await admin.delete(QUOTAS, ref, { uid: (await uidNow()) ?? '' }, NEVER);
  await until(async () => (await uidNow()) !== undefined);
}

async function commands({ cluster }: Stand): Promise<Figures> {
  const run = (...args: string[]): Promise<number> =>
    timed(() => execute(process.execPath, [BERTH, ...args, '--kubeconfig', cluster.kubeconfig], cluster.directory));
  return { 'berth plan, ms': await run('plan'), 'berth review -o html, ms': await run('review', '-o', 'html') };
}

async function restartAndFailOver(
  stand: Stand,
  first: Replica,
  size: number,
): Promise<{ leader: Replica } & Record<`${string}, ${string}`, number>> {
  await first.idle();
  const [before, start] = [await stand.writes(), performance.now()];
  await first.stop();
  const second = await stand.startReplica();
  await second.idle(size);
  const restartMs = performance.now() - start;
  const restartWrites = (await stand.writes()) - before;

  const standby = await stand.startReplica();
  await standby.synced();
  const handoverMs = await timed(() => second.stop().then(() => removeFirstUser(stand, requestOf(30))));
  const last = await stand.startReplica();
  await Promise.all([last.synced(), standby.idle(size)]);
  const crashMs = await timed(() => standby.stop('SIGKILL').then(() => removeFirstUser(stand, requestOf(31))));
  await last.idle(size);
  return {
    leader: last,
    'a restart, ms until every request has had its pass': restartMs,
    'a restart, writes': restartWrites,
    'a removal across a handover, ms': handoverMs,
    "a removal across the leader's crash, ms": crashMs,
  };
}
