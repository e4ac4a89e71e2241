import { digest } from '../apis/digest.ts';
import manifest from '../package.json' with { type: 'json' };

/** The bundle of the default platform, which the image already holds. */
export const DEFAULT_BUNDLE = 'module.exports = require("berth/platform");\n';

/** Changes with a platform's code and with Berth's version. So does the choice of a cluster, whose values it renders. */
export function revisionOf(bundle: string, cluster?: string): string {
  return digest([manifest.version, bundle, ...(cluster ? [cluster] : [])]);
}

/** A large bundle is stored in parts: `platform.cjs`, `platform.cjs.1`, and so on. */
export const partName = (name: string, index: number): string => (index === 0 ? name : `${name}.${index}`);
