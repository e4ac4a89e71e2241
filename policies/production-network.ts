import { type AddressRange, type Cidr, PRIVATE_NETWORKS, parseCidr } from '../apis/cidr.ts';
import {
  DIRECTIONS,
  isNetworkPolicy,
  type Opening,
  openingsOf,
  PEER_FIELDS,
  type PolicyPeer,
  selectsEverything,
} from '../apis/network-policy.ts';
import { valueAt } from '../apis/path.ts';
import { defineRule, type Rule, type RuleOptions } from './define-rule.ts';

/** It reads the rendered policies, so it does not matter how the request or the platform spelt the peer. */
export function productionNetwork(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'production-network',
    description: 'No network peer in production is anywhere.',
    *request({ request, objects, tier }) {
      if (tier !== 'production') return;
      const remedy = 'Name the environments, namespaces or addresses that it needs, or use peer: internet.';
      for (const direction of DIRECTIONS) {
        const field = ['spec', 'network', PEER_FIELDS[direction]];
        const policies = objects.filter(isNetworkPolicy).map((policy) => openingsOf(policy, direction));
        const wide = policies.flatMap((openings) => [...openings.keys()].filter((at) => isAnywhere(openings[at])));
        for (const index of wide) {
          const path = valueAt(request, [...field, index]) ? `${field.join('.')}[${index}]` : 'spec';
          yield { path, message: 'In production, a network peer cannot be anywhere.', remedy };
        }
        if (wide.length === 0 && addUpToAnywhere(policies.flat().flatMap(({ peers }) => peers.flatMap(rangesOf)))) {
          yield { path: field.join('.'), message: 'In production, these peers add up to anywhere.', remedy };
        }
      }
    },
  });
}

function isAnywhere(opening: Opening | undefined): boolean {
  return opening?.peers.length === 0 || (opening?.peers.some(isWidePeer) ?? false);
}

/** Every pod of every namespace, or a block that takes in a private network and far more. */
function isWidePeer(peer: PolicyPeer): boolean {
  if (peer.namespaceSelector) return selectsEverything(peer.namespaceSelector) && selectsEverything(peer.podSelector);
  const block = parseCidr(peer.ipBlock?.cidr ?? '');
  if (!block) return false;
  const wider = (network: Cidr): boolean => block.prefix < Math.min(network.prefix, 8);
  return blocks(PRIVATE_NETWORKS[block.family]).some((network) => wider(network) && covers(rangesOf(peer), network));
}

/** All the private networks of a family, and a quarter of all its addresses. */
function addUpToAnywhere(ranges: AddressRange[]): boolean {
  return ([4, 6] as const).some((family) => {
    const merged = merge(ranges.filter((range) => range.family === family));
    const size = merged.reduce((sum, { first, last }) => sum + last - first + 1n, 0n);
    const quarter = 1n << (family === 4 ? 30n : 126n);
    return size >= quarter && blocks(PRIVATE_NETWORKS[family]).every((network) => covers(merged, network));
  });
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
