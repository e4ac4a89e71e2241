import { LIMITS } from '../apis/limits.ts';
import { formatPath } from '../apis/path.ts';
import type { Problem } from '../apis/reasons.ts';
import { describeRename } from '../apis/renames.ts';
import type { Request } from '../apis/request.ts';
import { type Access, effectiveGrants } from './access/grants.ts';
import { sharingDeadline } from './deadline.ts';
import { type Inputs, inputsOf } from './inputs.ts';
import type { Platform } from './platform.ts';
import { type Accepted, accept } from './render/acceptance.ts';
import type { Refused } from './render/child.ts';
import { restlessness } from './render/observed.ts';
import { render } from './render/render.ts';
import { describeFinding, type Finding, gateFinding, isDenial } from './rules/findings.ts';
import { gate } from './rules/gate.ts';
import { type Judgement, judgeRequest } from './rules/judge.ts';
import type { Snapshot } from './snapshot.ts';

/** The grants, every finding of grant and request rules, and the verdict on the request as a whole. */
export interface Evaluation extends Access {
  readonly inputs: Inputs;
  /** A denied grant leaves the request accepted: see `deniedGrants`. */
  readonly verdict: Accepted | Refused;
}

export function evaluate(platform: Platform, request: Request, snapshot: Snapshot): Evaluation {
  const inputs = inputsOf(platform, request, snapshot);
  return sharingDeadline(() => decide(inputs, effectiveGrants(inputs)));
}

/** Renders the request and asks the rules about the result. */
export function decide(inputs: Inputs, access: Access): Evaluation {
  return sharingDeadline(() => renderAndJudge(inputs, access));
}

function renderAndJudge(inputs: Inputs, access: Access): Evaluation {
  if (inputs.obstacle) return { ...access, inputs, verdict: { type: 'refused', problem: inputs.obstacle } };
  const rendered = render(inputs);
  if (rendered.type === 'refused') return { ...access, inputs, verdict: rendered };

  const gated = gate(inputs, rendered);
  if (gated.length > 0) return conclude(inputs, access, { findings: gated, skipped: [], failed: [] }, undefined);
  const objects = rendered.children.map(({ object }) => object);
  const accepted = accept(inputs, rendered);
  const restless = restlessness(inputs, accepted.record);
  if (restless) return { ...access, inputs, verdict: restless };
  const judgement = judgeRequest(inputs, objects, accepted);
  if (JSON.stringify(accepted.record).length > LIMITS.recordBytes) {
    const message = `The guardrails take more than the limit of ${LIMITS.recordBytes / 1024} KiB.`;
    judgement.findings.push(gateFinding('spec', message, 'Name fewer network peers or ports.'));
  }
  if (JSON.stringify(accepted.outputs).length > LIMITS.outputBytes) {
    const message = `The outputs take more than the limit of ${LIMITS.outputBytes / 1024} KiB.`;
    judgement.findings.push(gateFinding('spec', message, 'Ask the platform team to fix the composition.'));
  }
  return conclude(inputs, access, judgement, accepted);
}

function conclude(inputs: Inputs, access: Access, judgement: Judgement, accepted: Accepted | undefined): Evaluation {
  const renamed = inputs.renames.map(
    (rename): Finding => ({
      rule: 'schema',
      severity: 'warn',
      path: formatPath(rename.from),
      ...describeRename(rename),
    }),
  );
  const findings = [...judgement.findings, ...access.findings, ...renamed];
  const failed = [...access.failed, ...judgement.failed];
  const result = {
    inputs,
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
