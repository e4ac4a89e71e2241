import { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { GROUP } from '../apis/kind.ts';
import { LABELS, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { groupOf } from '../apis/object.ts';
import type { Platform } from '../engine/platform.ts';
import { GUARD_VARIABLES, type GuardPolicy, guardPolicies } from './guard-policies.ts';

const API_VERSION = 'admissionregistration.k8s.io/v1';

// `guards` is a made-up resource, so only callers who may delete everything are exempt: cluster administrators, the
// namespace controller and the garbage collector. Berth is matched by name, which saves an authorizer call per write.
const NOT_EXEMPT = [
  `request.userInfo.username != 'system:serviceaccount:${SYSTEM_NAMESPACE}:${SERVICE_ACCOUNT}'`,
  `!authorizer.group('${GROUP}').resource('guards').check('delete').allowed()`,
].join(' && ');

/** Stops anyone short of a cluster administrator from undoing Berth's work. Repair does not depend on it. */
export class Guard extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    for (const policy of guardPolicies(platform)) this.#add(policy);
  }

  #add({ name, resources, subresources = [], operations, inRequestNamespaces, checks }: GuardPolicy): void {
    const resourceRules = resources.map(({ apiVersion, plural }) => ({
      apiGroups: [groupOf(apiVersion)],
      apiVersions: ['*'],
      resources: [plural, ...subresources.map((subresource) => `${plural}/${subresource}`)],
      operations,
    }));
    const namespaceSelector = inRequestNamespaces
      ? { matchExpressions: [{ key: LABELS.request, operator: 'Exists' }] }
      : undefined;
    const variables = Object.entries(GUARD_VARIABLES)
      .filter(([variable]) => checks.some(({ expression }) => expression.includes(`variables.${variable}`)))
      .map(([variable, expression]) => ({ name: variable, expression }));
    new ApiObject(this, name, {
      apiVersion: API_VERSION,
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name },
      spec: {
        failurePolicy: 'Fail',
        matchConstraints: { resourceRules, namespaceSelector },
        matchConditions: [{ name: 'not-exempt', expression: NOT_EXEMPT }],
        variables: variables.length > 0 ? variables : undefined,
        validations: checks.map((check) => ({ ...check, reason: 'Forbidden' })),
      },
    });
    new ApiObject(this, `${name}-binding`, {
      apiVersion: API_VERSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    });
  }
}
