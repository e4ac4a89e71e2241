import { API_VERSION } from '../../apis/kind.ts';
import { type Owner, ownerKey } from '../../apis/marks.ts';
import { printable } from '../../output/text.ts';
import { toYaml } from '../../output/yaml.ts';
import { clusterOf } from '../clusters.ts';
import { CONCERNS } from '../concerns.ts';
import type { Attention, Report } from '../report.ts';

/** Keeps each object well under etcd's limit of 1.5 MiB. */
const RESULTS_PER_REPORT = 500;

interface Result {
  readonly policy: string;
  readonly result: 'pass' | 'fail' | 'warn';
  readonly message: string;
  readonly [field: string]: unknown;
}

/**
 * A PolicyReport in each team's namespace, and a ClusterPolicyReport for what belongs to no team. One is written even
 * where all is well, so that applying it replaces the last.
 */
export function* toPolicyReports({ attention, namespaces, generatedAt, kinds }: Report): Generator<string> {
  const common = { source: 'berth', timestamp: { seconds: Date.parse(generatedAt) / 1000, nanos: 0 } };
  const homes = new Set(namespaces.filter(({ request }) => request.kind === 'Team').map(({ name }) => name));
  const homeOf = (request?: Owner): string => (request && homes.has(request.team) ? request.team : '');
  const keyOf = (line: { request?: Owner }): string => `${clusterOf(line)} ${line.request && ownerKey(line.request)}`;
  const flagged = new Set(attention.map(keyOf));
  const clean = namespaces.filter((place) => !flagged.has(keyOf(place)));
  const results = new Map(['', ...homes].map((home): [string, Result[]] => [home, []]));
  for (const item of attention)
    results.get(homeOf(item.request))?.push({ ...common, ...onCluster(item, resultOf(item, kinds)) });
  for (const place of clean)
    results.get(homeOf(place.request))?.push({ ...common, ...onCluster(place, passOf(place.request, kinds)) });
  for (const [home, all] of results) {
    for (let part = 0; part === 0 || part * RESULTS_PER_REPORT < all.length; part++) {
      const some = all.slice(part * RESULTS_PER_REPORT, (part + 1) * RESULTS_PER_REPORT);
      yield `---\n${toYaml([reportOf(home, part, some)])}`;
    }
  }
}

function reportOf(namespace: string, part: number, results: readonly Result[]): object {
  const tally = (wanted: string): number => results.filter(({ result }) => result === wanted).length;
  return {
    apiVersion: 'wgpolicyk8s.io/v1alpha2',
    kind: namespace ? 'PolicyReport' : 'ClusterPolicyReport',
    metadata: {
      name: part === 0 ? 'berth-review' : `berth-review-${part + 1}`,
      ...(namespace && { namespace }),
      labels: { 'app.kubernetes.io/managed-by': 'berth-review' },
    },
    summary: { pass: tally('pass'), fail: tally('fail'), warn: tally('warn'), error: 0, skip: 0 },
    results,
  };
}

function resultOf(
  { concern, severity, about, message, namespace, request, rule }: Attention,
  kinds: Report['kinds'],
): Result {
  return {
    policy: `berth-${concern}`,
    rule: rule ?? concern,
    category: CONCERNS[concern].title,
    severity,
    result: severity === 'low' ? 'warn' : 'fail',
    scored: severity !== 'low',
    message: printable(`${about}: ${message}`),
    ...(request && { resources: [referenceTo(request, kinds)] }),
    properties: { remedy: CONCERNS[concern].remedy, ...(namespace && { namespace }) },
  };
}

function onCluster(line: object, result: Result): Result {
  const cluster = clusterOf(line);
  return cluster ? { ...result, properties: Object.assign({ cluster }, result.properties) } : result;
}

function passOf(request: Owner, kinds: Report['kinds']): Result {
  const message = 'Nothing needs attention.';
  return { policy: 'berth-review', result: 'pass', scored: true, message, resources: [referenceTo(request, kinds)] };
}

function referenceTo({ kind, team, name }: Owner, kinds: Report['kinds']): object {
  return { apiVersion: kinds[kind] ?? API_VERSION, kind, name, ...(kind !== 'Team' && { namespace: team }) };
}
