import type { KubeObject, Resource } from './object.ts';
import { withEarlierNames } from './renames.ts';
import { pluralOf } from './resources.ts';
import type { Schema } from './schema.ts';

export const GROUP = 'berth.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

/** A column of `kubectl get`. */
export interface Column {
  readonly name: string;
  readonly jsonPath: string;
  /** @default 'string' */
  readonly type?: 'string' | 'integer' | 'boolean' | 'date';
  /** Shown only by `-o wide`. */
  readonly wide?: boolean;
}

export interface KindProps {
  /** The API group, such as platform.example.com. @default 'berth.dev' */
  readonly group?: string;
  /** @default 'v1alpha1' */
  readonly version?: string;
  readonly kind: string;
  readonly description: string;
  readonly spec: Schema;
  /** @default the kind in lower case, with an English plural ending */
  readonly plural?: string;
  readonly shortNames?: readonly string[];
  readonly columns?: readonly Column[];
}

/** One of a platform's kinds: the one source of its CRD, types, validator and reference page. */
export interface Kind extends Resource, Omit<KindProps, 'plural' | 'group' | 'version'> {
  readonly scope: 'Namespaced' | 'Cluster';
  readonly status?: Schema;
}

export interface ObjectOf<Spec, Status = never> extends KubeObject {
  spec: Spec;
  status?: Status;
}

export function defineKind({
  group = GROUP,
  version = VERSION,
  ...props
}: KindProps & Pick<Kind, 'scope' | 'status'>): Kind {
  return { ...props, apiVersion: `${group}/${version}`, plural: props.plural ?? pluralOf(props.kind) };
}

/** A spec with no required field may be left out, and still gets its defaults. */
export function specSchema({ spec }: Kind): Schema {
  return spec.required?.length ? spec : { ...spec, default: {} };
}

/** What a user writes. Its status is ignored, as the API server ignores it. */
export function documentSchema(kind: Kind): Schema {
  const strings: Schema = { type: 'object', additionalProperties: { type: 'string' } };
  const open: Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return {
    type: 'object',
    description: kind.description,
    required: ['apiVersion', 'kind', 'metadata', ...(kind.spec.required?.length ? ['spec'] : [])],
    properties: {
      apiVersion: { type: 'string', enum: [kind.apiVersion] },
      kind: { type: 'string', enum: [kind.kind] },
      metadata: {
        ...open,
        required: ['name'],
        properties: { name: { type: 'string' }, namespace: { type: 'string' }, labels: strings, annotations: strings },
      },
      spec: specSchema(kind),
      status: open,
    },
  };
}

export const versionOf = ({ apiVersion }: Pick<Resource, 'apiVersion'>): string =>
  apiVersion.slice(apiVersion.indexOf('/') + 1);

/** The kind as the API server has it, with the earlier names of its fields. */
export const asStored = (kind: Kind): Kind => ({ ...kind, spec: withEarlierNames(kind.spec) });
