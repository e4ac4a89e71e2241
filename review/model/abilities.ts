import { GROUP } from '../../apis/kind.ts';
import type { RbacRule } from '../../apis/rbac.ts';
import { RBAC_GROUP } from '../../apis/resources.ts';
import { allows, type Permission, permissionsOf } from '../../engine/access/permissions.ts';
import { type Reach, reachOf } from '../../engine/access/reach.ts';
import type { Ability, AccessLine } from '../report.ts';

const READ = ['get', 'list', 'watch'];
const CHANGE = ['create', 'update', 'patch'];

function anyOf(verbs: readonly string[], group: string, ...resources: string[]): Permission[] {
  return permissionsOf([{ apiGroups: [group], resources, verbs: [...verbs] }]);
}

/** A role has an ability if it allows any of these on all objects. `file` depends on the cluster's request kinds. */
export const ABILITIES: Readonly<Record<Exclude<Ability, 'file'>, readonly Permission[]>> = {
  view: anyOf(READ, '', 'pods'),
  deploy: [
    ...anyOf(CHANGE, 'apps', 'deployments', 'statefulsets', 'daemonsets', 'replicasets'),
    ...anyOf(CHANGE, 'batch', 'jobs', 'cronjobs'),
    ...anyOf(CHANGE, '', 'pods', 'replicationcontrollers', 'pods/ephemeralcontainers'),
  ],
  exec: anyOf(['create', 'get'], '', 'pods/exec', 'pods/attach'),
  secrets: anyOf(READ, '', 'secrets'),
  bind: anyOf(CHANGE, RBAC_GROUP, 'rolebindings'),
};

export interface Powers extends Pick<AccessLine, 'level' | 'can'> {
  readonly reach: Reach;
  /** The Secrets that the role can read, directly or through a pod that it can run or exec into. */
  readonly secrets: 'all' | readonly string[];
}

export function powersOf(rules: readonly RbacRule[], requestPlurals: readonly string[]): Powers {
  const unnamed = rules.map((rule) => ({ ...rule, resourceNames: undefined }));
  const has = (permissions: readonly Permission[], within = rules): boolean =>
    permissions.some((permission) => allows(within, permission));
  const permissions = permissionsOf(rules);
  const files = has(anyOf(CHANGE, GROUP, ...requestPlurals));
  const can = (Object.keys(ABILITIES) as (keyof typeof ABILITIES)[]).filter((ability) => has(ABILITIES[ability]));
  const named = rules.flatMap((rule) =>
    has(ABILITIES.secrets, [{ ...rule, resourceNames: undefined }]) ? (rule.resourceNames ?? []) : [],
  );
  // A pod can mount any Secret of its namespace, so one workload that may be changed or entered is enough.
  const opensAll = can.includes('secrets') || has([...ABILITIES.deploy, ...ABILITIES.exec], unnamed);
  const writes = opensAll || permissions.some(({ verb }) => !READ.includes(verb));
  return {
    can: files ? [...can, 'file'] : can,
    level: levelOf(permissions.length > 0, writes, can.includes('bind')),
    reach: reachOf(rules),
    secrets: opensAll ? 'all' : named,
  };
}

function levelOf(anything: boolean, writes: boolean, binds: boolean): Powers['level'] {
  if (!anything) return 'none';
  if (binds) return 'admin';
  return writes ? 'write' : 'read';
}
