import { controlPlane, kubectl } from '../../local/catalog.ts';
import { POSTGRESQL } from '../../local/postgres.ts';
import { findPrograms } from '../../local/programs.ts';

/** Runs once before the tests, so that a slow first download shows its progress and counts against no deadline. */
export async function setup() {
  for (const spec of [controlPlane(), kubectl(), POSTGRESQL]) {
    // The tests that need no cluster can still run.
    await findPrograms(spec, { onProgress: console.log }).catch((error) => console.warn(error.message));
  }
}
