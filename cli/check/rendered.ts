import { ANNOTATIONS } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { buildBinding } from '../../engine/bindings.ts';
import type { ChangeSet } from '../../engine/lifecycle/change-set.ts';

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
];

/** The controller's notes to itself hold times and digests, which would make every diff of two renders noisy. */
function withoutBookkeeping({ apiVersion, kind, metadata, ...body }: KubeObject): KubeObject {
  const { name, namespace, annotations = {}, ...rest } = metadata;
  const kept = Object.fromEntries(Object.entries(annotations).filter(([key]) => !BOOKKEEPING.includes(key)));
  return { apiVersion, kind, metadata: { name, namespace, ...rest, annotations: kept }, ...body };
}
