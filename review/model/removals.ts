import { findCondition } from '../../apis/status.ts';
import { type Subject, subjectKey } from '../../apis/subject.ts';
import { identitiesOf, isWayIn } from '../../engine/access/reach.ts';
import { modeOf } from '../../engine/containment/exposure.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { AccessLine, LockoutLine, RevocationLine } from '../report.ts';
import type { Way } from './access.ts';
import type { Focus } from './focus.ts';

const OUTCOMES = ['Residual', 'GroupsUnchecked', 'Regranted', 'Verified'];

/** Sorts Residual and GroupsUnchecked outcomes first, and the newest first within each outcome. */
export function revocationLines(inventory: Inventory, focus: Focus, ways: readonly Way[]): RevocationLine[] {
  const bound = new Set(ways.map(({ line }) => `${line.namespace ?? ''} ${line.binding} ${subjectKey(line.subject)}`));
  const lines = inventory.revocations
    .filter(({ spec }) => focus.covers(spec.request, spec.namespace) && focus.concerns(spec.subject))
    .filter(({ spec }) => focus.inPeriod(spec.removedAt))
    .map(({ metadata, spec }) => {
      const keys = identitiesOf(spec.subject, focus.groupsOf(spec.subject) ?? spec.groups).map(subjectKey);
      // Anything other than a binding, such as another authorizer, cannot be checked here, so it counts as open.
      const stillOpen = (spec.residual ?? []).filter((binding) => {
        if (!/^(Cluster)?RoleBinding\//.test(binding)) return true;
        const namespace = binding.startsWith('Cluster') ? '' : spec.namespace;
        return keys.some((key) => bound.has(`${namespace} ${binding} ${key}`));
      });
      return { name: metadata.name, ...spec, stillOpen };
    });
  const newestFirst = sortedBy(lines, ({ removedAt, name }) => [removedAt, name]).reverse();
  return sortedBy(newestFirst, ({ outcome, stillOpen }) => [OUTCOMES.indexOf(outcome), Number(!stillOpen.length)]);
}

/** The bindings that still let each Lockout's subject in, by the Lockout's name. */
export function waysOfLockouts(inventory: Inventory, focus: Focus, ways: readonly Way[]): Map<string, AccessLine[]> {
  const open = ways
    .filter(letsIn)
    .map(({ line }) => line)
    .filter(({ namespace }) => !focus.narrowed || namespace === undefined || focus.places.has(namespace));
  const bySubject = Map.groupBy(open, ({ subject }) => subjectKey(subject));
  return new Map(
    inventory.lockouts.map(({ metadata, spec }) => [
      metadata.name,
      identitiesOf(spec.subject, spec.groups ?? []).flatMap((identity) => bySubject.get(subjectKey(identity)) ?? []),
    ]),
  );
}

export const describeWay = (line: AccessLine): string => `${line.binding} ${placeOf(line)}${asGroup(line.subject)}`;

export function lockoutLines(
  inventory: Inventory,
  focus: Focus,
  ways: ReadonlyMap<string, readonly AccessLine[]>,
): LockoutLine[] {
  const removals = Map.groupBy(
    inventory.revocations.filter(({ spec }) => spec.cause === 'Lockout' && focus.covers(spec.request, spec.namespace)),
    ({ spec }) => `${spec.by} ${subjectKey(spec.subject)}`,
  );
  const lines = inventory.lockouts
    .filter(({ spec }) => focus.concerns(spec.subject))
    .map((lockout): LockoutLine => {
      const {
        metadata: { name, creationTimestamp: since, generation },
        spec: { subject, groups, reason },
        status,
      } = lockout;
      const through = ways.get(name)?.map(describeWay) ?? [];
      const condition = status?.observedGeneration === generation ? findCondition(status, 'Contained') : undefined;
      return {
        name,
        subject,
        groups: groups ?? undefined,
        formerGroups: status?.formerGroups,
        contain: modeOf(lockout),
        contained: condition?.status === 'True',
        message: condition?.message,
        reason,
        since,
        removed: removals.get(`${name} ${subjectKey(subject)}`)?.length ?? 0,
        remaining: through.length,
        through,
      };
    });
  return sortedBy(lines, ({ remaining, name }) => [Number(remaining === 0), name]);
}

export const letsIn = ({ line, powers }: Way): boolean => isWayIn(line.subject, powers.reach);

export function placeOf({ namespace }: { readonly namespace?: string }): string {
  return namespace === undefined ? 'cluster-wide' : `in ${namespace}`;
}

function asGroup({ group }: Subject): string {
  return group === undefined ? '' : `, as the group ${group}`;
}
