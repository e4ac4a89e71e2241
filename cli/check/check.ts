import { paintFor } from '../output/colour.ts';
import { progress } from '../output/progress.ts';
import { examine } from './examine.ts';
import { asJson, asMarkdown, asText } from './formats.ts';
import { exitCodeOf, type InputOptions, readInputs, requireSome } from './inputs.ts';
import { asSarif } from './sarif.ts';

export interface CheckOptions extends InputOptions {
  readonly output: 'text' | 'json' | 'sarif' | 'markdown';
}

/** Resolves to the exit code. */
export async function check(paths: readonly string[], options: CheckOptions): Promise<number> {
  const { platform, contents, describe } = await readInputs(paths, options);
  const line = progress();
  let judged = 0;
  const report = examine(platform, contents, {
    now: Date.now(),
    namespace: options.namespace,
    describe,
    onEvaluated: () => line.update(`Checking ${++judged} of ${contents.manifests.length}`),
  });
  line.done();
  requireSome(paths, 'berth.dev object to check', report.objects, report.diagnostics);

  const formats = {
    text: () => asText(report, paintFor(process.stdout)),
    json: () => asJson(report),
    sarif: () => asSarif(report, platform),
    markdown: () => asMarkdown(report),
  };
  process.stdout.write(formats[options.output]());
  return exitCodeOf(contents, report.diagnostics);
}
