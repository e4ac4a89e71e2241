import { describeOwner, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { describeSubject, homeOf, type Subject, subjectKey } from '../../apis/subject.ts';
import { isEveryone } from '../../engine/access/reach.ts';
import { count } from '../../output/text.ts';
import { CONCERN_NAMES, CONCERNS, type Concern } from '../concerns.ts';
import type { AccessLine, Attention, AttentionItem, Report, RevocationLine } from '../report.ts';
import { describeContents, describeRepair } from '../sheets.ts';
import { placeOf } from './removals.ts';

export type Found = Partial<Record<Concern, AttentionItem[]>>;
type Sections = Omit<Report, 'attention'>;

/** Lists what needs action, most urgent first. `found` holds the concerns that the report's own sections do not show. */
export function attentionOf(report: Sections, found: Found): Attention[] {
  const owners = new Map(report.namespaces.map(({ name, request }) => [name, request]));
  const items = { ...itemsOf(report), ...found };
  return CONCERN_NAMES.flatMap((concern) =>
    (items[concern] ?? []).map((item) => {
      const request = item.request ?? owners.get(item.namespace ?? '');
      return { concern, severity: CONCERNS[concern].severity, ...item, request };
    }),
  );
}

function itemsOf(report: Sections): Found {
  const foreign = report.access.filter(({ origin }) => origin === 'foreign');
  // If a Lockout lists the user's groups, access through them is reported as such rather than as unchecked.
  const told = new Set(
    report.lockouts.flatMap(({ subject, groups, formerGroups }) =>
      (groups ?? formerGroups) ? subjectKey(subject) : [],
    ),
  );
  const groupsKnown = (subject: Subject) => report.scope.groups || told.has(subjectKey(subject));
  return {
    containing: report.lockouts
      .filter(({ contained, remaining }) => !contained && remaining === 0 && report.scope.user === undefined)
      .map(({ subject, message = 'Berth has yet to act on its Lockout.' }) => ({
        about: describeSubject(subject),
        message,
      })),
    residual: report.revocations
      .filter(({ stillOpen }) => stillOpen.length > 0)
      .map((line) => aboutRemoval(line, `still gets in through ${line.stillOpen.join(', ')}`)),
    overdue: report.access.flatMap((line) => (line.overdue ? [aboutAccess(line, `, although ${line.overdue}`)] : [])),
    // Helm charts bind their namespace's own service accounts, and the guard lets them.
    foreign: foreign
      .filter(({ namespace, subject }) => namespace && namespace !== SYSTEM_NAMESPACE && homeOf(subject) !== namespace)
      .map((line) => aboutAccess(line)),
    unchecked: report.revocations
      .filter(({ outcome, subject }) => outcome === 'GroupsUnchecked' && !groupsKnown(subject))
      .map((line) => aboutRemoval(line, `may be in ${(line.uncheckedGroups ?? []).join(', ')}`)),
    denied: findings(report, 'deny'),
    stalled: findings(report, 'stalled'),
    workload: report.workloads.map(({ namespace, object, rule, message, request }) => ({
      about: `${object} in ${namespace}`,
      message,
      namespace,
      request,
      rule,
    })),
    everyone: foreign
      .filter(({ namespace, subject, can }) => !namespace && isEveryone(subject) && can.length === 0)
      .map((line) => aboutAccess(line)),
    'cluster-wide': foreign
      .filter(({ namespace, subject }) => !namespace && !subject.serviceAccount && !isEveryone(subject))
      .map((line) => aboutAccess(line)),
    expiring: report.exceptions
      .filter(({ state }) => state === 'expiring')
      .map(({ name, rule, team, until, grants }) => ({
        about: `PolicyException ${name}`,
        message: `Waives ${rule} until ${until}, for ${count(grants, 'live grant')}.`,
        namespace: team,
        rule,
      })),
    warning: findings(report, 'warn'),
    repaired: report.fields.flatMap(({ namespace, object, request, takenBack }) =>
      takenBack
        ? [{ about: `${object} in ${namespace}`, message: `${describeRepair(takenBack)}.`, namespace, request }]
        : [],
    ),
    retained: report.retained.map(({ namespace, request, holds }) => ({
      about: `Namespace ${namespace}`,
      message: `Holds ${describeContents(holds, (kind, names) => count(names.length, kind))}.`,
      namespace,
      request,
    })),
  };
}

export function aboutAccess(line: AccessLine, suffix = ''): AttentionItem {
  const { subject, role, binding, namespace, request } = line;
  const message = `Holds ${role} ${placeOf(line)} through ${binding}${suffix}.`;
  return { about: describeSubject(subject), message, namespace, request };
}

function aboutRemoval({ subject, role, namespace, request }: RevocationLine, doubt: string): AttentionItem {
  return {
    about: describeSubject(subject),
    message: `Lost ${role} in ${namespace}, and ${doubt}.`,
    namespace,
    request,
  };
}

function findings(report: Sections, wanted: Report['findings'][number]['severity']): AttentionItem[] {
  return report.findings
    .filter(({ severity }) => severity === wanted)
    .map(({ request, namespace, rule, message }) => ({
      about: describeOwner(request),
      message,
      namespace,
      request,
      rule,
    }));
}
