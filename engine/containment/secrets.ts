import type { Left } from '../../apis/containment.ts';
import { digest } from '../../apis/digest.ts';
import {
  ANNOTATIONS,
  describeOwner,
  jsonAnnotation,
  MARK_PREFIX,
  markedOwner,
  parseOwnerKey,
  SYSTEM_NAMESPACE,
} from '../../apis/marks.ts';
import { isRecord, type KubeObject, nameOf } from '../../apis/object.ts';
import { TOKEN_TYPE } from '../../apis/resources.ts';
import { findCondition } from '../../apis/status.ts';
import { parseTime } from '../../apis/time.ts';
import { some } from '../../output/text.ts';
import type { Snapshot } from '../snapshot.ts';

/** A Secret without its values. */
export interface KnownSecret extends KubeObject {
  readonly type?: string;
  /** A digest of each value that Berth does not replace. It is salted with the UID, which only a reader of the Secret knows. */
  readonly fingerprint: string;
  /** For the Secret of an outside resource: whether its system has confirmed the password that it holds. */
  readonly confirmed?: boolean;
}

export const isToken = ({ type }: KnownSecret): boolean => type === TOKEN_TYPE;

/** What a Secret of Berth's holds that a containment does not replace. */
function unrotatedIn(secret: KubeObject): { keys?: string[]; sources?: string[] } {
  const noted = jsonAnnotation(secret, ANNOTATIONS.unrotated);
  return isRecord(noted) ? noted : {};
}

/** The keys that hold a generated value whole, and that a containment replaces. */
export function replaceableKeys(secret: KubeObject): string[] {
  const rotations = markedOwner(secret) && jsonAnnotation(secret, ANNOTATIONS.rotations);
  return Object.keys(isRecord(rotations) ? rotations : {}).filter((key) => !unrotatedIn(secret).keys?.includes(key));
}

export const rotatedAt = ({ metadata }: KubeObject): number =>
  parseTime(metadata.annotations?.[ANNOTATIONS.rotatedAt]) ?? 0;

/** What to tell the owner of a Secret that Berth cannot replace, or undefined if it has nothing of that kind. */
export function forItsOwner(secret: KnownSecret): Left | undefined {
  const object = nameOf(secret);
  if (isToken(secret)) return undefined;
  if (!markedOwner(secret))
    return { object, why: 'The subject could read it. Replace its values, or delete it.', who: 'the team' };
  const { keys = [], sources = [] } = unrotatedIn(secret);
  if (keys.length > 0)
    return {
      object,
      why: `The subject could read ${some(keys)}, which its composition marks as not replaceable. Rotate it by hand.`,
      who: 'the team',
    };
  if (sources.length === 0) {
    const why =
      'The subject could read it, and its values come from its request or its composition. Change them there.';
    return replaceableKeys(secret).length > 0 ? undefined : { object, why, who: 'the team' };
  }
  const who = sources.every((source) => source.startsWith(`${SYSTEM_NAMESPACE}/`)) ? 'the platform team' : 'the team';
  return {
    object,
    why: `The subject could read this copy of the Secret ${some(sources)}. Replace the values there.`,
    who,
  };
}

/** A new password that its system does not get would cut the workload off, and leave the old one working. */
export function obstacleToRotating(secret: KnownSecret, snapshot: Snapshot): Left | undefined {
  if (secret.confirmed === undefined) return undefined;
  const owner = parseOwnerKey(markedOwner(secret) ?? '');
  const { status, metadata } = snapshot.request(owner) ?? {};
  const served =
    findCondition(status, 'Ready')?.status === 'True' &&
    status?.observedGeneration === metadata?.generation &&
    !status?.rollout;
  if (served && secret.confirmed) return undefined;
  const why = `Its password is replaced once ${describeOwner(owner)} is Ready and its system answers. See that request's conditions.`;
  return { object: nameOf(secret), why, who: served ? 'Berth' : 'the team' };
}

/** Fields that hold a Secret's name, and fields that hold `{ name }` or a list of those. */
const NAME_FIELDS = ['secretName'];
const REFERENCE_FIELDS = ['secretRef', 'secretKeyRef', 'nodePublishSecretRef', 'secret', 'secrets', 'imagePullSecrets'];
/** Maps whose keys are the user's own, so that one named `secretName` could hold anything. */
const FREE_FORM = ['metadata', 'status', 'selector', 'nodeSelector', 'labelSelector', 'volumeAttributes', 'options'];

/** The Secrets that a workload, a service account or an Ingress refers to. */
export function* secretsNamedBy(value: unknown, field = ''): Generator<string> {
  if (typeof value === 'string' && NAME_FIELDS.includes(field)) yield value;
  if (Array.isArray(value)) for (const item of value) yield* secretsNamedBy(item, field);
  if (!isRecord(value) || FREE_FORM.includes(field)) return;
  if (REFERENCE_FIELDS.includes(field) && typeof value.name === 'string') yield value.name;
  for (const [key, child] of Object.entries(value)) yield* secretsNamedBy(child, key);
}

/** Helm's records of its releases never change. What they hold is in the Secrets that the chart made. */
export const NOT_HELM_RELEASES = 'type!=helm.sh/release.v1';

/** A Secret's data, with each generated value that a containment replaces swapped for what `swap` gives for it. */
export function withGenerated(secret: KubeObject, swap: (value: string) => string): Record<string, string> {
  const data = Object.entries((secret.data ?? {}) as Record<string, string>).map(
    ([key, value]) => [key, atob(value)] as const,
  );
  const keys = replaceableKeys(secret);
  const swaps = data
    .filter(([key, value]) => keys.includes(key) && value !== '')
    .map(([, value]) => [value, swap(value)] as const);
  return Object.fromEntries(
    data.map(([key, value]) => [key, btoa(swaps.reduce((text, [old, fresh]) => text.replaceAll(old, fresh), value))]),
  );
}

const PRINTED_KEYS = 12;

/** Whether a Secret still has every value that it had. A key that was added replaces nothing. */
export const keepsValues = ({ fingerprint }: KnownSecret, earlier = ''): boolean =>
  earlier.split(' ').every((value) => fingerprint.includes(value));

export function withoutValues(secret: KubeObject, confirmed?: boolean): KnownSecret {
  const {
    apiVersion,
    kind,
    metadata: { managedFields, annotations = {}, ...metadata },
  } = secret;
  const marks = Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith(MARK_PREFIX)));
  const entries = Object.entries(withGenerated(secret, () => ''));
  const fingerprint = [...entries.slice(0, PRINTED_KEYS), entries.slice(PRINTED_KEYS)]
    .map((entry) => digest([metadata.uid, entry]).slice(0, 8))
    .join(' ');
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, annotations: marks },
    type: secret.type as string,
    fingerprint,
    confirmed,
  };
}
