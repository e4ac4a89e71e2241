import { digest } from '../../apis/digest.ts';
import { ownerKey } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { Action, Repair } from '../../engine/lifecycle/change-set.ts';
import type { Reconcile } from '../reconcile.ts';

/**
 * How an action ended. `unready`: it was done, but those that name its id cannot build on it yet. A Problem: the
 * server stored something other than what was sent.
 */
export type Result = boolean | 'unready' | Problem;

/** The object that an action writes, and what it is meant to hold. */
interface Target {
  readonly key: string;
  readonly intent: unknown;
}

/** Performs an action, unless a webhook has just altered the same write or someone keeps undoing it. */
export async function paced(
  reconcile: Reconcile,
  action: Action,
  perform: () => Result | Promise<Result>,
): Promise<boolean | 'unready'> {
  const { report, services } = reconcile;
  const target = targetOf(action);
  if (!target) return (await perform()) === true;
  const pause = pauseBefore(reconcile, action, target);
  if (pause) {
    report.add(pause.problem);
    report.wakeAt(pause.notBefore, 'edit');
    return false;
  }
  const result = await perform();
  if (typeof result === 'object') {
    report.add(result);
    report.wakeAt(services.altered.note(target.key, digest(target.intent), result), 'edit');
    // The record was stored though altered, so guardrails may be applied, but no access is granted.
    return action.type === 'record' && 'unready';
  }
  if (result && action.repair) noteRepair(reconcile, action, target, action.repair);
  if (result && action.type !== 'revoke') services.altered.forget(target.key);
  return result;
}

function pauseBefore({ services: { altered, repairs } }: Reconcile, action: Action, { key, intent }: Target) {
  const removed = action.type === 'revoke' ? action.removed : [];
  // A removal of access that Berth had granted never waits.
  if (removed.some(({ cause }) => cause !== 'NeverGranted')) return undefined;
  // A subject that a person added is removed at once, even during the backoff for a webhook that adds another.
  const byWebhook = altered.has(key) && !removed.some(({ by }) => by) ? altered.pause(key, digest(intent)) : undefined;
  return byWebhook ?? (action.repair && repairs.pause(`${action.type} ${key}`, digest(intent)));
}

function noteRepair({ report, services }: Reconcile, action: Action, { key, intent }: Target, repair: Repair): void {
  const by = repair.manager ? ` by ${repair.manager}` : '';
  const message = `${repair.object} keeps being changed${by}. Berth puts it back, with growing pauses. Stop whatever changes it.`;
  const problem = { reason: 'Retrying', message, local: true } as const;
  if (repair.manager || !services.altered.has(key))
    services.repairs.note(`${action.type} ${key}`, digest(intent), problem);
  if (!report.repairs.some(({ object }) => object === repair.object)) report.repairs.push(repair);
}

function targetOf(action: Action): Target | undefined {
  const target = (object: KubeObject): Target => ({
    key: `${object.metadata.namespace}/${nameOf(object)}`,
    intent: object,
  });
  switch (action.type) {
    case 'revoke':
    case 'grant':
      return {
        key: `${action.binding.namespace}/${action.binding.name}`,
        intent: [action.wanted.grants, action.wanted.ended],
      };
    case 'record':
      return target(action.object);
    case 'record-dependent':
      return {
        key: `${action.namespace} ${action.record && ownerKey(action.record.owner)}`,
        intent: action.record ?? null,
      };
    case 'apply':
      return target(action.child.object);
    default:
      return undefined;
  }
}
