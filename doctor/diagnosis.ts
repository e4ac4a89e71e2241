import type { KubeObject } from '../apis/object.ts';
import type { Platform } from '../engine/platform.ts';
import type { Session } from '../kube/listing.ts';

export type Code =
  | 'ClusterUnread'
  | 'CrdMissing'
  | 'CrdDiffers'
  | 'CrdUnknown'
  | 'RightMissing'
  | 'GuardAbsent'
  | 'NoLeader'
  | 'StaleLeader'
  | 'GenerationUnobserved'
  | 'ForeignFinalizer'
  | 'FieldConflict'
  | 'RolloutHalted'
  | 'RolloutWaiting'
  | 'NotReady';

export interface Diagnosis {
  readonly code: Code;
  /** What is stuck, as `Kind name` or `Kind team/name`. */
  readonly subject: string;
  readonly problem: string;
  readonly fix: string;
}

/** The inputs of a check. Checks never change the cluster. */
export interface Examination extends Session {
  readonly platform: Platform;
  /** The install as `berth manifests` would print it. */
  readonly expected: readonly KubeObject[];
  readonly oneOfSeveral?: boolean;
}

/** How long a check waits before it looks again at something that may only be late. */
export const SECOND_LOOK_MS = 3000;

export const REINSTALL =
  'Apply the install again: berth manifests --image IMAGE | kubectl apply --server-side --force-conflicts -f -';
export const SEE_CONTROLLER =
  'See why the controller is not working: kubectl -n berth-system describe pods, then its logs.';

export interface CheckResult {
  /** Set where several clusters are examined. */
  readonly cluster?: string;
  readonly check: string;
  readonly diagnoses: readonly Diagnosis[];
  /** Why the check could not be made. */
  readonly skipped?: string;
}
