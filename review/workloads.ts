import { type KubeObject, nameOf } from '../apis/object.ts';
import { parseQuantity } from '../apis/quantity.ts';
import { amountsAt, liftedIn, QUOTA_WAIVERS } from '../apis/quota.ts';
import { WITH_POD_SPECS } from '../apis/resources.ts';
import type { Refusal } from './report.ts';

const MADE_BY_KUBERNETES = new Set([...WITH_POD_SPECS.map(({ kind }) => kind), 'Node']);

/** Kubernetes' own controllers are exempt, so of what they make, only the template is judged. */
export function isJudged({ metadata }: KubeObject): boolean {
  return !metadata.ownerReferences?.some(({ kind, controller }) => controller && MADE_BY_KUBERNETES.has(kind));
}

/** Where a namespace has more than its size: it is over its quota, or has kept room from before a limit. */
export function quotaRefusals(quota: KubeObject): Refusal[] {
  const [hard, used, lifted] = [amountsAt(quota, 'spec'), amountsAt(quota, 'status'), liftedIn(quota)];
  return Object.entries(QUOTA_WAIVERS).flatMap(([rule, keys]) =>
    Object.keys(hard)
      .filter((key) => keys.test(key) && (rule !== 'load-balancers' || key.endsWith('loadbalancers')))
      .flatMap((key) => {
        const over = (parseQuantity(used[key]) ?? 0n) > (parseQuantity(hard[key]) ?? 0n);
        if (!over && parseQuantity(lifted[key]) === undefined) return [];
        const what = over
          ? `${key} is at ${used[key]}, and the size allows ${hard[key]}.`
          : `${key} keeps a limit of ${hard[key]} from before its size had one.`;
        const message = `${what} Set spec.size to one that has room, or ask security for a PolicyException.`;
        return [{ namespace: quota.metadata.namespace ?? '', object: nameOf(quota), rule, message }];
      }),
  );
}
