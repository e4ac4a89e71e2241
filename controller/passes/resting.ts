import type { Judgement } from '../../engine/judge.ts';
import type { Platform } from '../../engine/platform.ts';
import type { Refused } from '../../engine/render.ts';
import type { Situation } from '../../engine/situation.ts';
import type { Work } from '../work.ts';

/**
 * Code that loops blocks the process for its whole deadline. Its kind then rests, so that the others get their turn:
 * for a moment none of its requests is rendered, and only the grant rules that did not loop are heard.
 */
export interface Rest {
  readonly until: number;
  readonly loopingRules: readonly string[];
}

const REST_MS = 2000;
const RETRY_SLOW_CODE_MS = 300_000;

export function restIfSlow({ services, owner, report }: Work, verdict: Refused, failed: Judgement['failed']): void {
  const loopingRules = failed.filter(({ timedOut }) => timedOut).map(({ rule }) => rule);
  if (!verdict.timedOut && loopingRules.length === 0) return;
  services.resting.set(owner.kind, { until: services.clock.now() + REST_MS, loopingRules });
  report.wakeAt(services.clock.now() + RETRY_SLOW_CODE_MS, 'backlog');
}

/** By the time at which the pass began, so that a rest cannot end in the middle of one. */
function restOf({ services, owner, now }: Work): Rest | undefined {
  const rest = services.resting.get(owner.kind);
  return rest && rest.until > now ? rest : undefined;
}

export function withoutRestingRules(work: Work): Platform {
  const { platform } = work.services;
  const looping = restOf(work)?.loopingRules;
  return looping ? { ...platform, rules: platform.rules.filter(({ name }) => !looping.includes(name)) } : platform;
}

/** Whether this pass may render and judge. If it may not because its kind rests, it asks for one afterwards. */
export function canJudge(work: Work, { facts }: Situation): boolean {
  const rest = restOf(work);
  if (rest) work.report.inconclusive = true;
  work.report.wakeAt(rest?.until, 'edit');
  return !rest && facts.source === 'cluster';
}
