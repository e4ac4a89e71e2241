import type { Reason } from '../apis/reasons.ts';
import type { Withholding } from '../apis/revocation.ts';
import type { Subject } from '../apis/subject.ts';
import type { NetworkChange } from '../engine/network/paths.ts';
import type { OfCluster } from '../kube/listing.ts';

/** Whose change it is, as `Environment payments/checkout`, and in which namespace. */
export interface Whose {
  /** Set where several clusters are planned. */
  readonly cluster?: string;
  readonly owner: string;
  readonly namespace: string;
}

export interface AccessChange extends Partial<Withholding> {
  /** `extends` and `shortens`: the subject keeps the role, and its `until` changes. */
  readonly change: 'gains' | 'loses' | 'extends' | 'shortens';
  readonly subject: Subject;
  readonly role: string;
  readonly until?: string;
  /** The `until` that it had. */
  readonly was?: string;
}

export interface Deletion {
  /** The namespace's kind is `Namespace`. A resource outside the cluster has the kind `outside`, and its system's name.
   * A value that a new schema drops from a request has the kind `field`, and its path. */
  readonly kind: string;
  readonly name: string;
  readonly elsewhere?: string;
}

/** A value that is missing is not set, unless the field is `hidden`. */
export interface FieldChange {
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
  readonly hidden?: true;
}

export interface ObjectChange {
  readonly change: 'create' | 'update' | 'replace';
  readonly kind: string;
  readonly name: string;
  /** For an object outside the request's namespace: its own namespace, or `the cluster`. */
  readonly elsewhere?: string;
  readonly fields: readonly FieldChange[];
}

/** A denial is anything that would keep a request from being Ready until someone acts. */
export interface Verdict {
  readonly severity: 'denial' | 'warning';
  readonly reason: Reason | 'PolicyWarning' | 'Retained' | 'Unforeseen';
  readonly message: string;
}

/** One step of a Lockout's containment. `contain` names the namespace, even if what is in it cannot be listed. */
export interface ContainmentStep {
  readonly change: 'contain' | 'restart' | 'evict' | 'delete' | 'rotate' | 'leave';
  /** As `Kind/name`. */
  readonly object: string;
  readonly why?: string;
}

/** What would happen to one request or Team. */
export interface Changes {
  readonly access: AccessChange[];
  readonly network: NetworkChange[];
  readonly deletions: Deletion[];
  readonly objects: ObjectChange[];
  readonly verdicts: Verdict[];
}

export type Plan = { readonly [Section in keyof Changes]: (Whose & Changes[Section][number])[] } & {
  readonly containment: readonly (Whose & ContainmentStep)[];
  /** How many requests were considered. */
  readonly considered: number;
  /** How many requests and Teams are stalled now, and would stay stalled for the same reason. They are not among the verdicts. */
  readonly alreadyStalled: number;
  /** The types that could not be read, and so were not compared. */
  readonly unread: readonly string[];
  /** The kinds that hold namespaces in scope, and that this platform lacks. */
  readonly unknownKinds: readonly string[];
  /** Of several clusters, those that could not be read. */
  readonly unreadClusters?: readonly { readonly cluster: string; readonly error: string }[];
  /** How many errors the files have. The objects that they concern are planned as they are in the cluster. */
  readonly invalid?: number;
};

export const SECTIONS = ['access', 'network', 'deletions', 'objects', 'verdicts'] as const;

export function noChanges(): Changes {
  return { access: [], network: [], deletions: [], objects: [], verdicts: [] };
}

/** One plan for all the clusters, with its cluster on each change. */
export function combined(outcomes: readonly OfCluster<Plan>[]): Plan {
  const [first] = outcomes;
  if (first?.value && first.cluster === undefined) return first.value;
  const plans = outcomes.flatMap(({ value }) => value ?? []);
  const rows = <Row>(pick: (plan: Plan) => readonly Row[]) =>
    outcomes.flatMap(({ cluster, value }) => (value ? pick(value).map((row) => ({ cluster, ...row })) : []));
  const sum = (figure: 'considered' | 'alreadyStalled'): number =>
    plans.reduce((total, plan) => total + plan[figure], 0);
  return {
    access: rows((plan) => plan.access),
    containment: rows((plan) => plan.containment),
    network: rows((plan) => plan.network),
    deletions: rows((plan) => plan.deletions),
    objects: rows((plan) => plan.objects),
    verdicts: rows((plan) => plan.verdicts),
    considered: sum('considered'),
    alreadyStalled: sum('alreadyStalled'),
    unread: [...new Set(plans.flatMap(({ unread }) => unread))],
    unknownKinds: [...new Set(plans.flatMap(({ unknownKinds }) => unknownKinds))],
    unreadClusters: outcomes.flatMap((outcome) =>
      outcome.error === undefined ? [] : { cluster: outcome.cluster, error: outcome.error },
    ),
  };
}

export const FAILURES = {
  'access-loss': ({ access }: Plan): boolean => access.some(({ change }) => change === 'loses'),
  deletion: ({ deletions }: Plan): boolean => deletions.length > 0,
  denial: ({ verdicts }: Plan): boolean => verdicts.some(({ severity }) => severity === 'denial'),
} as const;

export type Failure = keyof typeof FAILURES;
