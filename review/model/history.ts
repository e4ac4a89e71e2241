import { isDeepStrictEqual } from 'node:util';
import { ownerKey } from '../../apis/marks.ts';
import { CAUSES } from '../../apis/revocation.ts';
import { describeSubject, subjectKey } from '../../apis/subject.ts';
import { TEAMS } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { grantKey } from '../../engine/access/grants.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { AccessLine, AttentionItem, ChangeLine, Report, RevocationLine } from '../report.ts';
import { describeAbilities } from '../sheets.ts';
import { powersOf } from './abilities.ts';
import { rulesLostIn } from './containment.ts';
import type { Focus } from './focus.ts';
import { placeOf } from './removals.ts';

const DAY_MS = 86_400_000;
/** How long after its date a Revocation may reach the cluster, clocks that differ included. */
const WRITE_DELAY_MS = 60_000;

/** The sections that two reports are compared by. */
export type Comparable = Pick<Report, ChangeLine['section'] | 'generatedAt' | 'cluster' | 'clusters' | 'scope'>;

const DESCRIPTIONS: { readonly [S in ChangeLine['section']]: (line: Report[S][number]) => string } = {
  access: (line) =>
    `${describeSubject(line.subject)} holds ${line.role} ${placeOf(line)} through ${line.binding}${line.until ? ` until ${line.until}` : ''}, and can: ${describeAbilities(line)}`,
  network: ({ from, to, ports, open }) =>
    `${from.name} to ${to.name} on ${ports.join(' ')}${open ? '' : ', one-sided'}`,
  exceptions: ({ name, rule, team, request = '*', until }) =>
    `${name} waives ${rule} for ${team}/${request} until ${until}`,
  lockouts: ({ name, subject }) => `${name} locks out ${describeSubject(subject)}`,
  revocations: ({ name, subject, role, namespace }) =>
    `${describeSubject(subject)} lost ${role} in ${namespace} (${name})`,
  retained: ({ namespace }) => `${namespace} is retained`,
};
export const COMPARED = Object.keys(DESCRIPTIONS) as ChangeLine['section'][];

export function changesSince(earlier: Comparable, report: Comparable): ChangeLine[] {
  const compare = <S extends ChangeLine['section']>(section: S): ChangeLine[] => {
    const describe: (line: Report[S][number]) => string = DESCRIPTIONS[section];
    const [before, after] = [earlier, report].map(
      (one) =>
        new Map(
          one[section].map((line: Report[S][number]) => [
            describe(line),
            'namespace' in line ? line.namespace : undefined,
          ]),
        ),
    );
    const only = (
      change: ChangeLine['change'],
      some = new Map<string, string | undefined>(),
      others = some,
    ): ChangeLine[] =>
      [...some].flatMap(([what, namespace]) => (others.has(what) ? [] : { change, section, what, namespace }));
    // A Revocation leaves a report as the period moves on. One that left the cluster too soon is a concern of its own.
    return [...only('added', after, before), ...(section === 'revocations' ? [] : only('removed', before, after))];
  };
  return COMPARED.flatMap(compare);
}

/** Revocations that were edited and, against an earlier report, those that vanished, changed or were slipped in. */
export function tamperedEvidence(
  inventory: Inventory,
  lines: readonly RevocationLine[],
  earlier?: Comparable,
): AttentionItem[] {
  const stored = new Map(inventory.revocations.map(({ metadata, spec }) => [metadata.name, spec]));
  const faults = new Map<string, AttentionItem>();
  const note = ({ name, subject, role, namespace, request }: RevocationLine, what: string): void => {
    const message = `It says that ${describeSubject(subject)} lost ${role} in ${namespace}, and ${what}.`;
    faults.set(name, { about: `Revocation ${name}`, message, namespace, request });
  };
  for (const line of lines) if (inventory.suspect.get(line.name)?.edited) note(line, 'was edited after it was written');
  if (!earlier) return [...faults.values()];

  for (const line of earlier.revocations) {
    const { name, stillOpen, ...spec } = line;
    const due = (parseTime(spec.verifiedAt) ?? 0) + inventory.retentionDays * DAY_MS <= inventory.now;
    if (!stored.has(name) && !due) note(line, `has vanished within its retention of ${inventory.retentionDays} days`);
    if (stored.has(name) && !isDeepStrictEqual(stored.get(name), spec))
      note(line, 'has changed since the earlier report');
  }
  const known = new Set(earlier.revocations.map(({ name }) => name));
  const { since = '', until = '~' } = earlier.scope;
  const missed = lines.filter(
    ({ name, verifiedAt, removedAt }) =>
      !known.has(name) &&
      removedAt >= since &&
      removedAt <= until &&
      Date.parse(verifiedAt) < Date.parse(earlier.generatedAt) - WRITE_DELAY_MS,
  );
  for (const line of missed) note(line, 'is dated before the earlier report, which did not have it');
  return [...faults.values()];
}

/** Who held what at one moment: the bindings that are older than that, and the grants that Revocations show. */
export function accessAt(at: string, present: readonly AccessLine[], inventory: Inventory, focus: Focus): AccessLine[] {
  const past = inventory.revocations
    .map(({ spec }) => spec)
    .filter((spec) => focus.covers(spec.request, spec.namespace) && focus.concerns(spec.subject) && at < spec.removedAt)
    .map((spec): AccessLine => {
      const { subject, namespace, role, request, grantedAt: since, removedAt: until, system, cause } = spec;
      const { level, can } = powersOf(rulesLostIn(inventory, spec) ?? [], inventory.requestKinds);
      const own = request.kind === TEAMS.kind ? 'owner' : 'request';
      const origin = system ? 'login' : since === undefined ? 'foreign' : own;
      return {
        subject,
        namespace,
        team: request.team,
        role,
        level,
        can,
        origin,
        binding: `a grant that ended: ${CAUSES[cause]}`,
        request,
        since,
        until,
      };
    });
  const startOf = ({ since, namespace = '' }: AccessLine): string =>
    since ?? inventory.namespaces.get(namespace)?.ground?.createdAt ?? '';
  const held = [...present, ...past].filter((line) => startOf(line) <= at);
  const distinct = new Map(
    held
      .toReversed()
      .map((line) => [
        `${line.namespace} ${line.request ? ownerKey(line.request) : line.binding} ${grantKey(line)}`,
        line,
      ]),
  );
  return sortedBy(distinct.values(), (line) => [line.team, line.namespace, subjectKey(line.subject), line.role]);
}
