import { BUILTIN_KINDS } from '../../apis/builtin-kinds.ts';
import { GROUP } from '../../apis/kind.ts';
import { groupOf, type Resource } from '../../apis/object.ts';
import type { RbacRule } from '../../apis/rbac.ts';
import { RBAC_GROUP } from '../../apis/resources.ts';
import { ABILITIES, allowsSome, anyOf, CHANGE, holdingsOf, READ } from '../../engine/access/abilities.ts';
import { allows, type Permission, permissionsOf } from '../../engine/access/permissions.ts';
import { type Reach, reachOf } from '../../engine/access/reach.ts';
import type { AccessLine } from '../report.ts';

const WRITE = [...CHANGE, 'delete', 'deletecollection'];
/** Rights that show no Secret themselves, and lead to one that does, or switch a protection off. */
const LEVERS = [
  ...anyOf([...WRITE, 'bind', 'escalate'], RBAC_GROUP, 'roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'),
  ...anyOf(['impersonate'], '', 'users', 'groups', 'serviceaccounts'),
  ...anyOf(
    WRITE,
    '',
    'secrets',
    'configmaps',
    'namespaces',
    'nodes',
    'persistentvolumes',
    'resourcequotas',
    'services',
    'endpoints',
  ),
  ...anyOf([...WRITE, 'get'], '', 'nodes/proxy', 'pods/proxy', 'services/proxy'),
  ...anyOf(WRITE, 'networking.k8s.io', 'networkpolicies'),
  ...anyOf(WRITE, 'apiextensions.k8s.io', 'customresourcedefinitions'),
  ...anyOf(WRITE, 'apiregistration.k8s.io', 'apiservices'),
  ...anyOf(WRITE, 'certificates.k8s.io', 'certificatesigningrequests/approval'),
  ...[
    'validatingadmissionpolicies',
    'validatingadmissionpolicybindings',
    'mutatingadmissionpolicies',
    'mutatingwebhookconfigurations',
    'validatingwebhookconfigurations',
  ].flatMap((resource) => anyOf(WRITE, 'admissionregistration.k8s.io', resource)),
  ...anyOf(WRITE, GROUP, 'guards', ...BUILTIN_KINDS.flatMap(({ plural }) => [plural, `${plural}/status`])),
];

export interface Powers extends Pick<AccessLine, 'level' | 'can'> {
  readonly reach: Reach;
  /** Whether it leads to other people's workloads or credentials, or past Berth's guard, wherever it is bound. */
  readonly escalates: boolean;
  /** The Secrets that the role can read, directly or through a pod that it can run or exec into. */
  readonly secrets: 'all' | readonly string[];
}

export function powersOf(rules: readonly RbacRule[], requestKinds: readonly Resource[]): Powers {
  const has = (permissions: readonly Permission[]): boolean =>
    permissions.some((permission) => allows(rules, permission));
  const permissions = permissionsOf(rules);
  const files = has(requestKinds.flatMap(({ apiVersion, plural }) => anyOf(CHANGE, groupOf(apiVersion), plural)));
  const can = (Object.keys(ABILITIES) as (keyof typeof ABILITIES)[]).filter((ability) => has(ABILITIES[ability]));
  const named = rules.flatMap((rule) => (allowsSome([rule], ABILITIES.secrets) ? (rule.resourceNames ?? []) : []));
  // A pod can mount any Secret of its namespace, so one workload that may be changed or entered is enough.
  const opensAll = can.includes('secrets') || allowsSome(rules, [...ABILITIES.deploy, ...ABILITIES.exec]);
  const writes = opensAll || permissions.some(({ verb }) => !READ.includes(verb));
  return {
    can: files ? [...can, 'file'] : can,
    level: levelOf(permissions.length > 0, writes, can.includes('bind')),
    reach: reachOf(rules),
    escalates: files || holdingsOf(rules).length > 0 || allowsSome(rules, LEVERS),
    secrets: opensAll ? 'all' : named,
  };
}

function levelOf(anything: boolean, writes: boolean, binds: boolean): Powers['level'] {
  if (!anything) return 'none';
  if (binds) return 'admin';
  return writes ? 'write' : 'read';
}
