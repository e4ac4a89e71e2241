import type { TeamSpec, TeamStatus } from './generated/types.ts';
import { defineKind, type ObjectOf } from './kind.ts';
import { LIMITS } from './limits.ts';
import { PATTERNS } from './names.ts';
import { quantityField } from './quantity.ts';
import { listOf, text } from './schema.ts';
import { accessStatus, READY_COLUMNS, repairStatus, statusSchema } from './status.ts';
import { subjectField } from './subject.ts';

export type Team = ObjectOf<TeamSpec, TeamStatus>;

export const TEAMS = defineKind({
  kind: 'Team',
  scope: 'Cluster',
  description: 'Who may file requests in the namespace of this name, who may be granted access, and the budget.',
  columns: [{ name: 'Budget', jsonPath: '.spec.budget', wide: true }, ...READY_COLUMNS],
  spec: {
    type: 'object',
    description: 'What the platform allows this team.',
    properties: {
      owners: listOf("Who may create, edit and delete the team's requests.", subjectField('An owner.'), LIMITS.grants),
      members: listOf(
        'Who may be granted access. Without it, nobody.',
        subjectField('A subject, in which * matches any run of characters.', {
          properties: {
            serviceAccount: {
              type: 'string',
              description: 'Service accounts: namespace/name.',
              maxLength: 317,
              pattern: '^(\\*|[-a-z0-9*]+/[-a-z0-9.*]+)$',
            },
          },
        }),
        1000,
      ),
      labels: {
        type: 'object',
        description: "Labels for each of the team's environments.",
        maxProperties: 64,
        additionalProperties: { type: 'string', maxLength: 63, pattern: PATTERNS.labelValue },
      },
      hosts: listOf(
        'The hostnames that the team may route with an Ingress or a Gateway API route. Without it, none.',
        {
          type: 'string',
          description: 'A host, or *.payments.example.com for every host below that. It belongs to one Team only.',
          maxLength: 253,
          pattern: PATTERNS.host,
        },
        200,
      ),
      budget: {
        type: 'object',
        description: "Limits on the sum of the team's namespaces, retained ones included. Only an increase is denied.",
        properties: {
          environments: { type: 'integer', minimum: 0, description: 'How many namespaces.' },
          databases: {
            type: 'integer',
            minimum: 0,
            description: 'How many Databases, and other resources outside the cluster.',
          },
          cpu: quantityField('The CPU that their quotas may request, such as "40".'),
          memory: quantityField('The memory that their quotas may request, such as 80Gi.'),
          quota: {
            type: 'object',
            description:
              'Limits on the sum of any other key of their quotas, such as services.loadbalancers, requests.nvidia.com/gpu or count/secrets.',
            maxProperties: 64,
            additionalProperties: quantityField('The most that the sizes may add up to.'),
          },
        },
      },
    },
  },
  status: statusSchema({
    namespace: text('Where the team files its requests.'),
    hosts: listOf('Those of spec.hosts that no other Team holds.', { type: 'string' }),
    access: accessStatus,
    lastRepair: repairStatus,
  }),
});
