import { SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { valueAt } from '../../apis/path.ts';
import type { RbacRule } from '../../apis/rbac.ts';
import { ACCESS_REVIEWS } from '../../apis/resources.ts';
import { identityOf } from '../../apis/subject.ts';
import { controllerRules, ELECTION_RULES } from '../../install/controller-rights.ts';
import { some } from '../output/text.ts';
import { type Diagnosis, type Examination, REINSTALL } from './diagnosis.ts';

interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
  readonly name?: string;
  readonly namespace?: string;
}

const CALLER = identityOf({ serviceAccount: `${SYSTEM_NAMESPACE}/${SERVICE_ACCOUNT}` });

/** Asks the API server about every right that the install gives the controller. */
export async function checkRights({ client, platform, signal }: Examination): Promise<Diagnosis[]> {
  const rights = [
    ...controllerRules(platform).flatMap((rule) => rightsOf(rule)),
    ...ELECTION_RULES.flatMap((rule) => rightsOf(rule, SYSTEM_NAMESPACE)),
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

function rightsOf(rule: RbacRule, namespace?: string): Right[] {
  const { apiGroups = [], resources = [], resourceNames = [undefined], verbs } = rule;
  const targets = apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = '', subresource] = path.split('/');
      return resourceNames.map((name) => ({ group, resource, subresource, name, namespace }));
    }),
  );
  return targets.flatMap((target) => verbs.map((verb) => ({ ...target, verb })));
}

function describe({ verb, resource, subresource, name, namespace }: Right): string {
  return [verb, subresource ? `${resource}/${subresource}` : resource, name, namespace && `in ${namespace}`]
    .filter(Boolean)
    .join(' ');
}
