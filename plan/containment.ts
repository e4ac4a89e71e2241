import type { Lockout } from '../apis/lockout.ts';
import { ANNOTATIONS, describeOwner, type Owner, ownerOf } from '../apis/marks.ts';
import { type KubeObject, nameOf, type Resource } from '../apis/object.ts';
import { readRecord } from '../apis/record.ts';
import { CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, isA, SECRETS, typeOf } from '../apis/resources.ts';
import { REVOCATIONS } from '../apis/revocation.ts';
import { subjectKey } from '../apis/subject.ts';
import { formatTime } from '../apis/time.ts';
import { withoutManagers } from '../controller/watch/projections.ts';
import { holdingsOf } from '../engine/access/abilities.ts';
import type { Removal } from '../engine/access/bindings.ts';
import { knownRules } from '../engine/access/reach.ts';
import { advance, begin, CONTAINED_TYPES } from '../engine/containment/contain.ts';
import { heldRevocations } from '../engine/containment/exposure.ts';
import { followIndirect, holdingsThrough } from '../engine/containment/indirect.ts';
import { type KnownSecret, NOT_HELM_RELEASES, replaceableKeys, withoutValues } from '../engine/containment/secrets.ts';
import { taskIn } from '../engine/containment/task.ts';
import type { Fleet } from '../engine/fleet.ts';
import { type Action, ChangeSet } from '../engine/lifecycle/change-set.ts';
import { ignoring } from '../kube/errors.ts';
import { forEach } from '../kube/listing.ts';
import type { Plan } from './changes.ts';
import type { Reading } from './read.ts';

const VERBS = { restart: 'restart', evict: 'evict', discard: 'delete', rotate: 'rotate' } as const;

/** The evidence that a change would leave, so that its containment can be foreseen. */
export function foreseeEvidence(fleet: Fleet, owner: Owner, action: Action): void {
  const put = ({ id, ...removal }: Removal, namespace: string, request: Owner): void => {
    const mayHold = holdingsOf(knownRules(fleet, removal.clusterRole));
    const spec = { ...removal, namespace, request, mayHold, verifiedAt: removal.removedAt };
    fleet.put({ apiVersion: REVOCATIONS.apiVersion, kind: REVOCATIONS.kind, metadata: { name: id }, spec });
  };
  if (action.type === 'attest') put(action.removal, action.namespace, action.request);
  if (action.type === 'revoke') for (const removal of action.removed) put(removal, action.binding.namespace, owner);
}

/** What these Lockouts would have the controller restart, replace and leave alone, by the first step that it would take. */
export async function foreseeContainment(
  reading: Reading,
  fleet: Fleet,
  lockouts: readonly Lockout[],
): Promise<Plan['containment']> {
  const open = lockouts.flatMap((lockout) => {
    const changes = new ChangeSet(ownerOf(lockout));
    const { remaining } = followIndirect(changes, lockout, fleet);
    for (const action of changes.actions) foreseeEvidence(fleet, changes.owner, action);
    const owner = `${lockout.kind} ${lockout.metadata.name}`;
    return remaining
      .filter((entry) => holdingsThrough(entry, fleet).length > 0)
      .map(({ namespace = '', binding, through }) => {
        const object = namespace ? `${binding} in ${namespace}` : binding;
        return {
          owner,
          namespace,
          change: 'leave',
          object,
          why: `It still lets the subject in, as ${through}.`,
        } as const;
      });
  });
  const revocations = lockouts.flatMap(({ spec }) => heldRevocations(fleet, subjectKey(spec.subject)));
  const tasks = [...new Set(revocations.map(({ spec }) => spec.namespace))]
    .sort()
    .flatMap((name) => taskIn(fleet, name) ?? []);
  const objects = await readHoldings(reading, fleet, new Set(tasks.map(({ live }) => live.metadata.name)));

  const contained = tasks.flatMap((task) => {
    const namespace = task.live.metadata.name;
    const owner = readRecord(task.live)?.owner ?? ownerOf(task.live);
    const { secrets = [], others = [] } = Object.groupBy(objects.get(namespace) ?? [], (object) =>
      isA(SECRETS, object) ? 'secrets' : 'others',
    );
    const holdings = { objects: others, secrets: secrets as KnownSecret[] };
    const round = task.exposures.find((exposure) => exposure.round)?.round ?? begin(task, holdings, fleet);
    // The pods that use a credential are replaced after it, so look again as if that had been done.
    const rotated = { [ANNOTATIONS.rotatedAt]: formatTime(fleet.now) };
    const after = holdings.secrets.map((secret) =>
      replaceableKeys(secret).length > 0
        ? { ...secret, metadata: { ...secret.metadata, annotations: { ...secret.metadata.annotations, ...rotated } } }
        : secret,
    );
    const changes = new ChangeSet(owner);
    const later = { ...fleet, now: fleet.now + 2000 };
    advance(changes, task, round, holdings, later);
    const { left } = advance(changes, task, round, { ...holdings, secrets: after }, later);
    const steps = changes.actions.flatMap((action) =>
      Object.hasOwn(VERBS, action.type) && 'live' in action && action.live
        ? { change: VERBS[action.type as keyof typeof VERBS], object: nameOf(action.live) }
        : [],
    );
    const untouched = left
      .filter(({ who }) => who !== 'Berth')
      .map(({ object, why }) => ({ change: 'leave', object, why }) as const);
    const whose = { owner: describeOwner(owner), namespace };
    const distinct = new Map(
      [{ change: 'contain', object: nameOf(task.live) } as const, ...steps, ...untouched].map((step) => [
        JSON.stringify(step),
        step,
      ]),
    );
    return [...distinct.values()].map((step) => ({ ...whose, ...step }));
  });
  return [...open, ...contained];
}

async function readHoldings(
  reading: Reading,
  fleet: Fleet,
  namespaces: ReadonlySet<string>,
): Promise<Map<string, KubeObject[]>> {
  const objects = new Map<string, KubeObject[]>();
  const read = async (type: Resource): Promise<void> => {
    const secret = type === SECRETS;
    const listing = forEach(
      reading,
      type,
      { namespaces, fieldSelector: secret ? NOT_HELM_RELEASES : undefined },
      (object) =>
        objects.getOrInsert(object.metadata.namespace ?? '', []).push(secret ? withoutValues(object) : object),
    );
    if (!(await listing.then(() => true, ignoring(403))) && !fleet.unread.includes(typeOf(type)))
      fleet.unread.push(typeOf(type));
  };
  await Promise.all([...CONTAINED_TYPES, SECRETS].map(read));
  return objects;
}

/** What a containment rests on, beyond what every plan reads. */
export async function readEvidence(reading: Reading, fleet: Fleet): Promise<void> {
  const read = (type: Resource) => forEach(reading, type, {}, (object) => fleet.put(withoutManagers(object)));
  await Promise.all([REVOCATIONS, CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS].map(read));
}
