import { formatTime } from '../../../apis/time.ts';
import { sortedBy } from '../../collections.ts';
import { UsageError } from '../../output/errors.ts';
import type { Report, Scope } from '../report.ts';
import type { Snapshot } from '../snapshot.ts';
import { allWays, waysInFocus } from './access.ts';
import { attentionOf } from './attention.ts';
import { Focus } from './focus.ts';
import { managedObjects, retainedLines } from './holdings.ts';
import { networkPaths } from './network.ts';
import { notesOf } from './notes.ts';
import { exceptionLines, findingLines } from './policy.ts';
import { lockoutLines, revocationLines } from './removals.ts';
import { exposures, secretOpenings } from './secrets.ts';

/** Pure: the same snapshot gives the same report, in whatever order its objects were read. */
export function buildReport(snapshot: Snapshot, scope: Scope): Report {
  const focus = new Focus(snapshot, scope);
  requireSomething(snapshot, focus);
  const all = allWays(snapshot);
  const ways = waysInFocus(all, focus);
  const access = ways.map(({ line }) => line);
  const entered = new Set(access.map(({ namespace }) => namespace));
  const places = [...focus.places.values()].filter(({ name }) => !focus.person || entered.has(name));
  const report = {
    cluster: snapshot.cluster,
    generatedAt: formatTime(snapshot.now),
    scope: focus.scope,
    notes: notesOf(snapshot, focus, all),
    namespaces: sortedBy(places, ({ request, name }) => [request.team, Number(request.kind !== 'Team'), name]),
    access,
    secrets: exposures(snapshot, secretOpenings(snapshot, focus, all, ways)),
    secretNamesFrom: snapshot.secretNamesFrom,
    revocations: revocationLines(snapshot, focus, all),
    findings: focus.person ? [] : findingLines(snapshot, focus),
    exceptions: exceptionLines(snapshot, focus, access),
    lockouts: lockoutLines(snapshot, focus, all),
    retained: focus.person ? [] : retainedLines(snapshot, focus),
    network: focus.person ? [] : networkPaths(snapshot, focus),
    fields: focus.person ? [] : managedObjects(snapshot, focus),
  };
  return { ...report, attention: attentionOf(report, focus.person ? ways : []) };
}

/** The namespaces whose contents the report will speak of. */
export function namespacesToOpen(snapshot: Snapshot, scope: Scope): Set<string> {
  const focus = new Focus(snapshot, scope);
  if (!focus.person) return new Set(retainedLines(snapshot, focus).map(({ namespace }) => namespace));
  const all = allWays(snapshot);
  return new Set(secretOpenings(snapshot, focus, all, waysInFocus(all, focus)).map(({ namespace }) => namespace));
}

/** A misspelt filter must not pass a scheduled check by matching nothing. */
function requireSomething({ owners, revocations }: Snapshot, focus: Focus): void {
  if (!focus.narrowed || focus.places.size > 0) return;
  const known = [...[...owners.values()].map(({ owner }) => owner), ...revocations.map(({ spec }) => spec.request)];
  if (known.some((owner) => focus.covers(owner))) return;
  const { team, request } = focus.scope;
  const what = request === undefined ? `Team ${team}` : `request ${team ? `${team}/` : ''}${request}`;
  throw new UsageError(`There is no ${what}, and no Revocation names one.`);
}
