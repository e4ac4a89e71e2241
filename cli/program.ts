import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { checkCommand } from './commands/check.ts';
import { controllerCommand } from './commands/controller.ts';
import { devCommand } from './commands/dev.ts';
import { doctorCommand } from './commands/doctor.ts';
import { generateCommand } from './commands/generate.ts';
import { importCommand } from './commands/import.ts';
import { initCommand } from './commands/init.ts';
import { manifestsCommand } from './commands/manifests.ts';
import { planCommand } from './commands/plan.ts';
import { releaseCommand } from './commands/release.ts';
import { renderCommand } from './commands/render.ts';
import { reviewCommand } from './commands/review.ts';
import { globalOptions, visibleGlobalOptions } from './options.ts';

/** A command's file only declares it, and imports its work when it runs, so that `--help` starts at once. */
export function createProgram(): Command {
  const program = new Command('berth')
    .description('Self-service environments for Kubernetes, with a policy engine and proof that access was removed.')
    .version(manifest.version)
    .configureHelp({ showGlobalOptions: true, visibleGlobalOptions })
    .exitOverride();
  for (const option of globalOptions()) program.addOption(option);

  const groups = {
    'For app teams:': [checkCommand(), renderCommand(), planCommand(), devCommand()],
    'For platform engineers:': [
      initCommand(),
      generateCommand(),
      manifestsCommand(),
      controllerCommand(),
      doctorCommand(),
      importCommand(),
      releaseCommand(),
    ],
    'For security:': [reviewCommand()],
  };
  for (const [heading, commands] of Object.entries(groups)) {
    for (const command of commands) program.addCommand(command.copyInheritedSettings(program).helpGroup(heading));
  }
  return program;
}
