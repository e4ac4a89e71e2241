import { ownerKey, parseOwnerKey } from '../../apis/marks.ts';
import type { Revocation } from '../../apis/revocation.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import { followIndirect } from '../../engine/containment/indirect.ts';
import { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { exceptionStatement } from '../../engine/status/exception.ts';
import { canJudgeLockouts, lockoutStatement } from '../../engine/status/lockout.ts';
import { policyStatement } from '../../engine/status/policy.ts';
import { Executor } from '../execute/executor.ts';
import { Reconcile } from '../reconcile.ts';
import type { Outcome } from '../runtime/loop.ts';
import type { ReconcileContext } from '../runtime/reconcile.ts';
import type { Services } from '../services.ts';
import { publish } from '../status/publish.ts';
import { dateOf } from '../watch/caches.ts';

export async function reconcileException(
  services: Services,
  name: string,
  context: ReconcileContext,
): Promise<Outcome> {
  const { exceptions, requests, teams, namespaces } = services.caches;
  const exception = exceptions.get({ name });
  if (!exception) return { type: 'done' };
  const { team, until } = exception.spec;
  const reconcile = new Reconcile(services, { kind: exception.kind, team: name, name }, context);
  const { report, snapshot } = reconcile;
  // Nothing is lost by stopping here: a cache that finishes syncing triggers another reconcile.
  if ([teams, namespaces, ...requests.values()].some(({ state }) => state.type === 'syncing')) return { type: 'done' };

  const filed = [...requests].flatMap(([kind, cache]) =>
    cache.refs('team', team).map(({ name }) => ownerKey({ kind, team, name })),
  );
  const recorded = [...namespaces.values('owner')].filter(
    (key) => key.includes(`/${team}/`) && !key.startsWith('Team/'),
  );
  const owners = [...new Set([...filed, ...recorded])].map(parseOwnerKey);
  if (!hasPassed(until, snapshot.now)) report.wakeAt(parseTime(until), 'backlog');
  await publish(reconcile, exceptions, exception, exceptionStatement(exception, services.platform, snapshot, owners));
  return report.outcome;
}

export async function reconcilePolicy(services: Services, name: string, context: ReconcileContext): Promise<Outcome> {
  const { policies, requests } = services.caches;
  const policy = policies.get({ name });
  const caches = [...requests.values()];
  if (!policy || caches.some(({ state }) => state.type === 'syncing')) return { type: 'done' };
  const reconcile = new Reconcile(services, { kind: policy.kind, team: name, name }, context);
  const tally = (verdict: string): number =>
    caches.reduce((sum, cache) => sum + cache.refs('verdict', verdict).length, 0);
  await publish(reconcile, policies, policy, policyStatement(policy, services.platform, tally));
  return reconcile.report.outcome;
}

export async function reconcileLockout(services: Services, name: string, context: ReconcileContext): Promise<Outcome> {
  const { lockouts } = services.caches;
  const lockout = lockouts.get({ name });
  if (!lockout) return { type: 'done' };
  const reconcile = new Reconcile(services, { kind: lockout.kind, team: name, name }, context);
  const changes = new ChangeSet(reconcile.owner);
  const { snapshot, report } = reconcile;
  const indirect = canJudgeLockouts(changes, snapshot) ? followIndirect(changes, lockout, snapshot) : undefined;
  const executor = new Executor(reconcile);
  await executor.execute(changes);
  const statement = lockoutStatement(
    lockout,
    snapshot,
    report.problems,
    executor.succeeded('verify') ? indirect : undefined,
  );
  await publish(reconcile, lockouts, lockout, statement);
  return reconcile.report.outcome;
}

const DAY_MS = 86_400_000;
/** A list of 36,000 Revocations is read at most once an hour. */
const PAUSE_PER_REVOCATION_MS = 100;

/** Deletes the Revocations that are past their retention, and sleeps until the next one is. */
export async function pruneRevocations(services: Services, { signal }: ReconcileContext): Promise<Outcome> {
  const { caches, clock, platform } = services;
  const oldest = caches.oldestRevocation;
  const retention = platform.revocationRetentionDays * DAY_MS;
  const due = (): number => Math.max(oldest.verifiedAt + retention, oldest.pausedUntil);
  if (due() <= clock.now()) {
    const before = oldest.verifiedAt;
    oldest.verifiedAt = Number.POSITIVE_INFINITY;
    try {
      const kept = await prune(services, clock.now() - retention, signal);
      oldest.pausedUntil = clock.now() + kept * PAUSE_PER_REVOCATION_MS;
    } catch (error) {
      oldest.verifiedAt = Math.min(oldest.verifiedAt, before);
      throw error;
    }
  }
  return { type: 'done', wake: { at: due(), priority: 'backlog' } };
}

/** Deletes the Revocations up to a date. Returns how many are left. */
async function prune({ caches, client }: Services, until: number, signal: AbortSignal): Promise<number> {
  const { resource } = caches.revocations;
  let kept = 0;
  const ifDue = (revocation: Revocation): { name: string; uid?: string } | undefined => {
    const { name, uid } = revocation.metadata;
    if (dateOf(revocation) <= until) return { name, uid };
    caches.oldestRevocation.note(dateOf(revocation));
    kept++;
    return undefined;
  };
  for await (const { items } of client.pages(resource, {}, signal, ifDue)) {
    for (const { name, uid } of items) await client.delete(resource, { name }, { uid }, signal);
  }
  return kept;
}
