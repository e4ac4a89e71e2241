import type { Revocation } from '../../apis/revocation.ts';
import { describeSubject } from '../../apis/subject.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { Exposure } from '../report.ts';
import { type Powers, powersOf } from './abilities.ts';
import type { Way } from './access.ts';
import { rulesLostIn } from './containment.ts';
import type { Focus } from './focus.ts';
import { secretsIn } from './objects.ts';

/** One way to the Secrets of one namespace. */
interface Opening {
  readonly namespace: string;
  readonly secrets: Powers['secrets'];
  readonly through: string;
  readonly endedAt?: string;
}

/** A Revocation that checked one of these resources shows that the lost role could read every Secret. */
const TELLING_CHECK = /^(secrets|deployments\.apps|pods\/exec)$/;

/** Lists how the person can read Secrets now, and how they could before a Revocation in the period. */
export function secretOpenings(
  inventory: Inventory,
  focus: Focus,
  all: readonly Way[],
  own: readonly Way[],
): Opening[] {
  if (!focus.person) return [];
  const everywhere = [...(focus.narrowed ? focus.places : inventory.namespaces).keys()];
  const present = own.flatMap(({ line: { namespace, role, subject }, powers: { secrets } }) => {
    const through = `${role}${namespace ? '' : ' cluster-wide'}, as ${describeSubject(subject)}`;
    return (namespace ? [namespace] : everywhere).map((name) => ({ namespace: name, secrets, through }));
  });

  const inUse = new Map(all.map(({ line, powers }) => [`${line.request?.kind} ${line.role}`, powers.secrets]));
  const opened = (spec: Revocation['spec']): Powers['secrets'] => {
    if (spec.checks.some(({ verb, resource }) => verb !== 'list' && TELLING_CHECK.test(resource))) return 'all';
    if (spec.mayHold?.includes('Secrets') === false) return [];
    const rules = rulesLostIn(inventory, spec);
    // Nothing is known of a role that no longer exists, so the worst is assumed.
    return inUse.get(`${spec.request.kind} ${spec.role}`) ?? (rules ? powersOf(rules, []).secrets : 'all');
  };
  const { since = '' } = focus.scope;
  const past = inventory.revocations
    .map(({ spec }) => spec)
    .filter((spec) => !spec.system && focus.concerns(spec.subject) && focus.covers(spec.request, spec.namespace))
    .filter(({ removedAt }) => removedAt >= since)
    .map((spec) => ({
      namespace: spec.namespace,
      secrets: opened(spec),
      through: `${spec.role}, as ${describeSubject(spec.subject)}`,
      endedAt: spec.removedAt,
    }));
  return [...present, ...past].filter(({ secrets }) => secrets.length > 0);
}

/** Groups the openings by namespace. Namespaces whose Secrets can still be read come first. */
export function exposures(inventory: Inventory, openings: readonly Opening[]): Exposure[] {
  const lines = [...Map.groupBy(openings, ({ namespace }) => namespace)].map(([namespace, ways]) => {
    const names = ways.some(({ secrets }) => secrets === 'all') ? [...secretsIn(inventory, namespace)] : [];
    const ends = ways.flatMap(({ endedAt }) => endedAt ?? []).sort();
    return {
      namespace,
      team: inventory.namespaces.get(namespace)?.record?.owner.team,
      endedAt: ends.length === ways.length ? ends.at(-1) : undefined,
      through: [...new Set(ways.map(({ through }) => through))].sort(),
      names: [...new Set([...names, ...ways.flatMap(({ secrets }) => (secrets === 'all' ? [] : secrets))])].sort(),
    };
  });
  return sortedBy(lines, ({ endedAt, namespace }) => [Number(endedAt !== undefined), namespace]);
}
