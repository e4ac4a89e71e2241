import type { Containment } from '../../apis/containment.ts';
import type { Owner } from '../../apis/marks.ts';
import type { KubeObject, Ref } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { OutsideIntent, OwnerRecord } from '../../apis/record.ts';
import type { Request } from '../../apis/request.ts';
import type { Withholding } from '../../apis/revocation.ts';
import type { RequestStatus } from '../../apis/status.ts';
import type { GrantBinding, Removal } from '../access/bindings.ts';
import type { Revoked, WantedAccess } from '../access/wanted.ts';
import type { Evaluation } from '../evaluate.ts';
import type { Change } from '../objects/diff.ts';
import type { Accepted } from '../render/acceptance.ts';
import type { Child } from '../render/child.ts';
import type { Snapshot, Type } from '../snapshot.ts';

/** The actions of one step run side by side, and a step starts when the one before it has ended. */
export type Step =
  | 'revoke'
  | 'losses'
  | 'finalizer'
  | 'record'
  | 'guardrails'
  | 'objects'
  | 'grant'
  | 'verify'
  | 'outside'
  | 'prune'
  | 'sweep'
  | 'retire'
  | 'release'
  | 'contain'
  | 'progress';

/** What must be read from the API server just before an action. If it is not as the snapshot had it, nothing is done. */
export type Read =
  | { readonly of: 'object'; readonly type: Type; readonly ref: Ref; readonly believed: KubeObject | undefined }
  /** No foreign object has this name. That needs a read, because the caches drop objects without Berth's label. */
  | { readonly of: 'name'; readonly object: KubeObject }
  /** The snapshot has all of Berth's bindings in this namespace. */
  | { readonly of: 'bindings'; readonly namespace: string }
  /** No Lockout names one of these `subjectKey`s. */
  | { readonly of: 'lockouts'; readonly subjects: readonly string[] }
  /** The snapshot has every Policy, as it now is. */
  | { readonly of: 'policies' }
  /** Nothing that concerns the owner has changed since the snapshot. It costs no call. */
  | { readonly of: 'inputs' };

/** Someone else's change that an action takes back. */
export type Repair = Omit<NonNullable<RequestStatus['lastRepair']>, 'at'>;

export interface Notice {
  readonly reason: string;
  readonly message: string;
}

/** `live` is the version that the engine saw. A write changes exactly that one or, without it, only creates. */
export type Operation =
  | ({ readonly type: 'revoke'; readonly live: Binding; readonly wanted: WantedAccess } & Revoked)
  | { readonly type: 'grant'; readonly live?: Binding; readonly binding: GrantBinding; readonly wanted: WantedAccess }
  /** Asks the authorizer about each removal that is noted on a binding, and writes its Revocation. */
  | { readonly type: 'verify'; readonly wanted: WantedAccess }
  /** Has `verify` record these too, unless Berth removed one itself after `boundAt`, and only the status is behind. */
  | {
      readonly type: 'note-losses';
      readonly namespace: string;
      readonly removals: readonly (Removal & { boundAt: string })[];
    }
  /** Writes the Revocation of access that a locked-out subject had through a group or someone else's binding. */
  | { readonly type: 'attest'; readonly removal: Removal; readonly namespace: string; readonly request: Owner }
  | ContainmentOperation
  | { readonly type: 'finalize'; readonly live: Request; readonly hold: boolean }
  | { readonly type: 'record'; readonly live?: KubeObject; readonly object: KubeObject; readonly record: OwnerRecord }
  /** Without a record, the namespace forgets this request. */
  | {
      readonly type: 'record-dependent';
      readonly live?: KubeObject;
      readonly namespace: string;
      readonly record?: OwnerRecord;
    }
  /** A Secret has no `change`: that depends on its values, which the engine never sees. */
  | {
      readonly type: 'apply';
      readonly live?: KubeObject;
      readonly child: Child;
      readonly change?: Change;
      readonly record: OwnerRecord;
    }
  /** Gives a service account that Berth did not make the namespace's pull Secrets. */
  | { readonly type: 'share-pull-secrets'; readonly live: KubeObject; readonly names: readonly string[] }
  /** `observed`: the render has seen it, and must run again without it. */
  | { readonly type: 'delete'; readonly live: KubeObject; readonly observed?: boolean }
  /** Takes Berth's fields off an object that Kubernetes made. */
  | { readonly type: 'disown'; readonly live: KubeObject }
  /** Deletes the owner's children of a type that the platform no longer creates. */
  | {
      readonly type: 'sweep';
      readonly namespace: string | undefined;
      readonly childType: string;
      readonly except?: ReadonlySet<string>;
    }
  | ({ readonly type: 'close-outside' } & OutsideClosing);

export type ContainmentOperation =
  /** Gives the controller its rights in one namespace. */
  | { readonly type: 'enter'; readonly live?: KubeObject; readonly binding: Binding }
  /** Starts a rolling restart, as `kubectl rollout restart` does. */
  | { readonly type: 'restart'; readonly live: KubeObject; readonly at: string }
  /** `evict` keeps to disruption budgets. `discard` deletes a pod or a token Secret. */
  | { readonly type: 'evict' | 'discard'; readonly live: KubeObject }
  /** Replaces the generated values of a Secret. */
  | { readonly type: 'rotate'; readonly live: KubeObject }
  | { readonly type: 'record-containment'; readonly live: KubeObject; readonly containment: Containment };

export interface OutsideClosing extends Withholding {
  /** Only the system is known if the record went with its namespace. */
  readonly intent: Pick<OutsideIntent, 'system'> & Partial<OutsideIntent>;
  readonly namespace: string;
  readonly destroy: boolean;
}

export type Action = Operation & {
  readonly step: Step;
  /** For other actions to name in `needs`: a child's `childKey`, or `namespace`. */
  readonly id?: string;
  readonly reason: string;
  /** The steps and ids that must have succeeded. */
  readonly needs?: readonly string[];
  readonly confirm?: readonly Read[];
  readonly repair?: Repair;
  /** An Event on the request, once the action is done. */
  readonly notice?: Notice;
};

export type Wave = NonNullable<RequestStatus['rollout']>;

/** What a reconcile can wait for, beyond changes to its own objects. */
export type Topic = `budget ${string}` | `namespace ${string}` | `wave ${string}`;

/** Everything that should happen to one request or Team, or to what is left of one. */
export class ChangeSet {
  readonly owner: Owner;
  readonly actions: Action[] = [];
  readonly problems: Problem[] = [];
  /** Steps and ids that are known to be unmet before any action has run. */
  readonly unmet = new Set<string>();
  /** Children that are not ready and do not block the request. */
  readonly notReady: string[] = [];
  /** When to reconcile again without an event, and whether access or a network path may have to close then. */
  readonly wakes: { readonly at: number; readonly closes: boolean }[] = [];
  readonly waitsFor: Topic[] = [];
  /** Other owners that must be torn down first, by `ownerKey`. */
  readonly dependents: string[] = [];
  /** `now`: reconcile again after these actions. `slow`: poll, because no watch would report the awaited change. */
  again?: 'now' | 'slow';
  /** An input is not known yet, so the status must stay as it is unless there is a problem. */
  inconclusive = false;

  wanted?: WantedAccess;
  /** For a Team: the hosts that it holds from now on. */
  hosts?: string[];
  evaluation?: Evaluation;
  /** Set when the actions provision the request. */
  accepted?: Accepted;
  /** Set when the request has ended. */
  ended?: Withholding;
  /** `{ wave }` once the platform's verdict has placed the request in a rollout, or in none. */
  rollout?: { readonly wave: Wave | undefined };

  constructor(owner: Owner) {
    this.owner = owner;
  }

  add(...actions: Action[]): void {
    this.actions.push(...actions);
  }

  report(...problems: (Problem | undefined)[]): void {
    for (const problem of problems) if (problem) this.problems.push(problem);
  }

  wakeAt(at: number | undefined, closes = true): void {
    if (at !== undefined) this.wakes.push({ at, closes });
  }

  /** Whether the snapshot's list of a type can be trusted. If not, the reason is recorded on this change set. */
  canRead(snapshot: Snapshot, type: Type): boolean {
    const unreadable = snapshot.unreadable(type);
    this.report(unreadable?.problem);
    this.inconclusive ||= unreadable?.cause === 'syncing';
    return !unreadable;
  }

  /** As `canRead`, but a list that has gone stale will do: every write carries the version that was read. */
  canRemoveWith(snapshot: Snapshot, type: Type): boolean {
    return this.canRead(snapshot, type) || snapshot.unreadable(type)?.cause === 'stale';
  }
}

export function reading(type: Type, ref: Ref, believed: KubeObject | undefined): Read {
  return { of: 'object', type, ref: { name: ref.name, namespace: ref.namespace }, believed };
}

export const rereading = (object: KubeObject): Read => reading(object, object.metadata, object);
