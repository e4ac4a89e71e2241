import type { RbacRule } from '../../apis/rbac.ts';
import { RBAC_GROUP } from '../../apis/resources.ts';
import type { Holding } from '../../apis/revocation.ts';
import { allows, type Permission, permissionsOf } from './permissions.ts';

export const READ = ['get', 'list', 'watch'];
export const CHANGE = ['create', 'update', 'patch'];

export function anyOf(verbs: readonly string[], group: string, ...resources: string[]): Permission[] {
  return permissionsOf([{ apiGroups: [group], resources, verbs: [...verbs] }]);
}

/** A role has an ability if it allows any of these. */
export const ABILITIES = {
  view: anyOf(READ, '', 'pods'),
  deploy: [
    ...anyOf(CHANGE, 'apps', 'deployments', 'statefulsets', 'daemonsets', 'replicasets'),
    ...anyOf(CHANGE, 'batch', 'jobs', 'cronjobs'),
    ...anyOf(CHANGE, '', 'pods', 'replicationcontrollers', 'pods/ephemeralcontainers'),
  ],
  exec: anyOf(['create', 'get'], '', 'pods/exec', 'pods/attach'),
  secrets: anyOf(READ, '', 'secrets'),
  bind: anyOf(CHANGE, RBAC_GROUP, 'rolebindings'),
} as const;

/** A token that is asked for directly is bound to no pod, and lasts as long as its service account. */
export const MINT_TOKENS = anyOf(['create'], '', 'serviceaccounts/token');

/** Whether rules allow one of these on any object at all, even if only on one that they name. */
export function allowsSome(rules: readonly RbacRule[], permissions: readonly Permission[]): boolean {
  const unnamed = rules.map((rule) => ({ ...rule, resourceNames: undefined }));
  return permissions.some((permission) => allows(unnamed, permission));
}

// Whoever can run or enter a pod can read every Secret of its namespace, and the token of every service account there.
const INTO_PODS = [...ABILITIES.deploy, ...ABILITIES.exec];
const SOURCES: Readonly<Record<Holding, readonly Permission[]>> = {
  Sessions: [...INTO_PODS, ...anyOf(['create', 'get'], '', 'pods/portforward')],
  Tokens: [...INTO_PODS, ...ABILITIES.secrets, ...MINT_TOKENS],
  Secrets: [...INTO_PODS, ...ABILITIES.secrets],
  Credentials: [...INTO_PODS, ...ABILITIES.secrets],
};

/** What a role lets its holder take along, beyond what the `kept` one still does. Of an unknown role, the worst is assumed. */
export function holdingsOf(rules: readonly RbacRule[] | undefined, kept: readonly RbacRule[] = []): Holding[] {
  return (Object.keys(SOURCES) as Holding[]).filter(
    (holding) =>
      (!rules || allowsSome(rules, SOURCES[holding])) &&
      !SOURCES[holding].some((permission) => allows(kept, permission)),
  );
}
