import { asStored, documentSchema, type Kind } from './kind.ts';
import { type JsonSchema, mapSchema, type Schema, withoutKeywords } from './schema.ts';

/** The same schema in plain JSON Schema, with closed objects. Berth's own keywords are left to the caller. */
export function toJsonSchema(schema: Schema, translate: (node: Schema) => JsonSchema = () => ({})): JsonSchema {
  return mapSchema(schema, (node, children) => {
    const open = node['x-kubernetes-preserve-unknown-fields'] === true;
    return {
      ...withoutKeywords(node, 'x-', 'renamedFrom'),
      ...(node.type === 'object' && { additionalProperties: open }),
      ...(node['x-kubernetes-int-or-string'] && { type: ['integer', 'string'] }),
      ...children,
      ...translate(node),
    };
  });
}

/** The draft-07 schema of a whole manifest, for editors and kubeconform. */
export function editorSchema(kind: Kind): JsonSchema {
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...toJsonSchema(documentSchema(asStored(kind)), choices),
  };
}

function choices(node: Schema): JsonSchema {
  const present = (field: string): JsonSchema => ({ required: [field] });
  const exactlyOne = node['x-berth-one-of']?.map(present);
  const atMostOne = node['x-berth-at-most-one-of']?.map(present);
  return {
    ...(exactlyOne && { oneOf: exactlyOne }),
    ...(atMostOne && { anyOf: [{ oneOf: atMostOne }, { not: { anyOf: atMostOne } }] }),
  };
}
