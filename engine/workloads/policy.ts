import { ALLOWANCES } from '../../apis/marks.ts';
import { groupOf, type KubeObject, type Resource } from '../../apis/object.ts';
import { resourceNamed, WITH_POD_SPECS } from '../../apis/resources.ts';
import { cel } from '../rules/cel.ts';
import type { Rule, WorkloadCheck } from '../rules/define-rule.ts';

/** The API server checks what teams put into their namespaces, by one ValidatingAdmissionPolicy that holds every rule. */
export const WORKLOAD_POLICY = 'berth-workloads';

const POD_SPEC =
  "o.kind == 'Pod' ? o.spec : o.kind == 'CronJob' ? o.spec.jobTemplate.spec.template.spec : o.spec.template.spec";
const typesOf = (key: string): readonly Resource[] => (key === 'pods' ? WITH_POD_SPECS : [resourceNamed(key)]);

/** The part of a ValidatingAdmissionPolicy's spec that judges an object. */
export interface AdmissionSpec {
  readonly matchConstraints: {
    readonly resourceRules: readonly { readonly apiGroups: readonly string[]; readonly resources: readonly string[] }[];
  };
  readonly variables: readonly { readonly name: string; readonly expression: string }[];
  readonly validations: readonly { readonly expression: string; readonly messageExpression: string }[];
}

const listIn = (annotation: string): string =>
  `has(namespaceObject.metadata.annotations) && '${annotation}' in namespaceObject.metadata.annotations ? namespaceObject.metadata.annotations['${annotation}'].split(',') : []`;

export function typesJudgedBy({ offences }: WorkloadCheck): Resource[] {
  return Object.keys(offences).flatMap(typesOf);
}

/** A CEL expression for the offences of the object `o`. */
function offencesOf({ offences }: WorkloadCheck): string {
  const parts = Object.entries(offences).map(([key, expression]) => {
    const kinds = JSON.stringify(typesOf(key).map(({ kind }) => kind));
    return `(o.kind in ${kinds} ? dyn([${key === 'pods' ? POD_SPEC : 'o'}].map(it, ${expression})[0]) : dyn([]))`;
  });
  return parts.join(' + ');
}

/** An offence that the stored object already has is let through, so what ran before a rule can still be changed. */
export function admissionSpec(rules: readonly Rule[]): AdmissionSpec {
  const checks = rules.flatMap(({ name, workload }, index) =>
    workload ? [{ name, workload, id: `rule${index}` }] : [],
  );
  const types = checks.flatMap(({ workload }) => typesJudgedBy(workload));
  const resourceRules = [...Map.groupBy(types, ({ apiVersion }) => groupOf(apiVersion))].map(([group, resources]) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    resources: [...new Set(resources.map(({ plural }) => plural))],
    operations: ['CREATE', 'UPDATE'],
  }));
  const variables = [
    ...Object.entries(ALLOWANCES).map(([name, annotation]) => ({ name, expression: listIn(annotation) })),
    ...checks.map(({ id, workload }) => ({
      name: id,
      expression: `[(oldObject == null ? [object] : [object, oldObject]).map(o, ${offencesOf(workload)})].map(found, found[0].filter(offence, size(found) == 1 || !(offence in found[1])))[0]`,
    })),
  ];
  const validations = checks.map(({ id, name, workload: { message, remedy } }) => ({
    expression: `'${name}' in variables.waived || size(variables.${id}) == 0`,
    messageExpression: `${name}: ${message} ${remedy}`
      .split('{}')
      .map((text) => JSON.stringify(text))
      .join(` + string(variables.${id}[0]) + `),
    reason: 'Forbidden',
  }));
  return { matchConstraints: { resourceRules }, variables, validations };
}

/** Runs a policy as the API server would for a new object, so that `check` and `review` need no logic of their own. */
export function compileAdmission({
  variables,
  validations,
}: AdmissionSpec): (object: KubeObject, annotations: object) => string[] {
  const computed = variables.map(({ name, expression }) => ({ name, run: cel.parse(expression) }));
  const checks = validations.map((each) => ({
    holds: cel.parse(each.expression),
    message: cel.parse(each.messageExpression),
  }));
  return (object, annotations) => {
    const context = { object, oldObject: null, namespaceObject: { metadata: { annotations } }, variables: {} };
    for (const { name, run } of computed)
      Object.defineProperty(context.variables, name, { enumerable: true, get: () => run(context) });
    return checks.filter(({ holds }) => !holds(context)).map(({ message }) => message(context));
  };
}
