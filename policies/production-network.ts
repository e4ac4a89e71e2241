import { type AddressRange, type Cidr, PRIVATE_NETWORKS, parseCidr } from '../apis/cidr.ts';
import {
  DIRECTIONS,
  isNetworkPolicy,
  type NamedPeers,
  type Opening,
  openingsOf,
  PEER_FIELDS,
  type PolicyPeer,
  type PolicyPort,
  selectsEverything,
  termsOf,
} from '../apis/network-policy.ts';
import { formatPath, valueAt } from '../apis/path.ts';
import { defineRule, type Rule, type RuleOptions } from './define-rule.ts';

/**
 * It reads the rendered policies, so it does not matter how the request or the platform spelt the peer. A finding's
 * path is the entry at fault, or the list if its entries only add up, or `spec` if the request's entries are not the cause.
 */
export function productionNetwork(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'production-network',
    description: 'No network peer in production is anywhere.',
    *request({ request, objects, tier, namedPeers }) {
      if (tier !== 'production') return;
      const remedy = 'Name the environments, namespaces or addresses that it needs, or use peer: internet.';
      for (const direction of DIRECTIONS) {
        const list = ['spec', 'network', PEER_FIELDS[direction]];
        const openings = objects.filter(isNetworkPolicy).flatMap((policy) => openingsOf(policy, direction));
        const entryOf = entriesBehind(openings, valueAt(request, list), namedPeers);
        const pathOf = (opening: Opening): string => {
          const index = entryOf.get(opening);
          return index === undefined ? 'spec' : formatPath([...list, index]);
        };
        for (const path of new Set(openings.filter(isAnywhere).map(pathOf))) {
          yield { path, message: 'In production, a network peer cannot be anywhere.', remedy };
        }
        const rest = openings.filter((opening) => !isAnywhere(opening));
        if (!addUpToAnywhere(rest)) continue;
        const path = addUpToAnywhere(rest.filter((opening) => !entryOf.has(opening))) ? 'spec' : formatPath(list);
        yield { path, message: 'In production, these peers add up to anywhere.', remedy };
      }
    },
  });
}

/**
 * For each opening that a `cidr` or `peer` entry asked for, that entry's index. They are matched by content, since a
 * platform adds rules of its own and an entry may render none. Other entries name one namespace, and are never wide.
 */
function entriesBehind(openings: readonly Opening[], entries: unknown, named: NamedPeers): Map<Opening, number> {
  const unclaimed = Map.groupBy(openings, ({ peers }) => (peers.length === 0 ? 'anywhere' : keyOf(peers)));
  const found = new Map<Opening, number>();
  for (const [index, entry] of (Array.isArray(entries) ? entries : []).entries()) {
    const peers = entry?.cidr ? [{ ipBlock: { cidr: entry.cidr } }] : named[entry?.peer]?.peers;
    const opening = peers && unclaimed.get(peers === 'anywhere' ? peers : keyOf(peers))?.shift();
    if (opening) found.set(opening, index);
  }
  return found;
}

function keyOf(peers: readonly PolicyPeer[]): string {
  return JSON.stringify(
    peers.map(({ ipBlock, namespaceSelector, podSelector }) => [
      ipBlock?.cidr,
      ipBlock?.except ?? [],
      namespaceSelector && termsOf(namespaceSelector),
      termsOf(podSelector),
    ]),
  );
}

function isAnywhere({ peers }: Opening): boolean {
  return peers.length === 0 || peers.some(isWidePeer);
}

/** Every pod of every namespace, or a block that takes in a private network and far more. */
function isWidePeer(peer: PolicyPeer): boolean {
  if (peer.namespaceSelector) return selectsEverything(peer.namespaceSelector) && selectsEverything(peer.podSelector);
  const block = parseCidr(peer.ipBlock?.cidr ?? '');
  if (!block) return false;
  const wider = (network: Cidr): boolean => block.prefix < Math.min(network.prefix, 8);
  return blocks(PRIVATE_NETWORKS[block.family]).some((network) => wider(network) && covers(rangesOf(peer), network));
}

/** Where pods, nodes and their neighbours live. Many clusters give carrier-grade NAT's addresses to pods. */
const INTERNAL = { 4: [...PRIVATE_NETWORKS[4], '100.64.0.0/10'], 6: PRIVATE_NETWORKS[6] };

/**
 * A quarter of a family's addresses, together with either all of its private networks, or on one port at least half
 * of two internal networks. IPv6 has only one, so there one is enough.
 */
function addUpToAnywhere(openings: readonly Opening[]): boolean {
  return ([4, 6] as const).some((family) => {
    const parts = openings.map(({ peers, ports }) => ({
      ports,
      ranges: peers.flatMap(rangesOf).filter((range) => range.family === family),
    }));
    const together = (some: typeof parts): AddressRange[] => merge(some.flatMap(({ ranges }) => ranges));
    const isVast = (ranges: AddressRange[]): boolean => sizeOf(ranges) >= 1n << (family === 4 ? 30n : 126n);
    const all = together(parts);
    if (!isVast(all)) return false;
    if (blocks(PRIVATE_NETWORKS[family]).every((network) => covers(all, network))) return true;
    const internal = blocks(INTERNAL[family]);
    const isNearlyAll = (ranges: AddressRange[]): boolean =>
      isVast(ranges) &&
      internal.filter((network) => 2n * sizeOf(within(ranges, network)) >= sizeOf([network])).length >=
        Math.min(2, internal.length);
    if (!isNearlyAll(all)) return false;
    // Where ranges of ports overlap, the first port of one of them lies in the overlap.
    const probes = new Map(parts.flatMap(({ ports }) => ports).map((one) => [`${one.protocol} ${one.port}`, one]));
    return [{}, ...probes.values()].some((probe) =>
      isNearlyAll(together(parts.filter(({ ports }) => opensPort(ports, probe)))),
    );
  });
}

/** A named port could be any. */
function opensPort(ports: readonly PolicyPort[], { protocol = 'TCP', port: wanted }: PolicyPort): boolean {
  const opens = ({ port, endPort }: PolicyPort): boolean =>
    typeof port !== 'number' ||
    typeof wanted === 'string' ||
    (wanted !== undefined && port <= wanted && wanted <= (endPort ?? port));
  return ports.length === 0 || ports.some((one) => (one.protocol ?? 'TCP') === protocol && opens(one));
}

function sizeOf(ranges: readonly AddressRange[]): bigint {
  return ranges.reduce((sum, { first, last }) => sum + last - first + 1n, 0n);
}

function within(ranges: readonly AddressRange[], { family, first, last }: AddressRange): AddressRange[] {
  return ranges
    .filter((range) => range.first <= last && first <= range.last)
    .map((range) => ({
      family,
      first: range.first > first ? range.first : first,
      last: range.last < last ? range.last : last,
    }));
}

function blocks(cidrs: readonly string[]): Cidr[] {
  return cidrs.flatMap((cidr) => parseCidr(cidr) ?? []);
}

function rangesOf({ ipBlock }: PolicyPeer): AddressRange[] {
  const without = (ranges: AddressRange[], hole: AddressRange): AddressRange[] =>
    ranges
      .flatMap((range) => [
        { ...range, last: range.last < hole.first ? range.last : hole.first - 1n },
        { ...range, first: range.first > hole.last ? range.first : hole.last + 1n },
      ])
      .filter(({ first, last }) => first <= last);
  return ipBlock ? blocks(ipBlock.except ?? []).reduce(without, blocks([ipBlock.cidr])) : [];
}

function merge(ranges: AddressRange[]): AddressRange[] {
  const merged: AddressRange[] = [];
  for (const range of ranges.toSorted((a, b) => Number(a.first - b.first))) {
    const previous = merged.at(-1);
    if (!previous || range.first > previous.last + 1n) merged.push(range);
    else if (range.last > previous.last) merged[merged.length - 1] = { ...previous, last: range.last };
  }
  return merged;
}

function covers(ranges: AddressRange[], network: AddressRange): boolean {
  return ranges.some(({ first, last }) => first <= network.first && network.last <= last);
}
