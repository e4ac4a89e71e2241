import { isDeepStrictEqual } from 'node:util';
import { crdName } from '../../apis/crd.ts';
import { API_VERSION } from '../../apis/kind.ts';
import type { KubeObject } from '../../apis/object.ts';
import { type Path, valueAt } from '../../apis/path.ts';
import { CRDS, isA, resourceNamed, typeOf } from '../../apis/resources.ts';
import { Discovery } from '../../controller/kube/discovery.ts';
import { type Diagnosis, type Examination, REINSTALL } from './diagnosis.ts';

const OTHER_PLATFORM = 'If the cluster runs another platform or version of Berth, run doctor with that one instead.';

export async function checkCrds(examination: Examination): Promise<Diagnosis[]> {
  return (await Promise.all([checkOwnCrds(examination), checkOtherCrds(examination)])).flat();
}

async function checkOtherCrds({ client, platform, signal }: Examination): Promise<Diagnosis[]> {
  const served = await new Discovery(client).all(API_VERSION, signal);
  return served
    .filter(({ kind }) => !platform.kinds.some((own) => own.kind === kind))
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
        listAt(crd, ['spec', 'versions'])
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
    if (live && isDeepStrictEqual(withoutDefaults(live.spec), withoutDefaults(wanted.spec))) return undefined;
    const state = live ? 'It is not as Berth installs it' : 'It is not installed';
    const problem = `${state}, so tenants may be able to change fences, bindings and ownership marks.`;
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

const GUARD_DEFAULTS: Record<string, unknown> = {
  matchPolicy: 'Equivalent',
  scope: '*',
  namespaceSelector: {},
  objectSelector: {},
};

/** An addition, such as an exclusion, can switch a policy off. So all is compared but what the server fills in. */
function withoutDefaults(spec: unknown): unknown {
  const keep = (key: string, value: unknown): unknown =>
    isDeepStrictEqual(value, GUARD_DEFAULTS[key]) ? undefined : value;
  return JSON.parse(JSON.stringify(spec ?? {}, keep));
}

function listAt(root: unknown, path: Path): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}
