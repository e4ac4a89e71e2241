import { statSync } from 'node:fs';
import type { KubeObject } from '../../apis/object.ts';
import { type CheckReport, examine } from '../../check/examine.ts';
import { renderedObjects } from '../../check/judgement.ts';
import { testPolicies } from '../../check/policy-tests.ts';
import type { ChangeSet } from '../../engine/lifecycle/change-set.ts';
import { isError } from '../../manifests/diagnostic.ts';
import { fixFiles } from '../../manifests/fix.ts';
import { placeOf, readManifests } from '../../manifests/read.ts';
import { paintFor } from '../../output/colour.ts';
import { UsageError } from '../../output/errors.ts';
import { progress } from '../../output/progress.ts';
import { count, printable, toJson } from '../../output/text.ts';
import { toYaml } from '../../output/yaml.ts';
import { asJson, asMarkdown, asText, diagnosticText } from '../print/check.ts';
import { asSarif } from '../print/sarif.ts';
import { exitCodeOf, type FileOptions, type Files, readFiles, requireSome } from './files.ts';

export async function check(
  paths: readonly string[],
  options: FileOptions & { output: 'text' | 'json' | 'sarif' | 'markdown'; fix?: boolean },
): Promise<number> {
  if (options.fix) await fix(paths, options);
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

async function fix(paths: readonly string[], options: FileOptions): Promise<void> {
  if (paths.some((path) => path === '-' || statSync(path, { throwIfNoEntry: false })?.isFIFO()))
    throw new UsageError('--fix rewrites files, so it cannot read a pipe. Name the files or their folder.');
  const { platform, contents } = await readFiles(paths, options);
  for (const { file, renamed, obstacle } of fixFiles(platform.kinds, contents.manifests))
    process.stderr.write(`${printable(file)}: ${obstacle ?? `Renamed ${count(renamed, 'field')}.`}\n`);
}

async function readObserved(paths: readonly string[] = []): Promise<KubeObject[]> {
  const { manifests, problems } = await readManifests(paths);
  const [problem] = problems;
  if (problem) throw new UsageError(`${placeOf(problem)}: ${problem.message}`);
  if (paths.length > 0 && manifests.length === 0)
    throw new UsageError('--observed names no object. Pass what kubectl get -o yaml prints.');
  return manifests.map(({ object }) => object);
}

/** Prints the objects to standard output and the findings to standard error. Resolves to the exit code. */
export async function render(
  paths: readonly string[],
  options: FileOptions & { output: 'yaml' | 'json'; observed?: readonly string[] },
): Promise<number> {
  const files = await readFiles(paths, options);
  const { diagnostics, kept: rendered } = examineWithProgress(
    files,
    options,
    'Rendering',
    renderedObjects,
    await readObserved(options.observed),
  );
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
  observed?: readonly KubeObject[],
): CheckReport<Kept> {
  const line = progress();
  const keep = (_: unknown, changes: ChangeSet, index: number): Kept => {
    line.update(`${doing} ${index + 1} of ${contents.manifests.length}`);
    return take(changes);
  };
  const report = examine(platform, contents, { now: Date.now(), namespace, describe, keep, observed });
  line.done();
  return report;
}

export async function test(paths: readonly string[], options: FileOptions): Promise<number> {
  const { platform, contents } = await readFiles(paths, options);
  const { policies, cases, diagnostics } = testPolicies(platform, contents, Date.now());
  requireSome(paths, 'Policy to test', policies, diagnostics);
  const paint = paintFor(process.stdout);
  const errors = diagnostics.filter(isError).length;
  const summary = `Tested ${count(policies, 'Policy', 'Policies')} on ${count(cases, 'request')}: ${errors > 0 ? count(errors, 'error') : 'no problems'}.\n`;
  process.stdout.write([...diagnostics.map((diagnostic) => diagnosticText(diagnostic, paint)), summary].join('\n'));
  return exitCodeOf(contents, diagnostics);
}
