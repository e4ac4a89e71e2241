import type { AddressRange, Cidr } from '../../apis/cidr.ts';
import { NOT_INTERNET, PRIVATE_NETWORKS, parseCidr } from '../../apis/cidr.ts';
import type { Opening, PolicyPeer, PolicyPort } from '../../apis/network-policy.ts';
import { selectsEverything } from '../../apis/network-policy.ts';
import { possiblyCommonPorts } from './intersection.ts';

/** How much of the world some rules open: the internet, or nearly anywhere. */

/** Whether a block is all addresses of its family but the internal ones, as `peer: internet` is. */
export function isInternet({ cidr, except = [] }: NonNullable<PolicyPeer['ipBlock']>): boolean {
  return cidr.endsWith('/0') && NOT_INTERNET[cidr.includes(':') ? 6 : 4].every((block) => except.includes(block));
}

export function isAnywhere({ peers }: Opening): boolean {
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
export function addUpToAnywhere(openings: readonly Opening[]): boolean {
  return ([4, 6] as const).some((family) => {
    const parts = openings.map(({ peers, ports }) => ({
      ports,
      ranges: peers
        .flatMap(withIpv6)
        .flatMap(rangesOf)
        .filter((range) => range.family === family),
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
    const opens = (ports: readonly PolicyPort[], { protocol, port = 0 }: PolicyPort): boolean =>
      possiblyCommonPorts([{ protocol, port }], ports) !== undefined;
    return [{}, ...probes.values()].some((probe) =>
      isNearlyAll(together(parts.filter(({ ports }) => opens(ports, probe)))),
    );
  });
}

/** The internet counts in both families, so that a verdict does not change when the platform opens IPv6. */
function withIpv6(peer: PolicyPeer): PolicyPeer[] {
  const ipv6 = { ipBlock: { cidr: '::/0', except: [...NOT_INTERNET[6]] } };
  return peer.ipBlock && isInternet(peer.ipBlock) ? [peer, ipv6] : [peer];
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
