import { CAUSES } from '../../apis/revocation.ts';
import { describeSubject } from '../../apis/subject.ts';
import { describePath, type NetworkChange } from '../../engine/network/paths.ts';
import { type Paint, plain } from '../../output/colour.ts';
import { withinComment } from '../../output/markdown.ts';
import { count, printable, some } from '../../output/text.ts';
import type {
  AccessChange,
  ContainmentStep,
  Deletion,
  FieldChange,
  ObjectChange,
  Plan,
  Verdict,
  Whose,
} from '../../plan/changes.ts';

const SIGNS = { '+': 'green', '-': 'red', '~': 'yellow', '!': 'magenta' } as const;

/** A change without its namespace, so that equal changes can be printed once. */
interface Entry {
  readonly sign: keyof typeof SIGNS;
  readonly title: string;
  readonly details?: readonly string[];
}

const OWNERS_NAMED = 3;
const VALUE_WIDTH = 120;

function accessEntry({ change, subject, role, cause, by, until, was }: AccessChange): Entry {
  const title = `${describeSubject(subject)} ${change} ${role}`;
  if (cause) return { sign: '-', title: `${title}: ${CAUSES[cause]}${by ? ` (${by})` : ''}` };
  if (change === 'gains') return { sign: '+', title: until ? `${title} until ${until}` : title };
  const term = (end: string | undefined): string => (end ? `until ${end}` : 'with no end');
  const keeps = `${describeSubject(subject)} keeps ${role} ${term(until)}, rather than ${term(was)}`;
  return { sign: change === 'extends' ? '+' : '~', title: keeps };
}

function networkEntry(path: NetworkChange): Entry {
  if (path.remains) return { sign: '~', title: `stays open ${describePath(path)}` };
  return { sign: path.change === 'opens' ? '+' : '-', title: `${path.change} ${describePath(path)}` };
}

const titleOf = ({ kind, name, elsewhere }: Deletion): string =>
  `${kind}/${name}${elsewhere ? ` in ${elsewhere}` : ''}`;

function deletionEntry({ kind, name, elsewhere }: Deletion): Entry {
  if (kind === 'Namespace') return { sign: '-', title: 'the namespace, and everything in it' };
  if (kind === 'field') return { sign: '-', title: `the value of ${name}, which the new schema does not have` };
  return { sign: '-', title: kind === 'outside' ? `its data in ${name}` : titleOf({ kind, name, elsewhere }) };
}

function objectEntry({ change, kind, name, elsewhere, fields }: ObjectChange): Entry {
  const title = kind === 'Namespace' ? kind : titleOf({ kind, name, elsewhere });
  if (change === 'create') return { sign: '+', title };
  return {
    sign: '~',
    title: change === 'replace' ? `${title} (deleted and made again)` : title,
    details: fields.map(fieldLine),
  };
}

function fieldLine({ path, before, after, hidden }: FieldChange): string {
  if (hidden) return `${path}: (hidden) -> ${after === undefined ? '(hidden)' : shown(after)}`;
  const holdsObjects = [before, after].flat().some((item) => typeof item === 'object');
  const summarize = holdsObjects && (Array.isArray(before) || Array.isArray(after));
  const describe = summarize ? (list: unknown) => count(Array.isArray(list) ? list.length : 0, 'item') : shown;
  return `${path}: ${describe(before)} -> ${describe(after)}`;
}

function shown(value: unknown): string {
  const text = JSON.stringify(value) ?? '(not set)';
  return text.length > VALUE_WIDTH ? `${text.slice(0, VALUE_WIDTH - 1)}…` : text;
}

function containmentEntry({ change, object, why }: ContainmentStep): Entry {
  if (change === 'contain') return { sign: '~', title: 'its sessions, tokens and generated credentials are ended' };
  if (change === 'leave') return { sign: '!', title: `leaves ${object}: ${why}` };
  return { sign: change === 'delete' ? '-' : '~', title: `${change}s ${object}` };
}

function verdictEntry({ severity, reason, message }: Verdict): Entry {
  return { sign: '!', title: `${severity === 'denial' ? reason : 'Warning'}: ${message}` };
}

function section<T>(
  heading: string,
  items: readonly (T & Whose)[],
  entryOf: (item: T) => Entry,
  paint: Paint,
): string[] {
  if (items.length === 0) return [];
  const entries = items.map((item) => ({ ...entryOf(item), owner: item.owner, cluster: item.cluster }));
  const equal = [
    ...Map.groupBy(entries, ({ sign, title, details, cluster }) =>
      JSON.stringify([sign, title, details, cluster]),
    ).values(),
  ];
  const lines = [...Map.groupBy(equal, ownersOf)].flatMap(([owners, groups]) => [
    `  ${printable(owners)}`,
    ...groups
      .flatMap((group) => group.slice(0, 1))
      .flatMap(({ sign, title, details = [] }) => [
        paint(SIGNS[sign], `${sign}   ${printable(title)}`),
        ...details.map((detail) => `      ${printable(detail)}`),
      ]),
  ]);
  return [paint('bold', heading), ...lines, ''];
}

function ownersOf(entries: readonly Omit<Whose, 'namespace'>[]): string {
  const cluster = entries[0]?.cluster;
  return (
    (cluster ? `${cluster}: ` : '') +
    some(
      entries.map(({ owner }) => owner),
      OWNERS_NAMED,
    )
  );
}

function body(plan: Plan, paint: Paint): string[] {
  return [
    ...section('Access', plan.access, accessEntry, paint),
    ...section('Containment', plan.containment, containmentEntry, paint),
    ...section('Network', plan.network, networkEntry, paint),
    ...section('Deleted', plan.deletions, deletionEntry, paint),
    ...section('Objects', plan.objects, objectEntry, paint),
    ...section('Denials and warnings', plan.verdicts, verdictEntry, paint),
  ];
}

function summary(plan: Plan): string[] {
  const { access, network, deletions, objects, verdicts, considered, alreadyStalled, unread, unknownKinds, invalid } =
    plan;
  const figures: [readonly unknown[], string, string][] = [
    [access.filter(({ change }) => change === 'loses'), 'grant', ' lost'],
    [access.filter(({ change }) => change === 'gains'), 'grant', ' gained'],
    [access.filter(({ change }) => change === 'extends'), 'grant', ' extended'],
    [access.filter(({ change }) => change === 'shortens'), 'grant', ' shortened'],
    [plan.containment.filter(({ change }) => change === 'contain'), 'namespace', ' contained'],
    [network, 'network change', ''],
    [deletions, 'deletion', ''],
    [objects, 'object', ' written'],
    [verdicts.filter(({ severity }) => severity === 'denial'), 'denial', ''],
  ];
  const told = figures
    .filter(([items]) => items.length > 0)
    .map(([items, noun, verb]) => count(items.length, noun) + verb);
  return [
    `Planned ${count(considered, 'request')}: ${told.join(', ') || 'no changes'}.`,
    ...(plan.unreadClusters ?? []).map(
      ({ cluster }) => `Not planned, since it could not be read: the cluster ${printable(cluster)}.`,
    ),
    ...(invalid
      ? [`Left out: what the API server would refuse, with ${count(invalid, 'error')}. See berth check.`]
      : []),
    ...(alreadyStalled > 0 ? [`Already stalled, and would stay so: ${alreadyStalled}. See berth doctor.`] : []),
    ...(unknownKinds.length > 0
      ? [
          `The cluster has kinds that this platform lacks: ${unknownKinds.join(', ')}. If they are to stay, pass --platform.`,
        ]
      : []),
    ...(unread.length > 0 ? [`Not compared, since you may not list them: ${unread.join(', ')}.`] : []),
  ];
}

export function asText(plan: Plan, paint: Paint): string {
  return [...body(plan, paint), ...summary(plan), ''].join('\n');
}

/** No user's text can close the code block: each line starts with a sign, a word of ours or a deep indent. */
export function asMarkdown(plan: Plan): string {
  const lines = body(plan, plain).slice(0, -1);
  const head = ['### berth plan', ...summary(plan).flatMap((line) => ['', line])];
  return lines.length > 0 ? withinComment([...head, '', '```diff', ...lines], ['```']) : withinComment(head);
}
