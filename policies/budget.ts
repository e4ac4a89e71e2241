import { formatCpu, formatMemory, parseQuantity } from '../apis/quantity.ts';
import type { Usage } from '../apis/usage.ts';
import { defineRule, type Rule, type RuleOptions, type TeamView } from '../engine/rules/define-rule.ts';

interface Limit {
  readonly key: string;
  readonly path: string;
  readonly limit: bigint | undefined;
  of(usage: Usage): bigint;
  format(amount: bigint): string;
}

function limitsOf({ environments, databases, cpu, memory, quota }: TeamView['budget']): Limit[] {
  const counted = (key: 'environments' | 'databases', most?: number): Limit => ({
    key,
    path: 'metadata.name',
    limit: most === undefined ? undefined : BigInt(most),
    of: (usage) => usage[key],
    format: String,
  });
  const sized = (key: string, most: unknown, of: Limit['of']): Limit => ({
    key,
    path: 'spec.size',
    limit: parseQuantity(most),
    of,
    format: /storage$|memory$|hugepages/.test(key) ? formatMemory : formatCpu,
  });
  return [
    counted('environments', environments),
    counted('databases', databases),
    sized('cpu', cpu, (usage) => usage.cpu),
    sized('memory', memory, (usage) => usage.memory),
    ...Object.entries(quota ?? {}).map(([key, most]) => sized(key, most, (usage) => usage.quota[key] ?? 0n)),
  ];
}

const SHRINK =
  'Shrink or delete another environment (retained namespaces count too, and so do pods over a lowered quota)';

export function budget(options: RuleOptions = {}): Rule {
  return defineRule({
    ...options,
    name: 'budget',
    description: "A team's environments, databases and quotas stay within its budget. Only an increase is denied.",
    *request(context) {
      const { usage } = context;
      if (!context.ownsNamespace && usage.after.databases === 0n) return;
      const { team } = context;
      for (const { key, path, limit, of, format } of limitsOf(team.budget)) {
        const total = of(usage.others) + of(usage.after);
        if (limit === undefined || of(usage.after) <= of(usage.before) || total <= limit) continue;
        yield {
          path,
          message: `Team ${team.name} would use ${key}: ${format(total)}, over its budget of ${format(limit)}.`,
          remedy: `${key === 'databases' ? 'Delete another one' : SHRINK}, or ask for a larger budget.`,
        };
      }
    },
  });
}
