import {
  DIRECTIONS,
  isNetworkPolicy,
  type NamedPeers,
  type Opening,
  openingsOf,
  PEER_FIELDS,
  type PolicyPeer,
  termsOf,
} from '../apis/network-policy.ts';
import { formatPath, valueAt } from '../apis/path.ts';
import { addUpToAnywhere, isAnywhere } from '../engine/network/breadth.ts';
import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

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
