import { ownerOf } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Fleet } from '../../engine/fleet.ts';
import { platformOn } from '../../install/installed.ts';
import { type Admission, admit } from '../../manifests/admission.ts';
import {
  type Diagnostic,
  describeObject,
  diagnose,
  fromFileProblem,
  inFileOrder,
  isError,
} from '../../manifests/diagnostic.ts';
import type { Contents } from '../../manifests/manifests.ts';
import { placeOf, readManifests } from '../../manifests/read.ts';
import { paintFor } from '../../output/colour.ts';
import { NotHere, UsageError } from '../../output/errors.ts';
import { toJson } from '../../output/text.ts';
import { combined, FAILURES, type Failure, type Plan } from '../../plan/changes.ts';
import { forecast } from '../../plan/forecast.ts';
import { type Overlay, overlay } from '../../plan/overlay.ts';
import { readFleet } from '../../plan/read.ts';
import { loadPlatform } from '../../platform/load.ts';
import { diagnosticText } from '../print/check.ts';
import { asMarkdown, asText } from '../print/plan.ts';
import { ASK_FOR_REVIEWER, anyUnread, onEachCluster } from '../session.ts';
import { exitCodeOf, type FileOptions, readFiles, requireSome } from './files.ts';

export interface PlanOptions extends FileOptions {
  readonly output: 'text' | 'json' | 'markdown';
  readonly failOn?: readonly Failure[];
  readonly prune?: boolean;
  /** Paths that hold the objects to delete. */
  readonly delete?: readonly string[];
}

export async function plan(paths: readonly string[], options: PlanOptions): Promise<number> {
  if (options.prune && paths.length === 0) throw new UsageError('--prune needs the paths that hold all the requests.');
  const { platform, contents } = await readFiles(paths, options, await loadPlatform(options.platform));
  const deleting = await readManifests(options.delete ?? [], { ...options, kinds: platform.kinds });
  const task = { name: 'read the cluster', ifForbidden: ASK_FOR_REVIEWER };
  const found = new Map<string, Diagnostic>();
  const outcomes = await onEachCluster(options, task, async (session, cluster) => {
    const reading = { ...session, platform: await platformOn(session, platform, options.cluster) };
    const fleet = await readFleet(reading, Date.now());
    const namespace = options.namespace ?? session.client.namespace;
    // Admission fills in defaults and a namespace, so each cluster gets objects of its own.
    const own = (files: Contents): Contents =>
      cluster
        ? { ...files, manifests: files.manifests.map((each) => ({ ...each, object: structuredClone(each.object) })) }
        : files;
    const deleted = options.delete ? toDelete(fleet, own(deleting), options.delete, namespace) : [];
    const edits =
      paths.length > 0 || options.delete
        ? withFiles(fleet, own(contents), paths, options, namespace, deleted)
        : wholeFleet(fleet, options);
    for (const diagnostic of edits.diagnostics) found.set(JSON.stringify(diagnostic), diagnostic);
    return forecast(reading, fleet, edits);
  });
  const [planned, diagnostics] = [combined(outcomes), [...found.values()]];
  print(planned, diagnostics, options);
  const failures = (options.failOn ?? []).filter((failure) => FAILURES[failure](planned));
  if (failures.length > 0) process.stderr.write(`Failing on: ${failures.join(', ')}.\n`);
  return anyUnread(outcomes) ? 2 : exitCodeOf(contents, diagnostics) || Number(failures.length > 0);
}

function wholeFleet(fleet: Fleet, { namespace }: PlanOptions): Overlay {
  if (namespace !== undefined && !fleet.team(namespace)) throw new NotHere(`There is no Team ${namespace}.`);
  return { scope: (owner) => namespace === undefined || owner.team === namespace, diagnostics: [] };
}

function withFiles(
  fleet: Fleet,
  contents: Contents,
  paths: readonly string[],
  options: PlanOptions,
  namespace: string | undefined,
  deleted: readonly KubeObject[],
): Overlay {
  const admissions = admit(fleet.platform, contents.manifests, namespace);
  const problems = contents.problems.map(fromFileProblem);
  if (paths.length > 0 && !(options.prune && options.namespace))
    requireSome(paths, 'berth.dev object to plan', admissions.length, problems);
  // A request whose file cannot be parsed must not be planned as deleted.
  const legible =
    problems.length === 0 && !admissions.some(({ state, remarks }) => state === 'unusable' && remarks.some(isError));
  if (options.prune && !legible)
    process.stderr.write('Pruning is not planned, since not every request could be read.\n');
  const pruned = options.prune && legible ? teamsToPrune(fleet, admissions, options) : [];
  const edits = overlay(fleet, { applied: admissions, deleted, pruned: new Set(pruned) });
  return { ...edits, diagnostics: inFileOrder([...problems, ...edits.diagnostics]) };
}

/** The objects in the cluster that the files name. Only the names count, so a file that is no longer valid will do. */
function toDelete(
  fleet: Fleet,
  { manifests, problems }: Contents,
  paths: readonly string[],
  namespace?: string,
): KubeObject[] {
  const admissions = admit(fleet.platform, manifests, namespace);
  const [fault] = [
    ...problems.map(fromFileProblem),
    ...admissions
      .filter(({ state }) => state === 'unusable')
      .flatMap(({ manifest, remarks }) => remarks.map((remark) => diagnose(manifest, remark))),
  ].filter(isError);
  if (fault) throw new UsageError(`${placeOf(fault)}: ${fault.message} ${fault.remedy ?? ''}`.trim());
  requireSome(paths, 'berth.dev object to delete', admissions.length, []);
  return admissions.map(({ manifest: { object, file } }) => {
    const live = fleet.get(object, object.metadata);
    if (!live) throw new UsageError(`${file} names ${describeObject(object)}, which is not in the cluster.`);
    return live;
  });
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
