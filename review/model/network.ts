import { NODE_RESOLVERS } from '../../apis/cidr.ts';
import { LABELS } from '../../apis/marks.ts';
import {
  DIRECTIONS,
  type Direction,
  NAMESPACE_NAME_LABEL,
  type NetworkPolicy,
  type PolicyPeer,
  type PolicyPort,
} from '../../apis/network-policy.ts';
import { isInternet } from '../../engine/network/breadth.ts';
import { agreedPorts, describeNamespaces, openIn, selectedBy } from '../../engine/network/paths.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { NetworkEnd, NetworkPath } from '../report.ts';
import type { Focus } from './focus.ts';

const DNS_PORTS: readonly unknown[] = [53, 5353];

/** The far end of a path. With `namespace`, it is a single namespace, whose own policies must allow the path too. */
interface Far extends NetworkEnd {
  readonly namespace?: string;
}

/**
 * The paths that the live policies open into and out of Berth's namespaces, DNS and traffic within a namespace aside.
 * A selector that could match many namespaces stays one end, so the paths number no more than the policies' peers.
 */
export function networkPaths(inventory: Inventory, focus: Focus): NetworkPath[] {
  const network = new Network(inventory);
  const guarded = [...inventory.namespaces].filter(([, { record }]) => record && record.owner.kind !== 'Team');
  const found = guarded
    .flatMap(([name]) => DIRECTIONS.flatMap((direction) => network.pathsOf(name, direction)))
    .filter(({ from, to }) => focus.places.has(from.name) || focus.places.has(to.name));
  const merged = [...Map.groupBy(found, ({ from, to }) => `${from.name}\n${to.name}`).values()].flatMap((same) => {
    const open = same.filter((path) => path.open);
    const shown = open.length > 0 ? open : same;
    const ports = [...new Set(shown.flatMap((path) => path.ports))].sort();
    return shown.slice(0, 1).map((path) => ({ ...path, ports: ports.includes('all') ? ['all'] : ports }));
  });
  return sortedBy(merged, ({ from, to }) => [from.name, to.name]);
}

class Network {
  readonly #policies: Map<string, NetworkPolicy[]>;
  /** Namespaces by the `team/name` of their request. */
  readonly #byRequest = new Map<string, string>();
  readonly #inventory: Inventory;

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
    this.#policies = Map.groupBy(inventory.policies, ({ metadata }) => metadata.namespace ?? '');
    for (const [name, { labels }] of inventory.namespaces) {
      if (labels[LABELS.request]) this.#byRequest.set(`${labels[LABELS.team]}/${labels[LABELS.request]}`, name);
    }
  }

  pathsOf(namespace: string, direction: Direction): NetworkPath[] {
    return openIn(this.#policies.get(namespace) ?? [], direction).flatMap(({ peers, ports }) => {
      const fars = peers.length === 0 ? [{ name: 'anywhere' }] : peers.flatMap((peer) => this.#farOf(peer));
      return fars.flatMap((far) => this.#path(namespace, direction, far, ports));
    });
  }

  #path(near: string, direction: Direction, { namespace, ...far }: Far, ports: readonly PolicyPort[]): NetworkPath[] {
    if (namespace === near || (direction === 'Egress' && isClusterDns(namespace, far, ports))) return [];
    const agreed = namespace === undefined ? [ports] : this.#agreed(namespace, near, direction, ports);
    const [from, to] = direction === 'Egress' ? [this.#end(near), far] : [far, this.#end(near)];
    const open = agreed.length > 0;
    return [
      {
        from,
        to,
        ports: (open ? agreed : [ports]).flatMap(describePorts),
        open,
        closedAt: open ? undefined : far.name,
      },
    ];
  }

  /** The ports that the far namespace allows as well, for each of its rules that does. */
  #agreed(far: string, near: string, direction: Direction, ports: readonly PolicyPort[]): (readonly PolicyPort[])[] {
    if (!this.#inventory.namespaces.has(far)) return [];
    const labels = { ...this.#inventory.namespaces.get(near)?.labels, [NAMESPACE_NAME_LABEL]: near };
    return agreedPorts(this.#policies.get(far) ?? [], direction, labels, ports);
  }

  #farOf({ ipBlock, namespaceSelector }: PolicyPeer): Far[] {
    if (ipBlock) return [{ name: isInternet(ipBlock) ? 'internet' : ipBlock.cidr }];
    if (!namespaceSelector) return [];
    const { namespace: named, environment } = selectedBy(namespaceSelector);
    const namespace = named ?? (environment && (this.#byRequest.get(environment) ?? environment));
    return [namespace ? { ...this.#end(namespace), namespace } : { name: describeNamespaces(namespaceSelector) }];
  }

  #end(name: string): NetworkEnd {
    return { name, team: this.#inventory.namespaces.get(name)?.record?.owner.team };
  }
}

function isClusterDns(
  namespace: string | undefined,
  { name, team }: NetworkEnd,
  ports: readonly PolicyPort[],
): boolean {
  const onlyDns = ports.length > 0 && ports.every(({ port, endPort }) => DNS_PORTS.includes(port) && !endPort);
  return onlyDns && (namespace === undefined ? NODE_RESOLVERS.includes(name) : team === undefined);
}

function describePorts(ports: readonly PolicyPort[]): string[] {
  if (ports.length === 0) return ['all'];
  return ports.map(({ port, endPort = port, protocol = 'TCP' }) => {
    if (port === undefined) return `all/${protocol}`;
    return `${port}${endPort === port ? '' : `-${endPort}`}${protocol === 'TCP' ? '' : `/${protocol}`}`;
  });
}
