import { Command } from 'commander';
import { outputOption } from '../options.ts';

const MORE = `
Examples:
  berth doctor
  berth doctor payments/checkout-dev

It only reads. Exits with 1 if it finds a problem, and 2 if it could not run.`;

export function doctorCommand(): Command {
  return new Command('doctor')
    .description('Say why the install or a request is stuck, and the fix')
    .argument('[request]', 'one request, as [KIND/][TEAM/]NAME (default: all, or those of the team in -n)')
    .addOption(outputOption(['text', 'json']))
    .addHelpText('after', MORE)
    .action(async (request: string | undefined, _, command: Command) => {
      const { runDoctor } = await import('../doctor/run.ts');
      await runDoctor(request, command.optsWithGlobals());
    });
}
