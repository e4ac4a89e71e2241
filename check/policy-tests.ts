import { basename, dirname, resolve } from 'node:path';
import { ownerKey, ownerOf } from '../apis/marks.ts';
import { valueAt } from '../apis/path.ts';
import { POLICIES } from '../apis/policy.ts';
import { isA } from '../apis/resources.ts';
import { didYouMean } from '../apis/suggest.ts';
import type { Evaluation } from '../engine/evaluate.ts';
import { compositionFor, type Platform } from '../engine/platform.ts';
import { GATE } from '../engine/rules/define-rule.ts';
import { type Diagnostic, diagnose, fromFileProblem, inFileOrder, isError } from '../manifests/diagnostic.ts';
import type { Contents, Manifest } from '../manifests/manifests.ts';
import { messageOf } from '../output/errors.ts';
import { type CheckReport, examine } from './examine.ts';

export interface PolicyTests {
  readonly policies: number;
  readonly cases: number;
  readonly diagnostics: readonly Diagnostic[];
}

const expectationOf = ({ file }: Manifest) => /^(pass|fail)(?![a-z])/.exec(basename(file))?.[1];

const policyOf = ({ file }: Manifest): string => basename(dirname(resolve(file)));

/** Runs each Policy on its cases: the requests in the files `pass…` and `fail…` of a folder that has its name. */
export function testPolicies(platform: Platform, { manifests, problems }: Contents, now: number): PolicyTests {
  const policies = manifests.filter(({ object }) => isA(POLICIES, object));
  const isRequest = ({ object }: Manifest): boolean => compositionFor(platform, object.kind) !== undefined;
  const byPolicy = Map.groupBy(manifests.filter(expectationOf), policyOf);
  const run = (some: readonly Manifest[]): CheckReport<Evaluation> => {
    const copies = some.map((manifest) => ({ ...manifest, object: structuredClone(manifest.object) }));
    return examine(platform, { manifests: copies, problems: [] }, { now, keep: (evaluation) => evaluation });
  };
  const slips = manifests
    .filter((each) => !isRequest(each))
    .flatMap((each) => run([each]).diagnostics.filter(({ rule }) => rule !== 'exception'));
  const diagnostics = [...problems.map(fromFileProblem), ...slips];
  const fail = (manifest: Manifest, message: string, remedy?: string): void => {
    diagnostics.push(
      diagnose(manifest, { severity: 'error', rule: 'policy', path: ['metadata', 'name'], message, remedy }),
    );
  };
  if (diagnostics.some(isError)) return { policies: policies.length, cases: 0, diagnostics };

  const names = policies.map(({ object }) => object.metadata.name);
  for (const [name, [first]] of byPolicy)
    if (first && !names.includes(name))
      fail(first, `There is no Policy ${name} for this case.`, didYouMean(name, names));
  for (const stray of manifests.filter(
    (each) => isRequest(each) && !expectationOf(each) && names.includes(policyOf(each)),
  ))
    fail(stray, 'Its file does not say what must happen to it.', "Start the file's name with pass or fail.");
  let cases = 0;
  for (const policy of policies) {
    const { name } = policy.object.metadata;
    const { requests = [], given = [] } = Object.groupBy(byPolicy.get(name) ?? [], (each) =>
      isRequest(each) ? 'requests' : 'given',
    );
    const missing = ['pass', 'fail'].filter((expected) => !requests.some((each) => expectationOf(each) === expected));
    for (const expected of missing)
      fail(policy, `It has no request that must ${expected}.`, `Put one into ${name}/${expected}.yaml.`);
    for (const request of requests) {
      const inFile = ({ file }: Manifest): boolean => file === request.file;
      const hosts = requests.filter(
        (each) => inFile(each) && each.object.metadata.name === valueAt(request.object, ['spec', 'environment']),
      );
      const fault = faultOf(name, request, run([policy, ...given.filter(inFile), ...hosts, request]));
      if (fault) fail(request, fault);
      cases++;
    }
  }
  return { policies: policies.length, cases, diagnostics: inFileOrder(diagnostics) };
}

/** A case counts only if the Policy was really asked about it. */
function faultOf(name: string, manifest: Manifest, { kept, diagnostics }: CheckReport<Evaluation>): string | undefined {
  const key = ownerKey(ownerOf(manifest.object));
  const {
    findings = [],
    failed = [],
    skipped = [],
    verdict,
  } = kept.find(({ inputs }) => ownerKey(inputs.owner) === key) ?? {};
  const [failure] = failed.filter(({ rule }) => rule === name);
  if (failure)
    return `${name} fails on it as it runs: ${failure.timedOut ? 'it ran out of time' : messageOf(failure.cause).split('\n')[0]}.`;
  const [lacking] = skipped.filter(({ rule }) => rule === name);
  if (lacking) return `${name} reads the request's ${lacking.input}, which this file does not have.`;
  const judged =
    verdict?.type === 'accepted' ||
    (verdict?.problem.reason === 'PolicyDenied' && !findings.some(({ rule }) => rule === GATE));
  if (!judged) return `It never reaches the Policy: ${diagnostics.find(isError)?.message}`;
  const [objection] = findings.filter(({ rule, severity }) => rule === name && severity !== 'waived');
  if (expectationOf(manifest) === 'pass') return objection && `It must pass, and ${name} says: ${objection.message}`;
  return objection ? undefined : `It must fail, and ${name} lets it through.`;
}
