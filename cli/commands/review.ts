import { Command, Option } from 'commander';
import { outputOption } from '../options.ts';
import { CONCERN_NAMES, CONCERNS, SECTIONS, SEVERITIES } from '../review/concerns.ts';

const concernsOf = (severity: string): string =>
  CONCERN_NAMES.filter((name) => CONCERNS[name].severity === severity).join(', ');

const MORE = `
Examples:
  berth review -o html > review.html
  berth review --team payments --since 90d -o csv --section revocations
  berth review --user leaver@example.com --group payments-devs --fail-on access

--fail-on takes concerns, or a severity for all of at least that severity:
${SEVERITIES.map((severity) => `  ${severity.padEnd(8)}${concernsOf(severity)}`).join('\n')}

It needs the ClusterRole berth:reviewer. Exits with 1 if --fail-on finds
something, and 2 if it could not run.`;

const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function reviewCommand(): Command {
  return new Command('review')
    .description('Report access, field ownership, findings and revocations')
    .option('--team <name>', 'one team (the same as -n)')
    .option('--request <name>', 'one request, as NAME or TEAM/NAME')
    .option('--since <time>', 'the start of the period: a date, a time, or an age such as 30d')
    .option('--until <time>', 'the end of the period')
    .option('--user <name>', 'one person: where they can get in, and the Secrets they could have read', repeatable)
    .option('--group <name>', "a group, or one of the person's groups; repeat it for each", repeatable)
    .addOption(new Option('--section <name>', 'one section, in full (default for csv: access)').choices(SECTIONS))
    .option('--fail-on <concerns>', 'exit with 1 if any of these is found, separated by commas', repeatable)
    .addOption(outputOption(['table', 'text', 'json', 'csv', 'policyreport', 'html']))
    .addHelpText('after', MORE)
    .action(async (_options, command: Command) => {
      const { review } = await import('../review/run.ts');
      await review(command.optsWithGlobals());
    });
}
