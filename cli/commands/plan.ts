import { Command, InvalidArgumentError } from 'commander';
import { excludeOption } from '../files/option.ts';
import { outputOption } from '../options.ts';
import { FAILURES } from '../plan/changes.ts';

const KINDS = Object.keys(FAILURES).join(', ');

const MORE = `
Examples:
  berth plan teams/payments --prune --fail-on deletion,denial
  berth plan --delete teams/payments/team.yaml
  berth plan --platform berth.config.ts --fail-on access-loss

It only reads: the ClusterRole berth:reviewer is enough. Exits with 1 if a file
is invalid or --fail-on applies, and 2 if it could not run.`;

function failures(text: string, earlier: string[] = []): string[] {
  const named = text.split(',').map((name) => name.trim());
  if (!named.every((name) => Object.hasOwn(FAILURES, name))) throw new InvalidArgumentError(`Choose from ${KINDS}.`);
  return [...earlier, ...named];
}

export function planCommand(): Command {
  return new Command('plan')
    .description('Show what would change in a cluster, access first')
    .argument('[path...]', "files, folders or -; without any, the platform's code over the whole fleet")
    .option(
      '--delete <path>',
      'plan to delete the objects in this file or folder (repeatable)',
      (path, earlier: string[] = []) => [...earlier, path],
    )
    .option('--prune', 'plan to delete the requests that the paths lack, in their teams or that of -n')
    .option('--fail-on <changes>', `exit with 1 on any of ${KINDS}`, failures)
    .addOption(excludeOption())
    .addOption(outputOption(['text', 'json', 'markdown']))
    .addHelpText('after', MORE)
    .action(async (paths: string[], _options, command: Command) => {
      const { plan } = await import('../plan/plan.ts');
      process.exitCode = await plan(paths, command.optsWithGlobals());
    });
}
