import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export function productionRetention(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'production-retention',
    description: 'Production neither expires nor is deleted with its request.',
    *request({ request: { spec }, tier }) {
      if (tier !== 'production') return;
      for (const field of ['expiresAfter', 'expiresAt'] as const) {
        if (spec[field] === undefined) continue;
        yield { path: `spec.${field}`, message: 'Production cannot expire.', remedy: `Remove ${field}.` };
      }
      if (spec.deletionPolicy === 'Delete') {
        yield {
          path: 'spec.deletionPolicy',
          message: 'Production data cannot be deleted with its request.',
          remedy: 'Set deletionPolicy: Retain.',
        };
      }
    },
  });
}
