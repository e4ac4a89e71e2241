import { RBAC_PREFIX } from '../apis/marks.ts';

/** The roles that Berth ships, and the ClusterRole behind each. */
export const SHIPPED_ROLES = {
  viewer: `${RBAC_PREFIX}viewer`,
  developer: `${RBAC_PREFIX}developer`,
  deployer: `${RBAC_PREFIX}deployer`,
} as const;
