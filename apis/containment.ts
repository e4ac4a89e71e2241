import { ANNOTATIONS, jsonAnnotation, RBAC_PREFIX } from './marks.ts';
import { isRecord, type KubeObject } from './object.ts';

/** The ClusterRole that the controller binds to itself in one namespace, for as long as it contains that. */
export const CONTAINMENT_ROLE = `${RBAC_PREFIX}containment`;
/** With a second colon, so that it cannot be taken for the binding of a role. */
export const CONTAINMENT_BINDING = `${CONTAINMENT_ROLE}:controller`;

/** Something that a locked-out subject may still hold. */
export interface Left {
  /** As `Kind/name`. */
  readonly object: string;
  readonly why: string;
  readonly who: 'Berth' | 'the team' | 'the platform team' | 'security';
}

/** How far a namespace is contained. It is kept on the namespace, as JSON in an annotation. */
export interface Containment {
  /** Every removal that was verified before this time is contained. */
  readonly upTo?: string;
  /** The same for a subject that could enter pods, and for one that could ask for tokens. Those need more done. */
  readonly podsUpTo?: string;
  readonly accountsUpTo?: string;
  readonly round?: Round;
}

/** A containment that is under way. It covers the removals that were verified before `since`. */
export interface Round {
  readonly since: string;
  readonly force: boolean;
  /** Whether it replaces every pod, and whether it waits for the service accounts to be replaced. */
  readonly pods: boolean;
  readonly accounts: boolean;
  /** A generated credential that is not newer than this is replaced. */
  readonly rotateAfter: string;
  /** An old pod or token could read the new credentials, so they are replaced once more when those are gone. */
  readonly rotateAgain?: boolean;
  /** Of `secrets`, those whose new values an old pod or token could read. Only a change after that counts. */
  readonly exposed?: readonly string[];
  /** Since when no old pod or token is left. Missing while one is. */
  readonly endedAt?: string;
  /** By name, a fingerprint of each Secret that only its owner can change. Past a limit, `*` stands for the rest. */
  readonly secrets: Readonly<Record<string, string>>;
  /** The first of what is left. */
  readonly left: readonly Left[];
  readonly leftCount: number;
}

export function readContainment(namespace: KubeObject | undefined): Containment {
  const stored = namespace && jsonAnnotation(namespace, ANNOTATIONS.containment);
  return isRecord(stored) ? stored : {};
}
