import { k8s } from 'cdk8s-plus-28';
import { environmentApi, type NetworkPeer } from '../../apis/environment.ts';
import { LIMITS } from '../../apis/limits.ts';
import { PlatformError } from '../../apis/platform-error.ts';
import { isStricter, POD_SECURITY_ENFORCE } from '../../apis/pod-security.ts';
import { type Composition, defineComposition } from '../define-composition.ts';
import { refuse } from '../refusal.ts';
import { SHIPPED_ROLES } from '../roles.ts';
import { builtinPeers, CLUSTER_DNS, type NamedPeer, Network, type NetworkProps, resolvePeer } from './network.ts';
import { type Context, checkOptions, type EnvironmentOptions, type ExtraFields, type Metadata } from './options.ts';
import { PullSecrets } from './pull-secrets.ts';
import { Capacity, DEFAULT_SIZES } from './sizes.ts';

const POD_SECURITY = {
  [POD_SECURITY_ENFORCE]: 'baseline',
  'pod-security.kubernetes.io/warn': 'restricted',
};

/** The Environment kind and what it becomes: a namespace with a quota, limits and a closed network. */
export function environment<const Fields extends ExtraFields>(options?: EnvironmentOptions<Fields>): Composition;
export function environment(options: EnvironmentOptions = {}): Composition {
  checkOptions(options);
  const { sizes = DEFAULT_SIZES, roles = SHIPPED_ROLES, imagePullSecrets = [], extend } = options;
  const sizeNamed = new Map(Object.entries(sizes));
  const named: Record<string, NamedPeer> = { ...builtinPeers(options.internalNetworks), ...options.peers };
  const defaults: NetworkProps = {
    dns: [options.dns ?? CLUSTER_DNS].flat(),
    allowFrom: lookUpPeers(named, options.defaultPeers?.allowFrom),
    allowTo: lookUpPeers(named, options.defaultPeers?.allowTo),
  };
  if (sizeNamed.size === 0) throw new PlatformError('environment()', 'sizes is empty', 'Give at least one');
  const api = environmentApi(
    { sizes: [...sizeNamed.keys()], roles: Object.keys(roles), peers: Object.keys(named) },
    options.spec,
  );

  return defineComposition(api, {
    creates: [
      'v1/ResourceQuota',
      'v1/LimitRange',
      'networking.k8s.io/v1/NetworkPolicy',
      ...(imagePullSecrets.length > 0 ? ['v1/Secret', 'v1/ServiceAccount'] : []),
      ...(extend?.creates ?? []),
    ],
    createsElsewhere: extend?.createsElsewhere,
    retired: options.retired,
    roles,
    standingAccess: options.standingAccess,
    platformSecrets: [...imagePullSecrets, ...(extend?.platformSecrets ?? [])],
    grantsRights: extend?.grantsRights,
    namedPeers: named,
    render(chart, context) {
      const { spec, namespace, secrets } = context;
      new k8s.KubeNamespace(chart, 'namespace', {
        metadata: {
          name: namespace,
          labels: labelsOf(context, options),
          annotations: entriesOf(options.annotations, context),
        },
      });
      new Capacity(chart, 'capacity', sizeNamed.get(spec.size) ?? refuse('spec.size', 'There is no such size.'));
      new Network(chart, 'network', networkOf(context, named, defaults));
      if (imagePullSecrets.length > 0) new PullSecrets(chart, 'pull-secrets', { names: imagePullSecrets, secrets });
      extend?.render(chart, context);
    },
  });
}

function lookUpPeers(named: Record<string, NamedPeer>, names: readonly string[] = []): NamedPeer[] {
  return names.map((name) => {
    const peer = named[name];
    if (!peer) throw new PlatformError('environment()', `defaultPeers names ${name}, no known peer`, 'Add it to peers');
    return peer;
  });
}

/** An entry whose value is undefined, as from an optional field, is left out. */
function entriesOf(option: Metadata<unknown> | undefined, context: Context): Record<string, string> {
  const entries = Object.entries((typeof option === 'function' ? option(context) : option) ?? {});
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

function labelsOf(context: Context, { labels }: EnvironmentOptions): Record<string, string> {
  const all: Record<string, string> = {
    ...context.team.labels,
    ...(context.spec.application && { 'app.kubernetes.io/part-of': context.spec.application }),
    ...POD_SECURITY,
    ...entriesOf(labels, context),
  };
  const { podSecurity } = context.spec;
  if (podSecurity && isStricter(podSecurity, all[POD_SECURITY_ENFORCE])) all[POD_SECURITY_ENFORCE] = podSecurity;
  return all;
}

function networkOf({ spec, team }: Context, named: Record<string, NamedPeer>, defaults: NetworkProps): NetworkProps {
  const { allowFrom = [], allowTo = [] } = spec.network ?? {};
  if (allowFrom.length + allowTo.length > LIMITS.networkPeers) {
    refuse('spec.network', `A request may name at most ${LIMITS.networkPeers} network peers. Merge some of them.`);
  }
  const resolve = (field: string, entries: NetworkPeer[]): NamedPeer[] =>
    entries.map((entry, index) => resolvePeer(entry, `spec.network.${field}[${index}]`, { team: team.name, named }));
  return {
    dns: defaults.dns,
    allowFrom: [...resolve('allowFrom', allowFrom), ...defaults.allowFrom],
    allowTo: [...resolve('allowTo', allowTo), ...defaults.allowTo],
  };
}
