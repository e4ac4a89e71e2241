import { Command } from 'commander';
import { outputOption } from '../options.ts';

const MORE = `
The namespace must be retained: delete its request with deletionPolicy: Retain first.
Its fences are deleted, and Berth's marks and record are removed. Its data and its
Pod Security labels stay. It takes a cluster administrator.`;

export function releaseCommand(): Command {
  return new Command('release')
    .description('Hand a retained namespace back, unfenced')
    .argument('<namespace>', 'the namespace that Berth is to forget')
    .option('--dry-run', 'say what would be done, and change nothing')
    .addOption(outputOption(['text', 'json']))
    .addHelpText('after', MORE)
    .action(async (namespace: string, _options, command: Command) => {
      const { runRelease } = await import('../release/run.ts');
      await runRelease(namespace, command.optsWithGlobals());
    });
}
