import type { RevocationSpec } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { listOf, text } from './schema.ts';
import { timestamp } from './status.ts';
import { REPORTED_SUBJECT } from './subject.ts';

export type Revocation = ObjectOf<RevocationSpec>;
export type Cause = RevocationSpec['cause'];

export const CAUSES = {
  RemovedFromRequest: 'it left spec.access',
  RoleLowered: 'it holds another role instead',
  GrantExpired: 'its until passed',
  RequestExpired: 'the request expired',
  RequestDeleted: 'the request was deleted',
  HostEnded: 'the request that it lived in was deleted or expired',
  NamespaceLost: "the namespace is no longer the request's",
  RemovedFromTeam: "it left the Team's owners",
  TeamDeleted: 'the Team is gone',
  PolicyDenied: 'a rule denies it',
  ExceptionLapsed: 'the exception that allowed it lapsed or was deleted',
  Lockout: 'a Lockout names it',
  RemovedFromPlatform: 'the platform no longer grants it',
  RemovedByOthers: 'someone else took it out of the binding, or deleted that',
  LeftGroup: 'its Lockout says that it has left a group that gets in',
  NeverGranted: 'someone else had added it to the binding',
};

/** What a subject may have taken along while it had a role. Removing the binding ends none of it. */
export const HOLDINGS = {
  Sessions: 'an open exec, attach or port-forward',
  Tokens: "a token of one of the namespace's service accounts",
  Secrets: "the values of the namespace's Secrets",
  Credentials: "a password that Berth generated, such as a Database's",
};
export type Holding = keyof typeof HOLDINGS;

export const DEFAULT_RETENTION_DAYS = 400;

export const OUTCOMES = ['Verified', 'Residual', 'GroupsUnchecked', 'Regranted'] as const;

export const REVOCATIONS = defineKind({
  kind: 'Revocation',
  scope: 'Cluster',
  description: 'Evidence that one grant was removed: who lost what, why, when, and what was checked afterwards.',
  columns: [
    { name: 'Subject', jsonPath: '.spec.subject.*' },
    { name: 'Role', jsonPath: '.spec.role' },
    { name: 'Namespace', jsonPath: '.spec.namespace' },
    { name: 'Cause', jsonPath: '.spec.cause' },
    { name: 'Outcome', jsonPath: '.spec.outcome' },
    { name: 'Granted', jsonPath: '.spec.grantedAt' },
    { name: 'Removed', jsonPath: '.spec.removedAt' },
    { name: 'May hold', jsonPath: '.spec.mayHold', wide: true },
    { name: 'By', jsonPath: '.spec.by', wide: true },
  ],
  spec: {
    type: 'object',
    description: 'The evidence. The guard keeps it from being changed.',
    required: ['subject', 'role', 'namespace', 'request', 'cause', 'removedAt', 'verifiedAt', 'outcome', 'checks'],
    properties: {
      subject: { type: 'object', description: 'Who lost access. One field is set.', properties: REPORTED_SUBJECT },
      role: text('The role that was lost.'),
      clusterRole: text('The ClusterRole behind it.'),
      namespace: text('Where.'),
      system: text('The system outside the cluster, when the access was to one.'),
      request: {
        type: 'object',
        description: 'The request, or the Team, through which it was held.',
        required: ['kind', 'team', 'name'],
        properties: { kind: text('Its kind.'), team: text('Its team.'), name: text('Its name.') },
      },
      cause: {
        type: 'string',
        description: `Why. ${Object.entries(CAUSES)
          .map(([cause, meaning]) => `${cause}: ${meaning}.`)
          .join(' ')}`,
        enum: Object.keys(CAUSES),
      },
      by: text('The rule, exception, Lockout, group or field manager behind the cause.'),
      remainingRoles: listOf('The roles that the subject still holds there through Berth.', { type: 'string' }),
      mayHold: listOf(
        `What the lost rights let the subject take along, until a Lockout contains it. ${Object.entries(HOLDINGS)
          .map(([holding, meaning]) => `${holding}: ${meaning}.`)
          .join(' ')}`,
        { type: 'string', enum: Object.keys(HOLDINGS) },
      ),
      grantedAt: timestamp('When Berth granted it.'),
      removedAt: timestamp('When Berth removed it, or found it removed.'),
      regrantedAt: timestamp('When Berth granted it again, if that was before the checks.'),
      verifiedAt: timestamp('When the checks were made.'),
      outcome: {
        type: 'string',
        description:
          "Verified: the subject can no longer act there, beyond its remainingRoles. Residual: it still can, through a binding in residual. GroupsUnchecked: a user is out by name, but groups still get in and Berth was not told the user's groups. Regranted: Berth had granted the role again by the time of the checks.",
        enum: OUTCOMES,
      },
      groups: listOf('The groups that the subject was checked with.', { type: 'string' }),
      checks: listOf('What was asked.', {
        type: 'object',
        required: ['verb', 'resource', 'allowed'],
        properties: {
          verb: text('The verb.'),
          resource: text('The resource, as kubectl auth can-i takes it.'),
          allowed: { type: 'boolean', description: 'The answer.' },
        },
      }),
      residual: listOf('The bindings that still let the subject in. Berth leaves them alone.', { type: 'string' }),
      uncheckedGroups: listOf('Groups that still get in, and that the user may be in.', { type: 'string' }),
    },
  },
});

/** Why a grant is not in force. */
export interface Withholding {
  readonly cause: Cause;
  /** The rule, exception, Lockout or field manager behind the cause. */
  readonly by?: string;
}

/** A Revocation from before `mayHold` may have left anything behind. */
export const mayHoldAnything = ({ spec }: Revocation): boolean => !spec.system && spec.mayHold?.length !== 0;
