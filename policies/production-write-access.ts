import { describeSubject } from '../apis/subject.ts';
import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export interface ProductionWriteAccessOptions extends RuleOptions {
  /** The roles that people may hold in production. @default ['viewer'] */
  readonly readOnlyRoles?: readonly string[];
}

export function productionWriteAccess({
  readOnlyRoles = ['viewer'],
  ...options
}: ProductionWriteAccessOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'production-write-access',
    description: 'In production, users and groups are viewers.',
    grant(context) {
      const { subject, role } = context.grant;
      if (subject.serviceAccount || readOnlyRoles.includes(role) || context.tier !== 'production') return undefined;
      return {
        message: `In production, ${describeSubject(subject)} cannot be a ${role}.`,
        remedy: `Grant ${readOnlyRoles.join(' or ')} and deploy through a service account, or ask security for a PolicyException.`,
      };
    },
  });
}
