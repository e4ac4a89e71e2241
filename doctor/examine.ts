import { isApiError } from '../kube/errors.ts';
import type { CheckResult, Diagnosis, Examination } from './diagnosis.ts';
import { checkCrds, checkGuard, checkLeader, checkRights } from './install.ts';
import { checkNamespaces, checkRequests } from './requests.ts';
import type { Scope } from './scope.ts';
import { readScope, requireNamed } from './scope.ts';

/** Runs every check, side by side. */
export async function examine(examination: Examination, scope: Scope): Promise<CheckResult[]> {
  const requests = await readScope(examination, scope);
  const filed = requests.filter(({ metadata }) => metadata.namespace).length;
  const results = await Promise.all([
    attempt('CRDs', checkCrds(examination)),
    attempt("Controller's rights", checkRights(examination)),
    attempt('Guard', checkGuard(examination)),
    attempt('Leader', checkLeader(examination)),
    attempt(`Requests (${filed})`, checkRequests(examination, scope, requests)),
    attempt('Namespaces', checkNamespaces(examination, scope, requests)),
  ]);
  const uninstalled = results.some(({ diagnoses }) => diagnoses.some(({ code }) => code === 'CrdMissing'));
  // Of several clusters, one that lacks the request must still have its faults reported.
  const faulty = examination.oneOfSeveral && results.some(({ diagnoses }) => diagnoses.length > 0);
  if (requests.length === 0 && !uninstalled && !faulty) await requireNamed(examination, scope);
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
