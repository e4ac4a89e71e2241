import type { EnvironmentSpec, NetworkPeer } from '../../apis/environment.ts';
import { describeOwner, LABELS, type Owner, ownerOf } from '../../apis/marks.ts';
import {
  admitsNamespace,
  commonPorts,
  DIRECTIONS,
  type Direction,
  isNetworkPolicy,
  NAMESPACE_NAME_LABEL,
  type Opening,
  openingsOf,
  PEER_FIELDS,
  type PolicyPort,
} from '../../apis/network-policy.ts';
import type { KubeObject } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { readRecord } from '../../apis/record.ts';
import { isA, NAMESPACES } from '../../apis/resources.ts';
import { didYouMean } from '../../apis/suggest.ts';
import type { Accepted } from '../../engine/acceptance.ts';
import { compositionFor, type Platform } from '../../engine/platform.ts';
import type { Situation } from '../../engine/situation.ts';
import type { Remark } from './diagnostic.ts';

/** A namespace as it would be, with every opening that its owner and its guests render. */
interface Endpoint {
  readonly situation: Situation;
  readonly labels: Readonly<Record<string, string>>;
  readonly openings: Record<Direction, Opening[]>;
}

const OPPOSITE = { Ingress: 'Egress', Egress: 'Ingress' } as const;

/** Finds links to nothing, and those that only one side allows. The far side is judged by its rendered policies. */
export class Links {
  /** By namespace, and by `team/name`. */
  readonly #endpoints = new Map<string, Endpoint>();
  /** By team, the names of the requests that own a namespace. One that is invalid or denied has its own error. */
  readonly #declared = new Map<string, Set<string>>();

  constructor(platform: Platform, objects: readonly KubeObject[]) {
    for (const { team, name } of objects.flatMap((object) => namespaceOwner(platform, object) ?? [])) {
      this.#declared.set(team, (this.#declared.get(team) ?? new Set<string>()).add(name));
    }
  }

  /** A host is added before its guests. */
  add(situation: Situation, { record, children }: Accepted): void {
    const { namespace, owner, host, tier = '' } = situation;
    if (!host) {
      const marks = { [LABELS.team]: owner.team, [LABELS.request]: owner.name, [LABELS.tier]: tier };
      const labels = {
        ...record.labels,
        ...marks,
        [LABELS.managedBy]: 'berth',
        [NAMESPACE_NAME_LABEL]: namespace,
      };
      const endpoint = { situation, labels, openings: { Ingress: [], Egress: [] } };
      this.#endpoints.set(namespace, endpoint).set(`${owner.team}/${owner.name}`, endpoint);
    }
    for (const policy of children.map(({ object }) => object).filter(isNetworkPolicy)) {
      for (const direction of DIRECTIONS) {
        this.#endpoints.get(namespace)?.openings[direction].push(...openingsOf(policy, direction));
      }
    }
  }

  remarksOn({ request, owner, namespace }: Situation): Remark[] {
    const near = this.#endpoints.get(namespace);
    if (request.kind !== 'Environment' || !near) return [];
    const { network } = request.spec as Partial<EnvironmentSpec>;
    return DIRECTIONS.flatMap((direction) =>
      (network?.[PEER_FIELDS[direction]] ?? []).flatMap((peer, index): Remark[] => {
        const name = peer.environment?.replace(/^(?!.*\/)/, `${owner.team}/`) ?? peer.namespace;
        const far = this.#endpoints.get(name ?? '');
        const objection = far && far !== near && objectionTo(near, far, peer, OPPOSITE[direction]);
        const path = ['spec', 'network', PEER_FIELDS[direction], index];
        if (objection) return [{ severity: 'warning', rule: 'link', path, ...objection }];
        const absence = peer.environment && name && this.#absenceOf(name);
        return absence ? [{ rule: 'link', path: [...path, 'environment'], ...absence }] : [];
      }),
    );
  }

  /** A team of which the files hold nothing may keep its requests elsewhere, so that is only noted. */
  #absenceOf(id: string): Omit<Remark, 'rule' | 'path'> | undefined {
    const [team = '', name = ''] = id.split('/');
    const names = this.#declared.get(team);
    if (names?.has(name)) return undefined;
    const near = names ? didYouMean(name, names) : didYouMean(team, this.#declared.keys());
    return {
      severity: names || near ? 'warning' : 'note',
      message: `The files have no environment ${id}. Unless it exists elsewhere, this link opens nothing.`,
      remedy: near ?? 'Check the name, or include the file that declares it.',
    };
  }
}

function namespaceOwner(platform: Platform, object: KubeObject): Owner | undefined {
  if (isA(NAMESPACES, object)) return readRecord(object)?.owner;
  const isRequest = compositionFor(platform, object.kind)?.api.apiVersion === object.apiVersion;
  return isRequest && valueAt(object, ['spec', 'environment']) === undefined ? ownerOf(object) : undefined;
}

function objectionTo(
  near: Endpoint,
  far: Endpoint,
  peer: NetworkPeer,
  direction: Direction,
): Pick<Remark, 'message' | 'remedy'> | undefined {
  const { protocol } = peer;
  const admitting = far.openings[direction].filter((opening) => admitsNamespace(opening, near.labels));
  const shares = (wanted: PolicyPort[]): boolean => admitting.some(({ ports }) => commonPorts(wanted, ports));
  const closed = peer.ports?.filter((port) => !shares([{ port, protocol }])) ?? [];
  if (peer.ports ? closed.length === 0 : shares(protocol ? [{ protocol }] : [])) return undefined;

  const { team, name } = near.situation.owner;
  const what = admitting.length > 0 && peer.ports ? `port ${closed.join(', ')}` : 'this link';
  const terms = [
    `environment: ${team}/${name}`,
    peer.ports && `ports: [${closed.join(', ')}]`,
    protocol && `protocol: ${protocol}`,
  ];
  return {
    message: `${describeOwner(far.situation.owner)} does not allow ${what}, so it stays closed.`,
    remedy: `Add {${terms.filter(Boolean).join(', ')}} to its ${PEER_FIELDS[direction]}.`,
  };
}
