import type { CheckReport } from '../../check/examine.ts';
import { examine } from '../../check/examine.ts';
import { renderedObjects } from '../../check/judgement.ts';
import type { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { paintFor } from '../../output/colour.ts';
import { progress } from '../../output/progress.ts';
import { toJson } from '../../output/text.ts';
import { toYaml } from '../../output/yaml.ts';
import { asJson, asMarkdown, asText, diagnosticText } from '../print/check.ts';
import { asSarif } from '../print/sarif.ts';
import type { Files } from './files.ts';
import { exitCodeOf, type FileOptions, readFiles, requireSome } from './files.ts';

export async function check(
  paths: readonly string[],
  options: FileOptions & { output: 'text' | 'json' | 'sarif' | 'markdown' },
): Promise<number> {
  const files = await readFiles(paths, options);
  const report = examineWithProgress(files, options, 'Checking', () => undefined);
  requireSome(paths, 'berth.dev object to check', report.objects, report.diagnostics);
  const formats = {
    text: () => asText(report, paintFor(process.stdout)),
    json: () => asJson(report),
    sarif: () => asSarif(report, files.platform),
    markdown: () => asMarkdown(report),
  };
  process.stdout.write(formats[options.output]());
  return exitCodeOf(files.contents, report.diagnostics);
}

/** Prints the objects to standard output and the findings to standard error. Resolves to the exit code. */
export async function render(
  paths: readonly string[],
  options: FileOptions & { output: 'yaml' | 'json' },
): Promise<number> {
  const files = await readFiles(paths, options);
  const { diagnostics, kept: rendered } = examineWithProgress(files, options, 'Rendering', renderedObjects);
  requireSome(paths, 'request to render', rendered.length, diagnostics);

  const items = rendered.flat();
  process.stdout.write(options.output === 'json' ? toJson({ apiVersion: 'v1', kind: 'List', items }) : toYaml(items));
  const paint = paintFor(process.stderr);
  process.stderr.write(diagnostics.map((diagnostic) => diagnosticText(diagnostic, paint)).join('\n'));
  return exitCodeOf(files.contents, diagnostics);
}

function examineWithProgress<Kept>(
  { platform, contents, describe }: Files,
  { namespace }: FileOptions,
  doing: string,
  take: (changes: ChangeSet) => Kept,
): CheckReport<Kept> {
  const line = progress();
  const keep = (_: unknown, changes: ChangeSet, index: number): Kept => {
    line.update(`${doing} ${index + 1} of ${contents.manifests.length}`);
    return take(changes);
  };
  const report = examine(platform, contents, { now: Date.now(), namespace, describe, keep });
  line.done();
  return report;
}
