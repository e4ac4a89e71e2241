import { isDeepStrictEqual } from 'node:util';
import { LIMITS } from '../apis/limits.ts';
import { isRecord, type KubeObject, nameOf } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import type { Request } from '../apis/request.ts';
import { evaluate } from '../engine/evaluate.ts';
import type { Fleet } from '../engine/fleet.ts';
import { diff } from '../engine/objects/diff.ts';
import { berthEntry, covers, leafPaths } from '../engine/objects/fields.ts';
import type { Accepted } from '../engine/render/acceptance.ts';
import { type Child, childKey, type Refused } from '../engine/render/child.ts';
import { neverSettles } from '../engine/render/observed.ts';
import { some } from '../output/text.ts';
import type { Verdict } from './changes.ts';

/**
 * Renders until what a render observes is what its own writes would leave, and has the fleet assume that. A value that the
 * cluster has yet to assign cannot be foreseen, which the verdicts say.
 */
export function settle(fleet: Fleet, request: Request, first: Accepted): Verdict[] {
  const created = new Set<string>();
  let verdict: Accepted | Refused = first;
  for (let round = 0; verdict.type === 'accepted'; round++) {
    if (round > LIMITS.rerenders)
      return [{ severity: 'denial', reason: 'CompositionFailed', message: neverSettles(request.kind) }];
    const rendered = new Map(verdict.children.map((child) => [childKey(child.object), child]));
    const changed = [...verdict.seen].filter(([key, seen]) => {
      const child = rendered.get(key);
      const next = child && afterWriting(child, fleet.get(child.object, child.object.metadata));
      if (next && !next.metadata.uid) created.add(nameOf(next));
      fleet.assume(key, next);
      return !isDeepStrictEqual(seen, next);
    });
    if (changed.length === 0) break;
    verdict = evaluate(fleet.platform, request, fleet).verdict;
  }
  const message = `The composition observes ${some([...created])}, which the cluster has yet to make. What follows from the values that it assigns is not shown.`;
  return created.size > 0 ? [{ severity: 'warning', reason: 'Unforeseen', message }] : [];
}

/** The object as the server would store it: with what others have added, and without what Berth no longer renders. */
function afterWriting({ object, yields }: Child, live: KubeObject | undefined): KubeObject | undefined {
  const change = diff(object, live, yields);
  if (change.type === 'taken') return undefined;
  if (!live || !('object' in change)) return live ?? object;
  const kept = structuredClone(live);
  const entry = berthEntry(live) ?? {};
  for (const path of leafPaths(live).filter((each) => covers(entry, live, each))) {
    const parent = valueAt(kept, path.slice(0, -1));
    if (isRecord(parent)) delete parent[String(path.at(-1))];
  }
  return overlaid(kept, change.object) as KubeObject;
}

function overlaid(under: unknown, over: unknown): unknown {
  if (Array.isArray(over)) return over.map((item, index) => overlaid(valueAt(under, [index]), item));
  if (!isRecord(under) || !isRecord(over)) return over;
  return {
    ...under,
    ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, overlaid(under[key], value)])),
  };
}
