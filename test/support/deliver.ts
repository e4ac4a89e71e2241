import { join } from 'node:path';
import type { Berth } from './berth.ts';
import { temporaryFolder } from './run.ts';

/** Rolls out the default platform with these options for its Environment, given as code. Gives the platform's file. */
export async function deliverTo(berth: Berth, options: string, rest = '') {
  const code = `
    import { DEFAULT_SIZES, definePlatform, defineRule, environment, inNamespace, readiness } from 'berth';
    import defaults from 'berth/platform';
    import { k8s } from 'cdk8s-plus-28';
    export default definePlatform({ extends: defaults, compositions: [environment(${options})], ${rest} });`;
  const file = join(temporaryFolder({ 'berth.config.ts': code }), 'berth.config.ts');
  await berth.killControllers();
  await berth.install(file);
  await berth.restart();
  return file;
}
