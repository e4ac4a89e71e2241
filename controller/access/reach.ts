import { valueAt } from '../../apis/path.ts';
import type { Binding, RbacRole, RbacRule } from '../../apis/rbac.ts';
import { ROLES } from '../../apis/resources.ts';
import { type Identity, type Subject, subjectKey } from '../../apis/subject.ts';
import { allows, builtInScope, type Permission } from '../../engine/permissions.ts';
import { subjectsOf } from '../watch/caches.ts';
import type { Work } from '../work.ts';

/** Which bindings, Berth's or not, could let a subject into a namespace. They choose what the API server is asked. */

const GROUP_KEY = subjectKey({ group: '' });
const EVERYTHING: Permission = { verb: '*', group: '*', resource: '*' };

export function bindingsReaching(
  { services }: Work,
  namespace: string,
  subject: Subject,
  identity: Identity,
): Binding[] {
  const { bindings, clusterBindings } = services.caches;
  const keys = new Set([subject, ...identity.groups.map((group) => ({ group }))].map(subjectKey));
  const local = bindings
    .find('namespace', namespace)
    .filter((binding) => subjectsOf(binding).some((one) => keys.has(subjectKey(one))));
  return [...local, ...[...keys].flatMap((key) => clusterBindings.find('subject', key))];
}

/**
 * The groups of people that are bound in a namespace, and those that a cluster-wide binding gives one of `rights`.
 * The cluster's administrators are left out: no removal can say anything about them.
 */
export function groupsReaching(work: Work, namespace: string, rights: readonly Permission[]): string[] {
  const { bindings, clusterBindings } = work.services.caches;
  const local = bindings.find('namespace', namespace).flatMap((binding) => subjectsOf(binding).map(subjectKey));
  const ofPeople = (key: string): boolean => key.startsWith(GROUP_KEY) && !key.startsWith(`${GROUP_KEY}system:`);
  const givesRights = ({ roleRef }: Binding): boolean => {
    const rules = clusterRules(work, roleRef.name);
    return !allows(rules, EVERYTHING) && rights.some((right) => allows(rules, right));
  };
  const everywhere = [...clusterBindings.values('subject')].filter(
    (key) => ofPeople(key) && clusterBindings.find('subject', key).some(givesRights),
  );
  return [...new Set([...local.filter(ofPeople), ...everywhere])].map((key) => key.slice(GROUP_KEY.length)).sort();
}

export function clusterRules({ services }: Work, name: string): RbacRule[] {
  return services.caches.clusterRoles.get({ name })?.rules ?? [];
}

export async function rulesOf(work: Work, { roleRef, metadata }: Binding): Promise<RbacRule[]> {
  if (roleRef.kind === 'ClusterRole') return clusterRules(work, roleRef.name);
  const ref = { namespace: metadata.namespace, name: roleRef.name };
  return (await work.services.client.get<RbacRole>(ROLES, ref, work.signal))?.rules ?? [];
}

/** A right to a cluster-wide resource is no way into a namespace, though RBAC says yes when asked about it there. */
export async function isNamespaced({ services: { client }, signal }: Work, permission: Permission): Promise<boolean> {
  const known = builtInScope(permission);
  if (known) return known === 'Namespaced';
  const discover = (path: string): Promise<unknown> => client.read(`API ${permission.group}`, `/apis/${path}`, signal);
  const group = await discover(encodeURIComponent(permission.group));
  const version = valueAt(group, ['preferredVersion', 'groupVersion']);
  const served = typeof version === 'string' ? valueAt(await discover(version), ['resources']) : undefined;
  const [plural] = permission.resource.split('/');
  return Array.isArray(served) && served.some(({ name, namespaced }) => namespaced && [name, '*'].includes(plural));
}
