import type { RevocationSpec } from '../../apis/generated/types.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import type { Binding, RbacRole, RbacRule } from '../../apis/rbac.ts';
import { ACCESS_REVIEWS, ROLE_BINDINGS, ROLES } from '../../apis/resources.ts';
import { type Identity, identityOf, type Subject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { holdingsOf } from '../../engine/access/abilities.ts';
import type { Removal } from '../../engine/access/bindings.ts';
import {
  allows,
  attributesOf,
  builtInScope,
  describeResource,
  lostPermissions,
  type Permission,
  permissionsOf,
} from '../../engine/access/permissions.ts';
import {
  bindingsIn,
  clusterRules,
  identitiesOf,
  isEveryone,
  isWayIn,
  knownGroups,
  knownRules,
  type Reach,
  type WayIn,
  waysIn,
} from '../../engine/access/reach.ts';
import { INDEXES } from '../../engine/snapshot.ts';
import { isApiError } from '../../kube/errors.ts';
import type { Reconcile } from '../reconcile.ts';

export type Proof = Pick<RevocationSpec, 'outcome' | 'mayHold' | 'checks' | 'groups' | 'residual' | 'uncheckedGroups'>;

export interface Verification {
  readonly removal: Removal;
  readonly namespace: string;
  /** The bindings through which the owner still means to give the subject other roles. */
  readonly kept: readonly Binding[];
  /** The bindings through which the owner has since granted the subject the same role again. */
  readonly regranted: readonly Binding[];
}

interface Probe {
  readonly permission: Permission;
  /** The bindings that were seen to allow it. The server names only the first that it finds. */
  readonly through: string[];
}

interface Answer extends Probe {
  readonly allowed: boolean;
  readonly by?: string;
}

const LOST_PERMISSIONS_ASKED = 3;
const AUTHORIZER_LAG_MS = 10_000;
const ANY_WORKLOAD: readonly RbacRule[] = [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }];
const ALLOWED_BY = /allowed by ((?:Cluster)?RoleBinding) "([^"/]+)/;

/** Whether the kept roles allow all that the removed one did, as after a promotion. */
export function losesNothing(reconcile: Reconcile, { removal, kept }: Verification): boolean {
  return (
    kept.length > 0 &&
    lostPermissions(removedRules(reconcile, removal), keptRules(reconcile, kept)).next().done === true
  );
}

/**
 * Asks the API server whether a subject can still act in a namespace: about rights that it lost, and about one right
 * of each other binding that reaches it. Undefined while the server's authorizer has yet to see the removal.
 */
export async function verify(reconcile: Reconcile, verification: Verification): Promise<Proof | undefined> {
  const { removal, namespace, kept } = verification;
  const told = knownGroups(reconcile.snapshot.lockouts(removal.subject));
  const identity = identityOf(removal.subject, told);
  const reachesAtAll = (through: Subject, reach: Reach): boolean => reach !== 'none' || isWayIn(through, reach);
  const ways = waysIn(reconcile.snapshot, identitiesOf(removal.subject, told), namespace, reachesAtAll).filter(
    ({ binding }) => !kept.some(({ metadata }) => metadata.uid === binding.metadata.uid),
  );
  const others = ways.map(({ binding }) => binding);
  const probes = await probesFor(reconcile, verification, ways);
  const answers = await Promise.all(probes.map((probe) => ask(reconcile, namespace, identity, probe)));
  if (lagsBehind(reconcile, removal, answers, [...others, ...kept])) return undefined;

  const residual = new Set(
    answers.flatMap(({ allowed, by, through }) => (allowed ? [by ?? 'another authorizer', ...through] : [])),
  );
  for (const binding of verification.regranted) residual.delete(nameOf(binding));
  const groupsUnknown = subjectKey(removal.subject).startsWith('user:') && !told;
  const rights = probes.map(({ permission }) => permission);
  const unchecked = groupsUnknown ? groupsReaching(reconcile, namespace, rights) : [];
  const out = unchecked.length > 0 ? 'GroupsUnchecked' : 'Verified';
  const clear = verification.regranted.length > 0 ? 'Regranted' : out;
  return {
    outcome: residual.size > 0 ? 'Residual' : clear,
    mayHold: holdingsOf(knownRules(reconcile.snapshot, removal.clusterRole), keptRules(reconcile, kept)),
    groups: identity.groups,
    checks: answers.map(({ permission, allowed }) => ({
      verb: permission.verb,
      resource: describeResource(permission),
      allowed,
    })),
    residual: residual.size > 0 ? [...residual].sort() : undefined,
    uncheckedGroups: unchecked.length > 0 ? unchecked : undefined,
  };
}

/**
 * Whether the server named a binding that, as far as Berth can see, does not reach the subject. After a while the
 * server is believed, but never about the very binding that the subject has left.
 */
function lagsBehind(
  { snapshot: { now } }: Reconcile,
  removal: Removal,
  answers: readonly Answer[],
  known: readonly Binding[],
): boolean {
  const expected = new Set(known.map(nameOf));
  const recent = now - (parseTime(removal.removedAt) ?? 0) < AUTHORIZER_LAG_MS;
  const left = `${ROLE_BINDINGS.kind}/${removal.binding}`;
  return answers.some(({ by }) => by !== undefined && !expected.has(by) && (recent || by === left));
}

function removedRules(reconcile: Reconcile, { clusterRole }: Removal): readonly RbacRule[] {
  const rules = clusterRules(reconcile.snapshot, clusterRole);
  return permissionsOf(rules).length > 0 ? rules : ANY_WORKLOAD;
}

function keptRules(reconcile: Reconcile, kept: readonly Binding[]): RbacRule[] {
  return kept.flatMap(({ roleRef }) => clusterRules(reconcile.snapshot, roleRef.name));
}

async function probesFor(reconcile: Reconcile, verification: Verification, others: readonly WayIn[]): Promise<Probe[]> {
  const removed = removedRules(reconcile, verification.removal);
  const kept = losesNothing(reconcile, verification) ? [] : keptRules(reconcile, verification.kept);
  const probes = new Map<string, Probe>();
  const probeOf = (permission: Permission): Probe =>
    probes.getOrInsert(`${permission.verb} ${describeResource(permission)}`, { permission, through: [] });
  for (const permission of lostPermissions(removed, kept)) {
    probeOf(permission);
    if (probes.size === LOST_PERMISSIONS_ASKED) break;
  }
  for (const { binding, through } of others) {
    const rules = await rulesOf(reconcile, binding);
    const asked = [...probes.values()].map(({ permission }) => permission);
    const beyondKept = [...asked, ...permissionsOf(rules)].filter((one) => allows(rules, one) && !allows(kept, one));
    // What everyone holds is no remnant of this subject's access, unless it is among the rights that were lost.
    const telling = isEveryone(through)
      ? [...lostPermissions(removed, kept)].filter((one) => allows(rules, one))
      : beyondKept;
    const permission = await firstNamespaced(reconcile, telling);
    if (permission) probeOf(permission).through.push(nameOf(binding));
  }
  return [...probes.values()];
}

async function firstNamespaced(
  reconcile: Reconcile,
  permissions: readonly Permission[],
): Promise<Permission | undefined> {
  const byResource = new Map(permissions.toReversed().map((one) => [describeResource(one), one]));
  for (const permission of permissions.filter((one) => byResource.get(describeResource(one)) === one)) {
    // If discovery fails, assume that the resource is namespaced. That neither delays nor overstates the Revocation.
    const counts = await isNamespaced(reconcile, permission).catch((error: unknown) => {
      if (isApiError(error)) return true;
      throw error;
    });
    if (counts) return permission;
  }
  return undefined;
}

async function ask(reconcile: Reconcile, namespace: string, identity: Identity, probe: Probe): Promise<Answer> {
  const { services, manager, signal } = reconcile;
  const spec = { ...identity, resourceAttributes: attributesOf(probe.permission, namespace) };
  const review = { apiVersion: ACCESS_REVIEWS.apiVersion, kind: ACCESS_REVIEWS.kind, spec };
  const answer = await services.client.create<KubeObject>(ACCESS_REVIEWS, review, { manager }, signal);
  // Anything but an explicit `allowed: false` counts as allowed.
  const allowed = valueAt(answer, ['status', 'allowed']) !== false;
  const [, kind, name] = (allowed && ALLOWED_BY.exec(String(valueAt(answer, ['status', 'reason'])))) || [];
  return { ...probe, allowed, by: name && `${kind}/${name}` };
}

const GROUP_KEY = subjectKey({ group: '' });
const EVERYTHING: Permission = { verb: '*', group: '*', resource: '*' };

/**
 * The groups of people that are bound in a namespace, and those that a cluster-wide binding gives one of `rights`.
 * The cluster's administrators are left out: no removal can say anything about them.
 */
function groupsReaching(reconcile: Reconcile, namespace: string, rights: readonly Permission[]): string[] {
  const { clusterBindings } = reconcile.services.caches;
  const local = bindingsIn(reconcile.snapshot, namespace).flatMap(INDEXES.subject);
  const ofPeople = (key: string): boolean => key.startsWith(GROUP_KEY) && !key.startsWith(`${GROUP_KEY}system:`);
  const givesRights = ({ roleRef }: Binding): boolean => {
    const rules = clusterRules(reconcile.snapshot, roleRef.name);
    return !allows(rules, EVERYTHING) && rights.some((right) => allows(rules, right));
  };
  const everywhere = [...clusterBindings.values('subject')].filter(
    (key) => ofPeople(key) && clusterBindings.find('subject', key).some(givesRights),
  );
  return [...new Set([...local.filter(ofPeople), ...everywhere])].map((key) => key.slice(GROUP_KEY.length)).sort();
}

async function rulesOf(reconcile: Reconcile, { roleRef, metadata }: Binding): Promise<RbacRule[]> {
  if (roleRef.kind === 'ClusterRole') return clusterRules(reconcile.snapshot, roleRef.name);
  const ref = { namespace: metadata.namespace, name: roleRef.name };
  return (await reconcile.services.client.get<RbacRole>(ROLES, ref, reconcile.signal))?.rules ?? [];
}

/** A right to a cluster-wide resource is no way into a namespace, though RBAC says yes when asked about it there. */
async function isNamespaced({ services, signal }: Reconcile, permission: Permission): Promise<boolean> {
  const known = builtInScope(permission);
  if (known) return known === 'Namespaced';
  const [wanted] = permission.resource.split('/');
  const served = await services.discovery.inGroup(permission.group, signal);
  return served.some(({ plural, namespaced }) => namespaced && [plural, '*'].includes(wanted ?? ''));
}
