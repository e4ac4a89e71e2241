import { parseCidr } from '../../apis/cidr.ts';
import { digest } from '../../apis/digest.ts';
import {
  type Direction,
  directionsOf,
  type LabelSelector,
  type NetworkPolicy,
  type Opening,
  openingsOf,
  type PolicyPeer,
  type PolicyPort,
  termsOf,
} from '../../apis/network-policy.ts';

/** A rule with no peers is open to everyone, which is written here as one undefined peer. */
type Peer = PolicyPeer | undefined;

const peersOf = ({ peers }: Opening): readonly Peer[] => (peers.length > 0 ? peers : [undefined]);

/** Compares selectors by their terms. Two spellings of one namespace do not match, which fails closed. */
function selectsWithin(inner: LabelSelector | undefined, outer: LabelSelector | undefined): boolean {
  const terms = termsOf(inner);
  return termsOf(outer).every((term) => terms.includes(term));
}

function blockWithin(inner: string, outer: string): boolean {
  const [a, b] = [parseCidr(inner), parseCidr(outer)];
  return a !== undefined && a.family === b?.family && b.first <= a.first && a.last <= b.last;
}

function peerWithin(inner: Peer, outer: Peer): boolean {
  if (!inner || !outer) return !outer;
  if (inner.ipBlock && outer.ipBlock) {
    const { cidr, except = [] } = inner.ipBlock;
    const avoids = (hole: string): boolean =>
      !(blockWithin(hole, cidr) || blockWithin(cidr, hole)) || except.some((own) => blockWithin(hole, own));
    return blockWithin(cidr, outer.ipBlock.cidr) && (outer.ipBlock.except ?? []).every(avoids);
  }
  if (inner.ipBlock || outer.ipBlock) return false;
  // With no namespaceSelector, a peer is in the policy's own namespace.
  const namespaces = outer.namespaceSelector
    ? selectsWithin(inner.namespaceSelector, outer.namespaceSelector)
    : !inner.namespaceSelector;
  return namespaces && selectsWithin(inner.podSelector, outer.podSelector);
}

function commonPeers(one: Peer, other: Peer): Peer[] {
  if (peerWithin(one, other)) return [one];
  if (peerWithin(other, one)) return [other];
  const [a, b] = [one?.ipBlock, other?.ipBlock];
  if (!a || !b || !(blockWithin(a.cidr, b.cidr) || blockWithin(b.cidr, a.cidr))) return [];
  const { cidr } = blockWithin(a.cidr, b.cidr) ? a : b;
  const holes = [...new Set([...(a.except ?? []), ...(b.except ?? [])])];
  if (holes.some((hole) => blockWithin(cidr, hole))) return [];
  return [{ ipBlock: { cidr, except: holes.filter((hole) => blockWithin(hole, cidr)) } }];
}

function portWithin(inner: PolicyPort, outer: PolicyPort): boolean {
  if ((inner.protocol ?? 'TCP') !== (outer.protocol ?? 'TCP')) return false;
  if (typeof inner.port !== 'number' || typeof outer.port !== 'number')
    return outer.port === undefined || inner.port === outer.port;
  return outer.port <= inner.port && (inner.endPort ?? inner.port) <= (outer.endPort ?? outer.port);
}

function commonPort(one: PolicyPort, other: PolicyPort): PolicyPort[] {
  if (portWithin(one, other)) return [one];
  if (portWithin(other, one)) return [other];
  const [port, endPort] = [
    Math.max(Number(one.port), Number(other.port)),
    Math.min(Number(one.endPort), Number(other.endPort)),
  ];
  return port <= endPort && portWithin({ ...one, port, endPort }, other) ? [{ ...one, port, endPort }] : [];
}

/** The ports that two rules both open. As in a rule, an empty list is every port; undefined is none. */
export function commonPorts(own: readonly PolicyPort[], theirs: readonly PolicyPort[]): PolicyPort[] | undefined {
  if (own.length === 0 || theirs.length === 0) return [...own, ...theirs];
  const common = own.flatMap((one) => theirs.flatMap((other) => commonPort(one, other)));
  return common.length > 0 ? common : undefined;
}

/** Like `commonPorts`, but it assumes that a named port could be any number, so it never misses an overlap. */
export function possiblyCommonPorts(
  own: readonly PolicyPort[],
  theirs: readonly PolicyPort[],
): PolicyPort[] | undefined {
  const widened = (ports: readonly PolicyPort[]): PolicyPort[] =>
    ports.map((one) => (typeof one.port === 'string' ? { protocol: one.protocol } : one));
  return commonPorts(own, widened(theirs)) ?? commonPorts(widened(own), theirs);
}

/** Whether every peer and port of a rule is opened by one of the others. */
export function isCovered(opening: Opening, by: readonly Opening[]): boolean {
  return peersOf(opening).every((peer) => {
    const reaching = by.filter((other) => peersOf(other).some((outer) => peerWithin(peer, outer)));
    if (reaching.some(({ ports }) => ports.length === 0)) return true;
    const open = reaching.flatMap(({ ports }) => ports);
    return opening.ports.length > 0 && opening.ports.every((port) => open.some((outer) => portWithin(port, outer)));
  });
}

/** The part of a rule that the others open too, by peer and by port. A rule that they cover is returned as it is. */
export function intersect(opening: Opening, others: readonly Opening[]): Opening[] {
  if (isCovered(opening, others)) return [opening];
  const parts = others.flatMap((other): Opening[] => {
    const peers = peersOf(opening).flatMap((own) => peersOf(other).flatMap((peer) => commonPeers(own, peer)));
    const ports = commonPorts(opening.ports, other.ports);
    if (peers.length === 0 || !ports) return [];
    return [{ peers: peers.every((peer) => peer !== undefined) ? distinct(peers) : [], ports: distinct(ports) }];
  });
  return distinct(parts);
}

export function distinct<T>(items: readonly T[]): T[] {
  return [...new Map(items.map((item) => [digest(item), item])).values()];
}

/** What some policies open in one direction to all the pods that `policy` selects. */
export function openingsFor(
  policy: NetworkPolicy,
  policies: readonly NetworkPolicy[],
  direction: Direction,
): Opening[] {
  return policies
    .filter((other) => directionsOf(other).includes(direction))
    .filter((other) => selectsWithin(policy.spec?.podSelector, other.spec?.podSelector))
    .flatMap((other) => openingsOf(other, direction));
}

/** The policy with other rules in one direction. It goes on isolating its pods, even with none. */
export function withOpenings(policy: NetworkPolicy, direction: Direction, openings: readonly Opening[]): NetworkPolicy {
  if (digest(openings) === digest(openingsOf(policy, direction))) return policy;
  const [field, peersField] = direction === 'Ingress' ? ['ingress', 'from'] : ['egress', 'to'];
  const rules = openings.map(({ peers, ports }) => ({
    ...(peers.length > 0 && { [peersField]: peers }),
    ...(ports.length > 0 && { ports }),
  }));
  return { ...policy, spec: { ...policy.spec, policyTypes: directionsOf(policy), [field]: rules } };
}
