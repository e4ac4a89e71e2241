import { GRACE_MS, type Problem, REASONS } from '../../apis/reasons.ts';
import type { Condition } from '../../apis/status.ts';
import { formatTime, parseTime } from '../../apis/time.ts';

export interface ConditionInputs {
  readonly generation: number | undefined;
  readonly problems: readonly Problem[];
  /** What to say when there is no problem. */
  readonly settled: { readonly type: 'Ready' | 'Expired'; readonly message: string };
  /** Conditions that say nothing about readiness. */
  readonly further?: readonly Further[];
}

export interface Further {
  readonly type: string;
  readonly status: 'True' | 'False';
  readonly reason: string;
  readonly message: string;
}

export interface Conditions {
  readonly conditions: Condition[];
  readonly stalled: boolean;
  /** When a problem that is being given time will stall. */
  readonly stallsAt?: number;
}

const OWN_TYPES = ['Ready', 'Reconciling', 'Stalled', 'Expired'];
const MAX_MESSAGE = 1000;
const PROBLEMS_IN_MESSAGE = 3;

/** Berth's conditions, as kstatus reads them, followed by those of other controllers. */
export function conditionsOf(previous: readonly Condition[] = [], inputs: ConditionInputs, now: number): Conditions {
  const { generation, problems, settled, further = [] } = inputs;
  const condition = (type: string, status: 'True' | 'False', reason: string, message: string): Condition => {
    // Ready's time is that of its status. The others exist only while true, and their time is that of their reason.
    const same = previous.find(
      (old) => old.type === type && old.status === status && (type === 'Ready' || old.reason === reason),
    );
    const lastTransitionTime = same?.lastTransitionTime ?? formatTime(now);
    return { type, status, reason, message: shorten(message), observedGeneration: generation, lastTransitionTime };
  };
  const foreign = [
    ...further.map(({ type, status, reason, message }) => condition(type, status, reason, message)),
    ...previous.filter(({ type }) => !OWN_TYPES.includes(type) && !further.some((own) => own.type === type)),
  ];
  const ranked = problems
    .map((problem) => ({ problem, stallsAt: stallTime(problem, previous, now) }))
    .sort((a, b) => Number(b.stallsAt <= now) - Number(a.stallsAt <= now) || inFixedOrder(a.problem, b.problem));
  const [first] = ranked;
  if (!first) {
    const reason = settled.type === 'Ready' ? 'Reconciled' : 'Expired';
    return { conditions: [condition(settled.type, 'True', reason, settled.message), ...foreign], stalled: false };
  }
  const stalled = first.stallsAt <= now;
  const { reason } = first.problem;
  const more = ranked.length - PROBLEMS_IN_MESSAGE;
  const messages = ranked.slice(0, PROBLEMS_IN_MESSAGE).map(({ problem }) => problem.message);
  const message = [...messages, ...(more > 0 ? [`(${more} more.)`] : [])].join(' ');
  return {
    conditions: [
      condition('Ready', 'False', reason, message),
      condition(stalled ? 'Stalled' : 'Reconciling', 'True', reason, message),
      ...foreign,
    ],
    stalled,
    stallsAt: !stalled && Number.isFinite(first.stallsAt) ? first.stallsAt : undefined,
  };
}

/** Steps finish in any order. The same problems must give the same message, or a restart would write it again. */
function inFixedOrder(one: Problem, other: Problem): number {
  const reasons = Object.keys(REASONS);
  return reasons.indexOf(one.reason) - reasons.indexOf(other.reason) || one.message.localeCompare(other.message, 'en');
}

function stallTime({ reason }: Problem, previous: readonly Condition[], now: number): number {
  const [kind] = REASONS[reason];
  if (kind !== 'grace') return kind === 'stall' ? now : Number.POSITIVE_INFINITY;
  const earlier = (type: string): Condition | undefined =>
    previous.find((old) => old.type === type && old.reason === reason);
  return earlier('Stalled') ? now : (parseTime(earlier('Reconciling')?.lastTransitionTime) ?? now) + GRACE_MS;
}

export function shorten(text: string, limit = MAX_MESSAGE): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}
