/** The opt-in Database API: `definePlatform({ extends: defaults, compositions: [database()] })`. */

export { database } from './postgres/database.ts';
export { type PostgresOptions, postgres } from './postgres/system.ts';
