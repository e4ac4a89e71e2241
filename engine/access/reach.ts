import type { Lockout } from '../../apis/lockout.ts';
import type { Binding, RbacRole, RbacRule } from '../../apis/rbac.ts';
import { CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS } from '../../apis/resources.ts';
import type { Subject } from '../../apis/subject.ts';
import { identityOf, subjectKey } from '../../apis/subject.ts';
import type { Snapshot, Type } from '../snapshot.ts';
import { INDEXES, objectsAt } from '../snapshot.ts';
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
  return lockouts.some(({ spec }) => spec.groups)
    ? [...new Set(lockouts.flatMap(({ spec }) => spec.groups ?? []))]
    : undefined;
}

export function reachesNamespaces(rules: readonly RbacRule[]): boolean {
  return permissionsOf(rules).some((permission) => builtInScope(permission) !== 'Cluster');
}

/** Whether a ClusterRoleBinding counts as access. Those of `system:` groups count only if they reach namespaces. */
export function isWayIn({ group }: Subject, reaches: boolean): boolean {
  return reaches || !group?.startsWith('system:');
}

/** The bindings that let any of these identities into one namespace or, without it, into any. */
export function waysIn(snapshot: Snapshot, identities: readonly Subject[], namespace?: string): WayIn[] {
  const local = namespace === undefined ? undefined : bindingsIn(snapshot, namespace);
  return identities.flatMap((through) => {
    const key = subjectKey(through);
    const naming = (type: Type): Binding[] => objectsAt(snapshot, type, snapshot.indexed(type, 'subject', key));
    const everywhere = naming(CLUSTER_ROLE_BINDINGS).filter(({ roleRef }) =>
      isWayIn(through, reachesNamespaces(clusterRules(snapshot, roleRef.name))),
    );
    const here = local?.filter((binding) => INDEXES.subject(binding).includes(key)) ?? naming(ROLE_BINDINGS);
    return [...everywhere, ...here].map((binding) => ({ binding, through }));
  });
}

export function bindingsIn(snapshot: Snapshot, namespace: string): Binding[] {
  return objectsAt(snapshot, ROLE_BINDINGS, snapshot.within(ROLE_BINDINGS, namespace));
}

export function clusterRules(snapshot: Snapshot, name: string): RbacRule[] {
  return (snapshot.get(CLUSTER_ROLES, { name }) as RbacRole | undefined)?.rules ?? [];
}
