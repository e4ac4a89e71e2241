import { Command, InvalidArgumentError } from 'commander';
import { excludeOption } from '../files/option.ts';
import type { GlobalOptions } from '../options.ts';

export interface DevOptions extends GlobalOptions {
  readonly once?: boolean;
  readonly timeout: number;
  readonly exclude?: readonly string[];
  readonly binaries?: string;
  readonly kubernetesVersion?: string;
}

const MORE = `
Examples:
  berth dev teams/
  berth dev teams/ --once --kubernetes-version 1.30

It never reads or changes your kubeconfig. With --once it exits with 0 if all is
Ready, 1 if not, and 2 if it could not run.`;

export function devCommand(): Command {
  return new Command('dev')
    .description('Start a local cluster and the controller, and keep a folder applied')
    .argument('[dir]', 'the folder of requests', '.')
    .option('--once', 'exit once everything has settled, with 0 only if every request is Ready')
    .option('--timeout <seconds>', 'with --once: give up when nothing has changed for this long', seconds, 120)
    .addOption(excludeOption())
    .option('--binaries <dir>', 'a folder with etcd, kube-apiserver and kube-controller-manager (default: fetch them)')
    .option('--kubernetes-version <version>', 'the version to fetch, such as 1.30')
    .addHelpText('after', MORE)
    .action(async (folder: string, _, command: Command) => {
      const { dev } = await import('../dev/dev.ts');
      process.exitCode = await dev(folder, command.optsWithGlobals());
    });
}

function seconds(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds above 0, such as 300.');
}
