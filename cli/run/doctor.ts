import type { CheckResult } from '../../doctor/diagnosis.ts';
import { examine } from '../../doctor/examine.ts';
import { parseScope } from '../../doctor/scope.ts';
import { installObjects } from '../../install/install.ts';
import { platformOn } from '../../install/installed.ts';
import { paintFor } from '../../output/colour.ts';
import { toJson } from '../../output/text.ts';
import { loadPlatform } from '../../platform/load.ts';
import { formatReport } from '../print/doctor.ts';
import { anyUnread, type GlobalOptions, onEachCluster } from '../session.ts';

interface DoctorOptions extends GlobalOptions {
  readonly output: 'text' | 'json';
}

export async function runDoctor(request: string | undefined, options: DoctorOptions): Promise<void> {
  const { platform } = await loadPlatform(options.platform);
  const scope = parseScope(platform, request, options.namespace);
  const ifForbidden = scope.team
    ? `The owners of the Team ${scope.team} may read its requests.`
    : 'Pass -n with a team whose requests you may read.';
  const outcomes = await onEachCluster(
    options,
    { name: 'examine the cluster', ifForbidden },
    async (session, cluster) => {
      const chosen = await platformOn(session, platform, options.cluster);
      return examine(
        {
          ...session,
          oneOfSeveral: cluster !== undefined,
          platform: chosen,
          expected: installObjects({ platform: chosen, bundle: '' }),
        },
        scope,
      );
    },
  );
  const results = outcomes.flatMap(({ cluster, value, error: problem = '' }): CheckResult[] => {
    const unread = {
      code: 'ClusterUnread',
      subject: `Cluster ${cluster}`,
      problem,
      fix: 'Check the context, and run this again.',
    } as const;
    return (value ?? [{ check: 'Connection', diagnoses: [unread] }]).map((result) => ({ cluster, ...result }));
  });
  const text =
    options.output === 'json' ? toJson({ checks: results }) : formatReport(results, paintFor(process.stdout));
  process.stdout.write(text);
  if (results.some(({ diagnoses }) => diagnoses.length > 0)) process.exitCode = anyUnread(outcomes) ? 2 : 1;
}
