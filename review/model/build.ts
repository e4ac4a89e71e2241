import { describeSubject } from '../../apis/subject.ts';
import { formatTime } from '../../apis/time.ts';
import { NotHere } from '../../output/errors.ts';
import { sortedBy } from '../../output/text.ts';
import { SECTIONS } from '../concerns.ts';
import type { Inventory } from '../inventory.ts';
import type { Report, Scope } from '../report.ts';
import { allWays, loginWays, waysInFocus } from './access.ts';
import { aboutAccess, attentionOf, type Found } from './attention.ts';
import { escalations, guardFaults, openNetworks, tokenSecrets } from './breaches.ts';
import { containmentLines } from './containment.ts';
import { Focus } from './focus.ts';
import { accessAt, type Comparable, changesSince, tamperedEvidence } from './history.ts';
import { networkPaths } from './network.ts';
import { notesOf } from './notes.ts';
import { managedObjects, retainedLines } from './objects.ts';
import { doubtsAbout } from './person.ts';
import { exceptionLines, findingLines, workloadLines } from './policy.ts';
import { describeWay, letsIn, lockoutLines, revocationLines, waysOfLockouts } from './removals.ts';
import { exposures, secretOpenings } from './secrets.ts';

/** Pure: the same inventory gives the same report, in whatever order its objects were read. */
export function buildReport(inventory: Inventory, scope: Scope, earlier?: Comparable): Report {
  const focus = new Focus(inventory, scope);
  requireSomething(inventory, focus);
  const all = [...allWays(inventory), ...loginWays(inventory)];
  const ways = waysInFocus(all, focus);
  const access = ways.map(({ line }) => line);
  const lockoutWays = waysOfLockouts(inventory, focus, all);
  const containment = containmentLines(inventory, focus);
  const entered = new Set([...access, ...containment].map(({ namespace }) => namespace));
  const places = [...focus.places.values()].filter(({ name }) => !focus.person || entered.has(name));
  const ofFleet = <T>(lines: (inventory: Inventory, focus: Focus) => T[]): T[] =>
    focus.person ? [] : lines(inventory, focus);
  const report = {
    cluster: inventory.cluster,
    generatedAt: formatTime(inventory.now),
    scope: { ...focus.scope, against: earlier?.generatedAt, audited: inventory.audit && true },
    kinds: Object.fromEntries(inventory.requestKinds.map(({ kind, apiVersion }) => [kind, apiVersion])),
    notes: notesOf(inventory, focus, all),
    changes: [],
    containment,
    activity:
      inventory.audit?.activity.filter(({ namespace }) => !focus.narrowed || focus.places.has(namespace ?? '')) ?? [],
    namespaces: sortedBy(places, ({ request, name }) => [request.team, Number(request.kind !== 'Team'), name]),
    access,
    secrets: exposures(inventory, secretOpenings(inventory, focus, all, ways)),
    secretNamesFrom: inventory.secretNamesFrom,
    revocations: revocationLines(inventory, focus, all),
    findings: ofFleet(findingLines),
    workloads: ofFleet(workloadLines),
    exceptions: exceptionLines(inventory, focus, access),
    lockouts: lockoutLines(inventory, focus, lockoutWays),
    retained: ofFleet(retainedLines),
    network: ofFleet(networkPaths),
    fields: ofFleet(managedObjects),
  };
  if (scope.at) {
    const nothing = Object.fromEntries(SECTIONS.map((section) => [section, []]));
    return { ...report, ...nothing, attention: [], access: accessAt(scope.at, access, inventory, focus) };
  }

  const found: Found = {
    access: focus.person ? ways.filter(letsIn).map(({ line }) => aboutAccess(line)) : [],
    lockout: report.lockouts.flatMap(({ name, subject }) =>
      (lockoutWays.get(name) ?? []).map((line) => ({
        about: describeSubject(subject),
        message: `Gets in through ${describeWay(line)}.`,
        namespace: line.namespace,
      })),
    ),
    escalation: ofFleet(() => escalations(inventory, focus, all)),
    guard: ofFleet(guardFaults),
    unfenced: ofFleet(openNetworks),
    token: ofFleet(tokenSecrets),
    evidence: tamperedEvidence(inventory, report.revocations, earlier),
    unattested: report.revocations.flatMap(({ name, namespace, request }) => {
      const { edited, manager } = inventory.suspect.get(name) ?? {};
      return manager && !edited
        ? { about: `Revocation ${name}`, message: `It was written by ${manager}.`, namespace, request }
        : [];
    }),
    ...doubtsAbout(inventory, focus, all, report),
  };
  return { ...report, changes: earlier ? changesSince(earlier, report) : [], attention: attentionOf(report, found) };
}

/** The namespaces whose contents must be listed for the report. */
export function namespacesToOpen(inventory: Inventory, scope: Scope): Set<string> {
  const focus = new Focus(inventory, scope);
  if (!focus.person) return new Set(retainedLines(inventory, focus).map(({ namespace }) => namespace));
  const all = allWays(inventory);
  return new Set(secretOpenings(inventory, focus, all, waysInFocus(all, focus)).map(({ namespace }) => namespace));
}

/** Refuses a filter that matches nothing, since a typo would otherwise make a scheduled check succeed. */
function requireSomething({ owners, revocations }: Inventory, focus: Focus): void {
  if (!focus.narrowed || focus.places.size > 0) return;
  const known = [...[...owners.values()].map(({ owner }) => owner), ...revocations.map(({ spec }) => spec.request)];
  if (known.some((owner) => focus.covers(owner))) return;
  const { team, request } = focus.scope;
  const what = request === undefined ? `Team ${team}` : `request ${team ? `${team}/` : ''}${request}`;
  throw new NotHere(`There is no ${what}, and no Revocation names one.`);
}
