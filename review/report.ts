import type { Left } from '../apis/containment.ts';
import type { RevocationSpec } from '../apis/generated/types.ts';
import type { Owner } from '../apis/marks.ts';
import type { Holding } from '../apis/revocation.ts';
import type { Subject } from '../apis/subject.ts';
import type { Concern, Severity } from './concerns.ts';

/** What `berth review` found. Every format is made from this alone, and `-o json` prints it. */
export interface Report {
  /** The API server's address or, in a report of several clusters, their names. */
  readonly cluster: string;
  /** Only in a report of several. Each line then has its `cluster`. */
  readonly clusters?: readonly { readonly name: string; readonly server?: string; readonly error?: string }[];
  readonly generatedAt: string;
  readonly scope: Scope;
  /** The apiVersion of each kind of request. */
  readonly kinds: Readonly<Record<string, string>>;
  /** What the review could not see, or assumed. */
  readonly notes: readonly string[];
  readonly attention: readonly Attention[];
  /** Only with `--against`. */
  readonly changes: readonly ChangeLine[];
  readonly containment: readonly ContainmentLine[];
  /** Only with `--audit-log`. */
  readonly activity: readonly ActivityLine[];
  readonly namespaces: readonly Place[];
  readonly access: readonly AccessLine[];
  /** Only in a review of one person. */
  readonly secrets: readonly Exposure[];
  readonly secretNamesFrom?: 'list' | 'references';
  readonly revocations: readonly RevocationLine[];
  readonly findings: readonly FindingLine[];
  readonly workloads: readonly WorkloadLine[];
  readonly exceptions: readonly ExceptionLine[];
  readonly lockouts: readonly LockoutLine[];
  readonly retained: readonly RetainedLine[];
  readonly network: readonly NetworkPath[];
  readonly fields: readonly ManagedObject[];
}

export interface Scope {
  readonly team?: string;
  readonly request?: string;
  /** The period applies only to revocations and repairs. Everything else shows the present state. */
  readonly since?: string;
  readonly until?: string;
  readonly user?: string;
  readonly groups?: readonly string[];
  /** The report shows only access, as it stood at this time. */
  readonly at?: string;
  /** When the report that `changes` compares with was made. */
  readonly against?: string;
  /** Whether an audit log was read. */
  readonly audited?: boolean;
}

/** Something that the earlier report did not have, or that this one no longer has. */
export interface ChangeLine {
  readonly change: 'added' | 'removed';
  readonly section: 'access' | 'network' | 'exceptions' | 'lockouts' | 'revocations' | 'retained';
  readonly what: string;
  readonly namespace?: string;
}

/** What one subject may have taken along from one namespace, and how far that has been ended. */
export interface ContainmentLine {
  readonly subject: Subject;
  readonly namespace: string;
  readonly team?: string;
  readonly mayHold: readonly Holding[];
  /** `open`: it waits for a person, or nobody has asked for it. */
  readonly state: 'contained' | 'containing' | 'open';
  readonly left: readonly Left[];
  /** Also counts what `left` does not list. */
  readonly leftCount: number;
}

/** The calls of one kind that the audit log shows a person making. */
export interface ActivityLine {
  /** Without it, cluster-wide. */
  readonly namespace?: string;
  readonly verb: string;
  readonly resource: string;
  readonly allowed: number;
  readonly refused: number;
  readonly first: string;
  readonly last: string;
  readonly lastAllowed?: string;
  /** The first of the objects that the calls named. */
  readonly names: readonly string[];
}

export interface Attention {
  readonly concern: Concern;
  readonly severity: Severity;
  /** Who or what it is about. */
  readonly about: string;
  readonly message: string;
  readonly namespace?: string;
  readonly request?: Owner;
  readonly rule?: string;
}

/** One line of a concern. */
export type AttentionItem = Omit<Attention, 'concern' | 'severity'>;

/** One of Berth's namespaces: a team's, or a request's. */
export interface Place {
  readonly name: string;
  readonly request: Owner;
  readonly state: 'active' | 'retained';
  readonly tier?: string;
}

export type Ability = 'view' | 'deploy' | 'exec' | 'secrets' | 'bind' | 'file';

/**
 * Where a binding's subject comes from. The first five are Berth's: a request's `access`, the platform's standing
 * access, a Team's owners, a service account that a composition binds, and a login to an outside system.
 */
export type Origin =
  'request' | 'standing' | 'owner' | 'composition' | 'login' | 'foreign' | 'controller' | 'kubernetes';

/** One subject of one binding. */
export interface AccessLine {
  readonly subject: Subject;
  /** Without it, cluster-wide. */
  readonly namespace?: string;
  /** The team whose namespace it is. */
  readonly team?: string;
  readonly role: string;
  readonly level: 'none' | 'read' | 'write' | 'admin';
  readonly can: readonly Ability[];
  readonly origin: Origin;
  readonly binding: string;
  readonly request?: Owner;
  readonly exception?: string;
  /** For a binding that is not Berth's, when the binding was made: the subject may have been added later. */
  readonly since?: string;
  readonly until?: string;
  /** If this access should already have been removed, why. */
  readonly overdue?: string;
}

/** The Secrets of one namespace that a person can read, or once could. */
export interface Exposure {
  readonly namespace: string;
  readonly team?: string;
  /** When the last access to them was removed. Unset if they can still be read. */
  readonly endedAt?: string;
  readonly through: readonly string[];
  readonly names: readonly string[];
}

export interface RevocationLine extends RevocationSpec {
  readonly name: string;
  /** The bindings of `residual` that still let the subject in. */
  readonly stillOpen: readonly string[];
}

export interface FindingLine {
  readonly request: Owner;
  readonly namespace?: string;
  readonly severity: 'deny' | 'warn' | 'stalled';
  /** The rule, or the reason for a stall. */
  readonly rule: string;
  readonly path?: string;
  readonly message: string;
  readonly remedy?: string;
}

/** Something that runs, and that a workload rule or the quota would refuse if it were new. */
export interface Refusal {
  readonly namespace: string;
  /** As `Kind/name`. */
  readonly object: string;
  readonly rule: string;
  readonly message: string;
}

export interface WorkloadLine extends Refusal {
  readonly request: Owner;
}

export interface ExceptionLine {
  readonly name: string;
  readonly rule: string;
  readonly team: string;
  readonly request?: string;
  readonly subject?: Subject;
  readonly reason: string;
  readonly until: string;
  readonly state: 'active' | 'expiring' | 'lapsed';
  /** How many live grants depend on it. */
  readonly grants: number;
}

export interface LockoutLine {
  readonly name: string;
  readonly subject: Subject;
  readonly groups?: readonly string[];
  readonly formerGroups?: readonly string[];
  readonly contain: 'Safe' | 'Force' | 'None';
  /** Its condition Contained, and what that says. */
  readonly contained: boolean;
  readonly message?: string;
  readonly reason?: string;
  readonly since?: string;
  readonly removed: number;
  /** How many bindings still let the subject in, and each of them. */
  readonly remaining: number;
  readonly through: readonly string[];
}

export interface RetainedLine {
  readonly namespace: string;
  readonly request: Owner;
  readonly reserved?: { readonly cpu: string; readonly memory: string };
  /** Names, by kind. */
  readonly holds: Readonly<Record<string, readonly string[]>>;
}

export interface NetworkEnd {
  /** A namespace, a block of addresses, or a description such as `internet`. */
  readonly name: string;
  /** Set for one of Berth's namespaces. */
  readonly team?: string;
}

export interface NetworkPath {
  readonly from: NetworkEnd;
  readonly to: NetworkEnd;
  readonly ports: readonly string[];
  /** False where one end allows it and the other does not. */
  readonly open: boolean;
  /** For a path that is not open: the end that keeps it closed. */
  readonly closedAt?: string;
}

/** `yielded`: Berth sets it until another manager does. `taken`: another manager has. `other`: never Berth's. */
export type Hold = 'sealed' | 'applied' | 'yielded' | 'taken' | 'other';

export interface FieldSet {
  readonly manager: string;
  readonly hold: Hold;
  readonly paths: readonly string[];
}

export interface ManagedObject {
  readonly namespace: string;
  /** As `Kind/name`. */
  readonly object: string;
  readonly request: Owner;
  readonly managers: readonly FieldSet[];
  readonly takenBack?: { readonly field?: string; readonly manager?: string; readonly at: string };
}

/** A report as the page gets it. Most objects' fields are owned alike, so each pattern is sent once. */
export interface PageData extends Omit<Report, 'fields'> {
  readonly fields: readonly (Omit<ManagedObject, 'managers'> & { readonly pattern: number })[];
  readonly patterns: readonly ManagedObject['managers'][];
}
