export const POD_SECURITY_ENFORCE = 'pod-security.kubernetes.io/enforce';

/** From the loosest to the strictest. */
const LEVELS: readonly (string | undefined)[] = ['privileged', 'baseline', 'restricted'];

/** Whether `level` forbids more than `other`. No level at all is the loosest. */
export function isStricter(level: string | undefined, other: string | undefined): boolean {
  return LEVELS.indexOf(level) > Math.max(0, LEVELS.indexOf(other));
}
