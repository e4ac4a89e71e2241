import { isDnsLabel, isDnsSubdomain } from '../apis/names.ts';
import { PlatformError, refuseUnknownOptions } from '../apis/platform-error.ts';

/** The arguments of every call to an outside system. */
export interface OutsideCall {
  /**
   * The resource's name: at most 53 lower-case letters, digits and underscores. It comes from the request's team, kind,
   * name and target namespace, and from no UID, so it survives a restore.
   */
  readonly id: string;
  /** The keys of the system's Secret in `berth-system`. */
  readonly credentials: Readonly<Record<string, string>>;
  /** Aborts at the system's deadline. */
  readonly signal: AbortSignal;
}

export interface OutsideAccess {
  readonly password: string;
  /** True if existing connections used an older password, and so must be ended. */
  readonly replacesPassword: boolean;
  /** True if a locked-out subject knew the older password. Take back whatever that login gave to others, too. */
  readonly compromised: boolean;
  /** Store this last, keep it through `revoke`, and report it from `find`. It is not secret. */
  readonly version: string;
  readonly settings: Readonly<Record<string, unknown>>;
}

export type Found =
  | { readonly state: 'absent' }
  /** Something has the name, and does not carry the mark that `create` leaves. Berth never touches it. */
  | { readonly state: 'foreign' }
  /** An earlier operation is still running. Berth waits for it. */
  | { readonly state: 'busy' }
  /** The resource carries Berth's mark. It may still be incomplete. */
  | {
      readonly state: 'ours';
      /** Someone can log in, or is still connected. */
      readonly open: boolean;
      /** The version that the last completed `create` stored. */
      readonly version?: string;
      /** `incomplete`: `create` must run again. `foreign`: a part is someone else's, so it must not. */
      readonly flaw?: 'incomplete' | 'foreign';
    };

/** Resources that Kubernetes does not hold. Any call may be cut off or repeated, so each must be safe to repeat. */
export interface OutsideSystem {
  readonly name: string;
  /** The Secret in `berth-system` that holds Berth's own credentials for the system. */
  readonly credentialsSecret: string;
  /** For one attempt: a `find`, and the calls that follow from it. @default 15 000 */
  readonly deadlineMs: number;
  /** How many attempts may run at once. @default 4 */
  readonly concurrency: number;
  /** The keys of the request's Secret, beside `password`. Pure. */
  connection(call: Omit<OutsideCall, 'signal'>, password: string): Record<string, string>;
  find(call: OutsideCall): Promise<Found>;
  /** Makes the resource or finishes it, marked as Berth's, and opens it with the password. */
  create(call: OutsideCall, access: OutsideAccess): Promise<void>;
  /** Ends the login and its open connections. The data stays. */
  revoke(call: OutsideCall): Promise<void>;
  /** Destroys the data. It is only ever called after `revoke` has been seen to work. */
  delete(call: OutsideCall): Promise<void>;
}

export interface ProvisionProps {
  /** The Secret that gets the credentials. */
  readonly secretName: string;
  /** The password is made again whenever this changes. */
  readonly rotation?: string | number;
  /** Passed on to `create`. */
  readonly settings?: Readonly<Record<string, unknown>>;
}

const METHODS = ['connection', 'find', 'create', 'revoke', 'delete'] as const;

type Defaulted = 'deadlineMs' | 'concurrency';

export function defineOutsideSystem(
  props: Omit<OutsideSystem, Defaulted> & Partial<Pick<OutsideSystem, Defaulted>>,
): OutsideSystem {
  const subject = `Outside system ${props.name}`;
  if (!isDnsLabel(props.name)) throw new PlatformError(subject, 'this is no valid name', 'Use one such as postgres');
  refuseUnknownOptions(subject, props, ['name', 'credentialsSecret', 'deadlineMs', 'concurrency', ...METHODS]);
  for (const method of METHODS) {
    if (typeof props[method] !== 'function') throw new PlatformError(subject, `it has no ${method}`, 'Add it');
  }
  if (!isDnsSubdomain(props.credentialsSecret ?? '')) {
    throw new PlatformError(subject, 'credentialsSecret is no valid name', 'Name a Secret in berth-system');
  }
  const { deadlineMs = 15_000, concurrency = 4 } = props;
  for (const [limit, value] of Object.entries({ deadlineMs, concurrency })) {
    if (!Number.isInteger(value) || value < 1 || value >= 2 ** 31) {
      throw new PlatformError(subject, `${limit} is ${value}`, 'Give a whole number above 0, or leave it out');
    }
  }
  return { ...props, deadlineMs, concurrency };
}

/** Throw this when the system refuses Berth's credentials. Any other error counts as an outage, and is retried. */
export class CredentialsRefused extends Error {
  override readonly name = 'CredentialsRefused';
}
