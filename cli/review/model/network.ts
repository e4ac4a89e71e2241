import { PRIVATE_NETWORKS } from '../../../apis/cidr.ts';
import { LABELS } from '../../../apis/marks.ts';
import {
  admitsNamespace,
  commonPorts,
  DIRECTIONS,
  type Direction,
  directionsOf,
  type LabelSelector,
  NAMESPACE_NAME_LABEL,
  type NetworkPolicy,
  type Opening,
  openingsOf,
  type PolicyPeer,
  type PolicyPort,
  selectsEverything,
  termsOf,
} from '../../../apis/network-policy.ts';
import { sortedBy } from '../../collections.ts';
import type { NetworkEnd, NetworkPath } from '../report.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Focus } from './focus.ts';

const ANYWHERE: Opening = { peers: [], ports: [] };
const DNS_PORT = 53;

/** A peer. With `namespace`, it is that one namespace, whose own policies have a say. */
interface Far extends NetworkEnd {
  readonly namespace?: string;
}

/**
 * The paths that the live policies open into and out of Berth's namespaces, DNS and traffic within a namespace aside.
 * A selector that could match many namespaces stays one end, so the paths number no more than the policies' peers.
 */
export function networkPaths(snapshot: Snapshot, focus: Focus): NetworkPath[] {
  const network = new Network(snapshot);
  const fenced = [...snapshot.namespaces].filter(([, { record }]) => record && record.owner.kind !== 'Team');
  const found = fenced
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
  readonly #snapshot: Snapshot;

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    this.#policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace ?? '');
    for (const [name, { labels }] of snapshot.namespaces) {
      if (labels[LABELS.request]) this.#byRequest.set(`${labels[LABELS.team]}/${labels[LABELS.request]}`, name);
    }
  }

  pathsOf(namespace: string, direction: Direction): NetworkPath[] {
    return this.#openings(namespace, direction).flatMap(({ peers, ports }) => {
      const fars = peers.length === 0 ? [{ name: 'anywhere' }] : peers.flatMap((peer) => this.#farOf(peer));
      return fars.flatMap((far) => this.#path(namespace, direction, far, ports));
    });
  }

  #path(near: string, direction: Direction, { namespace, ...far }: Far, ports: readonly PolicyPort[]): NetworkPath[] {
    if (namespace === near || (direction === 'Egress' && isClusterDns(namespace, far, ports))) return [];
    const agreed = namespace === undefined ? [ports] : this.#agreed(namespace, near, direction, ports);
    const [from, to] = direction === 'Egress' ? [this.#end(near), far] : [far, this.#end(near)];
    const open = agreed.length > 0;
    return [{ from, to, ports: (open ? agreed : [ports]).flatMap(describePorts), open }];
  }

  /** The ports that the far namespace allows as well, for each of its rules that does. */
  #agreed(far: string, near: string, direction: Direction, ports: readonly PolicyPort[]): (readonly PolicyPort[])[] {
    if (!this.#snapshot.namespaces.has(far)) return [];
    const labels = this.#labels(near);
    return this.#openings(far, direction === 'Egress' ? 'Ingress' : 'Egress')
      .filter((opening) => admitsNamespace(opening, labels))
      .map((opening) => commonPorts(ports, opening.ports))
      .filter((common) => common !== undefined);
  }

  /** Unless one policy covers every pod, some pod is not fenced at all. */
  #openings(namespace: string, direction: Direction): Opening[] {
    const policies = (this.#policies.get(namespace) ?? []).filter((policy) => directionsOf(policy).includes(direction));
    const fenced = policies.some(({ spec }) => selectsEverything(spec?.podSelector));
    return fenced ? policies.flatMap((policy) => openingsOf(policy, direction)) : [ANYWHERE];
  }

  #farOf({ ipBlock, namespaceSelector }: PolicyPeer): Far[] {
    if (ipBlock) return [{ name: isInternet(ipBlock) ? 'internet' : ipBlock.cidr }];
    if (!namespaceSelector) return [];
    const {
      [NAMESPACE_NAME_LABEL]: name,
      [LABELS.team]: team,
      [LABELS.request]: request,
    } = namespaceSelector.matchLabels ?? {};
    const namespace = name ?? (team && request && (this.#byRequest.get(`${team}/${request}`) ?? `${team}/${request}`));
    return [namespace ? { ...this.#end(namespace), namespace } : { name: describeSelector(namespaceSelector) }];
  }

  #end(name: string): NetworkEnd {
    return { name, team: this.#snapshot.namespaces.get(name)?.record?.owner.team };
  }

  #labels(name: string): Record<string, string> {
    return { ...this.#snapshot.namespaces.get(name)?.labels, [NAMESPACE_NAME_LABEL]: name };
  }
}

function isClusterDns(namespace: string | undefined, { team }: NetworkEnd, ports: readonly PolicyPort[]): boolean {
  const onlyDns = ports.length > 0 && ports.every(({ port, endPort }) => port === DNS_PORT && !endPort);
  return onlyDns && namespace !== undefined && team === undefined;
}

function isInternet({ cidr, except = [] }: NonNullable<PolicyPeer['ipBlock']>): boolean {
  return cidr.endsWith('/0') && PRIVATE_NETWORKS[cidr.includes(':') ? 6 : 4].every((block) => except.includes(block));
}

function describeSelector(selector: LabelSelector): string {
  return selectsEverything(selector) ? 'every namespace' : `namespaces with ${termsOf(selector).join(', ')}`;
}

function describePorts(ports: readonly PolicyPort[]): string[] {
  if (ports.length === 0) return ['all'];
  return ports.map(({ port, endPort = port, protocol = 'TCP' }) => {
    if (port === undefined) return `all/${protocol}`;
    return `${port}${endPort === port ? '' : `-${endPort}`}${protocol === 'TCP' ? '' : `/${protocol}`}`;
  });
}
