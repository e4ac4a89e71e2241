import { FORMS } from '../../apis/demands.ts';
import { isDnsLabel, isDnsSubdomain, isLabelKey, isLabelValue } from '../../apis/names.ts';
import { isRecord, type Metadata } from '../../apis/object.ts';
import type { Violation } from '../../apis/validate.ts';

const FIELDS = [
  ...['name', 'namespace', 'labels', 'annotations', 'generateName', 'finalizers', 'ownerReferences', 'uid', 'selfLink'],
  ...['resourceVersion', 'generation', 'creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds'],
  'managedFields',
];
const MAX_ANNOTATION_BYTES = 256 * 1024;

const entriesOf = (map: unknown): [string, unknown][] => (isRecord(map) ? Object.entries(map) : []);

/** What the API server asks of every object's metadata, which no CRD's schema states. */
export function* metadataViolations(metadata: Metadata): Generator<Violation> {
  for (const field of Object.keys(metadata).filter((key) => !FIELDS.includes(key))) {
    yield { type: 'unknown', path: ['metadata', field], message: 'is not a known field', choices: FIELDS.slice(0, 4) };
  }
  if (!isDnsSubdomain(metadata.name)) yield invalid(['name'], `must be ${FORMS.dnsLabel}`);
  if (typeof metadata.namespace === 'string' && !isDnsLabel(metadata.namespace)) {
    yield invalid(['namespace'], `must be at most 63 ${FORMS.dnsLabel}`);
  }
  yield* labelViolations(entriesOf(metadata.labels));
  yield* annotationViolations(entriesOf(metadata.annotations));
}

function* labelViolations(labels: [string, unknown][]): Generator<Violation> {
  for (const [key, value] of labels) {
    if (!isLabelKey(key)) yield invalid(['labels', key], 'is no valid key');
    else if (typeof value === 'string' && !isLabelValue(value)) {
      yield invalid(['labels', key], `must be at most 63 ${FORMS.labelValue}`);
    }
  }
}

function* annotationViolations(annotations: [string, unknown][]): Generator<Violation> {
  for (const [key] of annotations) {
    if (!isLabelKey(key.toLowerCase())) yield invalid(['annotations', key], 'is no valid key');
  }
  if (Buffer.byteLength(annotations.flat().join('')) > MAX_ANNOTATION_BYTES) {
    yield invalid(['annotations'], 'must take at most 256 KiB');
  }
}

function invalid(path: string[], message: string): Violation {
  return { type: 'invalid', path: ['metadata', ...path], message };
}
