import { examine } from '../../doctor/examine.ts';
import { parseScope } from '../../doctor/scope.ts';
import { installObjects } from '../../install/install.ts';
import { paintFor } from '../../output/colour.ts';
import { toJson } from '../../output/text.ts';
import { loadPlatform } from '../../platform/load.ts';
import { formatReport } from '../print/doctor.ts';
import type { GlobalOptions } from '../session.ts';
import { withSession } from '../session.ts';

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
