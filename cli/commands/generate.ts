import { Command, Option } from 'commander';
import type { GlobalOptions } from '../options.ts';

export const PARTS = ['types', 'constructs', 'schemas', 'openapi', 'reference'] as const;

export type Part = (typeof PARTS)[number];

export interface GenerateOptions extends GlobalOptions {
  readonly out?: string;
  readonly docs?: string;
  readonly only: readonly Part[];
  readonly own?: boolean;
  readonly check?: boolean;
}

const MORE = `
Examples:
  berth generate
  berth generate --check`;

export function generateCommand(): Command {
  return new Command('generate')
    .description("Write a platform's types, constructs, schemas and reference")
    .option('--out <dir>', 'where to write (default: generated/ beside the platform)')
    .option('--docs <dir>', 'where to write the reference (default: reference/ in --out)')
    .addOption(new Option('--only <parts...>', 'what to write').choices(PARTS).default(PARTS, 'all'))
    .option('--own', 'leave out the kinds that Berth ships')
    .option('--check', 'write nothing, and exit with 1 if a file is out of date')
    .addHelpText('after', MORE)
    .action(async (_, command: Command) => {
      const { generate } = await import('../generate/generate.ts');
      process.exitCode = await generate(command.optsWithGlobals());
    });
}
