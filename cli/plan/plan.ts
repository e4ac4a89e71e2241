import { ownerOf } from '../../apis/marks.ts';
import { type Admission, admit } from '../check/admission.ts';
import { type Diagnostic, fromFileProblem, inFileOrder, isError } from '../check/diagnostic.ts';
import { diagnosticText } from '../check/formats.ts';
import { exitCodeOf, type InputOptions, readInputs, requireSome } from '../check/inputs.ts';
import type { Contents } from '../files/read.ts';
import type { Fleet } from '../fleet/fleet.ts';
import { readFleet } from '../fleet/snapshot.ts';
import { paintFor } from '../output/colour.ts';
import { UsageError } from '../output/errors.ts';
import { toJson } from '../output/text.ts';
import { ASK_FOR_REVIEWER, withSession } from '../session.ts';
import { FAILURES, type Failure, type Plan } from './changes.ts';
import { forecast } from './forecast.ts';
import { asMarkdown, asText } from './formats.ts';
import { type Overlay, overlay } from './overlay.ts';

export interface PlanOptions extends InputOptions {
  readonly output: 'text' | 'json' | 'markdown';
  readonly failOn?: readonly Failure[];
  readonly prune?: boolean;
}

/** Resolves to the exit code. */
export async function plan(paths: readonly string[], options: PlanOptions): Promise<number> {
  if (options.prune && paths.length === 0) throw new UsageError('--prune needs the paths that hold all the requests.');
  const { platform, contents } = await readInputs(paths, options);
  const task = { name: 'read the cluster', ifForbidden: ASK_FOR_REVIEWER };
  const { planned, diagnostics } = await withSession(options, task, async (session) => {
    const reading = { ...session, platform };
    const fleet = await readFleet(reading, Date.now());
    const { scope, diagnostics } =
      paths.length > 0
        ? withFiles(fleet, contents, paths, options, session.client.namespace)
        : wholeFleet(fleet, options);
    return { planned: await forecast(reading, fleet, scope), diagnostics };
  });
  print(planned, diagnostics, options);
  const failures = (options.failOn ?? []).filter((failure) => FAILURES[failure](planned));
  if (failures.length > 0) process.stderr.write(`Failing on: ${failures.join(', ')}.\n`);
  return exitCodeOf(contents, diagnostics) || Number(failures.length > 0);
}

function wholeFleet(fleet: Fleet, { namespace }: PlanOptions): Overlay {
  if (namespace !== undefined && !fleet.team(namespace)) throw new UsageError(`There is no Team ${namespace}.`);
  return { scope: (owner) => namespace === undefined || ownerOf(owner).team === namespace, diagnostics: [] };
}

function withFiles(
  fleet: Fleet,
  contents: Contents,
  paths: readonly string[],
  options: PlanOptions,
  home?: string,
): Overlay {
  const admissions = admit(fleet.platform, contents.manifests, options.namespace ?? home);
  const problems = contents.problems.map(fromFileProblem);
  if (!(options.prune && options.namespace))
    requireSome(paths, 'berth.dev object to plan', admissions.length, problems);
  // A request that cannot be read is not thereby gone.
  const legible =
    problems.length === 0 && !admissions.some(({ state, remarks }) => state === 'unusable' && remarks.some(isError));
  if (options.prune && !legible)
    process.stderr.write('Pruning is not planned, since not every request could be read.\n');
  const pruned = options.prune && legible ? teamsToPrune(fleet, admissions, options) : [];
  const { scope, diagnostics } = overlay(fleet, admissions, new Set(pruned));
  return { scope, diagnostics: inFileOrder([...problems, ...diagnostics]) };
}

function teamsToPrune(fleet: Fleet, admissions: readonly Admission[], { namespace }: PlanOptions): string[] {
  if (namespace !== undefined) return [namespace];
  const objects = admissions.map(({ manifest }) => manifest.object);
  return objects.filter((object) => fleet.isRequest(object)).map((request) => ownerOf(request).team);
}

function print(planned: Plan, diagnostics: readonly Diagnostic[], { output }: PlanOptions): void {
  const paint = paintFor(process.stderr);
  for (const diagnostic of diagnostics) process.stderr.write(`${diagnosticText(diagnostic, paint)}\n`);
  const whole = { ...planned, invalid: diagnostics.filter(isError).length };
  const formats = {
    text: () => asText(whole, paintFor(process.stdout)),
    json: () => toJson(whole),
    markdown: () => asMarkdown(whole),
  };
  process.stdout.write(formats[output]());
}
