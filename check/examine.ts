import type { KubeObject } from '../apis/object.ts';
import { POLICIES, type Policy } from '../apis/policy.ts';
import { POLICY_EXCEPTIONS, type PolicyException } from '../apis/policy-exception.ts';
import { readRecord } from '../apis/record.ts';
import { isA, NAMESPACES } from '../apis/resources.ts';
import { TEAMS, type Team } from '../apis/team.ts';
import { type Each, inBatches } from '../engine/deadline.ts';
import type { Evaluation } from '../engine/evaluate.ts';
import { Fleet, hostsFirst } from '../engine/fleet.ts';
import type { Inputs } from '../engine/inputs.ts';
import type { ChangeSet } from '../engine/lifecycle/change-set.ts';
import type { Platform } from '../engine/platform.ts';
import { childKey } from '../engine/render/child.ts';
import type { Input } from '../engine/rules/judge.ts';
import { compile } from '../engine/rules/policy.ts';
import { type Admission, admit } from '../manifests/admission.ts';
import {
  type Diagnostic,
  diagnose,
  fromFileProblem,
  inFileOrder,
  isError,
  type Remark,
} from '../manifests/diagnostic.ts';
import type { Contents, Manifest } from '../manifests/manifests.ts';
import { type Judged, judgeInvalid, judgeValid } from './judgement.ts';
import { Links } from './links.ts';
import { type Describe, remarksOnException, remarksOnPolicy, remarksOnTeam } from './remarks.ts';

export interface ExamineOptions<Kept> {
  readonly now: number;
  /** The team of requests that name none. */
  readonly namespace?: string;
  readonly describe?: Describe;
  /** The live state for renders to observe. */
  readonly observed?: readonly KubeObject[];
  /** What to keep of each valid request. `index` counts them. */
  keep?(evaluation: Evaluation, changes: ChangeSet, index: number): Kept;
}

/** A rule that was skipped because the files lack an input that it reads. */
export interface Skipped {
  readonly rule: string;
  readonly input: Input;
  readonly requests: number;
}

export interface CheckReport<Kept = unknown> {
  readonly kept: readonly Kept[];
  readonly diagnostics: readonly Diagnostic[];
  readonly skipped: readonly Skipped[];
  /** How many of Berth's objects were checked, and in how many files. */
  readonly objects: number;
  readonly files: number;
}

/** Judges a set of files as a whole, as if they were applied in their order to a cluster that holds nothing else. */
export function examine<Kept>(
  platform: Platform,
  contents: Contents,
  options: ExamineOptions<Kept>,
): CheckReport<Kept> {
  const admissions = admit(platform, contents.manifests, options.namespace);
  return inBatches((each) => judgeAll(platform, contents, admissions, options, each));
}

function judgeAll<Kept>(
  platform: Platform,
  { manifests, problems }: Contents,
  admissions: readonly Admission[],
  options: ExamineOptions<Kept>,
  each: Each,
): CheckReport<Kept> {
  const kept: Kept[] = [];
  const fleet = fleetOf(platform, manifests, admissions, options.now);
  for (const object of options.observed ?? []) fleet.assume(childKey(object), object);
  const diagnostics = problems.map(fromFileProblem);
  const tell = (manifest: Manifest, remarks: readonly Remark[]): void => {
    for (const remark of remarks) diagnostics.push(diagnose(manifest, remark));
  };
  const skipped = new Map<string, Skipped>();
  const links = new Links(
    platform,
    manifests.map(({ object }) => object),
  );
  const linked: [Manifest, Inputs][] = [];

  each(
    hostsFirst(admissions, ({ manifest }) => manifest.object),
    (admission) => {
      const { manifest } = admission;
      const { evaluation, changes, remarks } = judge(fleet, admission, options.describe);
      tell(manifest, [...admission.remarks, ...remarks]);
      if (!evaluation || !changes) return;
      countSkipped(evaluation, skipped);
      if (options.keep) kept.push(options.keep(evaluation, changes, kept.length));
      if (evaluation.verdict.type !== 'accepted') return;
      links.add(evaluation.inputs, evaluation.verdict);
      linked.push([manifest, evaluation.inputs]);
    },
  );
  for (const [manifest, inputs] of linked) tell(manifest, links.remarksOn(inputs));

  const files = new Set(admissions.map(({ manifest }) => manifest.file)).size;
  return {
    kept,
    diagnostics: inFileOrder(diagnostics),
    skipped: [...skipped.values()],
    objects: admissions.length,
    files,
  };
}

function fleetOf(
  platform: Platform,
  manifests: readonly Manifest[],
  admissions: readonly Admission[],
  now: number,
): Fleet {
  const fleet = new Fleet(platform, 'files', now);
  // A Policy that does not compile has its own error, which one for each request would bury.
  const isBroken = (object: KubeObject): boolean =>
    isA(POLICIES, object) && compile(platform, object as Policy).faults.length > 0;
  for (const { manifest, state } of admissions)
    if (state === 'valid' && !isBroken(manifest.object)) fleet.put(manifest.object);
  // Consent to an adoption is given in the cluster, so its absence from a file says nothing.
  const adopted = new Set(fleet.requests.map(({ spec }) => spec.namespace));
  for (const { object } of manifests) {
    if (isA(NAMESPACES, object) && (readRecord(object) || !adopted.has(object.metadata.name))) fleet.put(object);
  }
  return fleet;
}

function judge(fleet: Fleet, { manifest: { object }, state, remarks }: Admission, describe?: Describe): Judged {
  if (state === 'unusable') return { remarks: [] };
  if (fleet.isRequest(object)) {
    return state === 'valid'
      ? judgeValid(fleet, object, describe)
      : judgeInvalid(fleet, object, remarks.filter(isError));
  }
  if (state === 'invalid') return { remarks: [] };
  if (isA(POLICIES, object)) return { remarks: remarksOnPolicy(object as Policy, fleet.platform) };
  if (isA(TEAMS, object)) return { remarks: remarksOnTeam(object as Team, fleet) };
  return { remarks: isA(POLICY_EXCEPTIONS, object) ? remarksOnException(object as PolicyException, fleet) : [] };
}

function countSkipped({ skipped }: Evaluation, counts: Map<string, Skipped>): void {
  for (const [key, { rule, input }] of new Map(skipped.map((each) => [`${each.rule} ${each.input}`, each]))) {
    counts.set(key, { rule, input, requests: (counts.get(key)?.requests ?? 0) + 1 });
  }
}
