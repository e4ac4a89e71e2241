import { digest } from '../../apis/digest.ts';
import { LIMITS } from '../../apis/limits.ts';
import { markedOwner, ownerKey } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import { isA, isSealed, SECRETS, typeOf } from '../../apis/resources.ts';
import { formatTime } from '../../apis/time.ts';
import type { Place } from '../../compositions/elsewhere.ts';
import { deepFreeze } from '../deadline.ts';
import type { Inputs } from '../inputs.ts';
import type { Type } from '../snapshot.ts';
import { childKey, type Refused } from './child.ts';

/** What one render has asked about its own objects. */
export class Observer {
  /** By `childKey`: what the render was told. */
  readonly seen = new Map<string, KubeObject | undefined>();
  /** A type whose objects are not known yet. The render's result then means nothing. */
  unread?: Type;
  readonly #inputs: Inputs;

  constructor(inputs: Inputs) {
    this.#inputs = inputs;
  }

  readonly observed = <T>(type: string, name: string): T | undefined => {
    const { composition, namespace } = this.#inputs;
    const declared: Place[] = [
      ...composition.creates.map((each) => ({ ...each, namespace })),
      ...composition.createsElsewhere,
    ];
    const places = declared.filter((place) => typeOf(place) === type);
    if (places.length === 0) {
      const known = [...new Set(declared.map(typeOf))].join(', ');
      throw new Error(
        `observed() reads only the request's own objects, and "${type}" is not in creates. Write one of ${known}.`,
      );
    }
    if (typeof name !== 'string' || name === '')
      throw new Error(`observed() needs a name. Write observed('${type}', name).`);
    return places
      .values()
      .map((place) => this.#at(place, name))
      .find(Boolean) as T | undefined;
  };

  #at({ apiVersion, kind, namespace }: Place, name: string): KubeObject | undefined {
    const { snapshot, owner } = this.#inputs;
    const named = { apiVersion, kind, metadata: { name, namespace } };
    // A kind that the cluster does not serve has no objects.
    if ((snapshot.unreadable(named)?.cause ?? 'unserved') !== 'unserved') this.unread = named;
    const stored = snapshot.get(named, named.metadata);
    const own = stored && markedOwner(stored) === ownerKey(owner) ? stored : undefined;
    const live = snapshot.assumed ? snapshot.assumed(named, own) : own;
    this.seen.set(childKey(named), live);
    return live && deepFreeze(structuredClone(visiblePart(live)));
  }
}

/** Caches keep different parts of a guardrail's status, so a render sees none of it. */
function visiblePart(live: KubeObject): KubeObject {
  const { apiVersion, kind, type } = live;
  const { managedFields, annotations, ...metadata } = live.metadata;
  // kubectl copies a Secret's values into an annotation.
  if (isA(SECRETS, live)) return { apiVersion, kind, metadata, type };
  return { ...live, metadata: { ...metadata, annotations }, ...(isSealed(live) && { status: undefined }) };
}

/** Changes that lie further apart than this are no loop. */
const SETTLED_MS = 10_000;
const RETRY_MS = 300_000;

const pauseAfter = (count: number): number => (count < LIMITS.rerenders ? SETTLED_MS : RETRY_MS);

/** Counts one more change of a render that observes. A render that has not changed keeps its count, and costs no write. */
export function rerendersAfter({ record, request, snapshot }: Inputs, rendered: string): OwnerRecord['rerenders'] {
  const { rerenders } = record ?? {};
  if (!record || record.rendered === rendered) return rerenders;
  const of = digest([request.metadata.uid, request.metadata.generation, snapshot.waves?.revision]);
  const inRow = rerenders?.of === of && snapshot.now < Date.parse(rerenders.at) + pauseAfter(rerenders.count);
  return { of, count: inRow ? rerenders.count + 1 : 1, at: formatTime(snapshot.now) };
}

export function neverSettles(kind: string): string {
  return `The composition of ${kind} never settles: what it observes has changed its render ${LIMITS.rerenders} times in a row. Ask the platform team to observe only values that its own writes do not change.`;
}

/** Stops a render that keeps changing. It is tried again later, in case the cluster was only busy. */
export function restlessness({ record, request }: Inputs, next: OwnerRecord): Refused | undefined {
  if ((next.rerenders?.count ?? 0) <= LIMITS.rerenders) return undefined;
  const retryAt = Date.parse(record?.rerenders?.at ?? '') + RETRY_MS;
  return { type: 'refused', problem: { reason: 'CompositionFailed', message: neverSettles(request.kind) }, retryAt };
}

/** A load balancer counts as ready at once, though its address comes later. */
export function awaitsAddress(live: KubeObject | undefined): boolean {
  const balanced =
    live?.kind === 'Ingress' || (live?.kind === 'Service' && valueAt(live, ['spec', 'type']) === 'LoadBalancer');
  return balanced && valueAt(live, ['status', 'loadBalancer', 'ingress', 0]) === undefined;
}
