import type { PolicyExceptionSpec, PolicyExceptionStatus } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import type { Owner } from './marks.ts';
import { PATTERNS } from './names.ts';
import { listOf, type Schema } from './schema.ts';
import { statusSchema } from './status.ts';
import { subjectField } from './subject.ts';
import { timeField } from './time.ts';

export type PolicyException = ObjectOf<PolicyExceptionSpec, PolicyExceptionStatus>;

const name = (description: string): Schema => ({
  type: 'string',
  description,
  maxLength: 63,
  pattern: PATTERNS.dnsLabel,
});

export const POLICY_EXCEPTIONS = defineKind({
  kind: 'PolicyException',
  scope: 'Cluster',
  description: 'Waives one rule for one team until a date. The gate cannot be waived.',
  columns: [
    { name: 'Rule', jsonPath: '.spec.rule' },
    { name: 'Team', jsonPath: '.spec.team' },
    { name: 'Request', jsonPath: '.spec.request' },
    { name: 'Until', jsonPath: '.spec.until' },
    { name: 'Waives', jsonPath: '.status.waivesCount', type: 'integer' },
    { name: 'Reason', jsonPath: '.spec.reason' },
    { name: 'Warning', jsonPath: '.status.warnings[0]' },
  ],
  spec: {
    type: 'object',
    description: 'What is waived, for whom, why, and until when.',
    required: ['rule', 'team', 'reason', 'until'],
    properties: {
      rule: name('The rule or the Policy to waive.'),
      team: name('The team whose requests it covers.'),
      request: name("The request that it covers. Without it, all of the team's requests."),
      kind: {
        type: 'string',
        description: 'The kind of request that it covers, such as Environment. Without it, every kind.',
        maxLength: 63,
      },
      subject: subjectField(
        "The subject whose grants it covers. Without it, any subject and the request's own findings.",
      ),
      reason: { type: 'string', description: 'Why, for the audit trail.', minLength: 1, maxLength: 1024 },
      until: timeField('When it lapses. Access that depends on it is removed then.'),
    },
  },
  status: statusSchema({
    waivesCount: { type: 'integer', description: 'How many requests and retained namespaces depend on it.' },
    waives: listOf('The first 100 of them, as Kind team/name.', { type: 'string' }),
    warnings: listOf('Why it may not do what was meant, such as a rule, team or request that does not exist.', {
      type: 'string',
    }),
  }),
});

export function covers({ team, kind, request }: PolicyException['spec'], owner: Owner): boolean {
  return team === owner.team && (kind ?? owner.kind) === owner.kind && (request ?? owner.name) === owner.name;
}
