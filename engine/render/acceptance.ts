import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../apis/digest.ts';
import { ANNOTATIONS, LABELS, withMarks } from '../../apis/marks.ts';
import { type KubeObject, orNone } from '../../apis/object.ts';
import { formatCpu, formatMemory } from '../../apis/quantity.ts';
import { type OwnerRecord, RECORD_VERSION } from '../../apis/record.ts';
import { isA, isGuardrail, NAMESPACES, typeOf } from '../../apis/resources.ts';
import { formatTime } from '../../apis/time.ts';
import { quotaUsage } from '../../apis/usage.ts';
import { isAt, placeKey, placeOnRecord, recordedPlace } from '../../compositions/elsewhere.ts';
import type { Inputs } from '../inputs.ts';
import { containerDefaultsIn, inheriting } from '../lifecycle/adoption.ts';
import { requestedExpiry } from '../lifetime.ts';
import { isDefaultAccount, pullSecretsOf } from '../objects/diff.ts';
import { type Child, marked } from './child.ts';
import { rerendersAfter } from './observed.ts';
import type { Rendered } from './render.ts';

export interface Accepted {
  readonly type: 'accepted';
  readonly record: OwnerRecord;
  /** With their marks. The namespace is not among them: see `namespaceOf`. */
  readonly children: readonly Child[];
  readonly outputs: Readonly<Record<string, string>>;
  /** What the render observed, by `childKey`. */
  readonly seen: Rendered['seen'];
}

export function accept(inputs: Inputs, { children: all, outputs, seen }: Rendered): Accepted {
  const { owner, request, record: previous, snapshot, tier, tierName, host } = inputs;
  const namespace = all.find(({ object }) => isA(NAMESPACES, object))?.object;
  const inheritedLimits = previous ? previous.inheritedLimits : containerDefaultsIn(inputs);
  const children = all.filter(({ object }) => object !== namespace).map((child) => inheriting(child, inheritedLimits));
  const objects = children.map(({ object }) => object);
  const { cpu, memory } = quotaUsage(objects);
  const expiry = requestedExpiry(request, snapshot.now);
  const applied = children.map((child) => marked(child, owner));
  const isLocal = ({ metadata }: KubeObject): boolean => metadata.namespace === inputs.namespace;
  const places = inputs.composition.createsElsewhere.filter((place) => objects.some((object) => isAt(place, object)));
  const elsewhere = [...(previous?.elsewhere?.map(placeOnRecord) ?? []), ...places];
  const rendered = digest([
    namespace?.metadata,
    applied.map(({ object, outside }) => [object.metadata.annotations?.[ANNOTATIONS.digest], outside?.settings]),
  ]);
  const record: OwnerRecord = {
    version: RECORD_VERSION,
    owner,
    state: 'active',
    tier,
    tierName: tierName === tier ? undefined : tierName,
    expiresAt: expiry === undefined ? undefined : formatTime(expiry),
    deletionPolicy: request.spec.deletionPolicy === 'Delete' ? 'Delete' : 'Retain',
    reserved: host ? undefined : { cpu: formatCpu(cpu), memory: formatMemory(memory) },
    labels: namespace?.metadata.labels,
    annotations: namespace?.metadata.annotations,
    fences: objects.filter(isGuardrail),
    types: [...new Set([...(previous?.types ?? []), ...objects.filter(isLocal).map(typeOf)])].sort(),
    elsewhere: orNone([...new Map(elsewhere.map((place) => [placeKey(place), recordedPlace(place)])).values()]),
    outside: outsideIntents(inputs, children),
    inheritedLimits,
    pullSecrets: host ? undefined : orNone(objects.filter(isDefaultAccount).flatMap(pullSecretsOf)),
    rendered,
    rerenders: seen.size > 0 ? rerendersAfter(inputs, rendered) : undefined,
  };
  return { type: 'accepted', record, children: applied, outputs, seen };
}

/** A resource that the render has dropped stays listed until the controller has revoked it. */
function outsideIntents({ record, snapshot, request }: Inputs, children: readonly Child[]): OwnerRecord['outside'] {
  const intents = new Map(record?.outside?.map((intent) => [intent.system, intent]));
  for (const { outside, object } of children) {
    if (!outside) continue;
    const system = outside.system.name;
    intents.set(system, {
      system,
      secret: object.metadata.name,
      since: intents.get(system)?.since ?? formatTime(snapshot.now),
      claim: intents.get(system)?.claim ?? request.metadata.uid,
    });
  }
  return intents.size > 0 ? [...intents.values()] : undefined;
}

export function sameRecord(one: OwnerRecord | undefined, other: OwnerRecord | undefined): boolean {
  const stored = (record: OwnerRecord | undefined): unknown => JSON.parse(JSON.stringify(record ?? null));
  return isDeepStrictEqual(stored(one), stored(other));
}

/** The namespace as its record describes it. */
export function namespaceOf(name: string, record: OwnerRecord, marks: Record<string, string> = {}): KubeObject {
  const { owner, labels, annotations } = record;
  const tier = record.tierName ?? record.tier;
  const own = { ...(owner.kind !== 'Team' && { [LABELS.request]: owner.name }), ...(tier && { [LABELS.tier]: tier }) };
  const metadata = { name, labels: { ...labels, ...own }, annotations };
  const namespace = { apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, metadata };
  return withMarks(namespace, owner, { ...marks, [ANNOTATIONS.record]: JSON.stringify(record) });
}

/** The guardrails as they were last accepted, for when nothing newer can be. */
export function recordedGuardrails({ fences = [], owner }: OwnerRecord): Child[] {
  return fences.map((object) => marked({ object }, owner));
}
