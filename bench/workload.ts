import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { API_VERSION } from '../apis/kind.ts';
import type { KubeObject } from '../apis/object.ts';
import type { Request } from '../apis/request.ts';
import type { Team } from '../apis/team.ts';
import platform from '../berth.config.ts';
import { buildBinding } from '../engine/access/bindings.ts';
import { wantedAccess, wantedBindings } from '../engine/access/wanted.ts';
import { evaluate } from '../engine/evaluate.ts';
import { Fleet } from '../engine/fleet.ts';
import { namespaceOf } from '../engine/render/acceptance.ts';
import { toYaml } from '../output/yaml.ts';

const TEAMS = 20;
const TIERS = ['development', 'development', 'staging', 'production'] as const;
const SIZES = ['small', 'small', 'medium', 'small', 'large'];

export const TEAM_NAMES: readonly string[] = Array.from({ length: TEAMS }, (_, index) => `team${index}`);

export function teamOf(name: string): Team {
  const members = [
    { group: `${name}-*` },
    { group: 'auditors' },
    { user: '*@example.com' },
    { serviceAccount: `${name}/*` },
  ];
  const budget = { environments: 100_000, cpu: '1000000', memory: '1000Ti' };
  const spec = { owners: [{ group: `${name}-leads` }], members, budget, labels: { 'cost-center': name } };
  return { apiVersion: API_VERSION, kind: 'Team', metadata: { name }, spec };
}

/** Requests differ in tier, size, people and peers. Each becomes 7 objects, and all name the group `auditors`. */
export function requestOf(index: number, team = `team${index % TEAMS}`): Request {
  const tier = TIERS[index % TIERS.length];
  const people = Array.from({ length: 1 + (index % 3) }, (_, nth) => ({
    user: `user${index}-${nth}@example.com`,
    role: 'viewer',
  }));
  const writer =
    tier === 'production'
      ? { serviceAccount: `${team}/ci`, role: 'deployer' }
      : { group: `${team}-devs`, role: 'developer' };
  const allowTo =
    index % 2 ? [{ peer: 'internet', ports: [443] }] : [{ cidr: `203.0.${index % 200}.0/24`, ports: [5432] }];
  const spec = {
    application: `app${index % 50}`,
    tier,
    size: SIZES[index % SIZES.length],
    access: [...people, { group: 'auditors', role: 'viewer' }, writer],
    network: { allowFrom: [{ namespace: 'ingress', ports: [8080] }], allowTo },
  };
  return { apiVersion: API_VERSION, kind: 'Environment', metadata: { name: `env${index}`, namespace: team }, spec };
}

export function requestsOf(count: number, first = 0, team?: string): Request[] {
  return Array.from({ length: count }, (_, offset) => requestOf(first + offset, team));
}

export interface Rendering {
  readonly request: Request;
  readonly namespace: KubeObject;
  readonly guardrails: readonly KubeObject[];
  readonly bindings: readonly KubeObject[];
}

/** What Berth would write for each request, so that the other contenders write the same. */
export function renderAll(requests: readonly Request[]): Rendering[] {
  const fleet = new Fleet(platform, 'cluster', Date.now());
  for (const name of TEAM_NAMES) fleet.put(teamOf(name));
  return requests.map((request) => {
    const { inputs, verdict, grants } = evaluate(platform, structuredClone(request), fleet);
    if (verdict.type === 'refused') throw new Error(verdict.problem.message);
    const bindings = wantedBindings(wantedAccess(inputs, grants), [], fleet.now);
    return {
      request,
      namespace: namespaceOf(inputs.namespace, verdict.record),
      guardrails: verdict.children.map(({ object }) => object),
      bindings: bindings.map((binding) => buildBinding(inputs.owner, binding)),
    };
  });
}

/** Writes a chart of the rendered objects, one file for each request, and returns its folder. */
export function writeChart(parent: string, renderings: readonly Rendering[]): string {
  const chart = join(parent, 'chart');
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: fleet\nversion: 1.0.0\n');
  for (const { namespace, guardrails, bindings } of renderings) {
    writeFileSync(
      join(chart, 'templates', `${namespace.metadata.name}.yaml`),
      toYaml([namespace, ...guardrails, ...bindings]),
    );
  }
  return chart;
}

/** Writes a repository with the Teams and one file for each request, and returns its folder. */
export function writeRepository(parent: string, requests: readonly Request[]): string {
  const folder = join(parent, `requests-${requests.length}`);
  for (const team of TEAM_NAMES) mkdirSync(join(folder, team), { recursive: true });
  writeFileSync(join(folder, 'teams.yaml'), toYaml(TEAM_NAMES.map(teamOf)));
  for (const request of requests) {
    writeFileSync(join(folder, request.metadata.namespace ?? '', `${request.metadata.name}.yaml`), toYaml([request]));
  }
  return folder;
}
