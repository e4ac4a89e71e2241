import { Command, InvalidArgumentError } from 'commander';
import { type GlobalOptions, outputOption } from '../options.ts';

export interface ManifestsOptions extends GlobalOptions {
  readonly image?: string;
  readonly replicas?: number;
  readonly argocdHealth?: boolean;
  readonly output: 'yaml' | 'json';
}

const MORE = `
Examples:
  berth manifests --image registry.example.com/berth:1.0.0 > berth.yaml
  berth manifests --argocd-health`;

export function manifestsCommand(): Command {
  return new Command('manifests')
    .description("Print the install as YAML, the platform's bundle included")
    .option('--image <name>', "the controller's image, built from Berth's Dockerfile (default: berth:VERSION)", image)
    .option('--replicas <number>', 'how many controllers to run, of which one leads (default: 2)', replicas)
    .option('--argocd-health', "print only Argo CD's health checks for the platform's kinds, as a patch for argocd-cm")
    .addOption(outputOption(['yaml', 'json']))
    .addHelpText('after', MORE)
    .action(async (_, command: Command) => {
      const { printManifests } = await import('../platform/manifests.ts');
      await printManifests(command.optsWithGlobals());
    });
}

function image(text: string): string {
  if (/^[a-z\d][\w.:/@-]*$/i.test(text)) return text;
  throw new InvalidArgumentError('Name an image, such as registry.example.com/berth:1.0.0.');
}

function replicas(text: string): number {
  if (/^\d{1,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number below 100.');
}
