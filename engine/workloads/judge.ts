import { ALLOWANCES } from '../../apis/marks.ts';
import { groupOf, nameOf, type Resource } from '../../apis/object.ts';
import type { Inputs } from '../inputs.ts';
import { isOutdated } from '../objects/diff.ts';
import type { Accepted } from '../render/acceptance.ts';
import type { Objection, Rule } from '../rules/define-rule.ts';
import { allowancesOf } from './allowances.ts';
import { admissionSpec, compileAdmission, typesJudgedBy } from './policy.ts';

const compiled = new WeakMap<Rule, { types: Resource[]; judge?: ReturnType<typeof compileAdmission> }>();

/**
 * What the API server will say to rendered objects under one workload rule. An object that is already stored as
 * rendered is not sent again, so it is not judged. `unknown` is called for an allowance that the files cannot give.
 */
export function* workloadObjections(
  rule: Rule,
  { snapshot, host, team }: Inputs,
  { children, record }: Accepted,
  unknown: (input: 'team' | 'host' | 'record') => never,
): Generator<Objection> {
  const { workload } = rule;
  if (!workload) return;
  const entry = compiled.getOrInsertComputed(rule, () => ({ types: typesJudgedBy(workload) }));
  for (const { object } of children) {
    if (
      !entry.types.some(
        ({ kind, apiVersion }) => kind === object.kind && groupOf(apiVersion) === groupOf(object.apiVersion),
      )
    )
      continue;
    const live = snapshot.get(object, object.metadata);
    if (live ? !isOutdated(object, live) : snapshot.unreadable(object)) continue;

    const listed = (name: 'hosts' | 'devices' | 'storageClasses'): string => {
      if (name === 'hosts' && !team) unknown('team');
      // Only a cluster knows its default storage class.
      if (name === 'storageClasses' && snapshot.source === 'files') unknown('record');
      return (allowancesOf(snapshot, host ? (host.record ?? unknown('host')) : record)[name] ?? unknown('record')).join(
        ',',
      );
    };
    const annotations = {};
    for (const name of ['hosts', 'devices', 'storageClasses'] as const)
      Object.defineProperty(annotations, ALLOWANCES[name], { enumerable: true, get: () => listed(name) });

    entry.judge ??= compileAdmission(admissionSpec([{ ...rule, workload: { ...workload, remedy: '' } }]));
    for (const refusal of entry.judge(object, annotations)) {
      yield { message: `${nameOf(object)}: ${refusal.slice(rule.name.length + 2).trim()}`, remedy: workload.remedy };
    }
  }
}
