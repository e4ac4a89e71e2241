import { LABELS } from '../../apis/marks.ts';
import type { Opening } from '../../apis/network-policy.ts';
import {
  DIRECTIONS,
  type Direction,
  directionsOf,
  isNetworkPolicy,
  type LabelSelector,
  NAMESPACE_NAME_LABEL,
  type NetworkPolicy,
  openingsOf,
  type PolicyPeer,
  type PolicyPort,
  selectsEverything,
  termsOf,
} from '../../apis/network-policy.ts';
import type { KubeObject } from '../../apis/object.ts';
import { isCovered, possiblyCommonPorts } from './intersection.ts';

export interface NetworkChange {
  readonly change: 'opens' | 'closes';
  readonly direction: Direction;
  readonly peer: string;
  readonly ports: readonly string[];
  /** Of one that opens: it is only the part that stays open of a wider path that closes. */
  readonly remains?: true;
}

interface Way {
  readonly peer: string;
  readonly port: string;
  /** Missing where it is not open to all of the namespace's pods. */
  readonly opening?: Opening;
}

export const EVERYTHING: Opening = { peers: [], ports: [] };
const ANYWHERE = 'anywhere';
const ALL_PORTS = 'all ports';
const ITSELF = 'this namespace';

/** The policies that have a say in one direction. */
export function governing(policies: readonly KubeObject[], direction: Direction): NetworkPolicy[] {
  return policies.filter(isNetworkPolicy).filter((policy) => directionsOf(policy).includes(direction));
}

/** Whether a direction is closed by default for every pod. Kubernetes leaves a pod open that no policy selects. */
export function isolates(policies: readonly KubeObject[], direction: Direction): boolean {
  return governing(policies, direction).some(({ spec }) => selectsEverything(spec?.podSelector));
}

/** What a namespace's policies leave open, to at least one of its pods. */
export function openIn(policies: readonly KubeObject[], direction: Direction): Opening[] {
  if (!isolates(policies, direction)) return [EVERYTHING];
  return governing(policies, direction).flatMap((policy) => openingsOf(policy, direction));
}

/** Whether every pod of a namespace with these labels has an opening already. Where that cannot be shown, it has not. */
export function isOpenToAll(
  policies: readonly KubeObject[],
  direction: Direction,
  labels: Labels,
  wanted: Opening,
): boolean {
  // A selector that matches the namespace itself covers a peer that names no namespace.
  const andOwn = (peer: PolicyPeer): PolicyPeer[] =>
    peer.namespaceSelector && selects(peer.namespaceSelector, labels)
      ? [peer, { podSelector: peer.podSelector }]
      : [peer];
  const allow = (some: readonly NetworkPolicy[]): boolean => {
    const held = some.flatMap((policy) => openingsOf(policy, direction));
    return isCovered(
      wanted,
      held.map(({ peers, ports }) => ({ peers: peers.flatMap(andOwn), ports })),
    );
  };
  const all = governing(policies, direction);
  const general = all.filter(({ spec }) => selectsEverything(spec?.podSelector));
  return general.length > 0 ? allow(general) : all.every((policy) => allow([policy]));
}

/**
 * A connection between two namespaces needs both sides. `direction` is the near side's, and `labels` are its
 * namespace's. This gives the ports that the far side's policies allow too, once for each of their rules that does.
 */
export function agreedPorts(
  far: readonly KubeObject[],
  direction: Direction,
  labels: Labels,
  ports: readonly PolicyPort[],
): PolicyPort[][] {
  return openIn(far, OPPOSITE[direction])
    .filter(
      ({ peers }) =>
        peers.length === 0 ||
        peers.some(({ namespaceSelector }) => namespaceSelector && selects(namespaceSelector, labels)),
    )
    .map((opening) => possiblyCommonPorts(ports, opening.ports))
    .filter((common) => common !== undefined);
}

export const OPPOSITE = { Ingress: 'Egress', Egress: 'Ingress' } as const;

type Labels = Readonly<Record<string, string>>;

function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = labels[key];
      const found = value !== undefined && (operator.includes('Exist') || values.includes(value));
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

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
        ...(change === 'opens' &&
          group.every(
            ({ opening }) =>
              opening &&
              isCovered(
                opening,
                others.flatMap((way) => way.opening ?? []),
              ),
          ) && { remains: true as const }),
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
  const ways = governing(policies, direction).flatMap((policy) => {
    const own = policy.spec?.podSelector;
    const scope = selectsEverything(own) ? '' : ` (for pods with ${describeSelector(own)})`;
    return openingsOf(policy, direction).flatMap(({ peers, ports }) =>
      eachOf(peers).flatMap((peer) =>
        eachOf(ports).map((port) => ({
          peer: (peer[0] ? describePeer(peer[0]) : ANYWHERE) + scope,
          port: port[0] ? describePort(port[0]) : ALL_PORTS,
          opening: scope ? undefined : { peers: peer, ports: port },
        })),
      ),
    );
  });
  return isolates(policies, direction) || !isOpenByDefault ? ways : [{ peer: ANYWHERE, port: ALL_PORTS }, ...ways];
}

/** A list of one for each item. An empty list means all, and stays as it is. */
const eachOf = <T>(items: readonly T[]): T[][] => (items.length > 0 ? items.map((item) => [item]) : [[]]);

function describePeer({ ipBlock, namespaceSelector, podSelector }: PolicyPeer): string {
  if (ipBlock) return ipBlock.except?.length ? `${ipBlock.cidr} except ${ipBlock.except.join(', ')}` : ipBlock.cidr;
  const namespaces = namespaceSelector ? describeNamespaces(namespaceSelector) : ITSELF;
  return selectsEverything(podSelector) ? namespaces : `pods with ${describeSelector(podSelector)} in ${namespaces}`;
}

/** The one namespace, or the one request's as `team/name`, that a selector can match. */
export function selectedBy({ matchLabels = {} }: LabelSelector): { namespace?: string; environment?: string } {
  const { [NAMESPACE_NAME_LABEL]: namespace, [LABELS.team]: team, [LABELS.request]: request } = matchLabels;
  return { namespace, environment: team && request && `${team}/${request}` };
}

export function describeNamespaces(selector: LabelSelector): string {
  if (selectsEverything(selector)) return 'every namespace';
  const [{ namespace, environment }, terms] = [selectedBy(selector), termsOf(selector).length];
  if (namespace && terms === 1) return `namespace ${namespace}`;
  return environment && terms === 2 ? `environment ${environment}` : `namespaces with ${describeSelector(selector)}`;
}

function describeSelector(selector?: LabelSelector): string {
  return termsOf(selector).join(', ');
}

function describePort({ protocol = 'TCP', port, endPort }: PolicyPort): string {
  if (port === undefined) return `all ${protocol} ports`;
  return `${port}${endPort === undefined ? '' : `-${endPort}`}/${protocol}`;
}
