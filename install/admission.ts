import { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { guardDigest } from '../apis/guard.ts';
import { ALLOWANCES, ANNOTATIONS, LABELS } from '../apis/marks.ts';
import type { Resource } from '../apis/object.ts';
import { ADMISSION_BINDINGS, ADMISSION_POLICIES, isA, PODS, SERVICE_ACCOUNTS } from '../apis/resources.ts';
import { childResources, type Platform } from '../engine/platform.ts';
import type { Rule } from '../engine/rules/define-rule.ts';
import { admissionSpec, WORKLOAD_POLICY } from '../engine/workloads/policy.ts';

export const REQUEST_NAMESPACES = { matchExpressions: [{ key: LABELS.request, operator: 'Exists' }] };

/** A ValidatingAdmissionPolicy, and the binding that puts it in force. */
export function addPolicy(scope: Construct, name: string, action: 'Deny' | 'Warn', spec: object): void {
  const add = ({ apiVersion, kind }: Resource, body: object): ApiObject =>
    new ApiObject(scope, `${name}-${kind}`, {
      apiVersion,
      kind,
      metadata: { name, annotations: { [ANNOTATIONS.digest]: guardDigest(body) } },
      spec: body,
    });
  add(ADMISSION_POLICIES, { failurePolicy: 'Fail', ...spec });
  add(ADMISSION_BINDINGS, { policyName: name, validationActions: [action] });
}

const CONTROLLERS = 'deployment replicaset statefulset daemon-set job cronjob replication ephemeral-volume'.split(' ');
const BY_KUBERNETES = `request.userInfo.username in ${JSON.stringify([
  'system:kube-controller-manager',
  ...CONTROLLERS.map((name) => `system:serviceaccount:kube-system:${name}-controller`),
])}`;

/**
 * The workload rules. They hold for administrators too, since a GitOps agent often applies a team's files as one. Only
 * Kubernetes' own controllers are exempt: they copy a template that was judged when it was written, or before the rule.
 */
export class WorkloadPolicies extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    const { deny = [], warn = [] } = Object.groupBy(
      platform.rules.filter(({ workload }) => workload),
      ({ mode }) => (mode === 'warn' ? 'warn' : 'deny'),
    );
    if (deny.length > 0) this.#add(WORKLOAD_POLICY, 'Deny', deny);
    if (warn.length > 0) this.#add(`${WORKLOAD_POLICY}-warnings`, 'Warn', warn);
    if (childResources(platform).some((type) => isA(SERVICE_ACCOUNTS, type))) this.#awaitPullSecrets();
  }

  #add(name: string, action: 'Deny' | 'Warn', rules: readonly Rule[]): void {
    const { matchConstraints, ...checks } = admissionSpec(rules);
    addPolicy(this, name, action, {
      matchConstraints: { ...matchConstraints, namespaceSelector: REQUEST_NAMESPACES },
      matchConditions: [{ name: 'not-from-a-template', expression: `!(${BY_KUBERNETES})` }],
      ...checks,
    });
  }

  /**
   * A pod copies its account's pull Secrets once, as it is created, and a chart makes both within milliseconds. A pod
   * that came before Berth's write could never pull. Its controller tries again at once if it is refused instead.
   */
  #awaitPullSecrets(): void {
    const resourceRules = [{ apiGroups: [''], apiVersions: ['*'], resources: [PODS.plural], operations: ['CREATE'] }];
    const shared = `namespaceObject.metadata.?annotations[?'${ALLOWANCES.pullSecrets}'].orValue('')`;
    addPolicy(this, 'berth-pull-secrets', 'Deny', {
      matchConstraints: { resourceRules, namespaceSelector: REQUEST_NAMESPACES },
      matchConditions: [{ name: 'tries-again', expression: BY_KUBERNETES }],
      validations: [
        {
          expression: `has(object.spec.imagePullSecrets) || ${shared} == ''`,
          message:
            "Berth has yet to give this pod's service account its pull Secrets, which takes a moment. If it lasts, set imagePullSecrets on the pod, and tell the platform team.",
          reason: 'Forbidden',
        },
      ],
    });
  }
}

/** Has each policy and binding name all the policies, so that a review, which knows no platform, can tell that one is missing. */
export function noteGuard(install: Construct): void {
  const objects = install.node
    .findAll()
    .filter((each) => ApiObject.isApiObject(each) && each.kind.startsWith(ADMISSION_POLICIES.kind)) as ApiObject[];
  const names = [...new Set(objects.map(({ name }) => name))].join();
  for (const { metadata } of objects) metadata.addAnnotation(ANNOTATIONS.guard, names);
}
