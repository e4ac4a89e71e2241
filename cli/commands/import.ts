import { Command, Option } from 'commander';
import { TIERS } from '../../apis/request.ts';
import { outputOption } from '../options.ts';

const MORE = `
Examples:
  berth import payments-api payments-batch > teams/payments/imported.yaml
  berth import legacy-shop -n storefront --tier production

It only reads. Comments in the draft say what needs a decision, and give the
command by which an administrator consents to the adoption. A field that would
open or shrink something is drafted as UNDECIDED, which berth check and the
cluster refuse until you have chosen.`;

export function importCommand(): Command {
  return new Command('import')
    .description('Draft requests for existing namespaces')
    .argument('<namespace...>', 'the namespaces to adopt (-n names their team, where their names do not)')
    .addOption(
      new Option('--tier <tier>', "the tier to draft (default: by the namespace's labels and name)").choices(TIERS),
    )
    .addOption(outputOption(['yaml', 'json']))
    .addHelpText('after', MORE)
    .action(async (namespaces: string[], _options, command: Command) => {
      const { runImport } = await import('../import/run.ts');
      await runImport(namespaces, command.optsWithGlobals());
    });
}
