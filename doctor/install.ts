import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { crdName } from '../apis/crd.ts';
import { guardDigest } from '../apis/guard.ts';
import { LEASE, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { ACCESS_REVIEWS, CRDS, isA, resourceNamed, typeOf } from '../apis/resources.ts';
import { identityOf } from '../apis/subject.ts';
import { attributesOf, permissionsOf } from '../engine/access/permissions.ts';
import { controllerRules, namespacedRules } from '../install/controller-rights.ts';
import { installedKinds } from '../install/installed.ts';
import { LEASES, type Lease } from '../kube/lease.ts';
import { some } from '../output/text.ts';
import { type Diagnosis, type Examination, REINSTALL, SECOND_LOOK_MS, SEE_CONTROLLER } from './diagnosis.ts';

const OTHER_PLATFORM = 'If the cluster runs another platform or version of Berth, run doctor with that one instead.';

export async function checkCrds(examination: Examination): Promise<Diagnosis[]> {
  return (await Promise.all([checkOwnCrds(examination), checkOtherCrds(examination)])).flat();
}

async function checkOtherCrds({ client, platform, signal }: Examination): Promise<Diagnosis[]> {
  const served = await installedKinds({ client, signal });
  return served
    .filter((resource) => !platform.kinds.some((own) => isA(own, resource)))
    .map((resource) => ({
      code: 'CrdUnknown',
      subject: `${CRDS.kind} ${crdName(resource)}`,
      problem: 'This platform has no such kind, so it serves none of these requests, and they were not examined.',
      fix: `${OTHER_PLATFORM}\nIf the kind was dropped, put it back, delete its CRD, and then drop it.`,
    }));
}

function checkOwnCrds(examination: Examination): Promise<Diagnosis[]> {
  return compare(
    examination,
    (object) => isA(CRDS, object),
    (wanted, live) => {
      if (!live) return { code: 'CrdMissing', problem: 'It is not installed.', fix: `${REINSTALL}\n${OTHER_PLATFORM}` };
      if (live.metadata.deletionTimestamp) {
        return { code: 'CrdMissing', problem: 'It is being deleted.', fix: `Wait until it is gone. ${REINSTALL}` };
      }
      const version = (crd: KubeObject) =>
        [valueAt(crd, ['spec', 'versions'])]
          .flat()
          .filter((each) => valueAt(each, ['storage']))
          .map((each) => ['name', 'served', 'schema', 'subresources'].map((field) => valueAt(each, [field])));
      if (isDeepStrictEqual(version(wanted), version(live))) return undefined;
      const problem = "Its version or schema is not this platform's, so fields may be dropped or refused.";
      return { code: 'CrdDiffers', problem, fix: `${REINSTALL}\n${OTHER_PLATFORM}` };
    },
  );
}

export function checkGuard(examination: Examination): Promise<Diagnosis[]> {
  const isGuard = ({ kind }: KubeObject) => kind.startsWith('ValidatingAdmissionPolicy');
  return compare(examination, isGuard, (wanted, live) => {
    if (live && guardDigest(live.spec) === guardDigest(wanted.spec)) return undefined;
    const state = live ? 'It is not as Berth installs it' : 'It is not installed';
    const problem = `${state}, so tenants may be able to change guardrails, bindings and ownership marks.`;
    // An apply would leave what someone else has added to it.
    return { code: 'GuardAbsent', problem, fix: live ? `Delete it. ${REINSTALL}` : REINSTALL };
  });
}

async function compare(
  { client, expected, signal }: Examination,
  selects: (object: KubeObject) => boolean,
  judge: (wanted: KubeObject, live: KubeObject | undefined) => Omit<Diagnosis, 'subject'> | undefined,
): Promise<Diagnosis[]> {
  const verdicts = expected.filter(selects).map(async (wanted) => {
    const verdict = judge(wanted, await client.get(resourceNamed(typeOf(wanted)), wanted.metadata, signal));
    return verdict ? [{ ...verdict, subject: `${wanted.kind} ${wanted.metadata.name}` }] : [];
  });
  return (await Promise.all(verdicts)).flat();
}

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

const CALLER = identityOf({ serviceAccount: `${SYSTEM_NAMESPACE}/${SERVICE_ACCOUNT}` });

/** Asks the API server about every right that the install gives the controller. */
export async function checkRights({ client, platform, signal }: Examination): Promise<Diagnosis[]> {
  const rights = [
    ...permissionsOf(controllerRules(platform)).map((right) => attributesOf(right)),
    ...[...namespacedRules(platform)].flatMap(([namespace, rules]) =>
      permissionsOf(rules).map((right) => attributesOf(right, namespace)),
    ),
  ];
  const answers = rights.map(async (right) => {
    const review = { spec: { ...CALLER, resourceAttributes: right } };
    const answer = await client.create(ACCESS_REVIEWS, review, { manager: 'berth' }, signal);
    return valueAt(answer, ['status', 'allowed']) ? [] : [describe(right)];
  });
  const missing = [...new Set((await Promise.all(answers)).flat())];
  if (missing.length === 0) return [];
  const subject = `ServiceAccount ${SYSTEM_NAMESPACE}/${SERVICE_ACCOUNT}`;
  return [{ code: 'RightMissing', subject, problem: `It may not ${some(missing)}.`, fix: REINSTALL }];
}

function describe({ verb, resource, subresource, name, namespace }: ReturnType<typeof attributesOf>): string {
  return [verb, subresource ? `${resource}/${subresource}` : resource, name, namespace && `in ${namespace}`]
    .filter(Boolean)
    .join(' ');
}
