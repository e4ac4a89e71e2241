import { Command } from 'commander';
import { excludeOption } from '../files/option.ts';
import { outputOption } from '../options.ts';

const MORE = `
Examples:
  berth check teams/
  kustomize build overlays/prod | berth check -
  berth check teams/ -o sarif > berth.sarif

Exits with 0 if clean or with only warnings, 1 if something is invalid or denied,
and 2 if it could not run.`;

export function checkCommand(): Command {
  return new Command('check')
    .description('Validate and judge requests, with no cluster')
    .argument('<path...>', 'files, folders, or - for standard input')
    .addOption(excludeOption())
    .addOption(outputOption(['text', 'json', 'sarif', 'markdown']))
    .addHelpText('after', MORE)
    .action(async (paths: string[], _options, command: Command) => {
      const { check } = await import('../check/check.ts');
      process.exitCode = await check(paths, command.optsWithGlobals());
    });
}
