import { relative, sep } from 'node:path';
import type { CheckReport } from '../../check/examine.ts';
import type { Platform } from '../../engine/platform.ts';
import { CHECKS, type Diagnostic } from '../../manifests/diagnostic.ts';
import { toJson } from '../../output/text.ts';
import manifest from '../../package.json' with { type: 'json' };
import { skippedLines } from './check.ts';

/** SARIF 2.1.0, which code scanning shows beside the lines of a pull request. */
export function asSarif(report: CheckReport, platform: Platform): string {
  const described = { ...CHECKS, ...Object.fromEntries(platform.rules.map((rule) => [rule.name, rule.description])) };
  const rules = Object.entries(described).map(([id, text]) => ({ id, shortDescription: { text } }));
  const toolExecutionNotifications = skippedLines(report).map((text) => ({ level: 'note', message: { text } }));
  return toJson({
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'berth', version: manifest.version, rules } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        columnKind: 'utf16CodeUnits',
        results: report.diagnostics.map(resultOf),
      },
    ],
  });
}

function resultOf({ rule, severity, file, line = 1, column = 1, object, message, remedy }: Diagnostic): object {
  const uri = relative('.', file).split(sep).map(encodeURIComponent).join('/');
  const text = [object && `${object}:`, message, remedy].filter(Boolean).join(' ');
  return {
    ruleId: rule,
    level: severity,
    // In a SARIF message, `[text](target)` is a link.
    message: { text: text.replace(/\[([^[\]]*)\]\(/g, '\\[$1\\](') },
    locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: line, startColumn: column } } }],
  };
}
