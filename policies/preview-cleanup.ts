import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export function previewCleanup(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'preview-cleanup',
    description: 'A preview expires and is deleted.',
    *request(context) {
      const { spec } = context.request;
      // A dependent request in a preview already ends with its host.
      if (spec.tier === undefined || (context.ownsNamespace ? context.tier : spec.tier) !== 'preview') return;
      if (spec.expiresAfter === undefined && spec.expiresAt === undefined) {
        yield {
          path: 'spec.expiresAfter',
          message: 'A preview must expire.',
          remedy: 'Set expiresAfter, such as 72h.',
        };
      }
      if (spec.deletionPolicy !== 'Delete') {
        yield {
          path: 'spec.deletionPolicy',
          message: 'A preview must be deleted when it ends.',
          remedy: 'Set deletionPolicy: Delete.',
        };
      }
    },
  });
}
