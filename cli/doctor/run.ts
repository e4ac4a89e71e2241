import { isApiError } from '../../controller/kube/errors.ts';
import { installObjects } from '../../install/install.ts';
import type { GlobalOptions } from '../options.ts';
import { paintFor } from '../output/colour.ts';
import { toJson } from '../output/text.ts';
import { loadPlatform } from '../platform/load.ts';
import { withSession } from '../session.ts';
import type { Diagnosis, Examination } from './diagnosis.ts';
import { checkCrds, checkGuard } from './installed.ts';
import { checkLeader } from './leader.ts';
import { checkNamespaces } from './namespaces.ts';
import { type CheckResult, formatReport } from './report.ts';
import { checkRequests } from './requests.ts';
import { checkRights } from './rights.ts';
import { parseScope, readScope, requireNamed, type Scope } from './scope.ts';

interface DoctorOptions extends GlobalOptions {
  readonly output: 'text' | 'json';
}

export async function runDoctor(request: string | undefined, options: DoctorOptions): Promise<void> {
  const { platform } = await loadPlatform(options.platform);
  const scope = parseScope(platform, request, options.namespace);
  const ifForbidden = scope.team
    ? `The owners of the Team ${scope.team} may read its requests.`
    : 'Pass -n with a team whose requests you may read.';
  const expected = installObjects({ platform, bundle: '' });
  const results = await withSession(options, { name: 'examine the cluster', ifForbidden }, (session) =>
    examine({ ...session, platform, expected }, scope),
  );
  const text =
    options.output === 'json' ? toJson({ checks: results }) : formatReport(results, paintFor(process.stdout));
  process.stdout.write(text);
  if (results.some(({ diagnoses }) => diagnoses.length > 0)) process.exitCode = 1;
}

async function examine(examination: Examination, scope: Scope): Promise<CheckResult[]> {
  const requests = await readScope(examination, scope);
  const results = await Promise.all([
    attempt('CRDs', checkCrds(examination)),
    attempt("Controller's rights", checkRights(examination)),
    attempt('Guard', checkGuard(examination)),
    attempt('Leader', checkLeader(examination)),
    attempt(
      `Requests (${requests.filter(({ metadata }) => metadata.namespace).length})`,
      checkRequests(examination, scope, requests),
    ),
    attempt('Namespaces', checkNamespaces(examination, scope, requests)),
  ]);
  const uninstalled = results.some(({ diagnoses }) => diagnoses.some(({ code }) => code === 'CrdMissing'));
  if (requests.length === 0 && !uninstalled) await requireNamed(examination, scope);
  return results;
}

/** A team's members may run the doctor too, and get the checks that their rights allow. */
async function attempt(check: string, diagnosing: Promise<Diagnosis[]>): Promise<CheckResult> {
  try {
    return { check, diagnoses: await diagnosing };
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    return { check, diagnoses: [], skipped: `you may not ${error.verb} ${error.resource.plural}` };
  }
}
