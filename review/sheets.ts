import { describeOwner } from '../apis/marks.ts';
import { describeSubject, subjectParts } from '../apis/subject.ts';
import { clusterOf } from './clusters.ts';
import type { Section } from './concerns.ts';
import type { AccessLine, ManagedObject, Origin, Report, RetainedLine, RevocationLine, Scope } from './report.ts';

/** A section as a table of text. The terminal, CSV and the page all lay out these, so they say the same. */
export interface Sheet<T> {
  readonly title: string;
  readonly empty: string;
  readonly columns: readonly string[];
  rows(item: T): (string | number | undefined)[][];
}

export const ORIGINS: Readonly<Record<Origin, string>> = {
  request: 'request',
  standing: 'standing',
  owner: 'team owner',
  composition: 'composition',
  login: 'login',
  foreign: 'not Berth',
  controller: 'controller',
  kubernetes: 'Kubernetes',
};

export type Item<S extends Section> = Report[S][number];

export const SHEETS: { readonly [S in Section]: Sheet<Item<S>> } = {
  attention: {
    title: 'Needs attention',
    empty: 'Nothing needs attention.',
    columns: ['Severity', 'Concern', 'About', 'Why'],
    rows: ({ severity, concern, about, message }) => [[severity, concern, about, message]],
  },
  changes: {
    title: 'Changes since the earlier report',
    empty: 'Nothing has changed.',
    columns: ['Change', 'Section', 'What'],
    rows: ({ change, section, what }) => [[change, section, what]],
  },
  containment: {
    title: 'Containment',
    empty: 'No removed access left a session, a token or a credential behind.',
    columns: ['State', 'Type', 'Subject', 'Namespace', 'Could hold', 'Left', 'Who acts'],
    rows: ({ state, subject, namespace, mayHold, left, leftCount }) => {
      const more =
        leftCount > left.length
          ? [{ what: `${leftCount - left.length} more, which are listed as these are resolved.`, who: '' }]
          : [];
      const items = [...left.map(({ object, why, who }) => ({ what: `${object}: ${why}`, who })), ...more];
      return (items.length > 0 ? items : [{ what: '', who: '' }]).map(({ what, who }) => [
        state,
        ...subjectParts(subject),
        namespace,
        mayHold.join(' '),
        what,
        who,
      ]);
    },
  },
  activity: {
    title: 'What they did',
    empty: 'The audit log has no call of theirs.',
    columns: ['Where', 'Verb', 'Resource', 'Allowed', 'Refused', 'First', 'Last', 'Objects'],
    rows: ({ namespace = '(cluster-wide)', verb, resource, allowed, refused, first, last, names }) => [
      [namespace, verb, resource, allowed, refused, first, last, names.join(' ')],
    ],
  },
  access: {
    title: 'Access',
    empty: 'No binding grants access.',
    columns: ['Type', 'Subject', 'Where', 'Role', 'Can', 'Origin', 'Since', 'Until', 'Through'],
    rows: (line) => {
      const { subject, namespace = '(cluster-wide)', role, origin, since, until } = line;
      const row = [namespace, role, describeAbilities(line), ORIGINS[origin], since, until, describeSource(line)];
      return [[...subjectParts(subject), ...row]];
    },
  },
  secrets: {
    title: 'Secrets they could have read',
    empty: 'No access that Berth knows of led to a Secret.',
    columns: ['Namespace', 'Secret', 'Readable', 'Through'],
    rows: ({ namespace, names, endedAt, through }) =>
      (names.length > 0 ? names : ['(none found)']).map((name) => [
        namespace,
        name,
        endedAt ? `until ${endedAt}` : 'still',
        through.join('; '),
      ]),
  },
  revocations: {
    title: 'Revocations',
    empty: 'No access was removed in the period.',
    columns: ['Outcome', 'Type', 'Subject', 'Where', 'Role', 'Cause', 'Granted', 'Removed', 'Evidence'],
    rows: (line) => {
      const { outcome, subject, namespace, system, role, cause, by, grantedAt, removedAt } = line;
      const row = [system ? `${namespace} (${system})` : namespace, role, by ? `${cause} (${by})` : cause];
      return [[outcome, ...subjectParts(subject), ...row, grantedAt, removedAt, describeEvidence(line)]];
    },
  },
  findings: {
    title: 'Findings',
    empty: 'No request has an open finding.',
    columns: ['Severity', 'Request', 'Rule', 'Field', 'Message'],
    rows: ({ severity, request, rule, path, message, remedy = '' }) => [
      [severity, describeOwner(request), rule, path, `${message} ${remedy}`.trim()],
    ],
  },
  workloads: {
    title: 'Workloads that would be refused',
    empty: "Today's rules would refuse nothing that runs.",
    columns: ['Namespace', 'Object', 'Rule', 'Message'],
    rows: ({ namespace, object, rule, message }) => [[namespace, object, rule, message]],
  },
  exceptions: {
    title: 'Exceptions',
    empty: 'No exception applies.',
    columns: ['State', 'Until', 'Name', 'Rule', 'Covers', 'Subject', 'Grants', 'Reason'],
    rows: ({ state, until, name, rule, team, request = '*', subject, grants, reason }) => [
      [state, until, name, rule, `${team}/${request}`, subject ? describeSubject(subject) : 'anyone', grants, reason],
    ],
  },
  lockouts: {
    title: 'Lockouts',
    empty: 'Nobody is locked out.',
    columns: ['Type', 'Subject', 'Name', 'Since', 'Removed', 'Remaining', 'Reason', 'Still in through', 'Contained'],
    rows: ({ subject, name, since, removed, remaining, reason, through, contained }) => [
      [...subjectParts(subject), name, since, removed, remaining, reason, through.join('; '), contained ? 'yes' : 'no'],
    ],
  },
  retained: {
    title: 'Retained namespaces',
    empty: 'No namespace has outlived its request.',
    columns: ['Namespace', 'Request', 'Reserves', 'Holds'],
    rows: ({ namespace, request, reserved, holds }) => [
      [
        namespace,
        describeOwner(request),
        reserved && `${reserved.cpu} CPU, ${reserved.memory}`,
        describeContents(holds, (kind, names) => `${kind} (${names.join(', ')})`),
      ],
    ],
  },
  network: {
    title: 'Network paths',
    empty: 'Every environment is closed, except for DNS.',
    columns: ['From', 'To', 'State', 'Ports', 'Closed at'],
    rows: ({ from, to, open, ports, closedAt }) => [
      [from.name, to.name, open ? 'open' : 'one-sided', ports.join(' '), closedAt],
    ],
  },
  fields: {
    title: 'Field ownership',
    empty: 'Berth manages no object.',
    columns: ['Namespace', 'Object', 'Manager', 'Hold', 'Taken back', 'Fields'],
    rows: ({ namespace, object, managers, takenBack }) =>
      managers.map(({ manager, hold, paths }, index) => [
        namespace,
        object,
        manager,
        hold,
        index === 0 && takenBack ? describeRepair(takenBack) : undefined,
        paths.join(' '),
      ]),
  },
};

export function rowsOf<S extends Section>(section: S, items: readonly Item<S>[]): string[][] {
  const sheet: Sheet<Item<S>> = SHEETS[section];
  return items.flatMap((item) => {
    const cluster = clusterOf(item);
    return sheet.rows(item).map((row) => [...(cluster ? [cluster] : []), ...row.map((cell) => String(cell ?? ''))]);
  });
}

export function columnsOf(section: Section, { clusters }: Report): readonly string[] {
  return clusters ? ['Cluster', ...SHEETS[section].columns] : SHEETS[section].columns;
}

/** The sections that a report of this scope has. */
export function sectionsOf({ user, groups, at, against, audited }: Scope): Section[] {
  if (at) return ['access'];
  const first: Section[] = against ? ['attention', 'changes'] : ['attention'];
  if (user === undefined && !groups)
    return [
      ...first,
      'access',
      'network',
      'revocations',
      'findings',
      'workloads',
      'exceptions',
      'lockouts',
      'containment',
      'retained',
      'fields',
    ];
  return [
    ...first,
    'containment',
    'access',
    ...(audited ? ['activity' as const] : []),
    'secrets',
    'revocations',
    'exceptions',
    'lockouts',
  ];
}

export function describeScope({ team, request, user, groups, since, until, at, against }: Scope): string[] {
  return [
    user !== undefined && `user ${user}`,
    groups?.length && `groups ${groups.join(', ')}`,
    team && `team ${team}`,
    request && `request ${request}`,
    since && `since ${since}`,
    until && `until ${until}`,
    at && `as it stood at ${at}`,
    against && `against the report of ${against}`,
  ].flatMap((part) => part || []);
}

export function describeAbilities({ can, level, origin }: AccessLine): string {
  if (origin === 'login') return 'connect';
  if (can.length > 0) return can.join(' ');
  return level === 'none' ? 'nothing' : `other (${level})`;
}

export function describeSource({ request, binding, exception }: AccessLine): string {
  return `${request ? describeOwner(request) : binding}${exception ? `, by the exception ${exception}` : ''}`;
}

export function describeContents(
  holds: RetainedLine['holds'],
  describe: (kind: string, names: readonly string[]) => string,
): string {
  const parts = Object.entries(holds).map(([kind, names]) => describe(kind, names));
  return parts.length > 0 ? parts.join(', ') : 'no volume or workload';
}

export function describeRepair({ field, manager, at }: NonNullable<ManagedObject['takenBack']>): string {
  return `${field ? `${field} was changed` : 'Deleted'}${manager ? ` by ${manager}` : ''}, and put back at ${at}`;
}

/** Whether an object was repaired, or has fields that are yielded or owned by another manager. */
export function isContested({ managers, takenBack }: ManagedObject): boolean {
  return takenBack !== undefined || managers.some(({ hold }) => !isRoutine(hold));
}

export function isRoutine(hold: string | undefined): boolean {
  return hold === 'sealed' || hold === 'applied';
}

function describeEvidence({ name, residual = [], stillOpen, uncheckedGroups = [], checks }: RevocationLine): string {
  const ways = residual.map((way) => `${way} (${stillOpen.includes(way) ? 'still open' : 'since closed'})`);
  if (ways.length > 0) return `${ways.join(', ')}; see ${name}`;
  if (uncheckedGroups.length > 0) return `may be in ${uncheckedGroups.join(', ')}; see ${name}`;
  return `${checks.filter(({ allowed }) => !allowed).length} of ${checks.length} checks refused; see ${name}`;
}
