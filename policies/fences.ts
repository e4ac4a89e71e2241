import { DIRECTIONS } from '../apis/network-policy.ts';
import { isA, LIMIT_RANGES, QUOTAS } from '../apis/resources.ts';
import { isolates } from '../engine/network/paths.ts';
import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export function fences(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'fences',
    description: 'A namespace has a quota, limits and a closed network.',
    *request({ ownsNamespace, objects }) {
      if (!ownsNamespace) return;
      const remedy = 'Ask the platform team to add one to the composition.';
      for (const guardrail of [QUOTAS, LIMIT_RANGES]) {
        if (objects.some((object) => isA(guardrail, object))) continue;
        yield { message: `The namespace would have no ${guardrail.kind}.`, remedy };
      }
      for (const direction of DIRECTIONS.filter((each) => !isolates(objects, each))) {
        yield { message: `No NetworkPolicy would close ${direction} for every pod.`, remedy };
      }
    },
  });
}
