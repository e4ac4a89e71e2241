import { ANNOTATIONS, type Owner } from '../../apis/marks.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import { formatMemory, parseQuantity } from '../../apis/quantity.ts';
import { amountsAt, isInheritable, liftedIn, QUOTA_WAIVERS } from '../../apis/quota.ts';
import { isA, QUOTAS } from '../../apis/resources.ts';
import { type Child, marked } from '../render/child.ts';
import type { Snapshot } from '../snapshot.ts';
import { waiversOf } from './allowances.ts';

/** The quota controller counts only what a quota names, so a key that is being measured gets a limit that nothing reaches. */
const OUT_OF_REACH = '1P';
const ONE = 10n ** 9n;

/**
 * A rendered quota as it is enforced. An exception lifts keys. So does a limit that is new to a namespace: its use is
 * measured first, and the namespace keeps room for twice that, so that what already runs can be rolled and scaled.
 */
export function asEnforced(child: Child, snapshot: Snapshot, owner: Owner): Child {
  const { object } = child;
  if (!isA(QUOTAS, object)) return child;
  const live = snapshot.get(object, object.metadata);
  const before = liftedIn(live);
  const waivers = waiversOf(snapshot, owner).map(({ spec }) => spec.rule);
  const waived = Object.entries(QUOTA_WAIVERS).flatMap(([name, keys]) => (waivers.includes(name) ? keys : []));
  const adopted = snapshot.namespace(object.metadata.namespace ?? '')?.metadata.annotations?.[ANNOTATIONS.adopt];
  const isNew = (key: string): boolean =>
    (live ? !(key in amountsAt(live, 'spec') || key in before) : adopted !== undefined) && isInheritable(key);

  const isWaived = (key: string): boolean =>
    snapshot.unreadable(POLICY_EXCEPTIONS) ? before[key] === 'waived' : waived.some((keys) => keys.test(key));
  const liftOf = (key: string, limit: string): string | undefined => {
    if (isWaived(key)) return 'waived';
    return isNew(key) ? 'measuring' : inherited(key, limit, before[key], amountsAt(live, 'status')[key]);
  };
  if (waived.length === 0 && !live && adopted === undefined) return child;
  const limits = Object.entries(amountsAt(object, 'spec')).map(([key, limit]) => ({
    key,
    limit,
    lift: liftOf(key, limit),
  }));
  const lifted = limits.flatMap(({ key, lift }) => (lift ? [[key, lift]] : []));
  if (lifted.length === 0 && !live?.metadata.annotations?.[ANNOTATIONS.lifted]) return child;

  const hard = limits
    .filter(({ lift }) => lift !== 'waived')
    .map(({ key, limit, lift = limit }) => [key, lift === 'measuring' ? OUT_OF_REACH : lift]);
  const annotations = {
    ...object.metadata.annotations,
    [ANNOTATIONS.lifted]: JSON.stringify(Object.fromEntries(lifted)),
  };
  const spec = { ...(object.spec as object), hard: Object.fromEntries(hard) };
  return marked({ ...child, object: { ...object, metadata: { ...object.metadata, annotations }, spec } }, owner);
}

/** The room that a key keeps beyond its limit: twice what was measured, or what it has kept before. */
function inherited(key: string, limit: string, before?: string, used?: string): string | undefined {
  if (before === undefined || (before === 'measuring' && used === undefined)) return before;
  const room = before === 'measuring' ? 2n * (parseQuantity(used) ?? 0n) : (parseQuantity(before) ?? 0n);
  if (room <= (parseQuantity(limit) ?? 0n)) return undefined;
  return key.endsWith('storage') ? formatMemory(room) : String(room / ONE);
}
