import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../apis/digest.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Found } from '../../compositions/outside.ts';
import { rotatedAt } from '../../engine/containment/secrets.ts';
import { attempt } from '../../engine/deadline.ts';
import type { Action } from '../../engine/lifecycle/change-set.ts';
import type { Child } from '../../engine/render/child.ts';
import { resolveSecret, textOf } from '../execute/secrets.ts';
import { applyObject } from '../execute/write.ts';
import type { Reconcile } from '../reconcile.ts';
import type { Secret } from '../watch/secret-sources.ts';
import { failureProblem, formatStamp, isAnotherClusters, parseStamp, reached, type Target, targetOf } from './call.ts';
import type { Failure, OutsideTask } from './tasks.ts';

type Outside = NonNullable<Child['outside']>;

/**
 * Provisions an outside resource. The record already lists it; then the Secret stores the password; only then is the
 * system told. So whatever is lost on the way, the next attempt has the same name and the same password.
 */
export async function applyOutside(
  reconcile: Reconcile,
  { child, live, record }: Extract<Action, { type: 'apply' }>,
  { system, settings }: Outside,
): Promise<KubeObject | undefined> {
  const intent = record.outside?.find((listed) => listed.system === system.name) ?? {};
  const target = targetOf(reconcile, system, child.object.metadata.namespace ?? '', intent);
  const stored =
    target &&
    (await applyObject(reconcile, child.object, live, (current) => secretFor(reconcile, target, child, current)));
  return stored && reached(reconcile, target, opening(target, stored, settings)) ? stored : undefined;
}

/** New values are stored only once the system answers and the name is free, so working ones outlast an outage. */
function secretFor(reconcile: Reconcile, target: Target, child: Child, live: Secret | undefined): Secret | undefined {
  const secret = resolveSecret(reconcile, child, live);
  if (!secret) return undefined;
  const keys = attempt(() =>
    Object.entries(target.system.connection(target.call, textOf(secret, 'password'))).map(([key, value]) => [
      key,
      Buffer.from(value).toString('base64'),
    ]),
  );
  if (keys.type !== 'returned') return void reconcile.report.add(failureProblem(target, 'refused'));
  const data = { ...Object.fromEntries(keys.value), ...secret.data };
  const stored = isDeepStrictEqual({ ...live?.data, ...data }, live?.data);
  const look: OutsideTask['run'] = async (_, found) => obstacleIn(found, target);
  return stored || reached(reconcile, target, { goal: 'look', run: look }) ? { ...secret, data } : undefined;
}

/** Why the resource cannot be used. One that another cluster has closed may be taken over. */
function obstacleIn(found: Found, { claimant }: Target): Failure | undefined {
  if (found.state !== 'ours') return found.state === 'foreign' ? 'foreign' : undefined;
  if (found.flaw === 'foreign') return 'foreign';
  return found.open && isAnotherClusters(parseStamp(found.version), claimant) ? 'elsewhere' : undefined;
}

function opening(target: Target, secret: Secret, settings: Outside['settings']): Pick<OutsideTask, 'goal' | 'run'> {
  const { system, claimant } = target;
  const password = textOf(secret, 'password');
  const { cluster, claim = '' } = claimant;
  const stamp = { cluster, claim, password: digest(password), settings: digest(settings) };
  const version = formatStamp(stamp);
  const isAsWanted = (found: Found): boolean =>
    found.state === 'ours' && found.open && !found.flaw && found.version === version;
  return {
    goal: version,
    async run(call, found) {
      const obstacle = obstacleIn(found, target);
      if (obstacle || isAsWanted(found)) return obstacle;
      const replacesPassword =
        found.state === 'ours' && found.open && parseStamp(found.version)?.password !== stamp.password;
      const compromised =
        rotatedAt(secret) > 0 && found.state === 'ours' && parseStamp(found.version)?.password !== stamp.password;
      await system.create(call, { password, replacesPassword, compromised, version, settings });
      return isAsWanted(await system.find(call)) ? undefined : 'unfinished';
    },
  };
}
