import { formatCpu, formatMemory, parseQuantity } from '../apis/quantity.ts';
import { defineRule, type Rule, type RuleOptions } from './define-rule.ts';

const MEASURES = [
  { key: 'environments', path: 'metadata.name', parse: BigInt, format: String },
  { key: 'cpu', path: 'spec.size', parse: parseQuantity, format: formatCpu },
  { key: 'memory', path: 'spec.size', parse: parseQuantity, format: formatMemory },
] as const;

export function budget(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'budget',
    description: "A team's environments, CPU and memory stay within its budget. Only an increase is denied.",
    *request(context) {
      if (!context.ownsNamespace) return;
      const { team, usage } = context;
      for (const { key, path, parse, format } of MEASURES) {
        const written = team.budget[key];
        const limit = written === undefined ? undefined : parse(written);
        const total = usage.others[key] + usage.after[key];
        if (limit === undefined || usage.after[key] <= usage.before[key] || total <= limit) continue;
        yield {
          path,
          message: `Team ${team.name} would use ${key}: ${format(total)}, over its budget of ${format(limit)}.`,
          remedy: 'Shrink or delete another environment (retained namespaces count too), or ask for a larger budget.',
        };
      }
    },
  });
}
