import { crdName } from '../../apis/crd.ts';
import { ownerOf } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { POLICY_EXCEPTIONS } from '../../apis/policy-exception.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import { DEFAULT_TIER, higherTier, type Request, TIERS } from '../../apis/request.ts';
import { CRDS, isA, NAMESPACES, SECRETS } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
import { parseTime } from '../../apis/time.ts';
import { describeFinding, type Finding, isDenial } from '../../policies/findings.ts';
import type { Facts } from '../facts.ts';
import { judgeRequest } from '../judge.ts';
import type { Platform } from '../platform.ts';
import { render } from '../render.ts';
import { type Situation, situate } from '../situation.ts';
import { exceptionReads } from './access.ts';
import { type ChangeSet, type Read, reading, rereading } from './change-set.ts';
import { childrenOf } from './objects.ts';

/** What becomes of a request's data when it ends. */
export interface Fate {
  /** `undecided`: an input cannot be read now. Access ends all the same, and the data waits. */
  readonly type: 'destroy' | 'retain' | 'undecided';
  /** Why the data is retained though the request says Delete. */
  readonly why?: string;
  /** What the decision rests on. */
  readonly confirm: readonly Read[];
}

/**
 * The one place that decides whether data is destroyed. That needs a yes which still stands now: the request and its
 * record both say Delete, somebody meant the request to end, and today's rules and exceptions allow it. In doubt, the
 * data is retained.
 */
export function fateOf(
  changes: ChangeSet,
  platform: Platform,
  facts: Facts,
  request: Request,
  record: OwnerRecord | undefined,
): Fate {
  if (request.spec.deletionPolicy !== 'Delete') return { type: 'retain', confirm: [] };
  const { team } = ownerOf(request);
  const situation = situate(platform, request, facts);
  const crd = { name: crdName(situation.composition.api) };
  const [definition, teamNamespace] = [facts.get(CRDS, crd), facts.namespace(team)];
  const confirm = [
    rereading(request),
    reading(CRDS, crd, definition),
    reading(NAMESPACES, { name: team }, teamNamespace),
    reading(TEAMS, { name: team }, situation.team),
  ];
  const retain = (why: string): Fate => ({ type: 'retain', why, confirm });
  if (record?.deletionPolicy !== 'Delete')
    return { ...retain('deletionPolicy: Delete was never accepted.'), confirm: [] };
  if (definition?.metadata.deletionTimestamp || teamNamespace?.metadata.deletionTimestamp) {
    return retain("The request went with its CRD or its team's namespace, which nobody meant to take the data along.");
  }
  const policies = [TEAMS, POLICY_EXCEPTIONS];
  if (policies.some((type) => facts.unreadable(type)?.cause === 'unserved'))
    return retain('Berth is being uninstalled.');
  if (!policies.every((type) => changes.canRead(facts, type)) || facts.source === 'partial' || facts.backoff) {
    changes.inconclusive = true;
    changes.wakeAt(facts.backoff?.until);
    return { type: 'undecided', confirm: [] };
  }
  if (!situation.team) return retain(`There is no Team ${team}, so the rules cannot be asked.`);

  const { findings, failed } = findingsOnDestroying(changes, situation, record);
  if (failed) return retain(`The rule ${failed} failed, so it is not known whether the data may be deleted.`);
  const denial = findings.find(isDenial);
  if (denial) return retain(describeFinding(denial));
  for (const { until } of findings) changes.wakeAt(parseTime(until));
  const waivers = findings.flatMap(({ exception }) => exception ?? []);
  return { type: 'destroy', confirm: [...confirm, ...exceptionReads(facts, team, waivers)] };
}

/**
 * What the rules say to destroying, as opposed to anything else that may be wrong with the request: the findings that
 * would go if it asked to be retained. It is judged at the highest tier that it has or has asked for.
 */
function findingsOnDestroying(
  changes: ChangeSet,
  situation: Situation,
  record: OwnerRecord,
): { findings: Finding[]; failed?: string } {
  const { request, host, facts, namespace } = situation;
  const asked = [request, host?.request].map((each) => each?.spec.tier);
  // A tier that Berth does not know could be any.
  const tiers = asked.map((tier) => tier && (TIERS.includes(tier) ? tier : 'production'));
  const tier = [...tiers, record.tier, situation.tier].reduce(higherTier) ?? DEFAULT_TIER;
  const rendered = situation.violations.length === 0 ? render(situation) : undefined;
  const objects =
    rendered?.type === 'rendered'
      ? rendered.children.map(({ object }) => object)
      : childrenOf(changes, { facts, namespace, hosted: host !== undefined }, record.types ?? []).map(withoutValues);

  const lifetime = request.metadata.deletionTimestamp ? {} : { expiresAfter: undefined, expiresAt: undefined };
  const spec = { ...request.spec, ...lifetime, deletionPolicy: 'Retain' } as const;
  const [deleting, retaining] = [request, { ...request, spec }].map((each) =>
    judgeRequest({ ...situation, request: each, tier }, objects),
  );
  const anyway = new Set(retaining?.findings.map(describeFinding));
  return {
    findings: deleting?.findings.filter((finding) => !anyway.has(describeFinding(finding))) ?? [],
    failed: deleting?.failed[0]?.rule,
  };
}

function withoutValues(object: KubeObject): KubeObject {
  return isA(SECRETS, object) ? { ...object, data: undefined } : object;
}
