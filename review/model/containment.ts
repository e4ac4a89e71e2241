import type { RbacRule } from '../../apis/rbac.ts';
import type { Revocation } from '../../apis/revocation.ts';
import { subjectKey } from '../../apis/subject.ts';
import { exposuresOf, type Knowledge, leftOf, modeOf, shippedClusterRole } from '../../engine/containment/exposure.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { ContainmentLine } from '../report.ts';
import type { Focus } from './focus.ts';

/** The rules of the role that a Revocation is about. One from before `clusterRole` is read as a shipped role. */
export function rulesLostIn(
  { roles }: Inventory,
  { clusterRole, role, request }: Revocation['spec'],
): readonly RbacRule[] | undefined {
  return roles.get(`/${clusterRole ?? shippedClusterRole(request.kind, role)}`);
}

/** By namespace: what each locked-out subject, and the person under review, may still hold. What is open comes first. */
export function containmentLines(inventory: Inventory, focus: Focus): ContainmentLine[] {
  const { user } = focus.scope;
  const lockouts = Map.groupBy(inventory.lockouts, ({ spec }) => subjectKey(spec.subject));
  const wanted = (key: string): boolean =>
    user === undefined ? lockouts.has(key) && (focus.person?.has(key) ?? true) : key === subjectKey({ user });
  const relevant = inventory.revocations.filter(
    ({ spec }) => wanted(subjectKey(spec.subject)) && focus.covers(spec.request, spec.namespace),
  );
  const knowledge: Knowledge = {
    ground: (name) => inventory.namespaces.get(name)?.ground,
    rulesOf: (spec) => rulesLostIn(inventory, spec),
  };

  const lines = [...Map.groupBy(relevant, ({ spec }) => subjectKey(spec.subject))].flatMap(([key, revocations]) => {
    const modes = lockouts.get(key)?.map(modeOf);
    const subject = revocations[0]?.spec.subject ?? {};
    return exposuresOf(revocations, knowledge).map((exposure): ContainmentLine => {
      const { namespace, mayHold, contained } = exposure;
      const { left, count: leftCount } = leftOf(exposure, modes?.find((mode) => mode !== 'None') ?? modes?.[0]);
      const unfinished = left.some(({ who }) => who !== 'Berth') ? 'open' : 'containing';
      const team = inventory.namespaces.get(namespace)?.record?.owner.team;
      return {
        subject,
        namespace,
        team,
        mayHold: mayHold.toSorted(),
        state: contained ? 'contained' : unfinished,
        left,
        leftCount,
      };
    });
  });
  return sortedBy(lines, ({ state, subject, namespace }) => [
    Number(state === 'contained'),
    subjectKey(subject),
    namespace,
  ]);
}
