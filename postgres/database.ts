import { type CommonSpec, type Composition, defineApi, defineComposition, fields } from 'berth';
import { type PostgresOptions, postgres } from './system.ts';

const Database = defineApi<CommonSpec & { credentialsVersion: number }>({
  kind: 'Database',
  description: "A PostgreSQL database with a login of its own, and a Secret for it in one of the team's environments.",
  columns: [{ name: 'Secret', jsonPath: '.status.outputs.secret' }],
  spec: {
    type: 'object',
    required: ['environment'],
    properties: {
      environment: fields.environment,
      credentialsVersion: {
        type: 'integer',
        description: 'Change this to replace the password and end the connections that were made with the old one.',
        default: 1,
      },
      expiresAfter: fields.expiresAfter,
      expiresAt: fields.expiresAt,
      deletionPolicy: fields.deletionPolicy,
    },
  },
});

/** The Database API, on the server that the Secret `berth-system/postgres` names. */
export function database(options?: PostgresOptions): Composition {
  const server = postgres(options);
  return defineComposition(Database, {
    creates: [],
    outsideSystems: [server],
    render(_chart, { name, spec, provision }) {
      provision(server, { secretName: name, rotation: spec.credentialsVersion });
      return { outputs: { secret: name } };
    },
  });
}
