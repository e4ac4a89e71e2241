import type { NetworkPeer } from '../apis/environment.ts';
import { DIRECTIONS, type Direction, type Opening, openingsOf, PEER_FIELDS } from '../apis/network-policy.ts';
import type { KubeObject } from '../apis/object.ts';
import { EVERYTHING, governing, isOpenToAll, isolates } from '../engine/network/paths.ts';
import { some } from '../output/text.ts';
import type { Decision, Drafted, Survey } from './survey.ts';

type Network = Partial<Record<(typeof PEER_FIELDS)[Direction], NetworkPeer[]>>;

const TRAFFIC = { Ingress: 'Incoming', Egress: 'Outgoing' } as const;

/**
 * The peers that leave traffic exactly as it is. Network policies only ever add, so Berth's, which select every pod,
 * open whatever they allow and the namespace's own do not. `baseline` is what a request with no peers renders.
 */
export function draftNetwork(survey: Survey, baseline: readonly KubeObject[]): Drafted<Network | undefined> {
  const network: Network = {};
  const decisions = DIRECTIONS.map((direction): Decision => {
    const field = PEER_FIELDS[direction];
    const say = (text: string): Decision => ({ topic: 'network', message: `${TRAFFIC[direction]} traffic ${text}` });
    const ask = (text: string): Decision => ({ ...say(text), undecided: `spec.network.${field}` });
    const restricting = governing(survey.policies, direction);
    const names = some(restricting.map(({ metadata }) => metadata.name));
    const always = `traffic within the namespace${direction === 'Egress' ? ', DNS' : ''} and any default peers of the platform`;
    const isOpen = (opening: Opening): boolean =>
      isOpenToAll(restricting, direction, survey.namespace.metadata.labels ?? {}, opening);

    if (survey.otherPolicies.length > 0) {
      return ask(
        `may be limited by policies of the types ${some(survey.otherPolicies)}, which berth import cannot judge. Berth's own allow ${always}, and may open what those close. Name the real peers, or remove the entry for none.`,
      );
    }
    if (isOpen(EVERYTHING)) {
      network[field] = [{ peer: 'anywhere' }];
      return say(`is open today, and peer: anywhere keeps it so. Narrow network.${field} when you know the peers.`);
    }
    if (!isolates(restricting, direction)) {
      return ask(
        `is open today, except for the pods that the network policies ${names} select. No request keeps both as they are: peer: anywhere OPENS THOSE PODS TOO, and anything less closes the others. Name the real peers. They, and ${always}, will be allowed for every pod.`,
      );
    }
    const stay = `is limited by the network policies ${names}, which stay.`;
    const move = `Move their outside peers to network.${field}: once adopted, only an administrator can change a policy that reaches outside.`;
    const added = governing(baseline, direction).flatMap((policy) => openingsOf(policy, direction));
    if (added.every(isOpen)) return say(`${stay} Berth's own allow nothing more. ${move}`);
    return ask(
      `${stay} Berth's own allow ${always}, which OPENS paths that are closed today. To accept that, remove the entry or replace it with real peers. Otherwise, do not adopt this namespace. ${move}`,
    );
  });
  return { value: Object.keys(network).length > 0 ? network : undefined, decisions };
}
