import type { EnvironmentSpec } from '../../apis/environment.ts';
import { DIRECTIONS, directionsOf, PEER_FIELDS, selectsEverything } from '../../apis/network-policy.ts';
import { some } from '../output/text.ts';
import type { Decision, Drafted } from './decision.ts';
import type { Survey } from './survey.ts';

const TRAFFIC = { Ingress: 'Incoming', Egress: 'Outgoing' } as const;

/**
 * Network policies only ever add. Where one already covers every pod, it goes on allowing what it does and the draft
 * needs no peer. Anywhere else some pod is open to all, and only `anywhere` keeps it so.
 */
export function draftNetwork({ policies }: Survey): Drafted<EnvironmentSpec['network']> {
  const network: EnvironmentSpec['network'] = {};
  const decisions = DIRECTIONS.map((direction): Decision => {
    const field = PEER_FIELDS[direction];
    const restricting = policies.filter((policy) => directionsOf(policy).includes(direction));
    const names = some(restricting.map(({ metadata }) => metadata.name));
    const say = (text: string): Decision => ({ topic: 'network', message: `${TRAFFIC[direction]} traffic ${text}` });
    if (restricting.some(({ spec }) => selectsEverything(spec?.podSelector))) {
      return say(
        `is limited by the network policies ${names}, which stay. Berth's own also allow DNS and all traffic within the namespace. Move their outside peers to network.${field}: once adopted, only an administrator can change a policy that reaches outside.`,
      );
    }
    network[field] = [{ peer: 'anywhere' }];
    if (restricting.length === 0)
      return say(`is open today, and peer: anywhere keeps it so. Narrow network.${field} when you know the peers.`);
    return say(
      `is open today to all but the pods that the network policies ${names} select. peer: anywhere breaks no traffic, but OPENS THOSE PODS TOO. To keep them closed, name the real peers in network.${field} before you adopt.`,
    );
  });
  return { value: Object.keys(network).length > 0 ? network : undefined, decisions };
}
