import {
  DIRECTIONS,
  directionsOf,
  isNetworkPolicy,
  type NetworkPolicy,
  openingsOf,
} from '../../apis/network-policy.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { formatPath, type Path, valueAt } from '../../apis/path.ts';
import { isStricter } from '../../apis/pod-security.ts';
import { parseQuantity } from '../../apis/quantity.ts';
import type { RbacRole, RbacRule } from '../../apis/rbac.ts';
import type { Problem } from '../../apis/reasons.ts';
import { isA, LIMIT_RANGES, NAMESPACES, QUOTAS, ROLES } from '../../apis/resources.ts';
import { canonicalSubject, describeSubject, subjectsOf } from '../../apis/subject.ts';
import { carriesGrants } from '../access/bindings.ts';
import { permissionsBeyond } from '../access/permissions.ts';
import { isCovered } from '../network/intersection.ts';
import { sealedDifferences } from './sealed.ts';

const POD_SECURITY_MODE = /^pod-security\.kubernetes\.io\/(enforce|audit|warn)$/;

/** Whether a label is a Pod Security level, and the stored one is stricter than the wanted one. */
export function isStricterLevel(label: string, stored: unknown, wanted: unknown): boolean {
  return POD_SECURITY_MODE.test(label) && isStricter(String(stored), String(wanted));
}

/** Where a stored sealed object or namespace differs from the wanted one, other than by allowing less. */
export function loosenings(wanted: KubeObject, stored: KubeObject): Path[] {
  return sealedDifferences(wanted, stored).filter((path) => !isTighter(wanted, stored, path));
}

/** What to say if the server's answer to a write is not what was sent. For a binding, a lost subject counts too. */
export function alterationOf(sent: KubeObject, stored: KubeObject): Problem | undefined {
  const [path] = carriesGrants(sent) ? sealedDifferences(sent, stored) : loosenings(sent, stored);
  if (!path) return undefined;
  const [meant, actual] = [subjectsIn(sent), subjectsIn(stored)];
  const changes = [
    ...[...actual.difference(meant)].map((subject) => `adds the ${subject}`),
    ...[...meant.difference(actual)].map((subject) => `drops the ${subject}`),
  ];
  // The order of a binding's subjects means nothing.
  if (path[0] === 'subjects' && changes.length === 0) return undefined;
  return changedOnWrite(sent, changes.slice(0, 4).join(', ') || `changes ${formatPath(path)}`);
}

export function changedOnWrite(sent: KubeObject, what: string): Problem {
  const message = `${nameOf(sent)} is not stored as Berth wrote it: an admission webhook or policy ${what}. Nobody new is let in. Ask the platform team to exempt Berth's objects from it.`;
  return { reason: 'ChangedOnWrite', message, local: true };
}

const subjectsIn = (binding: KubeObject): Set<string> =>
  new Set(subjectsOf(binding).map(canonicalSubject).map(describeSubject));

function isTighter(wanted: KubeObject, stored: KubeObject, path: Path): boolean {
  const [meant, actual] = [valueAt(wanted, path), valueAt(stored, path)];
  if (path[0] === 'metadata') return isA(NAMESPACES, wanted) && isStricterLevel(String(path[2]), actual, meant);
  if (isNetworkPolicy(wanted)) return path[1] !== 'podSelector' && opensNoMore(wanted, stored);
  if (isA(QUOTAS, wanted)) return path[1] === 'hard' && (meant === undefined || isAtMost(actual, meant));
  if (isA(LIMIT_RANGES, wanted)) return isTighterLimit(wanted, stored, path);
  if (isA(ROLES, wanted)) return permissionsBeyond(rulesIn(stored), rulesIn(wanted)).length === 0;
  return path[0] === 'subjects' && subjectsIn(stored).isSubsetOf(subjectsIn(wanted));
}

const rulesIn = ({ rules }: RbacRole): RbacRule[] => rules ?? [];

function isAtMost(amount: unknown, most: unknown): boolean {
  const [one, other] = [parseQuantity(amount), parseQuantity(most)];
  return one !== undefined && other !== undefined && one <= other;
}

function opensNoMore(wanted: NetworkPolicy, stored: NetworkPolicy): boolean {
  return DIRECTIONS.every((direction) => {
    if (!directionsOf(stored).includes(direction)) return !directionsOf(wanted).includes(direction);
    // Policies only add, so rules in a direction that this one did not govern could open what another closes.
    const meant = directionsOf(wanted).includes(direction) ? openingsOf(wanted, direction) : [];
    return openingsOf(stored, direction).every((opening) => isCovered(opening, meant));
  });
}

function isTighterLimit(wanted: KubeObject, stored: KubeObject, path: Path): boolean {
  const [meant, actual] = [valueAt(wanted, path), valueAt(stored, path)];
  if (Array.isArray(meant) && Array.isArray(actual) && actual.length > meant.length) {
    const own = { ...stored, spec: { limits: actual.slice(0, meant.length) } };
    return loosenings(wanted, own).length === 0;
  }
  return meant === undefined || (path[3] === 'min' ? isAtMost(meant, actual) : isAtMost(actual, meant));
}
