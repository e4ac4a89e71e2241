import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { NODE_RESOLVERS, NOT_INTERNET, parseCidr } from '../../apis/cidr.ts';
import type { NetworkPeer } from '../../apis/environment.ts';
import { LABELS } from '../../apis/marks.ts';
import { NAMESPACE_NAME_LABEL } from '../../apis/network-policy.ts';
import { refuse } from '../refusal.ts';

export type Protocol = NonNullable<NetworkPeer['protocol']>;

/** What a platform means by a name such as `ingress` or `kubernetes-api`. */
export interface NamedPeer {
  /** NetworkPolicy peers, or `anywhere`. An empty list opens nothing. */
  readonly peers: readonly k8s.NetworkPolicyPeer[] | 'anywhere';
  /** Opened unless the request names its own. @default all ports */
  readonly ports?: readonly number[];
  /** @default TCP, where there are ports */
  readonly protocols?: readonly Protocol[];
}

export function inNamespace(name: string): k8s.NetworkPolicyPeer {
  return { namespaceSelector: { matchLabels: { [NAMESPACE_NAME_LABEL]: name } } };
}

/** Azure serves a node's configuration at this public address. */
const AZURE_HOST = '168.63.129.16/32';

/** With IPv6, pods and VPCs have global addresses. So `internet` opens it only once the platform has named those. */
export function builtinPeers(internalNetworks: readonly string[] = []): Record<string, NamedPeer> {
  const { 4: v4 = [], 6: v6 } = Object.groupBy(internalNetworks, (block) => (block.includes(':') ? 6 : 4));
  const peers = [
    { ipBlock: { cidr: '0.0.0.0/0', except: [...NOT_INTERNET[4], AZURE_HOST, ...v4] } },
    ...(v6 ? [{ ipBlock: { cidr: '::/0', except: [...NOT_INTERNET[6], ...v6] } }] : []),
  ];
  return { internet: { peers }, anywhere: { peers: 'anywhere' } };
}

const dnsAt = (peers: NamedPeer['peers'], port: number): NamedPeer => ({
  peers,
  ports: [port],
  protocols: ['UDP', 'TCP'],
});

export const CLUSTER_DNS: readonly NamedPeer[] = [
  dnsAt([inNamespace('kube-system'), ...NODE_RESOLVERS.map((cidr) => ({ ipBlock: { cidr } }))], 53),
  dnsAt([inNamespace('openshift-dns')], 5353),
];

export interface PeerScope {
  readonly team: string;
  readonly named: Readonly<Record<string, NamedPeer>>;
}

export function resolvePeer(entry: NetworkPeer, path: string, scope: PeerScope): NamedPeer {
  const peer = target(entry, path, scope);
  return { ...peer, ports: entry.ports ?? peer.ports, protocols: entry.protocol ? [entry.protocol] : peer.protocols };
}

function target({ environment, namespace, cidr, peer }: NetworkPeer, path: string, scope: PeerScope): NamedPeer {
  if (namespace !== undefined) return { peers: [inNamespace(namespace)] };
  if (cidr !== undefined) return { peers: [{ ipBlock: { cidr: checkedCidr(cidr, `${path}.cidr`) } }] };
  if (environment !== undefined) {
    // Select by Berth's labels: the environment may have adopted a namespace, and someone else may own the usual name.
    const [name = '', team = scope.team] = environment.split('/').reverse();
    return { peers: [{ namespaceSelector: { matchLabels: { [LABELS.request]: name, [LABELS.team]: team } } }] };
  }
  return scope.named[peer ?? ''] ?? refuse(`${path}.peer`, 'The platform names no such peer.');
}

function checkedCidr(cidr: string, path: string): string {
  const block = parseCidr(cidr);
  if (!block) refuse(path, `${cidr} is no block of addresses. Write one such as 203.0.113.0/24.`);
  if (!block.aligned) {
    const host = block.family === 4 ? 32 : 128;
    refuse(path, `${cidr} could mean one host or its network. Write /${host}, or the network's first address.`);
  }
  return cidr;
}

export interface NetworkProps {
  readonly dns: readonly NamedPeer[];
  readonly allowFrom: readonly NamedPeer[];
  readonly allowTo: readonly NamedPeer[];
}

const ITSELF: NamedPeer = { peers: [{ podSelector: {} }] };

/** A network that is closed both ways, except for DNS, the namespace itself and the given peers. */
export class Network extends Construct {
  constructor(scope: Construct, id: string, { dns, allowFrom, allowTo }: NetworkProps) {
    super(scope, id);
    this.#policy('berth-baseline', [ITSELF], [ITSELF, ...dns]);
    if (allowFrom.length + allowTo.length > 0) this.#policy('berth-peers', allowFrom, allowTo);
  }

  #policy(name: string, allowFrom: readonly NamedPeer[], allowTo: readonly NamedPeer[]): void {
    new k8s.KubeNetworkPolicy(this, name, {
      metadata: { name },
      spec: {
        podSelector: {},
        policyTypes: ['Ingress', 'Egress'],
        ingress: allowFrom.filter(reachesAnyone).map((peer) => ({ from: peersOf(peer), ports: portsOf(peer) })),
        egress: allowTo.filter(reachesAnyone).map((peer) => ({ to: peersOf(peer), ports: portsOf(peer) })),
      },
    });
  }
}

/** Kubernetes reads a rule with no peers as "everyone", so an empty list must give no rule at all. */
function reachesAnyone({ peers }: NamedPeer): boolean {
  return peers === 'anywhere' || peers.length > 0;
}

function peersOf({ peers }: NamedPeer): k8s.NetworkPolicyPeer[] | undefined {
  return peers === 'anywhere' ? undefined : [...peers];
}

function portsOf({ ports, protocols }: NamedPeer): k8s.NetworkPolicyPort[] | undefined {
  if (!ports?.length) return protocols?.map((protocol) => ({ protocol }));
  return (protocols ?? ['TCP']).flatMap((protocol) =>
    ports.map((port) => ({ port: k8s.IntOrString.fromNumber(port), protocol })),
  );
}
