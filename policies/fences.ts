import { DIRECTIONS, directionsOf, isNetworkPolicy, selectsEverything } from '../apis/network-policy.ts';
import { isA, LIMIT_RANGES, QUOTAS } from '../apis/resources.ts';
import { defineRule, type Rule, type RuleOptions } from './define-rule.ts';

export function fences(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'fences',
    description: 'A namespace has a quota, limits and a closed network.',
    *request({ ownsNamespace, objects }) {
      if (!ownsNamespace) return;
      const remedy = 'Ask the platform team to add one to the composition.';
      for (const fence of [QUOTAS, LIMIT_RANGES]) {
        if (objects.some((object) => isA(fence, object))) continue;
        yield { message: `The namespace would have no ${fence.kind}.`, remedy };
      }
      const closed = objects
        .filter(isNetworkPolicy)
        .filter((policy) => selectsEverything(policy.spec?.podSelector))
        .flatMap(directionsOf);
      for (const direction of DIRECTIONS.filter((candidate) => !closed.includes(candidate))) {
        yield { message: `No NetworkPolicy would close ${direction} for every pod.`, remedy };
      }
    },
  });
}
