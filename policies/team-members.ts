import { describeSubject } from '../apis/subject.ts';
import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

export function teamMembers(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'team-members',
    description: 'Only subjects that the Team lists may be granted access.',
    grant({ grant, team }) {
      if (team.hasMember(grant.subject)) return undefined;
      return {
        message: `Team ${team.name} does not list ${describeSubject(grant.subject)}.`,
        remedy: "Ask the platform team to add the subject to the Team's members, or do without the grant.",
      };
    },
  });
}
