import { crdName } from '../../apis/crd.ts';
import { ownerOf } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { POLICIES } from '../../apis/policy.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import { DEFAULT_TIER, higherTier, type Request } from '../../apis/request.ts';
import { CRDS, isA, NAMESPACES, SECRETS } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
import { tierNamed } from '../../apis/tiers.ts';
import { parseTime } from '../../apis/time.ts';
import { type Inputs, inputsOf } from '../inputs.ts';
import type { Platform } from '../platform.ts';
import { render } from '../render/render.ts';
import { describeFinding, type Finding, isDenial } from '../rules/findings.ts';
import { type Judgement, judgeRequest } from '../rules/judge.ts';
import type { Snapshot } from '../snapshot.ts';
import { exceptionReads } from './access.ts';
import { type ChangeSet, type Read, reading, rereading } from './change-set.ts';
import type { Ending } from './ending.ts';
import { type Claim, childrenOf } from './objects.ts';

/** What becomes of a request's data when it ends. */
export interface Fate {
  /** `undecided`: an input cannot be read now. Access ends all the same, and the data waits. */
  readonly type: 'destroy' | 'retain' | 'undecided';
  /** Why the data is retained though the request says Delete. */
  readonly why?: string;
  /** The objects that must be read again from the server before the decision is carried out. */
  readonly confirm: readonly Read[];
}

/** A request that has ended and still exists. */
export interface RequestEnd {
  readonly inputs: Inputs;
  readonly ending: Ending;
}

const RETAINED: Fate = { type: 'retain', confirm: [] };

/**
 * The one place that decides whether data is destroyed. That takes a request which somebody meant to end, and whose
 * Delete still stands. In doubt, the data is retained.
 */
export function fateOf(changes: ChangeSet, { record, live, hosted, snapshot }: Claim, end?: RequestEnd): Fate {
  if (!end || record.state !== 'active') return RETAINED;
  const {
    inputs: { platform, request, host },
    ending: { deciders },
  } = end;
  // The decision was made when the namespace was deleted, and cannot be taken back.
  if (!hosted && live.metadata.deletionTimestamp && record.deletionPolicy === 'Delete')
    return { type: 'destroy', confirm: [] };
  // A retained dependent request loses objects too, so confirm on the server that it or its host has ended.
  const ended = hosted ? [request, host?.request].flatMap((each) => (each ? rereading(each) : [])) : [];
  const why = record.deletionPolicy === 'Delete' ? 'Nobody asked for the request to end now.' : undefined;
  if (deciders === 'nobody') return { ...RETAINED, why, confirm: ended };
  const own = judgeDeletion(changes, platform, snapshot, request, record);
  if (deciders === 'itself' || own.type !== 'destroy') return { ...own, confirm: [...ended, ...own.confirm] };
  const hosts = host?.request ? judgeDeletion(changes, platform, snapshot, host.request, host.record) : RETAINED;
  return { ...hosts, confirm: [...ended, ...own.confirm, ...hosts.confirm] };
}

/** The request and its record must both say Delete, and the current rules and exceptions must allow it. */
function judgeDeletion(
  changes: ChangeSet,
  platform: Platform,
  snapshot: Snapshot,
  request: Request,
  record: OwnerRecord | undefined,
): Fate {
  if (request.spec.deletionPolicy !== 'Delete') return RETAINED;
  const { team } = ownerOf(request);
  const inputs = inputsOf(platform, request, snapshot);
  const crd = { name: crdName(inputs.composition.api) };
  const [definition, teamNamespace] = [snapshot.get(CRDS, crd), snapshot.namespace(team)];
  const confirm = [
    rereading(request),
    reading(CRDS, crd, definition),
    reading(NAMESPACES, { name: team }, teamNamespace),
    reading(TEAMS, { name: team }, inputs.team),
  ];
  const retain = (why: string): Fate => ({ type: 'retain', why, confirm });
  if (record?.deletionPolicy !== 'Delete')
    return { ...retain('deletionPolicy: Delete was never accepted.'), confirm: [] };
  if (definition?.metadata.deletionTimestamp || teamNamespace?.metadata.deletionTimestamp) {
    return retain("The request went with its CRD or its team's namespace, which nobody meant to take the data along.");
  }
  const policies = [TEAMS, POLICIES, POLICY_EXCEPTIONS];
  if (policies.some((type) => snapshot.unreadable(type)?.cause === 'unserved'))
    return retain('Berth is being uninstalled.');
  if (!policies.every((type) => changes.canRead(snapshot, type)) || snapshot.source === 'partial' || snapshot.backoff) {
    changes.inconclusive = true;
    changes.wakeAt(snapshot.backoff?.until);
    return { type: 'undecided', confirm: [] };
  }
  if (!inputs.team) return retain(`There is no Team ${team}, so the rules cannot be asked.`);

  const { findings, failed } = findingsOnDestroying(changes, inputs, record);
  if (failed) return retain(`The rule ${failed} failed, so it is not known whether the data may be deleted.`);
  const denial = findings.find(isDenial);
  if (denial) return retain(`${denial.rule}: ${denial.message}`);
  for (const { until } of findings) changes.wakeAt(parseTime(until));
  const waivers = findings.flatMap(({ exception }) => exception ?? []);
  return { type: 'destroy', confirm: [...confirm, { of: 'policies' }, ...exceptionReads(snapshot, team, waivers)] };
}

/**
 * The findings that object to deleting the data: those that would disappear with `deletionPolicy: Retain`. The rules
 * run at the highest tier that the request has or has asked for.
 */
function findingsOnDestroying(
  changes: ChangeSet,
  inputs: Inputs,
  record: OwnerRecord,
): { findings: Finding[]; failed?: string } {
  const { request, host, snapshot, namespace } = inputs;
  const asked = [request, host?.request].map((each) => each?.spec.tier);
  // An unknown tier is treated as production, the strictest.
  const tiers = asked.map((tier) =>
    tier === undefined ? tier : (tierNamed(inputs.platform.tiers, tier)?.like ?? 'production'),
  );
  const tier = [...tiers, record.tier, inputs.tier].reduce(higherTier) ?? DEFAULT_TIER;
  const rendered = inputs.violations.length === 0 ? render(inputs) : undefined;
  const objects =
    rendered?.type === 'rendered'
      ? rendered.children.map(({ object }) => object)
      : childrenOf(changes, { snapshot, namespace }, record.types ?? []).map(withoutValues);

  const judge = (edit: Partial<Request['spec']>): Judgement =>
    judgeRequest({ ...inputs, request: { ...request, spec: { ...request.spec, ...edit } }, tier }, objects);
  const endless = { expiresAfter: undefined, expiresAt: undefined };
  // Each pair is the edits for the Delete and Retain runs. If the request expired, findings about its expiry count too.
  // If it was deleted, it is also compared without its expiry, which could mask a finding about Delete.
  const comparisons = request.metadata.deletionTimestamp
    ? [
        [{}, {}],
        [endless, endless],
      ]
    : [[{}, endless]];
  const judged = comparisons.map(([deleting = {}, retaining]) => {
    const { findings, failed } = judge(deleting);
    const anyway = new Set(judge({ ...retaining, deletionPolicy: 'Retain' }).findings.map(describeFinding));
    return { findings: findings.filter((finding) => !anyway.has(describeFinding(finding))), failed };
  });
  return { findings: judged.flatMap(({ findings }) => findings), failed: judged[0]?.failed[0]?.rule };
}

function withoutValues(object: KubeObject): KubeObject {
  return isA(SECRETS, object) ? { ...object, data: undefined } : object;
}
