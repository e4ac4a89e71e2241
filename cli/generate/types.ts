import openapiTS, { astToString, type OpenAPITSOptions, type SchemaObject } from 'openapi-typescript';
import { toJsonSchema } from '../../apis/json-schema.ts';
import type { Kind } from '../../apis/kind.ts';
import type { Schema } from '../../apis/schema.ts';
import { NOTICE } from './notice.ts';

/** TypeScript for each kind's spec, as `<Kind>Spec`, and for the statuses. A field with a default is never absent. */
export async function generateTypes(kinds: readonly Kind[]): Promise<string> {
  const schemas = new Map<string, Schema>();
  for (const { kind, scope, spec, status } of kinds) {
    schemas.set(`${kind}Spec`, spec);
    if (status) schemas.set(scope === 'Namespaced' ? 'RequestStatus' : `${kind}Status`, status);
  }
  return `// ${NOTICE}\n\n${await declarations(schemas)}`;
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
