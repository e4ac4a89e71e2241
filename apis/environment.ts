import { type Api, defineApi } from './define-api.ts';
import type { EnvironmentSpec as DefaultSpec } from './generated/types.ts';
import { LIMITS } from './limits.ts';
import { PATTERNS } from './names.ts';
import { PlatformError } from './platform-error.ts';
import { fields } from './request.ts';
import { listOf, type Schema } from './schema.ts';

type DefaultPeer = NonNullable<NonNullable<DefaultSpec['network']>['allowTo']>[number];

// A platform names its own sizes, tiers, roles and peers, so their types are wider than the default platform's.
export type NetworkPeer = Omit<DefaultPeer, 'peer'> & { peer?: string };
export type EnvironmentSpec = Omit<DefaultSpec, 'size' | 'tier' | 'access' | 'network'> & {
  tier: string;
  size: string;
  network?: { allowFrom?: NetworkPeer[]; allowTo?: NetworkPeer[] };
};

/** The names that a platform offers. The first size is the default. */
export interface EnvironmentChoices {
  readonly sizes: readonly string[];
  readonly roles: readonly string[];
  readonly peers: readonly string[];
}

export function environmentApi(
  choices: EnvironmentChoices,
  { properties = {}, required }: Schema = {},
): Api<EnvironmentSpec> {
  const own = ownFields(choices);
  const taken = Object.keys(properties).find((name) => name in own || name in fields);
  if (taken)
    throw new PlatformError('environment()', `spec.${taken} is a field of Berth's own`, 'Give yours another name');
  return defineApi<EnvironmentSpec>({
    kind: 'Environment',
    shortNames: ['env', 'envs'],
    description: 'A fenced namespace with the right people in it. It is named <team>-<name>.',
    columns: [
      { name: 'Tier', jsonPath: '.spec.tier' },
      { name: 'Size', jsonPath: '.spec.size' },
      { name: 'Expires', jsonPath: '.status.expiresAt', wide: true },
    ],
    spec: { type: 'object', ...(required && { required }), properties: { ...own, ...properties } },
  });
}

function ownFields({ sizes, roles, peers }: EnvironmentChoices): Record<string, Schema> {
  return {
    application: {
      type: 'string',
      description: "What runs here. It becomes the namespace's label app.kubernetes.io/part-of.",
      maxLength: 63,
      pattern: PATTERNS.labelValue,
    },
    tier: fields.tier,
    size: {
      type: 'string',
      description: "The quota, which counts against the team's budget.",
      enum: sizes,
      default: sizes[0],
    },
    access: fields.access(roles),
    network: {
      type: 'object',
      description: 'The network is closed both ways, except for DNS and the namespace itself. This opens it.',
      properties: {
        allowFrom: listOf('Who may connect to this environment.', peerField(peers), LIMITS.networkPeers),
        allowTo: listOf('What this environment may connect to.', peerField(peers), LIMITS.networkPeers),
      },
    },
    podSecurity: {
      type: 'string',
      description:
        "The Pod Security level to enforce, where it is stricter than the platform's. Without it, the platform's, which is usually baseline.",
      enum: ['baseline', 'restricted'],
    },
    namespace: fields.namespace,
    expiresAfter: fields.expiresAfter,
    expiresAt: fields.expiresAt,
    deletionPolicy: fields.deletionPolicy,
  };
}

function peerField(peers: readonly string[]): Schema {
  const port: Schema = { type: 'integer', minimum: 1, maximum: 65_535 };
  return {
    type: 'object',
    description: 'One peer. Between two environments, both sides must allow the link.',
    'x-berth-one-of': ['environment', 'namespace', 'cidr', 'peer'],
    properties: {
      environment: {
        type: 'string',
        description: 'Another environment: team/name, or just the name within your own team.',
        pattern: PATTERNS.request,
      },
      namespace: { type: 'string', description: 'A namespace, by name.', maxLength: 63, pattern: PATTERNS.dnsLabel },
      cidr: {
        type: 'string',
        description: 'A block of addresses, such as 203.0.113.0/24.',
        maxLength: 49,
        pattern: PATTERNS.cidr,
      },
      peer: { type: 'string', description: 'A peer that the platform names.', enum: peers },
      ports: { ...listOf("The ports to open. Without it: a named peer's own ports, or all.", port, 32), minItems: 1 },
      protocol: {
        type: 'string',
        description: 'The only protocol to open. Without it, ports are TCP.',
        enum: ['TCP', 'UDP', 'SCTP'],
      },
    },
  };
}
