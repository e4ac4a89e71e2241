import type { PolicyExceptionSpec } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { PATTERNS } from './names.ts';
import type { Schema } from './schema.ts';
import { subjectField } from './subject.ts';
import { timeField } from './time.ts';

export type PolicyException = ObjectOf<PolicyExceptionSpec>;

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
    { name: 'Reason', jsonPath: '.spec.reason' },
  ],
  spec: {
    type: 'object',
    description: 'What is waived, for whom, why, and until when.',
    required: ['rule', 'team', 'reason', 'until'],
    properties: {
      rule: name('The rule to waive.'),
      team: name('The team whose requests it covers.'),
      request: name("The request that it covers. Without it, all of the team's requests."),
      subject: subjectField(
        "The subject whose grants it covers. Without it, any subject and the request's own findings.",
      ),
      reason: { type: 'string', description: 'Why, for the audit trail.', minLength: 1, maxLength: 1024 },
      until: timeField('When it lapses. Access that depends on it is removed then.'),
    },
  },
});
