import { formatTime } from '../../apis/time.ts';
import { UsageError } from '../../output/errors.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { Report, Scope } from '../report.ts';
import { allWays, waysInFocus } from './access.ts';
import { attentionOf } from './attention.ts';
import { Focus } from './focus.ts';
import { networkPaths } from './network.ts';
import { notesOf } from './notes.ts';
import { managedObjects, retainedLines } from './objects.ts';
import { exceptionLines, findingLines, workloadLines } from './policy.ts';
import { lockoutLines, revocationLines } from './removals.ts';
import { exposures, secretOpenings } from './secrets.ts';

/** Pure: the same inventory gives the same report, in whatever order its objects were read. */
export function buildReport(inventory: Inventory, scope: Scope): Report {
  const focus = new Focus(inventory, scope);
  requireSomething(inventory, focus);
  const all = allWays(inventory);
  const ways = waysInFocus(all, focus);
  const access = ways.map(({ line }) => line);
  const entered = new Set(access.map(({ namespace }) => namespace));
  const places = [...focus.places.values()].filter(({ name }) => !focus.person || entered.has(name));
  const report = {
    cluster: inventory.cluster,
    generatedAt: formatTime(inventory.now),
    scope: focus.scope,
    notes: notesOf(inventory, focus, all),
    namespaces: sortedBy(places, ({ request, name }) => [request.team, Number(request.kind !== 'Team'), name]),
    access,
    secrets: exposures(inventory, secretOpenings(inventory, focus, all, ways)),
    secretNamesFrom: inventory.secretNamesFrom,
    revocations: revocationLines(inventory, focus, all),
    findings: focus.person ? [] : findingLines(inventory, focus),
    workloads: focus.person ? [] : workloadLines(inventory, focus),
    exceptions: exceptionLines(inventory, focus, access),
    lockouts: lockoutLines(inventory, focus, all),
    retained: focus.person ? [] : retainedLines(inventory, focus),
    network: focus.person ? [] : networkPaths(inventory, focus),
    fields: focus.person ? [] : managedObjects(inventory, focus),
  };
  return { ...report, attention: attentionOf(report, focus.person ? ways : []) };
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
  throw new UsageError(`There is no ${what}, and no Revocation names one.`);
}
