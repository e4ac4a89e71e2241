import type { Chart } from 'cdk8s';
import type { EnvironmentSpec } from '../../apis/environment.ts';
import { PlatformError, refuseUnknownOptions } from '../../apis/platform-error.ts';
import { isAmount } from '../../apis/quantity.ts';
import type { CompositionProps, RenderContext } from '../define-composition.ts';
import type { NamedPeer } from './network.ts';
import type { Size } from './sizes.ts';

export type Context = RenderContext<EnvironmentSpec>;
type Props = CompositionProps<EnvironmentSpec>;

export interface EnvironmentOptions extends Pick<Props, 'standingAccess' | 'retired'> {
  /** Labels for every namespace. They win over the Team's and over the Pod Security defaults, which a request can only tighten. */
  readonly labels?: Readonly<Record<string, string>> | ((context: Context) => Record<string, string>);
  /** Replaces the sizes. The first is the default. @default DEFAULT_SIZES */
  readonly sizes?: Readonly<Record<string, Size>>;
  /** Replaces the roles: each names a ClusterRole. @default SHIPPED_ROLES */
  readonly roles?: Props['roles'];
  /** Named network peers, beside `internet` and `anywhere`. */
  readonly peers?: Readonly<Record<string, NamedPeer>>;
  /** The named peers that every environment allows. */
  readonly defaultPeers?: { readonly allowFrom?: readonly string[]; readonly allowTo?: readonly string[] };
  /** @default port 53 in kube-system */
  readonly dns?: NamedPeer;
  /** Secrets in `berth-system` that are copied into every environment and kept in step. */
  readonly imagePullSecrets?: readonly string[];
  /** Extra objects for every environment. */
  readonly extend?: Pick<Props, 'creates' | 'platformSecrets' | 'grantsRights'> & {
    render(chart: Chart, context: Context): void;
  };
}

export function checkOptions(options: EnvironmentOptions): void {
  const { sizes = {}, peers = {}, dns, defaultPeers, extend } = options;
  refuseUnknownOptions('environment()', options, [
    'labels',
    'sizes',
    'roles',
    'standingAccess',
    'peers',
    'defaultPeers',
    'dns',
    'imagePullSecrets',
    'extend',
    'retired',
  ]);
  refuseUnknownOptions('defaultPeers', defaultPeers, ['allowFrom', 'allowTo']);
  refuseUnknownOptions('extend', extend, ['creates', 'platformSecrets', 'grantsRights', 'render']);
  for (const [name, size] of Object.entries(sizes)) checkSize(`Size ${name}`, size);
  for (const [name, peer] of [...Object.entries(peers), ['dns', dns] as const]) {
    refuseUnknownOptions(`Peer ${name}`, peer, ['peers', 'ports', 'protocols']);
  }
}

function checkSize(subject: string, size: Size): void {
  const parts = ['quota', 'containerRequests', 'containerLimits'] as const;
  refuseUnknownOptions(subject, size, parts);
  for (const part of parts) {
    for (const [resource, amount] of Object.entries(size[part] ?? {})) {
      if (isAmount(amount)) continue;
      const mistake = `${resource} in ${part} is "${amount}", which is no quantity`;
      throw new PlatformError(subject, mistake, 'Write one such as 2, 500m or 4Gi');
    }
  }
}
