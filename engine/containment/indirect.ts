import { digest } from '../../apis/digest.ts';
import type { LockoutStatus } from '../../apis/generated/types.ts';
import type { Lockout } from '../../apis/lockout.ts';
import { markedOwner, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import { readRecord } from '../../apis/record.ts';
import { ROLE_BINDINGS } from '../../apis/resources.ts';
import { CAUSES, type Holding } from '../../apis/revocation.ts';
import { describeSubject, type Subject, subjectKey } from '../../apis/subject.ts';
import { formatTime } from '../../apis/time.ts';
import { sortedBy } from '../../output/text.ts';
import { holdingsOf } from '../access/abilities.ts';
import { carriesGrants, type Removal } from '../access/bindings.ts';
import { identitiesOf, knownRules, waysIn } from '../access/reach.ts';
import type { ChangeSet } from '../lifecycle/change-set.ts';
import type { Snapshot } from '../snapshot.ts';
import { heldRevocations, shippedClusterRole } from './exposure.ts';

type Entry = NonNullable<LockoutStatus['remaining']>[number];

/** A locked-out subject's ways in that are not Berth's to remove: through its groups, or through other people's bindings. */
export interface Indirect {
  readonly remaining: readonly Entry[];
  readonly formerGroups: string[];
  readonly formerClusterWide: string[];
}

const keyOf = ({ namespace, binding, through }: Entry): string => `${namespace} ${binding} ${through}`;

/** What the role of a way in lets someone take along. A namespace's own Roles are not watched, so of those the worst is assumed. */
export function holdingsThrough({ role }: Entry, snapshot: Snapshot): Holding[] {
  return role === undefined ? [] : holdingsOf(knownRules(snapshot, clusterRoleIn(role)));
}

const clusterRoleIn = (role: string): string => /^ClusterRole\/(.*)/.exec(role)?.[1] ?? '';

/** Finds those ways in. Each that has closed since the Lockout's last status gets a Revocation, and is then contained. */
export function followIndirect(changes: ChangeSet, { metadata, spec, status }: Lockout, snapshot: Snapshot): Indirect {
  const before = new Map(status?.remaining?.map((entry) => [keyOf(entry), entry]));
  const entriesOf = (identities: readonly Subject[]): Entry[] =>
    identities.flatMap((identity) =>
      sortedBy(waysIn(snapshot, [identity]), ({ binding }) => [binding.metadata.namespace, binding.metadata.name]).map(
        ({ binding, through }) => {
          const entry = {
            namespace: binding.metadata.namespace,
            binding: nameOf(binding),
            through: describeSubject(through),
          };
          const berths =
            subjectKey(through) === subjectKey(spec.subject) && carriesGrants(binding) && markedOwner(binding);
          const role = berths ? undefined : `${binding.roleRef.kind}/${binding.roleRef.name}`;
          return { ...entry, role, since: before.get(keyOf(entry))?.since };
        },
      ),
    );
  const remaining = entriesOf(identitiesOf(spec.subject, spec.groups ?? []));
  const isFormer = (group: string): boolean => !spec.groups?.includes(group);
  const recorded = status?.formerGroups?.filter(isFormer) ?? [];
  const left = [...new Set([...(spec.formerGroups ?? []), ...(status?.groups ?? [])])].filter(
    (group) => isFormer(group) && !recorded.includes(group),
  );

  const open = new Set(remaining.map(keyOf));
  const closed = new Map([
    ...before,
    ...entriesOf(left.map((group) => ({ group }))).map((entry) => [keyOf(entry), entry] as const),
  ]);
  const lost = [...closed.values()].filter((entry) => entry.role !== undefined && !open.has(keyOf(entry)));
  for (const { namespace = '', binding, through, role = '', since } of lost) {
    const request = readRecord(snapshot.namespace(namespace))?.owner;
    const group = left.find((name) => describeSubject({ group: name }) === through);
    const removal: Removal = {
      id: `${namespace}-${digest([metadata.uid, binding, through, since])}`,
      subject: spec.subject,
      role: role.replace(/^\w+\/(berth:)?/, ''),
      clusterRole: clusterRoleIn(role),
      binding: binding.slice(binding.indexOf('/') + 1),
      cause: group ? 'LeftGroup' : 'RemovedByOthers',
      by: group,
      grantedAt:
        group &&
        snapshot.get(ROLE_BINDINGS, { namespace, name: binding.slice(binding.indexOf('/') + 1) })?.metadata
          .creationTimestamp,
      removedAt: formatTime(snapshot.now),
    };
    if (request)
      changes.add({ step: 'verify', type: 'attest', removal, namespace, request, reason: CAUSES[removal.cause] });
  }
  const added = spec.groups?.filter((group) => !status?.groups?.includes(group)) ?? [];
  for (const group of [...left, ...added]) attestEarlier(changes, { metadata, spec }, group, snapshot);
  // Whoever could act in these namespaces could take the rights of a controller, and so reach every other.
  const clusterWide = lost.filter(
    (entry) =>
      [undefined, SYSTEM_NAMESPACE, 'kube-system'].includes(entry.namespace) &&
      holdingsThrough(entry, snapshot).length > 0,
  );
  return {
    remaining: remaining.map((entry) => ({ ...entry, since: entry.since ?? formatTime(snapshot.now) })),
    formerGroups: [...recorded, ...left],
    formerClusterWide: [
      ...new Set([
        ...(status?.formerClusterWide ?? []),
        ...clusterWide.map(({ binding, namespace }) => (namespace ? `${binding} in ${namespace}` : binding)),
      ]),
    ],
  };
}

/** What one of the subject's groups lost before the Lockout, the subject lost too. */
function attestEarlier(
  changes: ChangeSet,
  lockout: Pick<Lockout, 'metadata' | 'spec'>,
  group: string,
  snapshot: Snapshot,
): void {
  const earlier = sortedBy(heldRevocations(snapshot, subjectKey({ group })), ({ spec }) => [spec.removedAt]);
  const latest = new Map(earlier.map(({ spec }) => [`${spec.namespace} ${spec.role}`, spec]));
  for (const { namespace, request, role, clusterRole, cause, grantedAt, removedAt } of latest.values()) {
    if (!readRecord(snapshot.namespace(namespace))) continue;
    const removal: Removal = {
      id: `${namespace}-${digest([lockout.metadata.uid, group, role, removedAt])}`,
      subject: lockout.spec.subject,
      role,
      clusterRole: clusterRole ?? shippedClusterRole(request.kind, role),
      binding: '',
      cause,
      by: describeSubject({ group }),
      grantedAt,
      removedAt,
    };
    changes.add({ step: 'verify', type: 'attest', removal, namespace, request, reason: CAUSES[cause] });
  }
}
