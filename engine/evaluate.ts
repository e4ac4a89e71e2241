import { LIMITS } from '../apis/limits.ts';
import type { Problem } from '../apis/reasons.ts';
import type { Request } from '../apis/request.ts';
import { describeFinding, type Finding, gateFinding, isDenial } from '../policies/findings.ts';
import { type Accepted, accept } from './acceptance.ts';
import { sharingDeadline } from './deadline.ts';
import type { Facts } from './facts.ts';
import { gate } from './gate.ts';
import { type Access, effectiveGrants } from './grants.ts';
import { type Judgement, judgeRequest } from './judge.ts';
import type { Platform } from './platform.ts';
import { type Refused, render } from './render.ts';
import { type Situation, situate } from './situation.ts';

/** The grants, every finding of grant and request rules, and the verdict on the request as a whole. */
export interface Evaluation extends Access {
  readonly situation: Situation;
  /** A denied grant leaves the request accepted: see `deniedGrants`. */
  readonly verdict: Accepted | Refused;
}

export function evaluate(platform: Platform, request: Request, facts: Facts): Evaluation {
  const situation = situate(platform, request, facts);
  return sharingDeadline(() => decide(situation, effectiveGrants(situation)));
}

/** Renders the request and asks the rules about the result. */
export function decide(situation: Situation, access: Access): Evaluation {
  return sharingDeadline(() => renderAndJudge(situation, access));
}

function renderAndJudge(situation: Situation, access: Access): Evaluation {
  if (situation.obstacle) return { ...access, situation, verdict: { type: 'refused', problem: situation.obstacle } };
  const rendered = render(situation);
  if (rendered.type === 'refused') return { ...access, situation, verdict: rendered };

  const gated = gate(situation, rendered);
  if (gated.length > 0) return conclude(situation, access, { findings: gated, skipped: [], failed: [] }, undefined);
  const objects = rendered.children.map(({ object }) => object);
  const accepted = accept(situation, rendered);
  const judgement = judgeRequest(situation, objects, accepted.record);
  if (JSON.stringify(accepted.record).length > LIMITS.recordBytes) {
    const message = `The fences take more than the limit of ${LIMITS.recordBytes / 1024} KiB.`;
    judgement.findings.push(gateFinding('spec', message, 'Name fewer network peers or ports.'));
  }
  if (JSON.stringify(accepted.outputs).length > LIMITS.outputBytes) {
    const message = `The outputs take more than the limit of ${LIMITS.outputBytes / 1024} KiB.`;
    judgement.findings.push(gateFinding('spec', message, 'Ask the platform team to mend the composition.'));
  }
  return conclude(situation, access, judgement, accepted);
}

function conclude(
  situation: Situation,
  access: Access,
  judgement: Judgement,
  accepted: Accepted | undefined,
): Evaluation {
  const findings = [...judgement.findings, ...access.findings];
  const failed = [...access.failed, ...judgement.failed];
  const result = {
    situation,
    grants: access.grants,
    findings,
    failed,
    skipped: [...access.skipped, ...judgement.skipped],
  };
  if (!accepted || judgement.findings.some(isDenial)) {
    return { ...result, verdict: { type: 'refused', problem: denial(findings.filter(isDenial)) } };
  }
  const [failure] = failed;
  if (!failure) return { ...result, verdict: accepted };
  const { rule, timedOut, cause } = failure;
  const what = timedOut ? `ran for more than the limit of ${LIMITS.platformCodeMs} ms` : 'threw an error';
  const message = `The rule ${rule} ${what}, so nothing new is applied. Ask the platform team to run berth check on this request.`;
  return { ...result, verdict: { type: 'refused', problem: { reason: 'RuleFailed', message }, timedOut, cause } };
}

/** What an accepted request reports when some of its grants are denied. */
export function deniedGrants({ findings }: Pick<Access, 'findings'>): Problem | undefined {
  const denials = findings.filter((finding) => finding.subject && isDenial(finding));
  return denials.length > 0 ? { ...denial(denials), local: true } : undefined;
}

const FINDINGS_IN_MESSAGE = 3;

function denial(denials: readonly Finding[]): Problem {
  const more = denials.length - FINDINGS_IN_MESSAGE;
  const shown = denials.slice(0, FINDINGS_IN_MESSAGE).map(describeFinding);
  return {
    reason: 'PolicyDenied',
    message: [...shown, ...(more > 0 ? [`(${more} more: run berth check.)`] : [])].join(' '),
  };
}
