import { Command } from 'commander';

const MORE = `
Examples:
  berth init my-platform`;

export function initCommand(): Command {
  return new Command('init')
    .description('Start a platform, with an API, a composition, a rule, a test and sample requests')
    .argument('[dir]', 'the folder to write to', '.')
    .addHelpText('after', MORE)
    .action(async (folder: string) => {
      const { init } = await import('../init/init.ts');
      await init(folder);
    });
}
