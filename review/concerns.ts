export const SEVERITIES = ['high', 'medium', 'low'] as const;
export type Severity = (typeof SEVERITIES)[number];

interface Meaning {
  readonly severity: Severity;
  readonly title: string;
  readonly remedy: string;
}

/** What a review can draw attention to, most pressing first. `--fail-on` takes these names. */
export const CONCERNS = {
  unread: {
    severity: 'high',
    title: 'A cluster that could not be read',
    remedy: 'Check its context, and review again.',
  },
  access: {
    severity: 'high',
    title: 'Can still get in',
    remedy: 'File a Lockout, take them out of the group, or delete the binding.',
  },
  groups: {
    severity: 'high',
    title: 'Groups unknown',
    remedy: 'List their groups in the Lockout, or pass --audit-log or --group.',
  },
  lookalike: {
    severity: 'high',
    title: 'Gets in under a name that looks alike',
    remedy: 'If it is the same person, lock that name out and review it too.',
  },
  uncontained: {
    severity: 'high',
    title: 'May still hold a session, a token or a credential',
    remedy: "Follow each line, until the Lockout's condition Contained is True.",
  },
  active: {
    severity: 'high',
    title: 'Acted after being locked out',
    remedy: 'Find the way in, and read the audit log for what was done.',
  },
  lockout: {
    severity: 'high',
    title: 'Locked out, but still gets in',
    remedy: 'Take them out of the group or the binding.',
  },
  residual: {
    severity: 'high',
    title: 'Removed, but another way in remains',
    remedy: 'Take them out of the binding or its group.',
  },
  overdue: {
    severity: 'high',
    title: 'Access that should have ended',
    remedy: 'Run berth doctor to see why Berth has not removed it.',
  },
  escalation: {
    severity: 'high',
    title: "A way to others' workloads or to Berth's own rights",
    remedy: 'Delete the binding, or narrow its role.',
  },
  guard: {
    severity: 'high',
    title: 'The guard is not as installed',
    remedy: 'Delete what was changed, and apply berth manifests again.',
  },
  unfenced: {
    severity: 'high',
    title: 'A network that is open beyond its request',
    remedy: 'Delete the policy, and ask for the peer in spec.network.',
  },
  token: {
    severity: 'high',
    title: 'Tokens that never expire',
    remedy: 'Delete the Secret, and use a projected token.',
  },
  evidence: {
    severity: 'high',
    title: 'Evidence that was changed',
    remedy: "Read the API server's audit log for who changed it.",
  },
  containing: {
    severity: 'medium',
    title: 'Locked out, and not yet contained',
    remedy: 'Review the person with --user, and follow each line.',
  },
  unattested: {
    severity: 'medium',
    title: 'Evidence that Berth did not write here',
    remedy: 'Check that it came from a restore.',
  },
  foreign: {
    severity: 'medium',
    title: 'Granted outside Berth',
    remedy: 'Ask for it in the request; delete the binding.',
  },
  unchecked: {
    severity: 'medium',
    title: 'Removed by name, groups unchecked',
    remedy: 'Review them with --user and each --group.',
  },
  denied: { severity: 'medium', title: 'Denied by policy', remedy: 'Fix the request, or file a PolicyException.' },
  stalled: { severity: 'medium', title: 'Stalled requests', remedy: 'Run berth doctor on the request.' },
  workload: {
    severity: 'medium',
    title: 'Runs, but would be refused today',
    remedy: 'Change the workload, list its host in the Team, or file a PolicyException.',
  },
  everyone: {
    severity: 'low',
    title: 'Held by everyone',
    remedy: 'Check that an add-on needs it. No removal takes it away.',
  },
  'cluster-wide': {
    severity: 'low',
    title: 'People with cluster-wide access',
    remedy: 'Check that each still needs it.',
  },
  expiring: {
    severity: 'low',
    title: 'Exceptions about to lapse',
    remedy: 'Extend them, or let the access that they allow end.',
  },
  warning: { severity: 'low', title: 'Policy warnings', remedy: 'Fix the request.' },
  repaired: { severity: 'low', title: 'Changes taken back', remedy: 'Find out who made them, and why.' },
  retained: {
    severity: 'low',
    title: 'Retained namespaces',
    remedy: 'Delete the namespace once its data is no longer needed.',
  },
} as const satisfies Record<string, Meaning>;

export type Concern = keyof typeof CONCERNS;

export const CONCERN_NAMES = Object.keys(CONCERNS) as Concern[];

/** The parts of a report that are tables. */
export const SECTIONS = [
  'attention',
  'changes',
  'containment',
  'access',
  'activity',
  'secrets',
  'revocations',
  'findings',
  'workloads',
  'exceptions',
  'lockouts',
  'retained',
  'network',
  'fields',
] as const;
export type Section = (typeof SECTIONS)[number];
