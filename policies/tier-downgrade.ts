import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export function tierDowngrade(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'tier-downgrade',
    description: 'A namespace recorded as production cannot be given a lower tier.',
    request(context) {
      const { ownsNamespace, namespace, tier } = context;
      if (!ownsNamespace || tier === 'production' || context.record?.tier !== 'production') return undefined;
      return {
        path: 'spec.tier',
        message: `The namespace ${namespace} is recorded as production, and cannot become ${context.tierName}.`,
        remedy: `Set tier: ${context.record.tierName ?? 'production'}, file a request of another name, or ask security for a PolicyException.`,
      };
    },
  });
}
