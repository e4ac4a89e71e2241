import { setTimeout as sleep } from 'node:timers/promises';
import { LEASES, type Lease } from '../../controller/kube/lease.ts';
import { LEASE } from '../controller/lease.ts';
import { type Diagnosis, type Examination, SECOND_LOOK_MS, SEE_CONTROLLER } from './diagnosis.ts';

export async function checkLeader({ client, signal }: Examination): Promise<Diagnosis[]> {
  const read = () => client.get<Lease>(LEASES, LEASE, signal);
  const first = await read();
  if (first?.spec?.holderIdentity && !isOverdue(first)) return [];

  // A handover may be under way, or this machine's clock may be ahead of the leader's.
  await sleep(SECOND_LOOK_MS, undefined, { signal });
  const { holderIdentity, renewTime } = (await read())?.spec ?? {};
  const subject = `Lease ${LEASE.namespace}/${LEASE.name}`;
  const harm = 'Nothing is provisioned and no access is removed.';
  if (!holderIdentity)
    return [{ code: 'NoLeader', subject, problem: `No replica leads. ${harm}`, fix: SEE_CONTROLLER }];
  if (renewTime !== first?.spec?.renewTime) return [];
  const problem = `${holderIdentity} last renewed it at ${renewTime}, and no standby has taken over. ${harm}`;
  return [{ code: 'StaleLeader', subject, problem, fix: SEE_CONTROLLER }];
}

function isOverdue({ spec: { renewTime = '', leaseDurationSeconds = 0 } = {} }: Lease): boolean {
  return !(Math.abs(Date.now() - Date.parse(renewTime)) < leaseDurationSeconds * 1000);
}
