import { argoCdHealth } from '../../install/argocd.ts';
import { installObjects } from '../../install/install.ts';
import { toJson } from '../../output/text.ts';
import { toYaml } from '../../output/yaml.ts';
import { loadOnCluster, loadPlatform } from '../../platform/load.ts';
import type { GlobalOptions } from '../session.ts';

interface ManifestsOptions extends GlobalOptions {
  readonly image?: string;
  readonly replicas?: number;
  readonly argocdHealth?: boolean;
  readonly output: 'yaml' | 'json';
}

export async function printManifests({ image, replicas, ...options }: ManifestsOptions): Promise<void> {
  const { platform, bundle } = await (options.argocdHealth ? loadPlatform(options.platform) : loadOnCluster(options));
  const items = options.argocdHealth ? [argoCdHealth(platform)] : installObjects({ platform, bundle, image, replicas });
  process.stdout.write(options.output === 'json' ? toJson({ apiVersion: 'v1', kind: 'List', items }) : toYaml(items));
}
