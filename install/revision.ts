import { digest } from '../apis/digest.ts';
import manifest from '../package.json' with { type: 'json' };

/** The bundle of the default platform, which the image already holds. */
export const DEFAULT_BUNDLE = 'module.exports = require("berth/platform");\n';

/** Changes with a platform's code and with Berth's version. */
export function revisionOf(bundle: string): string {
  return digest([manifest.version, bundle]);
}
