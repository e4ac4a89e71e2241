import { GROUP } from '../../apis/kind.ts';
import type { Lockout } from '../../apis/lockout.ts';
import type { Binding, RbacRole, RbacRule } from '../../apis/rbac.ts';
import { CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS } from '../../apis/resources.ts';
import { identityOf, type Subject, subjectKey } from '../../apis/subject.ts';
import { INDEXES, objectsAt, type Snapshot, type Type } from '../snapshot.ts';
import { builtInScope, permissionsOf } from './permissions.ts';

/** Who can act in a namespace, and through which binding. Verification, a Lockout's status and the review all ask here. */

/** A binding, and the one of its subjects that lets someone in. */
export interface WayIn {
  readonly binding: Binding;
  readonly through: Subject;
}

/** Every name by which a binding lets a subject in: its own, its known groups', and those that Kubernetes adds. */
export function identitiesOf(subject: Subject | undefined, groups: readonly string[] = []): Subject[] {
  const all = [...(subject ? [subject] : []), ...identityOf(subject ?? {}, groups).groups.map((group) => ({ group }))];
  return [...new Map(all.map((each) => [subjectKey(each), each])).values()];
}

/** Kubernetes does not know who is in a group. Berth does only where one of the subject's Lockouts says. */
export function knownGroups(lockouts: readonly Lockout[]): string[] | undefined {
  const told = lockouts.some(({ spec, status }) => spec.groups ?? spec.formerGroups ?? status?.formerGroups);
  return told ? [...new Set(lockouts.flatMap(({ spec }) => spec.groups ?? []))] : undefined;
}

/** How far a role goes. `add-ons`: only into the namespaced kinds of add-ons, or kinds that are not known here. */
export type Reach = 'workloads' | 'add-ons' | 'none';

export function reachOf(rules: readonly RbacRule[]): Reach {
  const scopes = permissionsOf(rules).map((each) => (each.group === GROUP ? 'Namespaced' : builtInScope(each)));
  if (scopes.includes('Namespaced')) return 'workloads';
  return scopes.includes(undefined) ? 'add-ons' : 'none';
}

/** The groups that Kubernetes puts every caller, or every service account, in. */
export const isEveryone = ({ group = '' }: Subject): boolean =>
  /^system:((un)?authenticated|serviceaccounts)$/.test(group);

/**
 * Whether a binding counts as access. Calico and OpenShift give everyone small roles on their own kinds, which say nothing
 * about one person. A binding of any other `system:` group counts if it reaches into namespaces at all.
 */
export function isWayIn(subject: Subject, reach: Reach): boolean {
  if (isEveryone(subject)) return reach === 'workloads';
  return reach !== 'none' || !subject.group?.startsWith('system:');
}

/** The bindings that let any of these identities into one namespace or, without it, into any. */
export function waysIn(
  snapshot: Snapshot,
  identities: readonly Subject[],
  namespace?: string,
  counts = isWayIn,
): WayIn[] {
  const local = namespace === undefined ? undefined : bindingsIn(snapshot, namespace);
  return identities.flatMap((through) => {
    const key = subjectKey(through);
    const naming = (type: Type): Binding[] => objectsAt(snapshot, type, snapshot.indexed(type, 'subject', key));
    const everywhere = naming(CLUSTER_ROLE_BINDINGS).filter(({ roleRef }) =>
      counts(through, reachOf(clusterRules(snapshot, roleRef.name))),
    );
    const here = local?.filter((binding) => INDEXES.subject(binding).includes(key)) ?? naming(ROLE_BINDINGS);
    return [...everywhere, ...here].map((binding) => ({ binding, through }));
  });
}

export function bindingsIn(snapshot: Snapshot, namespace: string): Binding[] {
  return objectsAt(snapshot, ROLE_BINDINGS, snapshot.within(ROLE_BINDINGS, namespace));
}

export const clusterRules = (snapshot: Snapshot, name: string): RbacRule[] => knownRules(snapshot, name) ?? [];

/** Undefined if there is no such ClusterRole. */
export function knownRules(snapshot: Snapshot, name: string): RbacRule[] | undefined {
  const role = snapshot.get(CLUSTER_ROLES, { name }) as RbacRole | undefined;
  return role && (role.rules ?? []);
}
