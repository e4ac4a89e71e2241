import { ownerKey } from '../../apis/marks.ts';
import { findCondition } from '../../apis/status.ts';
import { formatTime, parseTime } from '../../apis/time.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { AccessLine, ExceptionLine, FindingLine, WorkloadLine } from '../report.ts';
import type { Focus } from './focus.ts';

const EXPIRING_WITHIN_MS = 14 * 86_400_000;

/** Findings come from statuses, because the controller may run a different platform from the one on this machine. */
export function findingLines(inventory: Inventory, focus: Focus): FindingLine[] {
  const lines = [...inventory.owners.values()].flatMap(({ owner: request, status }): FindingLine[] => {
    const namespace = status?.namespace;
    if (!focus.covers(request, namespace)) return [];
    const findings = (status?.findings ?? []).map((finding) => ({ request, namespace, ...finding }));
    const { reason = '', message = '', status: stalled } = findCondition(status, 'Stalled') ?? {};
    const explained = reason === 'PolicyDenied' && findings.some(({ severity }) => severity === 'deny');
    if (stalled !== 'True' || explained) return findings;
    return [...findings, { request, namespace, severity: 'stalled', rule: reason, message }];
  });
  return sortedBy(lines, ({ severity, request }) => [severity, request.team, ownerKey(request)]);
}

/** The next to lapse comes first, and those that have lapsed come last. */
export function exceptionLines(inventory: Inventory, focus: Focus, access: readonly AccessLine[]): ExceptionLine[] {
  const grants = Map.groupBy(access, ({ exception = '' }) => exception);
  const teams = new Set([focus.scope.team, ...[...focus.places.values()].map(({ request }) => request.team)]);
  const lines = inventory.exceptions.flatMap(({ metadata: { name }, spec }): ExceptionLine[] => {
    const { rule, team, request, subject, reason } = spec;
    const inScope = request ? focus.covers({ kind: '', team, name: request }) : !focus.narrowed || teams.has(team);
    const aboutPerson = grants.has(name) || (subject && focus.concerns(subject));
    if (!inScope || (focus.person && !aboutPerson)) return [];
    const end = parseTime(spec.until);
    const until = end === undefined ? spec.until : formatTime(end);
    const state = stateOf((end ?? 0) - inventory.now);
    const live = grants.get(name)?.length ?? 0;
    return [{ name, rule, team, request, subject: subject ?? undefined, reason, until, state, grants: live }];
  });
  return sortedBy(lines, ({ state, until, name }) => [Number(state === 'lapsed'), until, name]);
}

function stateOf(leftMs: number): ExceptionLine['state'] {
  if (leftMs <= 0) return 'lapsed';
  return leftMs <= EXPIRING_WITHIN_MS ? 'expiring' : 'active';
}

export function workloadLines({ refusals }: Inventory, { places }: Focus): WorkloadLine[] {
  const lines = refusals.flatMap((refusal) => {
    const request = places.get(refusal.namespace)?.request;
    return request ? [{ ...refusal, request }] : [];
  });
  return sortedBy(lines, ({ namespace, object, rule, message }) => [namespace, object, rule, message]);
}
