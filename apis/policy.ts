import type { PolicySpec, PolicyStatus } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { LIMITS } from './limits.ts';
import { listOf, type Schema } from './schema.ts';
import { READY_COLUMNS, statusSchema } from './status.ts';
import { timeField } from './time.ts';

export type Policy = ObjectOf<PolicySpec, PolicyStatus>;

const expression = (description: string): Schema => ({
  type: 'string',
  description,
  minLength: 1,
  maxLength: LIMITS.expressionLength,
});
const sentence = (description: string): Schema => ({ type: 'string', description, minLength: 1, maxLength: 300 });
const requests = (what: string): Schema => ({ type: 'integer', description: `How many requests it ${what}.` });

export const POLICIES = defineKind({
  kind: 'Policy',
  scope: 'Cluster',
  description: "A rule in CEL, which applies beside the platform's own. It needs no release of the platform.",
  columns: [
    { name: 'Judges', jsonPath: '.spec.judges' },
    { name: 'Mode', jsonPath: '.spec.mode' },
    { name: 'Denied', jsonPath: '.status.denied', type: 'integer' },
    { name: 'Warned', jsonPath: '.status.warned', type: 'integer' },
    ...READY_COLUMNS,
  ],
  spec: {
    type: 'object',
    description: 'What must hold, and what to say where it does not.',
    required: ['judges', 'require', 'message'],
    properties: {
      judges: {
        type: 'string',
        description:
          'What it is asked about: each grant, the request as a whole, or each object that the request renders.',
        enum: ['Grant', 'Request', 'Object'],
      },
      kinds: {
        ...listOf(
          'The kinds of request that it judges, such as Environment. Without it, all.',
          { type: 'string', maxLength: 63 },
          50,
        ),
        minItems: 1,
      },
      when: expression('CEL that says whether it applies. Without it, always.'),
      require: expression('CEL that must be true.'),
      mode: { type: 'string', description: 'With Warn, it only reports.', enum: ['Deny', 'Warn'], default: 'Deny' },
      warnUntil: timeField('It warns until this time, and denies from then on.'),
      message: sentence("What is wrong, for the request's author."),
      remedy: sentence('What the author can do about it.'),
    },
  },
  status: statusSchema({
    compiled: { type: 'boolean', description: "Whether its expressions fit the platform's schemas." },
    denied: requests('denies, in whole or in a grant'),
    warned: requests('warns'),
    failed: requests('fails on as it runs. Those get nothing new'),
  }),
});
