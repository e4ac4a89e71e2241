import { CONTAINMENT_BINDING, CONTAINMENT_ROLE, type Containment, readContainment } from '../../apis/containment.ts';
import { markedOwner, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import { RBAC_GROUP, ROLE_BINDINGS } from '../../apis/resources.ts';
import { subjectKey } from '../../apis/subject.ts';
import { formatTime } from '../../apis/time.ts';
import { carriesGrants, readBinding } from '../access/bindings.ts';
import { bindingsIn } from '../access/reach.ts';
import type { ChangeSet } from '../lifecycle/change-set.ts';
import { sealedDifferences } from '../objects/sealed.ts';
import type { Snapshot } from '../snapshot.ts';
import { type Exposure, exposuresOf, heldRevocations, knowledgeIn, modeOf } from './exposure.ts';

/** A namespace that a Lockout wants contained, or whose containment is under way. */
export interface Task {
  readonly live: KubeObject;
  readonly state: Containment;
  /** Those that a Lockout wants ended. There are none if it was deleted midway. */
  readonly exposures: readonly Exposure[];
  readonly force: boolean;
  /** One of their subjects is still being removed here, and could take something new along. */
  readonly early: boolean;
}

export function taskIn(snapshot: Snapshot, name: string): Task | undefined {
  const live = snapshot.namespace(name);
  if (!live || live.metadata.deletionTimestamp) return undefined;
  const knowledge = knowledgeIn(snapshot);
  const bySubject = Map.groupBy(heldRevocations(snapshot, name), ({ spec }) => subjectKey(spec.subject));
  const wanted = [...bySubject].flatMap(([key, revocations]) => {
    const modes = snapshot.lockouts(revocations[0]?.spec.subject ?? {}).map(modeOf);
    const [exposure] = modes.some((mode) => mode !== 'None') ? exposuresOf(revocations, knowledge) : [];
    return exposure && !exposure.contained ? { key, exposure, force: modes.includes('Force') } : [];
  });
  const state = readContainment(live);
  if (wanted.length === 0 && !state.round) return undefined;

  const bound = bindingsIn(snapshot, name)
    .filter((binding) => carriesGrants(binding) && markedOwner(binding))
    .map(readBinding)
    .flatMap(({ holders, removals }) => [...holders, ...removals].map(({ subject }) => subjectKey(subject)));
  return {
    live,
    state,
    exposures: wanted.map(({ exposure }) => exposure),
    force: wanted.some(({ force }) => force),
    early: wanted.some(({ key, exposure }) => bound.includes(key) || formatTime(snapshot.now) <= exposure.latest),
  };
}

/** The controller holds its rights to pods and Secrets in a namespace only while it has a task there. */
export function adjustRights(changes: ChangeSet, snapshot: Snapshot, namespace: string, needed: boolean): void {
  const metadata = { namespace, name: CONTAINMENT_BINDING };
  const live = snapshot.get(ROLE_BINDINGS, metadata);
  const binding: Binding = {
    apiVersion: ROLE_BINDINGS.apiVersion,
    kind: ROLE_BINDINGS.kind,
    metadata,
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: CONTAINMENT_ROLE },
    subjects: [{ kind: 'ServiceAccount', name: SERVICE_ACCOUNT, namespace: SYSTEM_NAMESPACE }],
  };
  if (needed && (!live || sealedDifferences(binding, live).length > 0))
    changes.add({ step: 'contain', type: 'enter', live, binding, reason: 'it is being contained' });
  if (!needed && live) changes.add({ step: 'release', type: 'delete', live, reason: 'its containment has ended' });
}
