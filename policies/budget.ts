import { formatCpu, formatMemory, parseQuantity } from '../apis/quantity.ts';
import { defineRule, type Rule, type RuleOptions } from '../engine/rules/define-rule.ts';

const MEASURES = [
  { key: 'environments', path: 'metadata.name', parse: BigInt, format: String },
  { key: 'databases', path: 'metadata.name', parse: BigInt, format: String },
  { key: 'cpu', path: 'spec.size', parse: parseQuantity, format: formatCpu },
  { key: 'memory', path: 'spec.size', parse: parseQuantity, format: formatMemory },
] as const;

const SHRINK =
  'Shrink or delete another environment (retained namespaces count too, and so do pods over a lowered quota)';

export function budget(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'budget',
    description: "A team's environments, databases, CPU and memory stay within its budget. Only an increase is denied.",
    *request(context) {
      const { usage } = context;
      if (!context.ownsNamespace && usage.after.databases === 0n) return;
      const { team } = context;
      for (const { key, path, parse, format } of MEASURES) {
        const written = team.budget[key];
        const limit = written === undefined ? undefined : parse(written);
        const total = usage.others[key] + usage.after[key];
        if (limit === undefined || usage.after[key] <= usage.before[key] || total <= limit) continue;
        yield {
          path,
          message: `Team ${team.name} would use ${key}: ${format(total)}, over its budget of ${format(limit)}.`,
          remedy: `${key === 'databases' ? 'Delete another one' : SHRINK}, or ask for a larger budget.`,
        };
      }
    },
  });
}
