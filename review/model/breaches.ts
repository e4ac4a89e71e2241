import { isAsInstalled } from '../../apis/guard.ts';
import { ANNOTATIONS, markedOwner, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import {
  DIRECTIONS,
  type Direction,
  directionsOf,
  type NetworkPolicy,
  openingsOf,
  type PolicyPeer,
} from '../../apis/network-policy.ts';
import { nameOf } from '../../apis/object.ts';
import { ADMISSION_BINDINGS, ADMISSION_POLICIES, isA } from '../../apis/resources.ts';
import { describeSubject, homeOf } from '../../apis/subject.ts';
import { TEAMS } from '../../apis/team.ts';
import { isEveryone } from '../../engine/access/reach.ts';
import { isCovered } from '../../engine/network/intersection.ts';
import { isolates, selectedBy } from '../../engine/network/paths.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { AccessLine, AttentionItem } from '../report.ts';
import type { Way } from './access.ts';
import type { Focus } from './focus.ts';
import { placeOf } from './removals.ts';

/** The ways past Berth that no request shows. They are found from what roles and policies allow, whatever their names. */

/** Bindings that lead to Berth's or Kubernetes' own rights, or from one tenant to the others. */
export function escalations(inventory: Inventory, focus: Focus, ways: readonly Way[]): AttentionItem[] {
  const isTenants = (namespace?: string): boolean =>
    namespace !== undefined && Boolean(inventory.namespaces.get(namespace)?.record ?? inventory.teamIn(namespace));
  const team = (name = '') => inventory.namespaces.get(name)?.record?.owner.team ?? name;
  const matters = (namespace?: string) =>
    namespace === undefined || namespace === 'kube-system' || focus.places.has(namespace);
  const isForEveryone = ({ subject, namespace }: AccessLine): boolean =>
    (isEveryone(subject) || subject.user === 'system:anonymous') && matters(namespace);
  const crossesTeams = (home?: string, namespace?: string): boolean =>
    isTenants(home) && team(home) !== team(namespace) && (matters(namespace) || matters(home));
  const dangerOf = (line: AccessLine): string | undefined => {
    const { subject, namespace, origin } = line;
    const home = homeOf(subject);
    if (origin !== 'foreign' || (home !== undefined && home === namespace)) return undefined;
    if (namespace === SYSTEM_NAMESPACE) return "That leads to the controller's own rights.";
    if (isForEveryone(line)) return 'Everyone has that.';
    return crossesTeams(home, namespace) ? `So does whoever can run a pod in ${home}.` : undefined;
  };
  return ways.flatMap(({ line, powers }) => {
    const danger = powers.escalates && dangerOf(line);
    const message = `Holds ${line.role} ${placeOf(line)} through ${line.binding}. ${danger}`;
    return danger ? { about: describeSubject(line.subject), message, namespace: line.namespace } : [];
  });
}

export function guardFaults({ admission }: Inventory): AttentionItem[] {
  if (!admission)
    return [{ about: 'The guard', message: 'You may not list admission policies, so it could not be checked.' }];
  const names = new Set(
    admission.flatMap(({ metadata }) => metadata.annotations?.[ANNOTATIONS.guard]?.split(',') ?? []),
  );
  if (names.size === 0) return [{ about: 'The guard', message: 'It is not installed, or is from an earlier release.' }];
  // A platform that no longer needs a policy may have left it behind. Only what the current ones name is demanded.
  const current = admission.find(({ metadata }) => metadata.name === 'berth-sealed')?.metadata.annotations?.[
    ANNOTATIONS.guard
  ];
  return [...(current?.split(',') ?? names)].flatMap((name) =>
    [ADMISSION_POLICIES, ADMISSION_BINDINGS].flatMap((type) => {
      const live = admission.find((each) => isA(type, each) && each.metadata.name === name);
      if (live && isAsInstalled(live)) return [];
      return {
        about: `${type.kind} ${name}`,
        message: live ? 'It has been changed, and may no longer deny what it did.' : 'It is missing.',
      };
    }),
  );
}

/** Namespaces whose own policies are gone, and other people's policies that reach further than Berth's. */
export function openNetworks({ policies }: Inventory, { places }: Focus): AttentionItem[] {
  const byNamespace = Map.groupBy(policies, ({ metadata }) => metadata.namespace ?? '');
  return [...places.values()].flatMap(({ name: namespace, request }) => {
    if (request.kind === TEAMS.kind) return [];
    const { own = [], foreign = [] } = Object.groupBy(byNamespace.get(namespace) ?? [], (policy) =>
      markedOwner(policy) ? 'own' : 'foreign',
    );
    const staysInside = ({ ipBlock, namespaceSelector }: PolicyPeer): boolean =>
      !ipBlock && (!namespaceSelector || selectedBy(namespaceSelector).namespace === namespace);
    const beyond = (policy: NetworkPolicy): Direction[] =>
      directionsOf(policy).filter((direction) =>
        openingsOf(policy, direction).some(({ peers, ports }) => {
          const outside = peers.filter((peer) => !staysInside(peer));
          const asked = own.flatMap((each) => openingsOf(each, direction));
          return (peers.length === 0 || outside.length > 0) && !isCovered({ peers: outside, ports }, asked);
        }),
      );
    const opened = foreign.flatMap((policy) => {
      const message = `It is not Berth's, and opens ${beyond(policy).join(' and ')} that no request asked for.`;
      return beyond(policy).length > 0 ? { about: `${nameOf(policy)} in ${namespace}`, message, namespace } : [];
    });
    const unclosed = DIRECTIONS.filter((direction) => !isolates([...own, ...foreign], direction));
    const message = `No NetworkPolicy closes ${unclosed.join(' or ')} for every pod.`;
    return [
      ...(unclosed.length > 0 ? [{ about: `Namespace ${namespace}`, message, namespace }] : []),
      ...sortedBy(opened, ({ about }) => [about]),
    ];
  });
}

export function tokenSecrets({ tokenSecrets }: Inventory): AttentionItem[] {
  return sortedBy(tokenSecrets, ({ namespace, name }) => [namespace, name]).map(({ namespace, name }) => ({
    about: `Secret/${name} in ${namespace}`,
    message: 'Whoever has read it can act as its service account until it is deleted.',
    namespace,
  }));
}
