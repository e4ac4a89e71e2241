/**
 * Why something is not Ready: a closed list. `wait` sets Reconciling, `stall` sets Stalled, and `grace` waits for a
 * minute before it stalls, since Git applies files in any order. Of several problems, the first listed is reported.
 */
export const REASONS = {
  InvalidRequest: ['stall', "The stored request does not fit the platform's current schema."],
  InvalidName: ['stall', 'The name makes no valid namespace name.'],
  NamespaceTaken: ['stall', 'The namespace belongs to someone else.'],
  NamespaceLost: ['stall', 'The namespace was deleted while its request lived. Berth makes no empty one unasked.'],
  HostnameTaken: ['stall', "A Team lists a host that overlaps another Team's. It keeps its other hosts."],
  InvalidPolicy: ['stall', "A Policy does not compile, or has the name of one of the platform's rules."],
  PolicyDenied: ['stall', 'A rule or the gate denies the request, or one of its grants.'],
  RuleFailed: ['stall', 'A rule threw or ran too long. Nothing is added and nothing is removed.'],
  Refused: ['stall', 'The composition refuses the request, and says why.'],
  CompositionFailed: ['stall', 'The composition threw, ran too long, or rendered nothing or too much.'],
  FieldConflict: ['stall', 'Another manager holds a field or an object that the request renders.'],
  ChangedOnWrite: [
    'stall',
    'An admission webhook loosens a guardrail, or changes a binding or a label, as it is written.',
  ],
  Forbidden: ['stall', "RBAC, a quota or an admission policy refuses one of Berth's calls."],
  Rejected: ['stall', 'The API server finds a rendered object invalid.'],
  ObjectFailed: ['stall', 'An object reports that it has failed.'],
  OutsideRefused: ['stall', "A system outside the cluster refuses Berth's credentials."],
  OutsideNameTaken: [
    'stall',
    'A system outside the cluster holds something of that name that Berth did not make, or that another cluster uses.',
  ],
  TeamNotFound: ['grace', "No Team is named after the request's namespace."],
  HostNotFound: ['grace', 'The team has no request of the name in spec.environment.'],
  NamespaceNotFound: ['grace', 'The namespace to adopt does not exist.'],
  KindNotInstalled: ['grace', 'The cluster does not serve a kind that the composition creates.'],
  SecretNotFound: ['grace', 'A referenced Secret or key does not exist.'],
  Retrying: ['wait', 'A call to the API server failed, and Berth is trying again.'],
  RemovingAccess: ['wait', 'A removed grant is still bound, or its Revocation is not yet written.'],
  OutsideUnavailable: ['wait', 'A system outside the cluster does not answer, or is still at work.'],
  NamespaceTerminating: ['wait', 'The namespace is being deleted.'],
  WaitingForHost: ['wait', 'The request named by spec.environment is not ready to hold this one.'],
  WaitingForRollout: ['wait', 'It was not Ready when the platform changed, and its wave has not come yet.'],
  Deleting: ['wait', 'Teardown is under way. The message says what it waits for.'],
  Progressing: ['wait', 'An object is applied and not yet ready, or is still being removed.'],
} as const satisfies Record<string, readonly ['wait' | 'grace' | 'stall', string]>;

export type Reason = keyof typeof REASONS;

export const GRACE_MS = 60_000;

/** The message names the cause and the next step, in Berth's own words. */
export interface Problem {
  readonly reason: Reason;
  readonly message: string;
  /** Set if a platform change cannot be the cause, so the problem does not halt a rollout. */
  readonly local?: true;
}
