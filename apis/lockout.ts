import type { LockoutSpec, LockoutStatus } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { listOf, text } from './schema.ts';
import { READY_COLUMNS, statusSchema } from './status.ts';
import { subjectField } from './subject.ts';

export type Lockout = ObjectOf<LockoutSpec, LockoutStatus>;

export const LOCKOUTS = defineKind({
  kind: 'Lockout',
  scope: 'Cluster',
  description: "Takes one subject out of every binding that Berth owns, a team's owners included, whatever Git says.",
  columns: [
    { name: 'Subject', jsonPath: '.spec.subject.*' },
    { name: 'Removed', jsonPath: '.status.removedCount', type: 'integer' },
    { name: 'Remaining', jsonPath: '.status.remainingCount', type: 'integer' },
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
        { type: 'string', minLength: 1, maxLength: 317 },
        200,
      ),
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
      },
    }),
  }),
});
