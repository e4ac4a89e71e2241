import type { LockoutSpec, LockoutStatus } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { listOf, text } from './schema.ts';
import { READY_COLUMNS, statusSchema } from './status.ts';
import { subjectField } from './subject.ts';

export type Lockout = ObjectOf<LockoutSpec, LockoutStatus>;

const groupName = { type: 'string', minLength: 1, maxLength: 317 } as const;

export const LOCKOUTS = defineKind({
  kind: 'Lockout',
  scope: 'Cluster',
  description:
    'Takes one subject out of every binding that Berth owns, whatever Git says, and ends the sessions, tokens and credentials that it may hold.',
  columns: [
    { name: 'Subject', jsonPath: '.spec.subject.*' },
    { name: 'Removed', jsonPath: '.status.removedCount', type: 'integer' },
    { name: 'Remaining', jsonPath: '.status.remainingCount', type: 'integer' },
    { name: 'Contained', jsonPath: '.status.conditions[?(@.type=="Contained")].status' },
    ...READY_COLUMNS,
  ],
  spec: {
    type: 'object',
    description: 'Who is locked out, and why.',
    required: ['subject'],
    properties: {
      subject: subjectField('Who is locked out.'),
      groups: listOf(
        "The user's groups, so that access through them is found and reported. The groups keep their access.",
        groupName,
        200,
      ),
      formerGroups: listOf(
        'The groups that the user has been taken out of. What those gave gets a Revocation, and is contained.',
        groupName,
        200,
      ),
      // It has no default in the schema, since the API server would fill that in on Lockouts that are older than the field.
      contain: {
        type: 'string',
        description:
          'Safe, which is the default, replaces pods without taking a workload down, deletes token Secrets and replaces generated credentials. Force also deletes the pods that cannot be replaced safely. None removes the bindings only.',
        enum: ['Safe', 'Force', 'None'],
      },
      reason: { type: 'string', description: 'Why, for the audit trail.', maxLength: 1024 },
    },
  },
  status: statusSchema({
    removedCount: { type: 'integer', description: 'How many grants it has removed.' },
    removed: listOf('The first 100 of them.', {
      type: 'object',
      required: ['namespace', 'role', 'outcome', 'revocation'],
      properties: {
        namespace: text('Where.'),
        role: text('The role that was lost.'),
        outcome: text("The Revocation's outcome."),
        revocation: text("The Revocation's name."),
      },
    }),
    remainingCount: { type: 'integer', description: 'How many bindings still let the subject in.' },
    remaining: listOf('The first 100 of them.', {
      type: 'object',
      required: ['binding', 'through'],
      properties: {
        namespace: text('Where. Without it, cluster-wide.'),
        binding: text('The binding, as Kind/name.'),
        through: text('The subject or the group that the binding names.'),
        role: text('The role that it binds, as Kind/name. Missing while Berth itself is removing the subject.'),
        since: text('When Berth first found it.'),
      },
    }),
    groups: listOf('spec.groups as Berth last saw it.', { type: 'string' }),
    formerGroups: listOf(
      'The groups whose access is on record as lost: those in spec.formerGroups, and those that left spec.groups.',
      {
        type: 'string',
      },
    ),
    formerClusterWide: listOf(
      'The bindings, cluster-wide or in a system namespace, that once let the subject take something along. Berth does not contain those.',
      {
        type: 'string',
      },
    ),
    predatesContainment: {
      type: 'boolean',
      description:
        'It was filed under a release that contained nothing, so it contains nothing until spec.contain is set.',
    },
    leftCount: { type: 'integer', description: 'How many things keep it from being Contained.' },
    left: listOf('The first 100 of them.', {
      type: 'object',
      required: ['object', 'why', 'who'],
      properties: {
        namespace: text('Where. Without it, cluster-wide.'),
        object: text('What, as Kind/name.'),
        why: text('Why it is left, and what to do.'),
        who: text('Who can act.'),
      },
    }),
  }),
});
