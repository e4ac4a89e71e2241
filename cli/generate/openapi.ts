import { toJsonSchema } from '../../apis/json-schema.ts';
import { API_VERSION, documentSchema, type Kind, VERSION } from '../../apis/kind.ts';
import type { JsonSchema } from '../../apis/schema.ts';
import { NOTICE } from './notice.ts';

/** The kinds as the Kubernetes API server serves them, for portals and client generators. */
export function openApiDocument(kinds: readonly Kind[]): object {
  return {
    openapi: '3.1.0',
    info: { title: 'Berth', version: VERSION, description: NOTICE },
    security: [{ token: [] }],
    paths: Object.assign({}, ...kinds.map(pathsOf)),
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: Object.fromEntries(kinds.map((kind) => [kind.kind, storedSchema(kind)])),
    },
  };
}

function storedSchema(kind: Kind): JsonSchema {
  const schema = documentSchema(kind);
  return toJsonSchema({ ...schema, properties: { ...schema.properties, ...(kind.status && { status: kind.status }) } });
}

function pathsOf({ kind, plural, scope }: Kind): object {
  const inPath = (name: string) => ({ name, in: 'path', required: true, schema: { type: 'string' } });
  const json = (description: string, schema: object) => ({ description, content: { 'application/json': { schema } } });
  const reference = { $ref: `#/components/schemas/${kind}` };
  const one = json(`The ${kind}.`, reference);
  const list = json(`Each ${kind}.`, { type: 'object', properties: { items: { type: 'array', items: reference } } });
  const operation = (verb: string, responses: object, requestBody?: object) => ({
    operationId: `${verb}${kind}`,
    tags: [kind],
    requestBody,
    responses,
  });

  const namespaced = scope === 'Namespaced';
  const collection = `/apis/${API_VERSION}${namespaced ? '/namespaces/{team}' : ''}/${plural}`;
  const parameters = namespaced ? [inPath('team')] : [];
  return {
    [collection]: {
      parameters,
      get: operation('list', { 200: list }),
      post: operation('create', { 201: one }, { ...one, required: true }),
    },
    [`${collection}/{name}`]: {
      parameters: [...parameters, inPath('name')],
      get: operation('read', { 200: one }),
      put: operation('replace', { 200: one }, { ...one, required: true }),
      delete: operation('delete', { 200: { description: 'Deletion has begun.' } }),
    },
  };
}
