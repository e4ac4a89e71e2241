import { ANNOTATIONS } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { isFence } from '../../apis/resources.ts';
import { namespaceOf } from '../../engine/acceptance.ts';
import { wantedAccess, wantedBindings } from '../../engine/access-plan.ts';
import { buildBinding } from '../../engine/bindings.ts';
import type { Evaluation } from '../../engine/evaluate.ts';
import { asksToBeExpired } from '../../engine/lifetime.ts';

/** In the order in which they are applied: the namespace, its fences, the rest, and last the grants. */
export function renderedObjects({ situation, verdict, grants }: Evaluation): KubeObject[] {
  const { owner, namespace, host, request, facts } = situation;
  if (verdict.type !== 'accepted' || asksToBeExpired(request, facts.now)) return [];
  const children = verdict.children.map(({ object }) => object);
  return [
    ...(host ? [] : [namespaceOf(namespace, verdict.record)]),
    ...children.filter(isFence),
    ...children.filter((object) => !isFence(object)),
    ...wantedBindings(wantedAccess(situation, grants), [], facts.now).map((binding) => buildBinding(owner, binding)),
  ].map(withoutBookkeeping);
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
