import { digest } from '../../apis/digest.ts';
import { LIMITS } from '../../apis/limits.ts';
import {
  DIRECTIONS,
  type Direction,
  isNetworkPolicy,
  type NetworkPolicy,
  type Opening,
  openingsOf,
  PEER_FIELDS,
} from '../../apis/network-policy.ts';
import { isRecord, type KubeObject } from '../../apis/object.ts';
import { formatPath, type Path, parsePath, valueAt } from '../../apis/path.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import { higherTier } from '../../apis/request.ts';
import { sharingDeadline } from '../deadline.ts';
import { type Inputs, inputsOf } from '../inputs.ts';
import { render } from '../render/render.ts';
import { type Finding, isDenial } from '../rules/findings.ts';
import { judgeRequest } from '../rules/judge.ts';
import { distinct, intersect, isCovered, openingsFor, withOpenings } from './intersection.ts';
import { describePath, networkChanges } from './paths.ts';

export interface Closed {
  /** With only the paths that may stay open. */
  readonly record: OwnerRecord;
  /** Says which paths stay open only because the request could not be understood. */
  readonly doubt?: string;
  /** What the rules say to the paths that stay. When one of these lapses, more may have to close. */
  readonly findings: readonly Finding[];
}

/**
 * The network of a request that is not being accepted: what was last accepted, less what the rules now deny and, with
 * `followRequest`, less what the request no longer asks for. It never opens anything.
 */
export function closeNetwork(inputs: Inputs, record: OwnerRecord, followRequest: boolean): Closed {
  if (!record.fences?.some(isNetworkPolicy)) return { record, findings: [] };
  // Use the recorded tier, so that a refused change of tier neither loosens nor tightens the rules.
  const recorded = {
    ...inputs,
    record,
    tier: inputs.host ? higherTier(record.tier, inputs.tier) : record.tier,
    tierName: record.tierName ?? record.tier,
  };
  return sharingDeadline(() => {
    const asked = followRequest ? askedNetwork(recorded) : undefined;
    const { guardrails, findings } = allowedNetwork(recorded, asked ? narrowed(record, asked) : (record.fences ?? []));
    return { record: { ...record, fences: guardrails }, findings, doubt: asked && describeDoubt(guardrails, asked) };
  });
}

interface Asked {
  readonly policies: readonly NetworkPolicy[];
  /** The directions in which the request's own list is at fault. A typo must not cut a database off. */
  readonly doubtful: readonly Direction[];
  /** The `digest` of each rule that comes from an entry which a policy rule denies. */
  readonly denied: ReadonlySet<string>;
}

const MOST_FAULTS = 8;
const NETWORK = ['spec', 'network'];
const listOf = (direction: Direction): Path => [...NETWORK, PEER_FIELDS[direction]];
const startsWith = (path: Path, prefix: Path): boolean => prefix.every((step, index) => path[index] === step);

/** The inputs of the request without some fields or list entries. A field with a default gets that. */
function without(inputs: Inputs, paths: readonly Path[]): Inputs {
  const request = structuredClone(inputs.request);
  for (const path of paths) {
    const [parent, step] = [valueAt(request, path.slice(0, -1)), path.at(-1)];
    if (Array.isArray(parent)) parent.splice(Number(step), 1);
    else if (isRecord(parent)) delete parent[String(step)];
  }
  return { ...inputs, request, violations: inputsOf(inputs.platform, request, inputs.snapshot).violations };
}

/** The rendered objects, or the field that keeps the request from being rendered, where that can be told. */
function tryRender(inputs: Inputs): { objects?: KubeObject[]; fault?: Path; threw?: boolean } {
  const [violation] = inputs.violations;
  const rendered = violation ? undefined : render(inputs);
  if (rendered?.type === 'rendered') return { objects: rendered.children.map(({ object }) => object) };
  const path = violation?.path ?? parsePath(rendered?.path ?? '');
  const entry = path.findIndex((step) => typeof step === 'number');
  const field = entry < 0 ? path : path.slice(0, entry);
  return { fault: field[0] === 'spec' && field.length > 1 ? field : undefined, threw: rendered?.cause !== undefined };
}

/** Renders the request without the fields that are at fault, since those usually have nothing to do with its network. */
function askedNetwork(inputs: Inputs): Asked {
  const faults: Path[] = [];
  let attempt = tryRender(inputs);
  while (!attempt.objects && faults.length < MOST_FAULTS) {
    const fields = attempt.threw ? Object.keys(inputs.request.spec).map((field) => ['spec', field]) : [];
    const fault = attempt.fault ?? fields.find((field) => tryRender(without(inputs, [...faults, field])).objects);
    if (!fault) break;
    faults.push(fault);
    attempt = tryRender(without(inputs, faults));
  }
  if (!attempt.objects) return { policies: [], doubtful: DIRECTIONS, denied: new Set() };

  const { entries, paths } = deniedEntries(faults.length > 0 ? without(inputs, faults) : inputs, attempt.objects);
  // In a kind without spec.network, any of its own fields may stand for a path.
  const hasLists = inputs.composition.api.spec.properties?.network?.properties?.allowTo !== undefined;
  const concerns = (direction: Direction, fault: Path): boolean =>
    hasLists ? startsWith(listOf(direction), fault) || startsWith(fault, listOf(direction)) : fault[1] !== 'access';
  return {
    policies: attempt.objects.filter(isNetworkPolicy),
    doubtful: DIRECTIONS.filter((direction) => [...faults, ...paths].some((fault) => concerns(direction, fault))),
    denied: new Set(entries),
  };
}

/** Finds the `spec.network` entries that rules deny. They count only if removing them reduces the denials. */
function deniedEntries(inputs: Inputs, objects: readonly KubeObject[]): { entries: string[]; paths: Path[] } {
  const denials = judgeRequest(inputs, objects).findings.filter(isDenial);
  const paths = distinct(denials.map(({ path }) => parsePath(path))).filter((path) => startsWith(path, NETWORK));
  const rulesOf = (rendered: readonly KubeObject[]): Set<string> =>
    new Set(
      rendered
        .filter(isNetworkPolicy)
        .flatMap((policy) =>
          DIRECTIONS.flatMap((direction) =>
            openingsOf(policy, direction).map((opening) => digest([direction, opening])),
          ),
        ),
    );
  // From the last to the first, so that removing one entry does not move the next.
  const blamed = distinct(paths.filter((path) => typeof path[3] === 'number').map((path) => path.slice(0, 4)));
  if (blamed.length === 0) return { entries: [], paths };
  const rest = without(
    inputs,
    blamed.sort((a, b) => Number(b[3]) - Number(a[3])),
  );
  const remaining = tryRender(rest).objects;
  const helps = remaining && judgeRequest(rest, remaining).findings.filter(isDenial).length < denials.length;
  return { entries: helps ? [...rulesOf(objects).difference(rulesOf(remaining))] : [], paths };
}

function mapOpenings(
  guardrails: readonly KubeObject[],
  keep: (opening: Opening, direction: Direction, policy: NetworkPolicy, index: number) => readonly Opening[],
): KubeObject[] {
  const kept = (policy: NetworkPolicy, direction: Direction): NetworkPolicy =>
    withOpenings(
      policy,
      direction,
      openingsOf(policy, direction).flatMap((opening, index) => keep(opening, direction, policy, index)),
    );
  return guardrails.map((object) => (isNetworkPolicy(object) ? DIRECTIONS.reduce(kept, object) : object));
}

function narrowed({ fences = [] }: OwnerRecord, { policies, doubtful, denied }: Asked): KubeObject[] {
  const keeping = (part: typeof intersect): KubeObject[] =>
    mapOpenings(fences, (opening, direction, policy) => {
      if (denied.has(digest([direction, opening]))) return [];
      return doubtful.includes(direction) ? [opening] : part(opening, openingsFor(policy, policies, direction));
    });
  const exact = keeping(intersect);
  // Many overlapping peers can intersect in more rules than a record holds.
  const fits = JSON.stringify(exact).length <= LIMITS.recordBytes;
  return fits ? exact : keeping((opening, others) => (isCovered(opening, others) ? [opening] : []));
}

/** Rules evaluate all policies together, so paths are added back one by one, and kept unless they cause a denial. */
function allowedNetwork(
  inputs: Inputs,
  guardrails: readonly KubeObject[],
): { guardrails: KubeObject[]; findings: Finding[] } {
  const judge = (set: KubeObject[]) => ({ guardrails: set, findings: judgeRequest(inputs, set).findings });
  const denialsOf = ({ findings }: { findings: Finding[] }): Set<string> =>
    new Set(findings.filter(isDenial).map(({ rule, message }) => `${rule} ${message}`));
  const whole = judge([...guardrails]);
  if (denialsOf(whole).size === 0) return whole;

  let allowed = judge(mapOpenings(guardrails, () => []));
  const unrelated = denialsOf(allowed);
  if (denialsOf(whole).isSubsetOf(unrelated)) return whole;
  const keyOf = (_: Opening, direction: Direction, { metadata }: NetworkPolicy, index: number): string =>
    `${metadata.name} ${direction} ${index}`;
  const candidates: string[] = [];
  mapOpenings(guardrails, (...rule) => (candidates.push(keyOf(...rule)) ? [rule[0]] : []));
  const kept = new Set<string>();
  for (const candidate of candidates) {
    kept.add(candidate);
    const trial = judge(mapOpenings(guardrails, (...rule) => (kept.has(keyOf(...rule)) ? [rule[0]] : [])));
    if (denialsOf(trial).isSubsetOf(unrelated)) allowed = trial;
    else kept.delete(candidate);
  }
  return allowed;
}

function describeDoubt(guardrails: readonly KubeObject[], { policies, doubtful }: Asked): string | undefined {
  if (policies.length === 0 && doubtful.length > 1) return 'Its network stays as it was last accepted.';
  const unasked = mapOpenings(guardrails, (opening, direction, policy) =>
    isCovered(opening, openingsFor(policy, policies, direction)) ? [] : [opening],
  );
  const paths = networkChanges([], unasked.filter(isNetworkPolicy), false).filter(({ direction }) =>
    doubtful.includes(direction),
  );
  const fault = doubtful.length === 1 && doubtful[0] ? formatPath(listOf(doubtful[0])) : 'that';
  return paths.length > 0
    ? `Until ${fault} is fixed, these paths stay open: ${paths.map(describePath).join('; ')}.`
    : undefined;
}
