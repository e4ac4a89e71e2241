import type { PolicyException } from '../../apis/policy-exception.ts';
import { type Subject, subjectKey } from '../../apis/subject.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import { GATE, type Mode, type Objection } from './define-rule.ts';

export interface Finding extends Required<Objection> {
  readonly rule: string;
  /** `waived`: an exception covers what would have been a denial or a warning. */
  readonly severity: 'deny' | 'warn' | 'waived';
  /** Set on a finding about one grant. */
  readonly subject?: Subject;
  readonly exception?: string;
  /** When time alone changes the severity: the exception lapses, or the warning becomes a denial. */
  readonly until?: string;
}

export function gateFinding(path: string, message: string, remedy: string): Finding {
  return { rule: GATE, severity: 'deny', path, message, remedy };
}

export const isDenial = (finding: Finding): boolean => finding.severity === 'deny';

export function describeFinding({ rule, path, message, remedy }: Finding): string {
  return `${rule}: ${path}: ${message} ${remedy}`;
}

type Weight = Pick<Finding, 'severity' | 'exception' | 'until'>;

/** An objection's severity now, given the rule's mode and the exceptions for that rule and request. */
export function weigh(
  mode: Mode,
  exceptions: readonly PolicyException[],
  subject: Subject | undefined,
  now: number,
): Weight {
  const [longest] = exceptions
    .filter(({ spec }) => !hasPassed(spec.until, now))
    .filter(({ spec }) => !spec.subject || (subject && subjectKey(spec.subject) === subjectKey(subject)))
    .sort((a, b) => lapse(b) - lapse(a) || a.metadata.name.localeCompare(b.metadata.name));
  if (longest) return { severity: 'waived', exception: longest.metadata.name, until: longest.spec.until };
  if (typeof mode === 'string') return { severity: mode };
  return hasPassed(mode.warnUntil, now) ? { severity: 'deny' } : { severity: 'warn', until: mode.warnUntil };
}

function lapse({ spec }: PolicyException): number {
  return parseTime(spec.until) ?? 0;
}
