import { LABELS } from '../../apis/marks.ts';
import {
  DIRECTIONS,
  type Direction,
  directionsOf,
  type LabelSelector,
  NAMESPACE_NAME_LABEL,
  type NetworkPolicy,
  openingsOf,
  type PolicyPeer,
  type PolicyPort,
  selectsEverything,
  termsOf,
} from '../../apis/network-policy.ts';

export interface NetworkChange {
  readonly change: 'opens' | 'closes';
  readonly direction: Direction;
  readonly peer: string;
  readonly ports: readonly string[];
}

interface Way {
  readonly peer: string;
  readonly port: string;
}

const ANYWHERE = 'anywhere';
const ALL_PORTS = 'all ports';
const ITSELF = 'this namespace';

/**
 * The paths that open and close when a namespace's policies change. Kubernetes leaves a direction open that no policy
 * closes, which counts only where the namespace `isOpenByDefault`: it exists, and these are all its policies.
 */
export function networkChanges(
  before: readonly NetworkPolicy[],
  after: readonly NetworkPolicy[],
  isOpenByDefault: boolean,
): NetworkChange[] {
  return DIRECTIONS.flatMap((direction) => {
    const [was, will] = [waysOf(before, direction, isOpenByDefault), waysOf(after, direction, isOpenByDefault)];
    const changes = (change: NetworkChange['change'], ways: Way[], others: Way[]): NetworkChange[] => {
      const shared = new Set(others.map(keyOf));
      const own = ways.filter((way) => !shared.has(keyOf(way)) && way.peer !== ITSELF);
      return [...Map.groupBy(own, ({ peer }) => peer)].map(([peer, group]) => ({
        change,
        direction,
        peer,
        ports: [...new Set(group.map(({ port }) => port))],
      }));
    };
    return [...changes('closes', was, will), ...changes('opens', will, was)];
  });
}

/** As `to 10.0.0.0/8 on 443/TCP`. */
export function describePath({ direction, peer, ports }: NetworkChange): string {
  return `${direction === 'Ingress' ? 'from' : 'to'} ${peer} on ${ports.join(', ')}`;
}

const keyOf = ({ peer, port }: Way): string => `${peer}\n${port}`;

function waysOf(policies: readonly NetworkPolicy[], direction: Direction, isOpenByDefault: boolean): Way[] {
  const governing = policies.filter((policy) => directionsOf(policy).includes(direction));
  const closed = governing.some(({ spec }) => selectsEverything(spec?.podSelector));
  const ways = governing.flatMap((policy) => {
    const own = policy.spec?.podSelector;
    const scope = selectsEverything(own) ? '' : ` (for pods with ${describeSelector(own)})`;
    return openingsOf(policy, direction).flatMap(({ peers, ports }) =>
      (peers.length > 0 ? peers.map(describePeer) : [ANYWHERE]).flatMap((peer) =>
        (ports.length > 0 ? ports.map(describePort) : [ALL_PORTS]).map((port) => ({ peer: peer + scope, port })),
      ),
    );
  });
  return closed || !isOpenByDefault ? ways : [{ peer: ANYWHERE, port: ALL_PORTS }, ...ways];
}

function describePeer({ ipBlock, namespaceSelector, podSelector }: PolicyPeer): string {
  if (ipBlock) return ipBlock.except?.length ? `${ipBlock.cidr} except ${ipBlock.except.join(', ')}` : ipBlock.cidr;
  const namespaces = namespaceSelector ? describeNamespaces(namespaceSelector) : ITSELF;
  return selectsEverything(podSelector) ? namespaces : `pods with ${describeSelector(podSelector)} in ${namespaces}`;
}

function describeNamespaces(selector: LabelSelector): string {
  if (selectsEverything(selector)) return 'every namespace';
  const { [NAMESPACE_NAME_LABEL]: name, [LABELS.team]: team, [LABELS.request]: request } = selector.matchLabels ?? {};
  const terms = termsOf(selector).length;
  if (name && terms === 1) return `namespace ${name}`;
  return team && request && terms === 2
    ? `environment ${team}/${request}`
    : `namespaces with ${describeSelector(selector)}`;
}

function describeSelector(selector?: LabelSelector): string {
  return termsOf(selector).join(', ');
}

function describePort({ protocol = 'TCP', port, endPort }: PolicyPort): string {
  if (port === undefined) return `all ${protocol} ports`;
  return `${port}${endPort === undefined ? '' : `-${endPort}`}/${protocol}`;
}
