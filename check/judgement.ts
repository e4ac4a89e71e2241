import { ANNOTATIONS, ownerOf } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { isRecord } from '../apis/object.ts';
import { formatPath, valueAt } from '../apis/path.ts';
import { RECORD_VERSION } from '../apis/record.ts';
import type { Request } from '../apis/request.ts';
import { didYouMean } from '../apis/suggest.ts';
import { TEAMS } from '../apis/team.ts';
import { buildBinding } from '../engine/access/bindings.ts';
import { decide, type Evaluation, evaluate } from '../engine/evaluate.ts';
import type { Fleet } from '../engine/fleet.ts';
import type { ChangeSet } from '../engine/lifecycle/change-set.ts';
import { changeSetOf } from '../engine/lifecycle/reconcile.ts';
import { namespaceOf } from '../engine/render/acceptance.ts';
import type { Finding } from '../engine/rules/findings.ts';
import type { Remark } from '../manifests/diagnostic.ts';
import { type Describe, fromFinding, remarksOn } from './remarks.ts';

export interface Judged {
  /** Missing for a request that the API server would refuse. */
  readonly changes?: ChangeSet;
  readonly evaluation?: Evaluation;
  readonly remarks: readonly Remark[];
}

/** Evaluates a request in the snapshot, and reserves its namespace and budget so that later requests see them taken. */
export function judgeValid(fleet: Fleet, request: Request, describe?: Describe): Required<Judged> {
  const changes = changeSetOf(fleet.platform, ownerOf(request), fleet);
  // The controller does not evaluate a request that has ended, but its file must still be checked.
  const evaluation = changes.evaluation ?? evaluate(fleet.platform, request, fleet);
  const { host, obstacle, namespace, owner, record, tier } = evaluation.inputs;
  for (const action of changes.actions) if (action.step === 'record') fleet.apply(owner, action);
  // A denied request reserves no budget. Its namespace is still claimed, so that a name collision is reported now.
  if (!host && !obstacle && !record && !changes.accepted) {
    fleet.putRecord(namespaceOf(namespace, { version: RECORD_VERSION, owner, state: 'active', tier }));
  }
  const hidden = obstacle ? findingsDespite(evaluation).filter(({ subject }) => !subject) : [];
  return {
    changes,
    evaluation,
    remarks: [...remarksOn(evaluation, describe), ...hidden.map(fromFinding), ...nearTeam(fleet, owner.team)],
  };
}

/** Warns about a missing Team only if the files have a similar name. Otherwise it may be defined elsewhere. */
function nearTeam(fleet: Fleet, name: string): Remark[] {
  const remedy = fleet.team(name)
    ? undefined
    : didYouMean(
        name,
        fleet.all(TEAMS).map(({ metadata }) => metadata.name),
      );
  const message = `The files have no Team ${name}.`;
  return remedy ? [{ severity: 'warning', rule: 'placement', path: ['metadata', 'namespace'], message, remedy }] : [];
}

/** Runs the rules on the valid fields of an invalid request, so that one run shows everything to fix. */
export function judgeInvalid(fleet: Fleet, request: Request, faults: readonly Remark[]): Judged {
  const rest = structuredClone(request);
  for (const { path } of faults) {
    const parent = valueAt(rest, path.slice(0, -1));
    const isSpecField = path[0] === 'spec' && path.every((step) => typeof step === 'string');
    if (isSpecField && isRecord(parent)) delete parent[String(path.at(-1))];
  }
  const faulty = faults.map(({ path }) => `${formatPath(path)}.`);
  const isSound = ({ path }: Finding): boolean => !faulty.some((fault) => fault.startsWith(`${path}.`));
  return {
    remarks: findingsDespite(evaluate(fleet.platform, rest, fleet))
      .filter(isSound)
      .map(fromFinding),
  };
}

function findingsDespite(evaluation: Evaluation): readonly Finding[] {
  const { inputs } = evaluation;
  return inputs.obstacle ? decide({ ...inputs, obstacle: undefined }, evaluation).findings : evaluation.findings;
}

/** What an accepted request's actions would write, in their order: the namespace, its guardrails, the rest, and the grants. */
export function renderedObjects({ owner, actions, accepted }: ChangeSet): KubeObject[] {
  const written = (accepted ? actions : []).flatMap((action) => {
    if (action.type === 'record') return action.step === 'record' ? action.object : [];
    if (action.type === 'grant') return buildBinding(owner, action.binding);
    return action.type === 'apply' ? action.child.object : [];
  });
  return written.map(withoutBookkeeping);
}

export const BOOKKEEPING: readonly string[] = [
  ANNOTATIONS.record,
  ANNOTATIONS.digest,
  ANNOTATIONS.granted,
  ANNOTATIONS.revoking,
  ANNOTATIONS.lifted,
];

/** Drops the controller's own annotations, whose times and digests would make a diff of two renders noisy. */
function withoutBookkeeping({ apiVersion, kind, metadata, ...body }: KubeObject): KubeObject {
  const { name, namespace, annotations = {}, ...rest } = metadata;
  const kept = Object.fromEntries(Object.entries(annotations).filter(([key]) => !BOOKKEEPING.includes(key)));
  return { apiVersion, kind, metadata: { name, namespace, ...rest, annotations: kept }, ...body };
}
