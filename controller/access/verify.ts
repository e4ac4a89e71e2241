import type { RevocationSpec } from '../../apis/generated/types.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import type { Binding, RbacRule } from '../../apis/rbac.ts';
import { ACCESS_REVIEWS, ROLE_BINDINGS } from '../../apis/resources.ts';
import { type Identity, identityOf, type Subject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import type { Removal } from '../../engine/bindings.ts';
import { allows, describeResource, lostPermissions, type Permission, permissionsOf } from '../../engine/permissions.ts';
import { isApiError } from '../kube/errors.ts';
import type { Work } from '../work.ts';
import { bindingsReaching, clusterRules, groupsReaching, isNamespaced, rulesOf } from './reach.ts';

export type Proof = Pick<RevocationSpec, 'outcome' | 'checks' | 'groups' | 'residual' | 'uncheckedGroups'>;

export interface Verification {
  readonly removal: Removal;
  readonly namespace: string;
  /** The bindings through which the owner still means to give the subject other roles. */
  readonly kept: readonly Binding[];
  /** Those through which it has since given the subject this very role again. */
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
export function losesNothing(work: Work, { removal, kept }: Verification): boolean {
  return kept.length > 0 && lostPermissions(removedRules(work, removal), keptRules(work, kept)).next().done === true;
}

/**
 * Asks the API server whether a subject can still act in a namespace: about rights that it lost, and about one right
 * of each other binding that reaches it. Undefined while the server's authorizer has yet to see the removal.
 */
export async function verify(work: Work, verification: Verification): Promise<Proof | undefined> {
  const { removal, namespace, kept } = verification;
  const told = toldGroups(work, removal.subject);
  const identity = identityOf(removal.subject, told);
  const others = bindingsReaching(work, namespace, removal.subject, identity).filter(
    (binding) => !kept.some(({ metadata }) => metadata.uid === binding.metadata.uid),
  );
  const probes = await probesFor(work, verification, others);
  const answers = await Promise.all(probes.map((probe) => ask(work, namespace, identity, probe)));
  if (lagsBehind(work, removal, answers, [...others, ...kept])) return undefined;

  const residual = new Set(
    answers.flatMap(({ allowed, by, through }) => (allowed ? [by ?? 'another authorizer', ...through] : [])),
  );
  for (const binding of verification.regranted) residual.delete(nameOf(binding));
  const groupsUnknown = subjectKey(removal.subject).startsWith('user:') && !told;
  const rights = probes.map(({ permission }) => permission);
  const unchecked = groupsUnknown ? groupsReaching(work, namespace, rights) : [];
  const out = unchecked.length > 0 ? 'GroupsUnchecked' : 'Verified';
  const clear = verification.regranted.length > 0 ? 'Regranted' : out;
  return {
    outcome: residual.size > 0 ? 'Residual' : clear,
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
  { facts: { now } }: Work,
  removal: Removal,
  answers: readonly Answer[],
  known: readonly Binding[],
): boolean {
  const expected = new Set(known.map(nameOf));
  const recent = now - (parseTime(removal.removedAt) ?? 0) < AUTHORIZER_LAG_MS;
  const left = `${ROLE_BINDINGS.kind}/${removal.binding}`;
  return answers.some(({ by }) => by !== undefined && !expected.has(by) && (recent || by === left));
}

/** Kubernetes does not know who is in a group. Berth does only where a Lockout says. */
function toldGroups({ services }: Work, subject: Subject): string[] | undefined {
  const lists = services.caches.lockouts
    .find('subject', subjectKey(subject))
    .flatMap(({ spec }) => (spec.groups ? [spec.groups] : []));
  return lists.length > 0 ? [...new Set(lists.flat())] : undefined;
}

function removedRules(work: Work, { clusterRole }: Removal): readonly RbacRule[] {
  const rules = clusterRules(work, clusterRole);
  return permissionsOf(rules).length > 0 ? rules : ANY_WORKLOAD;
}

function keptRules(work: Work, kept: readonly Binding[]): RbacRule[] {
  return kept.flatMap(({ roleRef }) => clusterRules(work, roleRef.name));
}

async function probesFor(work: Work, verification: Verification, others: readonly Binding[]): Promise<Probe[]> {
  const removed = removedRules(work, verification.removal);
  const kept = losesNothing(work, verification) ? [] : keptRules(work, verification.kept);
  const probes = new Map<string, Probe>();
  const probeOf = (permission: Permission): Probe => {
    const key = `${permission.verb} ${describeResource(permission)}`;
    const probe = probes.get(key) ?? { permission, through: [] };
    probes.set(key, probe);
    return probe;
  };
  for (const permission of lostPermissions(removed, kept)) {
    probeOf(permission);
    if (probes.size === LOST_PERMISSIONS_ASKED) break;
  }
  for (const binding of others) {
    const rules = await rulesOf(work, binding);
    const asked = [...probes.values()].map(({ permission }) => permission);
    const beyondKept = [...asked, ...permissionsOf(rules)].filter((one) => allows(rules, one) && !allows(kept, one));
    const permission = await firstNamespaced(work, beyondKept);
    if (permission) probeOf(permission).through.push(nameOf(binding));
  }
  return [...probes.values()];
}

async function firstNamespaced(work: Work, permissions: readonly Permission[]): Promise<Permission | undefined> {
  const byResource = new Map(permissions.toReversed().map((one) => [describeResource(one), one]));
  for (const permission of permissions.filter((one) => byResource.get(describeResource(one)) === one)) {
    // An aggregated API that is down must hold no evidence up. Its right counts, so that nothing is overclaimed.
    const counts = await isNamespaced(work, permission).catch((error: unknown) => {
      if (isApiError(error)) return true;
      throw error;
    });
    if (counts) return permission;
  }
  return undefined;
}

async function ask(work: Work, namespace: string, identity: Identity, probe: Probe): Promise<Answer> {
  const { services, manager, signal } = work;
  const [resource, subresource] = probe.permission.resource.split('/');
  const spec = { ...identity, resourceAttributes: { ...probe.permission, resource, subresource, namespace } };
  const review = { apiVersion: ACCESS_REVIEWS.apiVersion, kind: ACCESS_REVIEWS.kind, spec };
  const answer = await services.client.create<KubeObject>(ACCESS_REVIEWS, review, { manager }, signal);
  // Only a plain "no" is a no.
  const allowed = valueAt(answer, ['status', 'allowed']) !== false;
  const [, kind, name] = (allowed && ALLOWED_BY.exec(String(valueAt(answer, ['status', 'reason'])))) || [];
  return { ...probe, allowed, by: name && `${kind}/${name}` };
}
