import type { RequestStatus as GeneratedStatus } from './generated/types.ts';
import type { Column } from './kind.ts';
import { listOf, type Schema, text } from './schema.ts';
import { REPORTED_SUBJECT } from './subject.ts';

export type RequestStatus = GeneratedStatus;
export type Condition = NonNullable<RequestStatus['conditions']>[number];
export type AccessStatus = NonNullable<RequestStatus['access']>[number];

/** A status lists no more findings than this, and no more objects that are not ready. */
export const LISTED_IN_STATUS = 10;

export const timestamp = (description: string): Schema => ({ type: 'string', format: 'date-time', description });

const conditions: Schema = {
  ...listOf('Ready, with Reconciling (wait) or Stalled (act) while it is False; or Expired.', {
    type: 'object',
    required: ['type', 'status'],
    properties: {
      type: text('Ready, Reconciling, Stalled or Expired. Other controllers may add their own.'),
      status: { type: 'string', enum: ['True', 'False', 'Unknown'], description: 'Whether the condition holds.' },
      reason: text('Why, as one word from a closed list.'),
      message: text('The cause and the next step.'),
      observedGeneration: { type: 'integer', description: 'The generation that this condition describes.' },
      lastTransitionTime: timestamp('Since when it has held.'),
    },
  }),
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
};

/** A status that kstatus reads as "in progress" from the moment the object is created. */
export function statusSchema(properties: Record<string, Schema>): Schema {
  const observedGeneration: Schema = { type: 'integer', default: -1, description: 'The generation last acted on.' };
  return {
    type: 'object',
    description: 'What Berth last observed.',
    default: {},
    properties: { observedGeneration, conditions, ...properties },
  };
}

export const accessStatus: Schema = listOf("Each grant's state.", {
  type: 'object',
  required: ['role', 'state', 'since'],
  properties: {
    ...REPORTED_SUBJECT,
    role: text('The role.'),
    state: {
      type: 'string',
      description: 'Granted: bound. Pending: not bound yet. Removing: no longer wanted, but still bound.',
      enum: ['Granted', 'Pending', 'Removing', 'Expired', 'LockedOut', 'Denied'],
    },
    since: timestamp('Since when it has been in this state.'),
    until: text('When it ends, by its own until or that of the exception that allows it.'),
    standing: { type: 'boolean', description: 'True when the platform grants it, rather than the request.' },
    by: text('The rule or the Lockout that withholds it.'),
  },
});

export const repairStatus: Schema = {
  type: 'object',
  description: 'The last foreign change that Berth took back.',
  required: ['object', 'at'],
  properties: {
    object: text('The object, as Kind/name.'),
    field: text('The field. Without it, the whole object had been deleted.'),
    manager: text('The field manager that made the change, where the API server recorded one.'),
    at: timestamp('When it was taken back.'),
  },
};

export const requestStatus: Schema = statusSchema({
  namespace: text('The namespace that the request owns or lives in.'),
  namespaceUid: text('Its UID, by which Berth knows it even if its record is removed.'),
  expiresAt: timestamp('The accepted expiry.'),
  access: accessStatus,
  outputs: { type: 'object', description: 'What the composition reports.', additionalProperties: { type: 'string' } },
  findings: listOf('The first denials and warnings. berth check lists them all.', {
    type: 'object',
    required: ['rule', 'severity', 'path', 'message', 'remedy'],
    properties: {
      rule: text('The rule.'),
      severity: { type: 'string', enum: ['deny', 'warn'], description: 'Whether it blocks.' },
      path: text('The field of the request.'),
      message: text('What is wrong.'),
      remedy: text('What to do.'),
    },
  }),
  exceptions: listOf('The PolicyExceptions that waive a finding about it.', {
    type: 'object',
    required: ['name', 'rule'],
    properties: { name: text('The exception.'), rule: text('The rule that it waives.') },
  }),
  notReady: listOf('Objects that are not ready and do not block the request.', { type: 'string' }),
  lastRepair: repairStatus,
  revision: text('A revision of the platform that accepted the request. One that changes nothing is not noted.'),
  rollout: {
    type: 'object',
    description: 'Set while a platform change is on its way to this request.',
    required: ['state', 'tier', 'wasReady'],
    properties: {
      state: {
        type: 'string',
        description: 'Waiting for its wave, Moving, or Broken by the change, which halts the later waves.',
        enum: ['Waiting', 'Moving', 'Broken'],
      },
      tier: text('The wave that it belongs to.'),
      wasReady: { type: 'boolean', description: 'Whether it was Ready before the change.' },
      from: text('A revision under which it was Ready. Going back to that one takes it out of the rollout.'),
      shrinks: { type: 'boolean', description: "Whether moving frees some of its team's budget." },
      acceptedBy: text(
        'The new revision, once that has accepted it. A later refusal is then not held against the platform.',
      ),
    },
  },
});

const ready = '.status.conditions[?(@.type=="Ready")]';

const AGE_COLUMN: Column = { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' };

export const READY_COLUMNS: readonly Column[] = [
  { name: 'Ready', jsonPath: `${ready}.status` },
  // Berth's own condition comes first, and is Expired where there is no Ready.
  { name: 'Reason', jsonPath: '.status.conditions[0].reason' },
  { name: 'Message', jsonPath: '.status.conditions[0].message', wide: true },
  AGE_COLUMN,
];

export function findCondition(status: { conditions?: Condition[] } | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}
