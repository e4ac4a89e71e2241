import type { ObjectOf } from './kind.ts';
import { LIMITS } from './limits.ts';
import { PATTERNS } from './names.ts';
import { listOf, type Schema } from './schema.ts';
import type { RequestStatus } from './status.ts';
import { type Subject, subjectField } from './subject.ts';
import { durationField, timeField } from './time.ts';

/** From the one that matters least to the one that matters most. Rollouts move in this order. */
export const TIERS = ['preview', 'development', 'staging', 'production'] as const;
export type Tier = (typeof TIERS)[number];
export const DEFAULT_TIER: Tier = 'development';

export type DeletionPolicy = 'Retain' | 'Delete';

export interface AccessEntry extends Subject {
  role: string;
  until?: string;
}

/** The fields that the engine understands on any kind that has them. */
export interface CommonSpec {
  access?: AccessEntry[];
  environment?: string;
  namespace?: string;
  /** One of the platform's own names. */
  tier?: string;
  expiresAfter?: string;
  expiresAt?: string;
  deletionPolicy?: DeletionPolicy;
}

export type Request<Spec = Record<string, unknown>> = ObjectOf<Spec & CommonSpec, RequestStatus>;

const dnsLabel: Schema = { type: 'string', maxLength: 63, pattern: PATTERNS.dnsLabel };

/** The schemas of the fields that the engine understands, to put among a spec's properties. */
export const fields = {
  access: (roles: readonly string[]): Schema =>
    listOf(
      'Who gets which role. A subject that leaves this list loses its access before anything else is done.',
      subjectField('One subject in one role.', {
        required: ['role'],
        properties: {
          role: { type: 'string', description: 'The role to grant.', enum: roles },
          until: timeField('When this grant ends, such as 2030-01-31T17:00:00Z. Without it, never.'),
        },
      }),
      LIMITS.grants,
    ),
  environment: {
    ...dnsLabel,
    description: "The team's request in whose namespace this one lives. It cannot be changed.",
  },
  namespace: {
    ...dnsLabel,
    description:
      'An existing namespace to adopt, which an administrator has annotated berth.dev/adopt: <team>/<name>. It cannot be changed.',
  },
  tier: {
    type: 'string',
    description: 'How much this matters. Rules are stricter for higher tiers, and platform changes reach them last.',
    enum: TIERS,
    default: DEFAULT_TIER,
  },
  expiresAfter: durationField('How long after its creation the request expires, such as 72h or 7d. Without it, never.'),
  expiresAt: timeField('When the request expires, such as 2030-01-31T17:00:00Z. A later time revives it.'),
  deletionPolicy: {
    type: 'string',
    description: 'What happens to the data when the request is deleted or expires. Access is removed either way.',
    enum: ['Retain', 'Delete'],
    default: 'Retain',
  },
} as const satisfies Record<keyof CommonSpec, Schema | ((roles: readonly string[]) => Schema)>;

export function higherTier(one: Tier | undefined, other: Tier | undefined): Tier | undefined {
  return TIERS.findLast((tier) => tier === one || tier === other);
}
