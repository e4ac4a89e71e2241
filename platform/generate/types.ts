import openapiTS, { astToString, type OpenAPITSOptions, type SchemaObject } from 'openapi-typescript';
import { type Clusters, schemaOfValues } from '../../apis/cluster.ts';
import { toJsonSchema } from '../../apis/json-schema.ts';
import { asStored, documentSchema, type Kind, VERSION } from '../../apis/kind.ts';
import type { JsonSchema, Schema } from '../../apis/schema.ts';
import { NOTICE } from './parts.ts';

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
  const schema = documentSchema(asStored(kind));
  return toJsonSchema({ ...schema, properties: { ...schema.properties, ...(kind.status && { status: kind.status }) } });
}

function pathsOf({ apiVersion, kind, plural, scope }: Kind): object {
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
  const collection = `/apis/${apiVersion}${namespaced ? '/namespaces/{team}' : ''}/${plural}`;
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

/** TypeScript for each kind's spec, as `<Kind>Spec`, and for the statuses. A field with a default is never absent. */
export async function generateTypes(kinds: readonly Kind[], clusters: Clusters = {}): Promise<string> {
  const schemas = new Map<string, Schema>();
  for (const { kind, scope, spec, status } of kinds) {
    schemas.set(`${kind}Spec`, spec);
    if (status) schemas.set(scope === 'Namespaced' ? 'RequestStatus' : `${kind}Status`, status);
  }
  const values = Object.values(clusters);
  if (values.length > 0) schemas.set('ClusterValues', schemaOfValues(values));
  const merged =
    values.length > 0 ? "\ndeclare module 'berth' {\n    interface Cluster extends ClusterValues {}\n}\n" : '';
  return `// ${NOTICE}\n\n${await declarations(schemas)}${merged}`;
}

/** A cdk8s construct for each kind, for teams that write their requests in code. Defaults may be left out. */
export async function generateConstructs(kinds: readonly Kind[]): Promise<string> {
  const inputs = new Map(kinds.map(({ kind, spec }) => [`${kind}Input`, spec]));
  return [
    `// ${NOTICE}\n`,
    "import * as cdk8s from 'cdk8s';\nimport type * as constructs from 'constructs';\n",
    ...kinds.map(construct),
    await declarations(inputs, { defaultNonNullable: false }),
  ].join('\n');
}

async function declarations(schemas: ReadonlyMap<string, Schema>, options?: OpenAPITSOptions): Promise<string> {
  const components = [...schemas].map(([name, schema]) => [name, toJsonSchema(schema) as SchemaObject]);
  const info = { title: 'Berth', version: '1' };
  const types = await openapiTS(
    { openapi: '3.1.0', info, components: { schemas: Object.fromEntries(components) } },
    options,
  );
  // The generator's own aliases would respell a kind such as DNSZone.
  const aliases = [...schemas.keys()].map((name) => `export type ${name} = components['schemas']['${name}'];\n`);
  return astToString(types) + aliases.join('');
}

function construct({ apiVersion, kind, description, spec }: Kind): string {
  const required = spec.required?.some((field) => spec.properties?.[field]?.default === undefined);
  return `export interface ${kind}Props {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec${required ? '' : '?'}: ${kind}Input;
}

/** ${description.replaceAll('*/', '*\\/')} */
export class ${kind} extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: ${kind}Props) {
        super(scope, id, { ...props, apiVersion: '${apiVersion}', kind: '${kind}' });
    }
}
`;
}
