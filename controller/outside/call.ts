import { digest } from '../../apis/digest.ts';
import { SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { OutsideIntent } from '../../apis/record.ts';
import type { OutsideSystem } from '../../compositions/outside.ts';
import { outsideId } from '../../engine/render/child.ts';
import { readSource, textOf } from '../execute/secrets.ts';
import type { Reconcile } from '../reconcile.ts';
import type { Failure, OutsideTask } from './tasks.ts';

/** What a system keeps for Berth as a resource's `version`. Each part is a digest. */
export interface Stamp {
  readonly cluster: string;
  /** Identifies one period of access, from when the record first lists the resource until it is revoked. */
  readonly claim: string;
  readonly password: string;
  readonly settings: string;
}

/** Identifies the caller. A restore changes `cluster` and keeps `claim`; losing the namespace does the opposite. */
export interface Claimant {
  readonly cluster: string;
  readonly claim?: string;
  /** The platform team says that no other cluster uses the system. */
  readonly exclusive: boolean;
}

function claimOf({ claim, since }: Partial<OutsideIntent>): string | undefined {
  return since && digest([claim, since]);
}

export function formatStamp({ cluster, claim, password, settings }: Stamp): string {
  return [cluster, claim, password, settings].join('.');
}

export function parseStamp(version: string | undefined): Stamp | undefined {
  const [cluster, claim, password, settings] = version?.split('.') ?? [];
  return cluster && claim && password && settings ? { cluster, claim, password, settings } : undefined;
}

/** Two clusters that share a system give the same request the same name. The stamp says whose it is. */
export function isAnotherClusters(stamp: Stamp | undefined, { cluster, claim, exclusive }: Claimant): boolean {
  return stamp !== undefined && !exclusive && stamp.cluster !== cluster && stamp.claim !== claim;
}

/** One request's resource on one system. */
export interface Target extends Pick<OutsideTask, 'system' | 'call'> {
  readonly claimant: Claimant;
}

/** Undefined if Berth's own credentials cannot be read now, with the reason in the report. */
export function targetOf(
  reconcile: Reconcile,
  system: OutsideSystem,
  namespace: string,
  intent: Partial<OutsideIntent>,
): Target | undefined {
  const secret = readSource(reconcile, { namespace: SYSTEM_NAMESPACE, name: system.credentialsSecret });
  if (!secret) return undefined;
  const credentials = Object.fromEntries(Object.keys(secret.data ?? {}).map((key) => [key, textOf(secret, key)]));
  const cluster = digest([reconcile.services.caches.namespaces.get({ name: 'kube-system' })?.metadata.uid]);
  return {
    system,
    call: { id: outsideId(reconcile.owner, namespace), credentials },
    claimant: { cluster, claim: claimOf(intent), exclusive: credentials.exclusive?.trim() === 'true' },
  };
}

/** Whether the task has reached its goal. If not, the report says why, or that it is too early to tell. */
export function reached(
  reconcile: Reconcile,
  target: Target,
  task: Pick<OutsideTask, 'goal' | 'run' | 'urgent'>,
): boolean {
  const { services, key, context, report } = reconcile;
  const { system, call } = target;
  const state = services.outside.poll({ ...task, system, call, owner: key, signal: context.signal });
  if (!state) {
    report.inconclusive = true;
    return false;
  }
  if (state.failure) report.add(failureProblem(target, state.failure));
  report.wakeAt(state.askAgainAt, state.failure ? 'edit' : 'backlog');
  return !state.failure;
}

export function failureProblem({ system: { name, credentialsSecret }, call: { id } }: Target, why: Failure): Problem {
  const secret = `the Secret ${SYSTEM_NAMESPACE}/${credentialsSecret}`;
  const wait = (what: string): Problem => ({
    reason: 'OutsideUnavailable',
    message: `${name} ${what}. Berth keeps trying.`,
  });
  switch (why) {
    case 'unavailable':
      return wait('does not answer, or failed a call');
    case 'busy':
      return wait(`is still at work on ${id}`);
    case 'unfinished':
      return wait(`does not show ${id} as it should be`);
    case 'unrecorded':
      return {
        reason: 'RemovingAccess',
        message: `The login ${id} is ended, but the API server did not take its Revocation. Berth keeps trying.`,
      };
    case 'refused':
      return {
        reason: 'OutsideRefused',
        message: `${name} refuses Berth's credentials, or they are malformed or lack a right. Ask the platform team to fix ${secret}.`,
      };
    case 'foreign':
      return {
        reason: 'OutsideNameTaken',
        message: `${name} already has something named ${id} that Berth did not make. It was not touched. Use another name, or have it removed.`,
      };
    case 'elsewhere':
      return {
        reason: 'OutsideNameTaken',
        message: `Another cluster uses ${id} on ${name}. It was not touched. Use another name or, if that cluster is gone, ask the platform team to add the key exclusive: "true" to ${secret}.`,
      };
  }
}
