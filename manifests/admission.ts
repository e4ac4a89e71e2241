import { isDeepStrictEqual } from 'node:util';
import { API_VERSION, documentSchema, GROUP, type Kind } from '../apis/kind.ts';
import { isDnsLabel, isDnsSubdomain, isLabelKey, isLabelValue } from '../apis/names.ts';
import { groupOf, isRecord, type KubeObject, type Metadata } from '../apis/object.ts';
import { formatPath, type Path, valueAt } from '../apis/path.ts';
import { describeRename, type Rename, renameFields } from '../apis/renames.ts';
import type { Schema } from '../apis/schema.ts';
import { FORMS } from '../apis/schema-messages.ts';
import { didYouMean, nearest } from '../apis/suggest.ts';
import { UNDECIDED } from '../apis/undecided.ts';
import type { Violation } from '../apis/validate.ts';
import type { Platform } from '../engine/platform.ts';
import { describeObject, type Remark } from './diagnostic.ts';
import type { Manifest } from './manifests.ts';
import { placeOf } from './read.ts';

/** A manifest that is meant for Berth, and what the API server would say to it. */
export interface Admission {
  readonly manifest: Manifest;
  readonly remarks: readonly Remark[];
  /**
   * An `invalid` object can still be checked against the rules. An `unusable` one lacks a kind, team or unique name.
   */
  readonly state: 'valid' | 'invalid' | 'unusable';
}

/**
 * Defaults each of Berth's objects in place and validates it, as the API server would. Other manifests are left out.
 * `namespace` is for requests that name none, as with `kubectl -n`.
 */
export function admit(platform: Platform, manifests: readonly Manifest[], namespace?: string): Admission[] {
  const declared = new Map<string, Manifest>();
  return manifests.flatMap((written): Admission[] => {
    const { object } = written;
    const kind = platform.kinds.find((known) => known.kind === object.kind && known.apiVersion === object.apiVersion);
    if (!kind)
      return misspelling(platform, object).map((remark) => ({
        manifest: written,
        remarks: [remark],
        state: 'unusable',
      }));

    object.metadata.namespace = kind.scope === 'Cluster' ? undefined : object.metadata.namespace || namespace;
    const renames = renameFields(kind.spec, object.spec);
    const manifest = { ...written, locate: (path: Path) => written.locate(asWritten(path, renames)) };
    const violations = [...platform.validator.validate(kind, object), ...metadataViolations(object.metadata)];
    const remarks = [...explain(kind, object, violations), ...renames.map(remarkOnRename)];
    if (kind.scope === 'Namespaced' && typeof object.metadata.namespace !== 'string') {
      return [{ manifest, remarks: object.metadata.namespace ? remarks : [NO_TEAM, ...remarks], state: 'unusable' }];
    }
    const first = declared.get(describeObject(object));
    if (first) return [{ manifest, remarks: [repetition(first, object), ...remarks], state: 'unusable' }];
    declared.set(describeObject(object), manifest);
    return [{ manifest, remarks, state: violations.length === 0 ? 'valid' : 'invalid' }];
  });
}

function asWritten(path: Path, renames: readonly Rename[]): Path {
  const rename = renames.findLast(
    ({ to, overridden }) => !overridden && to.every((step, index) => step === path[index]),
  );
  return rename ? [...rename.from, ...path.slice(rename.to.length)] : path;
}

function remarkOnRename(rename: Rename): Remark {
  return { severity: 'warning', rule: 'schema', path: rename.from, ...describeRename(rename) };
}

function invalid(path: Path, message: string, remedy?: string): Remark {
  return { severity: 'error', rule: 'schema', path, message, remedy };
}

const NO_TEAM = invalid(
  ['metadata', 'namespace'],
  "A request is filed in its team's namespace, and this one names none.",
  'Set metadata.namespace, or pass -n TEAM.',
);

function repetition(first: Manifest, object: KubeObject): Remark {
  return {
    severity: isDeepStrictEqual(first.object.spec, object.spec) ? 'warning' : 'error',
    rule: 'duplicate',
    path: ['metadata', 'name'],
    message: `It is also declared at ${placeOf({ file: first.file, ...first.locate(['metadata', 'name']) })}.`,
    remedy: "Keep one. Check each cluster's folder on its own, and an overlay as kustomize builds it.",
  };
}

/** Other projects have an Environment or a Team too, so a kind alone does not make an object Berth's. */
function misspelling({ kinds }: Platform, { apiVersion, kind }: KubeObject): Remark[] {
  const names = kinds.map((known) => known.kind);
  const [group = ''] = apiVersion.split('/');
  const groups = kinds.map((known) => groupOf(known.apiVersion));
  const near = kinds.find((known) => known.kind === (names.includes(kind) ? kind : nearest(kind, names)));
  const nearGroup = groups.includes(group) || nearest(group, groups) !== undefined;
  // A company's kind may be named Service, as one of Kubernetes' is.
  const noGroup = (!apiVersion.includes('/') || !group.includes('.')) && !KUBERNETES_KINDS.test(kind);
  const meant =
    group === GROUP || (near && nearGroup) || (names.includes(kind) && (noGroup || /\bberth\b/i.test(group)));
  if (!meant) return [];
  const expected = near?.apiVersion ?? API_VERSION;
  if (apiVersion !== expected) {
    const served = kinds.some((known) => known.apiVersion === apiVersion);
    const message = served ? `${near?.kind} is not in "${apiVersion}".` : `Berth serves no "${apiVersion}".`;
    return [invalid(['apiVersion'], message, `Did you mean "${expected}"?`)];
  }
  const remedy = didYouMean(kind, names) ?? `It has ${names.join(', ')}. For another platform, pass --platform.`;
  return [invalid(['kind'], `This platform has no kind "${kind}".`, remedy)];
}

const KUBERNETES_KINDS = /^(Service|Secret|Job|CronJob|Deployment|Namespace|Pod|ConfigMap|ServiceAccount|Node)$/;

function explain(kind: Kind, object: KubeObject, violations: readonly Violation[]): Remark[] {
  // A misspelt field also leaves the right one missing, which is the same fault.
  const fixed = new Set(
    violations.flatMap(({ type, path, choices = [] }) => {
      const near = type === 'unknown' && nearest(path.at(-1), choices);
      return near ? [formatPath([...path.slice(0, -1), near]), formatPath(path.slice(0, -1))] : [];
    }),
  );
  return violations
    .filter(({ type, path }) => type !== 'missing' || !fixed.has(formatPath(path)))
    .map((one) => invalid(one.path, `${formatPath(one.path)} ${one.message}.`, remedyFor(kind, object, one)));
}

function remedyFor(kind: Kind, object: KubeObject, { type, path, choices = [] }: Violation): string | undefined {
  if (valueAt(object, path) === UNDECIDED) return 'berth import left this for a person to choose: see its comments.';
  if (type !== 'unknown') return didYouMean(valueAt(object, path), choices);
  const field = String(path.at(-1));
  if (field.includes(':')) return 'Put a space after the colon.';
  const home = pathTo(field, documentSchema(kind));
  const elsewhere = home && `It belongs at ${home}: check the indentation.`;
  return didYouMean(field, choices) ?? elsewhere ?? `The fields here are ${choices.join(', ')}.`;
}

/** The shallowest place in a schema that has a field of this name. */
function pathTo(field: string, root: Schema): string | undefined {
  const queue: [string, Schema][] = [['', root]];
  for (const [prefix, schema] of queue) {
    for (const [key, child] of Object.entries(schema.properties ?? {})) {
      if (key === field) return prefix + key;
      queue.push(child.items ? [`${prefix}${key}[].`, child.items] : [`${prefix}${key}.`, child]);
    }
  }
  return undefined;
}

const FIELDS = [
  ...['name', 'namespace', 'labels', 'annotations', 'generateName', 'finalizers', 'ownerReferences', 'uid', 'selfLink'],
  ...['resourceVersion', 'generation', 'creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds'],
  'managedFields',
];
const MAX_ANNOTATION_BYTES = 256 * 1024;

const entriesOf = (map: unknown): [string, unknown][] => (isRecord(map) ? Object.entries(map) : []);

/** The API server's checks on every object's metadata, which are not part of a CRD's schema. */
function* metadataViolations(metadata: Metadata): Generator<Violation> {
  for (const field of Object.keys(metadata).filter((key) => !FIELDS.includes(key))) {
    yield { type: 'unknown', path: ['metadata', field], message: 'is not a known field', choices: FIELDS.slice(0, 4) };
  }
  if (!isDnsSubdomain(metadata.name)) yield violation(['name'], `must be ${FORMS.dnsLabel}`);
  if (typeof metadata.namespace === 'string' && !isDnsLabel(metadata.namespace)) {
    yield violation(['namespace'], `must be at most 63 ${FORMS.dnsLabel}`);
  }
  yield* labelViolations(entriesOf(metadata.labels));
  yield* annotationViolations(entriesOf(metadata.annotations));
}

function* labelViolations(labels: [string, unknown][]): Generator<Violation> {
  for (const [key, value] of labels) {
    if (!isLabelKey(key)) yield violation(['labels', key], 'is no valid key');
    else if (typeof value === 'string' && !isLabelValue(value)) {
      yield violation(['labels', key], `must be at most 63 ${FORMS.labelValue}`);
    }
  }
}

function* annotationViolations(annotations: [string, unknown][]): Generator<Violation> {
  for (const [key] of annotations) {
    if (!isLabelKey(key.toLowerCase())) yield violation(['annotations', key], 'is no valid key');
  }
  if (Buffer.byteLength(annotations.flat().join('')) > MAX_ANNOTATION_BYTES) {
    yield violation(['annotations'], 'must take at most 256 KiB');
  }
}

function violation(path: string[], message: string): Violation {
  return { type: 'invalid', path: ['metadata', ...path], message };
}
