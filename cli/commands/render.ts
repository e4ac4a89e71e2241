import { Command } from 'commander';
import { excludeOption } from '../files/option.ts';
import { outputOption } from '../options.ts';

const MORE = `
Examples:
  berth render teams/payments/checkout-dev.yaml
  berth render teams/ -o json | jq '.items[].kind'

Findings, and the whole of any error that a composition throws, go to standard error.
It exits as berth check does.`;

export function renderCommand(): Command {
  return new Command('render')
    .description('Print what requests become')
    .argument('<path...>', 'files, folders, or - for standard input')
    .addOption(excludeOption())
    .addOption(outputOption(['yaml', 'json']))
    .addHelpText('after', MORE)
    .action(async (paths: string[], _options, command: Command) => {
      const { render } = await import('../check/render.ts');
      process.exitCode = await render(paths, command.optsWithGlobals());
    });
}
