import { API_VERSION } from '../../apis/kind.ts';
import defaults from '../../berth.config.ts';
import { examine } from '../../check/examine.ts';
import { parseManifests } from '../../manifests/manifests.ts';
import { toYaml } from '../../output/yaml.ts';

export const NOW = Date.parse('2030-01-01T00:00:00Z');

export const manifest = (kind: string, name: string, spec: object, namespace?: string) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, ...(namespace && { namespace }) },
  spec,
});

/** Checks objects, or a text, as `berth check` does a file. Also gives the evaluation of each valid request. */
export function checkOffline(input: string | object[], { platform = defaults, now = NOW } = {}) {
  const contents = parseManifests(typeof input === 'string' ? input : toYaml(input), 'requests.yaml');
  const { kept: evaluations, ...report } = examine(platform, contents, { now, keep: (evaluation) => evaluation });
  /** Each diagnostic as `severity rule path`. */
  const found = report.diagnostics.map(({ severity, rule, path }) => `${severity} ${rule} ${path}`);
  return { ...report, found, evaluations };
}
