import { RECORD_VERSION } from '../../apis/record.ts';
import type { Team } from '../../apis/team.ts';
import type { WantedAccess } from '../../engine/access-plan.ts';
import { deniedGrants } from '../../engine/evaluate.ts';
import { evaluateTeam } from '../../engine/team.ts';
import { recordEvidence } from '../access/evidence.ts';
import { grant } from '../access/grant.ts';
import { revoke } from '../access/revoke.ts';
import { writeRecord } from '../apply/record.ts';
import { cachedFacts } from '../facts.ts';
import { publish } from '../status/publish.ts';
import { sharedDetails } from '../status/request.ts';
import type { Work } from '../work.ts';

/** One pass over a Team: its namespace exists, and its owners can file requests there. */
export async function teamPass(work: Work, team: Team): Promise<void> {
  const { report, services } = work;
  const { name } = team.metadata;
  const readable = [
    report.canRemoveWith(services.caches.namespaces),
    report.canRemoveWith(services.caches.bindings),
  ].every(Boolean);
  const wanted = readable ? await serve(work, team) : undefined;
  await publish(work, services.caches.teams, team, {
    settled: { type: 'Ready', message: `Its owners can file requests in the namespace ${name}.` },
    details: () => ({ namespace: wanted?.namespace, ...sharedDetails(work, team.status, wanted) }),
  });
}

async function serve(work: Work, team: Team): Promise<WantedAccess> {
  const { owner, report, services } = work;
  const { name } = owner;
  const { obstacle, wanted, ...access } = evaluateTeam(team, cachedFacts(work, 'cluster'));
  const revoked = await revoke(work, wanted);

  for (const problem of [obstacle, deniedGrants(access)]) if (problem) report.add(problem);
  // A namespace that was there before is left as it is: whatever made it still manages it.
  const create = (): Promise<unknown> =>
    writeRecord(work, { name, live: undefined, hosted: false }, { version: RECORD_VERSION, owner, state: 'active' });
  const exists = !obstacle && (services.caches.namespaces.has({ name }) || (await report.attempt(create)));
  if (exists && revoked && report.canRead(services.caches.lockouts)) {
    await grant(work, wanted, () => work.confirm(services.caches.teams, { name }, team));
  }
  await recordEvidence(work, wanted);
  return wanted;
}
