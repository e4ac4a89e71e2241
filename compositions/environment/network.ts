import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import type { NamedPeer } from './peers.ts';

export interface NetworkProps {
  readonly dns: NamedPeer;
  readonly allowFrom: readonly NamedPeer[];
  readonly allowTo: readonly NamedPeer[];
}

const ITSELF: NamedPeer = { peers: [{ podSelector: {} }] };

/** A network that is closed both ways, except for DNS, the namespace itself and the given peers. */
export class Network extends Construct {
  constructor(scope: Construct, id: string, { dns, allowFrom, allowTo }: NetworkProps) {
    super(scope, id);
    this.#policy('berth-baseline', [ITSELF], [ITSELF, dns]);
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
