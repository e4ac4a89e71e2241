import { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { asStored, type Kind, specSchema, versionOf } from './kind.ts';
import { groupOf, type Resource } from './object.ts';
import { valueAt } from './path.ts';
import { CRDS } from './resources.ts';
import {
  atMostOneMessage,
  exactlyOneMessage,
  type JsonSchema,
  mapSchema,
  type Schema,
  withoutKeywords,
} from './schema.ts';

export function crdName({ plural, apiVersion }: Resource): string {
  return `${plural}.${groupOf(apiVersion)}`;
}

/** The CustomResourceDefinition of one of Berth's kinds. */
export class Crd extends ApiObject {
  constructor(scope: Construct, id: string, declared: Kind) {
    const kind = asStored(declared);
    const root = {
      type: 'object',
      description: kind.description,
      required: kind.spec.required?.length ? ['spec'] : undefined,
      properties: { spec: mapSchema(specSchema(kind), toStructural), status: kind.status },
    };
    super(scope, id, {
      apiVersion: CRDS.apiVersion,
      kind: CRDS.kind,
      metadata: { name: crdName(kind) },
      spec: {
        group: groupOf(kind.apiVersion),
        scope: kind.scope,
        names: {
          kind: kind.kind,
          plural: kind.plural,
          singular: kind.kind.toLowerCase(),
          shortNames: kind.shortNames,
          categories: ['berth'],
        },
        versions: [
          {
            name: versionOf(kind),
            served: true,
            storage: true,
            schema: { openAPIV3Schema: root },
            subresources: kind.status && { status: {} },
            additionalPrinterColumns: kind.columns?.map(({ name, jsonPath, type = 'string', wide }) => ({
              name,
              jsonPath,
              type,
              priority: wide ? 1 : undefined,
            })),
          },
        ],
      },
    });
  }
}

/**
 * Deleting a list's last entry in YAML leaves a null, which a server-side apply refuses unless the field is nullable.
 * Optional collections are therefore nullable, so that removing the last grant works.
 */
function takesNull(node: Schema, name: string, parent: Schema): boolean {
  const collection = node.type === 'array' || (node.type === 'object' && !node['x-berth-one-of']);
  return collection && node.default === undefined && !parent.required?.includes(name);
}

function toStructural(node: Schema, children: JsonSchema): JsonSchema {
  for (const [name, property] of Object.entries(node.properties ?? {})) {
    if (takesNull(property, name, node))
      Object.assign(valueAt(children, ['properties', name]) ?? {}, { nullable: true });
  }
  const { 'x-berth-one-of': exactlyOne, 'x-berth-at-most-one-of': atMostOne, 'x-berth-immutable': immutable } = node;
  const validations = [
    ...(exactlyOne ? [{ rule: `${countSet(exactlyOne)} == 1`, message: exactlyOneMessage(exactlyOne) }] : []),
    ...(atMostOne ? [{ rule: `${countSet(atMostOne)} <= 1`, message: atMostOneMessage(atMostOne) }] : []),
    ...(immutable ?? []).map(unchanged),
  ];
  return {
    ...withoutKeywords(node, 'x-berth-'),
    ...children,
    ...(validations.length > 0 && { 'x-kubernetes-validations': validations }),
  };
}

function countSet(fields: readonly string[]): string {
  return fields.map((field) => `(has(self.${celName(field)}) ? 1 : 0)`).join(' + ');
}

function unchanged(field: string): JsonSchema {
  const [now, before] = ['self', 'oldSelf'].map((object) => `${object}.${celName(field)}`);
  return {
    rule: `has(${now}) ? has(${before}) && ${now} == ${before} : !has(${before})`,
    fieldPath: `['${field}']`,
    message: 'cannot be changed; file a new request instead',
  };
}

const CEL_RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

function celName(field: string): string {
  if (CEL_RESERVED.test(field)) return `__${field}__`;
  return field
    .replaceAll('__', '__underscores__')
    .replaceAll('.', '__dot__')
    .replaceAll('-', '__dash__')
    .replaceAll('/', '__slash__');
}
