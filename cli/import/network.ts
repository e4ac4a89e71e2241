import { isDeepStrictEqual } from 'node:util';
import type { NetworkPeer } from '../../apis/environment.ts';
import {
  admitsNamespace,
  DIRECTIONS,
  type Direction,
  directionsOf,
  isNetworkPolicy,
  NAMESPACE_NAME_LABEL,
  type NetworkPolicy,
  type Opening,
  openingsOf,
  PEER_FIELDS,
  type PolicyPeer,
  type PolicyPort,
  selectsEverything,
} from '../../apis/network-policy.ts';
import type { KubeObject } from '../../apis/object.ts';
import { some } from '../output/text.ts';
import type { Decision, Drafted } from './decision.ts';
import type { Survey } from './survey.ts';

type Network = Partial<Record<(typeof PEER_FIELDS)[Direction], NetworkPeer[]>>;

const TRAFFIC = { Ingress: 'Incoming', Egress: 'Outgoing' } as const;
const EVERYTHING: Opening = { peers: [], ports: [] };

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
    const restricting = survey.policies.filter((policy) => directionsOf(policy).includes(direction));
    const names = some(restricting.map(({ metadata }) => metadata.name));
    const always = `traffic within the namespace${direction === 'Egress' ? ', DNS' : ''} and any default peers of the platform`;
    const isOpen = (opening: Opening): boolean => allowedToAll(survey, restricting, direction, opening);

    if (survey.otherPolicies.length > 0) {
      return ask(
        `may be limited by policies of the types ${some(survey.otherPolicies)}, which berth import cannot judge. Berth's own allow ${always}, and may open what those close. Name the real peers, or remove the entry for none.`,
      );
    }
    if (isOpen(EVERYTHING)) {
      network[field] = [{ peer: 'anywhere' }];
      return say(`is open today, and peer: anywhere keeps it so. Narrow network.${field} when you know the peers.`);
    }
    if (!restricting.some(({ spec }) => selectsEverything(spec?.podSelector))) {
      return ask(
        `is open today, except for the pods that the network policies ${names} select. No request keeps both as they are: peer: anywhere OPENS THOSE PODS TOO, and anything less closes the others. Name the real peers. They, and ${always}, will be allowed for every pod.`,
      );
    }
    const stay = `is limited by the network policies ${names}, which stay.`;
    const move = `Move their outside peers to network.${field}: once adopted, only an administrator can change a policy that reaches outside.`;
    const added = baseline.filter(isNetworkPolicy).flatMap((policy) => openingsOf(policy, direction));
    if (added.every(isOpen)) return say(`${stay} Berth's own allow nothing more. ${move}`);
    return ask(
      `${stay} Berth's own allow ${always}, which OPENS paths that are closed today. To accept that, remove the entry or replace it with real peers. Otherwise, do not adopt this namespace. ${move}`,
    );
  });
  return { value: Object.keys(network).length > 0 ? network : undefined, decisions };
}

/** Whether every pod has this opening already. Where that cannot be shown, the answer is no. */
function allowedToAll(
  { namespace: { metadata } }: Survey,
  policies: readonly NetworkPolicy[],
  direction: Direction,
  wanted: Opening,
): boolean {
  const hasPeer = (peers: Opening['peers'], peer: PolicyPeer): boolean => {
    const named = peer.namespaceSelector?.matchLabels?.[NAMESPACE_NAME_LABEL];
    const isOwn = !peer.namespaceSelector && !peer.ipBlock;
    return peers.some((held) => {
      if (isDeepStrictEqual(held, peer)) return true;
      if (!held.namespaceSelector || !selectsEverything(held.podSelector) || peer.ipBlock) return false;
      if (isOwn) return admitsNamespace({ peers: [held], ports: [] }, metadata.labels ?? {});
      const byName = { matchLabels: { [NAMESPACE_NAME_LABEL]: named } };
      return selectsEverything(held.namespaceSelector) || isDeepStrictEqual(held.namespaceSelector, byName);
    });
  };
  const includes = (held: Opening, peer: PolicyPeer | undefined, port: PolicyPort | undefined): boolean =>
    (held.peers.length === 0 || (peer !== undefined && hasPeer(held.peers, peer))) &&
    (held.ports.length === 0 || (port !== undefined && held.ports.some((one) => hasPort(one, port))));
  const allows = (those: readonly NetworkPolicy[]): boolean => {
    const held = those.flatMap((policy) => openingsOf(policy, direction));
    return each(wanted.peers).every((peer) =>
      each(wanted.ports).every((port) => held.some((opening) => includes(opening, peer, port))),
    );
  };
  const general = policies.filter(({ spec }) => selectsEverything(spec?.podSelector));
  return general.length > 0 ? allows(general) : policies.every((policy) => allows([policy]));
}

/** In a rule an empty list means all, which `undefined` stands for. */
function each<T>(items: readonly T[]): readonly (T | undefined)[] {
  return items.length > 0 ? items : [undefined];
}

function hasPort(held: PolicyPort, { protocol = 'TCP', port, endPort }: PolicyPort): boolean {
  if ((held.protocol ?? 'TCP') !== protocol) return false;
  if (typeof held.port !== 'number' || typeof port !== 'number') return (held.port ?? port) === port;
  return held.port <= port && (endPort ?? port) <= (held.endPort ?? held.port);
}
