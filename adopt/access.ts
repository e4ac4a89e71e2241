import { LIMITS } from '../apis/limits.ts';
import { RBAC_PREFIX } from '../apis/marks.ts';
import type { Binding, RbacRule } from '../apis/rbac.ts';
import type { AccessEntry } from '../apis/request.ts';
import { CLUSTER_ROLES } from '../apis/resources.ts';
import { canonicalSubject, describeSubject, type Subject, subjectsOf } from '../apis/subject.ts';
import { grantKey } from '../engine/access/grants.ts';
import { allows, describeResource, permissionsBeyond, permissionsOf } from '../engine/access/permissions.ts';
import { shellWord, some } from '../output/text.ts';
import type { Decision, Drafted, Survey } from './survey.ts';
import { decisionsOn } from './survey.ts';

type Roles = Readonly<Record<string, string>>;

/** Returns the reason why a grant cannot be drafted, or undefined if it can. */
export type Objector = (entry: AccessEntry) => string | undefined;

const NEAREST_TO_KUBERNETES = new Map([
  ['view', 'viewer'],
  ['edit', 'developer'],
  ['admin', 'deployer'],
  ['cluster-admin', 'deployer'],
]);

/** Drafts a grant in the nearest Berth role for each bound subject from outside the namespace. */
export function draftAccess(survey: Survey, roles: Roles, objectTo: Objector): Drafted<AccessEntry[]> {
  const entries = new Map<string, AccessEntry>();
  const decisions: Decision[] = [];
  const drafted = new Map<string, [Binding, string]>();
  const decide = (message: string, command?: string): number => decisions.push({ topic: 'access', message, command });
  for (const binding of survey.bindings) {
    const { name, namespace } = binding.metadata;
    const { outsiders, own } = partition(binding);
    if (outsiders.length === 0) continue;
    const stays = `RoleBinding ${name} (${binding.roleRef.kind} ${binding.roleRef.name}) stays, and Berth cannot remove access that it gives.`;
    const role = nearestRole(survey, binding, roles);
    if (role === undefined) {
      decide(
        `${stays} No role of Berth's fits within it, so nothing is drafted for ${some(outsiders.map(describeSubject))}.`,
      );
      continue;
    }
    const objections = outsiders.flatMap((subject) => {
      const [entry, key] = [{ ...subject, role }, grantKey({ subject, role })];
      const full = entries.size >= LIMITS.grants && !entries.has(key);
      const objection = full ? `A request holds at most ${LIMITS.grants} grants. Use a group.` : objectTo(entry);
      if (objection !== undefined)
        return `No grant of ${role} is drafted for ${describeSubject(subject)}. ${objection}`;
      entries.set(key, entry);
      return [];
    });
    for (const objection of objections) decide(objection);
    if (objections.length < outsiders.length)
      drafted.set(`${binding.roleRef.kind} ${binding.roleRef.name}`, [binding, role]);
    // A binding under Berth's prefix blocks adoption, which `obstacleDecisions` already reports.
    if (name.startsWith(RBAC_PREFIX)) continue;
    if (objections.length > 0 || own > 0) {
      decide(`${stays} Once the request is Ready, take out of it whoever is drafted as ${role}.`);
    } else {
      const command = `kubectl -n ${namespace} delete rolebinding -- ${shellWord(name)}`;
      decide(`${stays} Once the request is Ready and ${role} proves enough, delete it.`, command);
    }
  }
  const differences = [...drafted.values()].flatMap(([binding, role]) => differencesOf(survey, binding, role, roles));
  return { value: [...entries.values()], decisions: [...differences, ...decisions] };
}

/** Every right that the drafted role adds, and the first few that go once the old binding is deleted. */
function differencesOf({ rulesOf }: Survey, { roleRef }: Binding, role: string, roles: Roles): Decision[] {
  const [held, given] = [rulesOf(roleRef), rulesOf({ kind: CLUSTER_ROLES.kind, name: roles[role] ?? '' })];
  const [gained, lost] = [rightsBeyond(given, held), rightsBeyond(held, given)];
  const old = `${roleRef.kind} ${roleRef.name}`;
  return decisionsOn('access', [
    gained.length > 0 && `${role} ADDS rights that ${old} lacks: ${gained.join(', ')}.`,
    lost.length > 0 && `${role} lacks rights that ${old} has: ${some(lost, 3)}.`,
  ]);
}

/** Lists what `rules` allow and `others` do not, as `secrets (get, list)`. */
function rightsBeyond(rules: readonly RbacRule[], others: readonly RbacRule[]): string[] {
  return [...Map.groupBy(permissionsBeyond(rules, others), describeResource)].map(
    ([resource, rights]) => `${resource} (${[...new Set(rights.map(({ verb }) => verb))].join(', ')})`,
  );
}

/** Separates the namespace's own service accounts, which belong to its workloads and need no grant. */
function partition(binding: Binding): { outsiders: Subject[]; own: number } {
  const { namespace } = binding.metadata;
  const all = subjectsOf(binding).map(canonicalSubject);
  const outsiders = all.filter(
    ({ serviceAccount, group }) =>
      !serviceAccount?.startsWith(`${namespace}/`) && group !== `system:serviceaccounts:${namespace}`,
  );
  return { outsiders, own: all.length - outsiders.length };
}

/** Maps a default Kubernetes role to its counterpart, and any other to the widest role that adds no rights. */
function nearestRole({ rulesOf }: Survey, { roleRef }: Binding, roles: Roles): string | undefined {
  const offered = Object.entries(roles);
  if (roleRef.kind === CLUSTER_ROLES.kind) {
    const counterpart = NEAREST_TO_KUBERNETES.get(roleRef.name);
    const known = offered.find(([role, clusterRole]) => clusterRole === roleRef.name || role === counterpart);
    if (known) return known[0];
  }
  const held = rulesOf(roleRef);
  return offered
    .map(([role, name]) => ({ role, rights: permissionsOf(rulesOf({ kind: CLUSTER_ROLES.kind, name })) }))
    .filter(({ rights }) => rights.length > 0 && rights.every((right) => allows(held, right)))
    .sort((a, b) => b.rights.length - a.rights.length)[0]?.role;
}
