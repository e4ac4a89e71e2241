import type { EnvironmentSpec, NetworkPeer } from '../apis/environment.ts';
import { describeOwner, type Owner, ownerOf } from '../apis/marks.ts';
import {
  DIRECTIONS,
  type Direction,
  isNetworkPolicy,
  NAMESPACE_NAME_LABEL,
  PEER_FIELDS,
  type PolicyPort,
} from '../apis/network-policy.ts';
import type { KubeObject } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { readRecord } from '../apis/record.ts';
import { isA, NAMESPACES } from '../apis/resources.ts';
import { didYouMean } from '../apis/suggest.ts';
import type { Inputs } from '../engine/inputs.ts';
import { agreedPorts, OPPOSITE } from '../engine/network/paths.ts';
import { compositionFor, type Platform } from '../engine/platform.ts';
import type { Accepted } from '../engine/render/acceptance.ts';
import { namespaceOf } from '../engine/render/acceptance.ts';
import type { Remark } from '../manifests/diagnostic.ts';

/** A namespace as it would be, with every policy that its owner and its dependents render. */
interface Endpoint {
  readonly inputs: Inputs;
  readonly labels: Readonly<Record<string, string>>;
  readonly policies: KubeObject[];
}

/** Finds network peers that do not exist, or whose rendered policies do not allow the connection. */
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

  /** The caller must add a host before its dependent requests. */
  add(inputs: Inputs, { record, children }: Accepted): void {
    const { namespace, owner, host } = inputs;
    if (!host) {
      const labels = { ...namespaceOf(namespace, record).metadata.labels, [NAMESPACE_NAME_LABEL]: namespace };
      const endpoint = { inputs, labels, policies: [] };
      this.#endpoints.set(namespace, endpoint).set(`${owner.team}/${owner.name}`, endpoint);
    }
    this.#endpoints.get(namespace)?.policies.push(...children.map(({ object }) => object).filter(isNetworkPolicy));
  }

  remarksOn({ request, owner, namespace }: Inputs): Remark[] {
    const near = this.#endpoints.get(namespace);
    if (request.kind !== 'Environment' || !near) return [];
    const { network } = request.spec as Partial<EnvironmentSpec>;
    return DIRECTIONS.flatMap((direction) =>
      (network?.[PEER_FIELDS[direction]] ?? []).flatMap((peer, index): Remark[] => {
        const name = peer.environment?.replace(/^(?!.*\/)/, `${owner.team}/`) ?? peer.namespace;
        const far = this.#endpoints.get(name ?? '');
        const objection = far && far !== near && objectionTo(near, far, peer, direction);
        const path = ['spec', 'network', PEER_FIELDS[direction], index];
        if (objection) return [{ severity: 'warning', rule: 'link', path, ...objection }];
        const absence = peer.environment && name && this.#absenceOf(name);
        return absence ? [{ rule: 'link', path: [...path, 'environment'], ...absence }] : [];
      }),
    );
  }

  /** If the files hold no request of the peer's team, it may keep them elsewhere, so this is only a note. */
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
  const shares = (wanted: PolicyPort[]): boolean =>
    agreedPorts(far.policies, direction, near.labels, wanted).length > 0;
  const closed = peer.ports?.filter((port) => !shares([{ port, protocol }])) ?? [];
  if (peer.ports ? closed.length === 0 : shares(protocol ? [{ protocol }] : [])) return undefined;

  const { team, name } = near.inputs.owner;
  const what = shares([]) && peer.ports ? `port ${closed.join(', ')}` : 'this link';
  const terms = [
    `environment: ${team}/${name}`,
    peer.ports && `ports: [${closed.join(', ')}]`,
    protocol && `protocol: ${protocol}`,
  ];
  return {
    message: `${describeOwner(far.inputs.owner)} does not allow ${what}, so it stays closed.`,
    remedy: `Add {${terms.filter(Boolean).join(', ')}} to its ${PEER_FIELDS[OPPOSITE[direction]]}.`,
  };
}
