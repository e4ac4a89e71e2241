import { API_VERSION } from '../apis/kind.ts';
import { readManifests } from '../manifests/read.ts';
import { type Figures, timed } from './measure.ts';
import { firstUser, untilOut } from './removal.ts';
import { withRig } from './rig.ts';
import { requestOf, requestsOf, TEAM_NAMES } from './workload.ts';

const FLEET = 10_000;
const BATCH = 500;

/** What 20 Policies cost in a fleet. Its last requests are filed without them, and then with them. */
export function policies(): Promise<Figures> {
  return withRig(async (rig) => {
    const { manifests } = await readManifests(['examples/policies']);
    // Each example twice, evaluated in full and objecting to nothing, so that the requests cost the same otherwise.
    const twenty = [...manifests, ...manifests].map(({ object }, index) => {
      const spec = object.spec as { require: string };
      return {
        ...object,
        metadata: { name: `policy${index}` },
        spec: { ...spec, require: `(${spec.require}) || true` },
      };
    });
    const replica = await rig.startReplica();
    await replica.idle(TEAM_NAMES.length);
    let filed = 0;
    const cpuForEach = async (count: number): Promise<number> => {
      const before = replica.cpuMs();
      await rig.fileUntilReady(requestsOf(count, filed));
      await replica.idle();
      filed += count;
      return (replica.cpuMs() - before) / count;
    };
    await cpuForEach(FLEET - 2 * BATCH);
    const without = await cpuForEach(BATCH);
    for (const policy of twenty) await rig.apply(policy);
    await replica.idle();
    const judged = await cpuForEach(BATCH);

    const last = requestOf(FLEET - 1);
    const spec = {
      judges: 'Grant',
      require: `grant.subject.?user.orValue('') != '${firstUser(last)}'`,
      message: 'Out.',
    };
    const start = performance.now();
    const removal = await timed(() =>
      rig
        .apply({ apiVersion: API_VERSION, kind: 'Policy', metadata: { name: 'out' }, spec })
        .then(() => untilOut(rig, last)),
    );
    await replica.idle();
    return {
      "controller's CPU for an environment, no Policy, ms": without,
      'with 20 Policies, ms': judged,
      'with ÷ without (target 1.2 or less)': judged / without,
      "a new Policy's removal from the last request, ms": removal,
      'until every request has been judged again, ms': performance.now() - start,
      "controller's peak memory, MB": replica.peakMegabytes(),
    };
  });
}
