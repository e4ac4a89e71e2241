import type { Chart } from 'cdk8s';
import { parseCidr } from '../../apis/cidr.ts';
import type { EnvironmentSpec } from '../../apis/environment.ts';
import { PlatformError, refuseUnknownOptions } from '../../apis/platform-error.ts';
import { isAmount } from '../../apis/quantity.ts';
import type { FieldsOf, Schema } from '../../apis/schema.ts';
import type { CompositionProps, RenderContext } from '../define-composition.ts';
import type { NamedPeer } from './network.ts';
import type { Size } from './sizes.ts';

export type Context<Extra = unknown> = RenderContext<EnvironmentSpec & Extra>;
type Props = CompositionProps<EnvironmentSpec>;
type Entries = Readonly<Record<string, string | undefined>>;
export type Metadata<Extra> = Entries | ((context: Context<Extra>) => Entries);

/** The fields that a platform adds to the Environment, written as the `spec` of an API is. */
export type ExtraFields = Pick<Schema, 'type' | 'properties' | 'required'>;

export interface EnvironmentOptions<Fields extends ExtraFields = ExtraFields>
  extends Pick<Props, 'standingAccess' | 'retired'> {
  readonly spec?: Fields;
  /** Labels for every namespace. They win over the Team's and over the Pod Security defaults, which a request can only tighten. */
  readonly labels?: Metadata<FieldsOf<Fields>>;
  /** Annotations for every namespace. */
  readonly annotations?: Metadata<FieldsOf<Fields>>;
  /** Replaces the sizes. The first is the default. @default DEFAULT_SIZES */
  readonly sizes?: Readonly<Record<string, Size>>;
  /** Replaces the roles: each names a ClusterRole. @default SHIPPED_ROLES */
  readonly roles?: Props['roles'];
  /** Named network peers, beside `internet` and `anywhere`. */
  readonly peers?: Readonly<Record<string, NamedPeer>>;
  /** The named peers that every environment allows. */
  readonly defaultPeers?: { readonly allowFrom?: readonly string[]; readonly allowTo?: readonly string[] };
  /** @default the cluster's DNS, on Kubernetes and OpenShift, and the link-local addresses of node-local resolvers */
  readonly dns?: NamedPeer | readonly NamedPeer[];
  /** Public address blocks that pods, nodes or VPCs use, which `peer: internet` leaves out. With an IPv6 block, it opens IPv6 too. */
  readonly internalNetworks?: readonly string[];
  /** Secrets in `berth-system` that are copied into every environment and kept in step. */
  readonly imagePullSecrets?: readonly string[];
  /** Extra objects for every environment. */
  readonly extend?: Partial<Pick<Props, 'creates' | 'createsElsewhere' | 'platformSecrets' | 'grantsRights'>> & {
    render(chart: Chart, context: Context<FieldsOf<Fields>>): void;
  };
}

export function checkOptions(options: EnvironmentOptions): void {
  const { sizes = {}, peers = {}, dns, defaultPeers, extend } = options;
  refuseUnknownOptions('environment()', options, [
    'spec',
    'labels',
    'annotations',
    'sizes',
    'roles',
    'standingAccess',
    'peers',
    'defaultPeers',
    'dns',
    'internalNetworks',
    'imagePullSecrets',
    'extend',
    'retired',
  ]);
  refuseUnknownOptions('defaultPeers', defaultPeers, ['allowFrom', 'allowTo']);
  refuseUnknownOptions('extend', extend, ['creates', 'createsElsewhere', 'platformSecrets', 'grantsRights', 'render']);
  const { spec } = options;
  if (spec && !spec.properties)
    throw new PlatformError(
      'environment()',
      'spec has no properties',
      "Write spec: { properties: { costCentre: { type: 'string' } } }",
    );
  refuseUnknownOptions('The spec of environment()', spec, ['type', 'properties', 'required']);
  for (const block of options.internalNetworks ?? []) {
    const { aligned, prefix } = parseCidr(block) ?? {};
    if (!aligned || !prefix)
      throw new PlatformError(
        'environment()',
        `internalNetworks has ${block}, which is no block of addresses`,
        'Write one such as 2001:db8::/48',
      );
  }
  for (const [name, size] of Object.entries(sizes)) checkSize(`Size ${name}`, size);
  for (const [name, peer] of [...Object.entries(peers), ...[dns].flat().map((peer) => ['dns', peer] as const)]) {
    refuseUnknownOptions(`Peer ${name}`, peer, ['peers', 'ports', 'protocols']);
  }
}

function checkSize(subject: string, size: Size): void {
  const parts = ['quota', 'containerRequests', 'containerLimits', 'containerMax'] as const;
  refuseUnknownOptions(subject, size, parts);
  for (const part of parts) {
    for (const [resource, amount] of Object.entries(size[part] ?? {})) {
      if (isAmount(amount)) continue;
      const mistake = `${resource} in ${part} is "${amount}", which is no quantity`;
      throw new PlatformError(subject, mistake, 'Write one such as 2, 500m or 4Gi');
    }
  }
}
