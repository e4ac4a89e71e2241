import { nameOf } from '../../apis/object.ts';
import { isA, isFence, isSealed, SECRETS } from '../../apis/resources.ts';
import { type Child, childKey } from '../../engine/child.ts';
import { mayAwaitStatus, readinessOf } from '../../engine/readiness.ts';
import { isApiError } from '../kube/errors.ts';
import { applyOutside } from '../outside/open.ts';
import type { Work } from '../work.ts';
import { type Applied, applyObject } from './object.ts';
import { resolveSecret } from './secrets.ts';

export interface Surroundings {
  /** Fences that were in place at the last pass. One that has to be created again was deleted by someone. */
  readonly standing?: ReadonlySet<string>;
  /** The namespace is so new that its quota has no usage yet, and refuses whatever it counts. */
  readonly newNamespace?: boolean;
}

/** Applies the fences, all at once. Returns the kinds of those that are not in place. */
export async function applyFences(
  work: Work,
  children: readonly Child[],
  { standing }: Surroundings,
): Promise<string[]> {
  const fences = children.filter(({ object }) => isFence(object));
  const results = await Promise.all(fences.map((fence) => work.report.attempt(() => applyChild(work, fence))));
  return fences.flatMap(({ object }, index) => {
    if (results[index]?.created && standing?.has(childKey(object)))
      work.report.repairs.push({ object: nameOf(object) });
    return results[index] ? [] : [object.kind];
  });
}

/** Applies the other children, each as soon as those that it depends on are ready. One failure stops no other. */
export async function applyOthers(work: Work, children: readonly Child[], surroundings: Surroundings): Promise<void> {
  const others = new Map(
    children.filter(({ object }) => !isFence(object)).map((child) => [childKey(child.object), child]),
  );
  const started = new Map<Child, Promise<boolean>>();
  const settle = async (child: Child): Promise<boolean> => {
    const dependencies = (child.after ?? []).flatMap((key) => others.get(key) ?? []);
    if (!(await Promise.all(dependencies.map(once))).every(Boolean)) {
      work.report.add(
        progressing(
          `${nameOf(child.object)} waits for ${dependencies.map(({ object }) => nameOf(object)).join(', ')}.`,
        ),
      );
      return false;
    }
    const applied = await work.report.attempt(() => applyPatiently(work, child, surroundings));
    return applied !== undefined && (await work.report.attempt(() => isReady(work, child, applied))) === true;
  };
  const once = (child: Child): Promise<boolean> => {
    const settling = started.get(child) ?? settle(child);
    started.set(child, settling);
    return settling;
  };
  await Promise.all([...others.values()].map(once));
}

function applyChild(work: Work, child: Child): Promise<Applied | undefined> {
  if (child.outside) return applyOutside(work, child, child.outside);
  const secret = isA(SECRETS, child.object);
  return applyObject(
    work,
    child.object,
    (live) => (secret ? resolveSecret(work, child, live) : child.object),
    child.yields,
  );
}

async function applyPatiently(work: Work, child: Child, { newNamespace }: Surroundings): Promise<Applied | undefined> {
  try {
    return await applyChild(work, child);
  } catch (error) {
    if (!newNamespace || isSealed(child.object) || !isApiError(error, 403) || error.policy) throw error;
    work.report.add(progressing(`${nameOf(child.object)} waits for the new namespace's quota to be counted.`));
    work.report.retry('backoff');
    return undefined;
  }
}

/** An object that does not block the request does not block those that depend on it either. */
async function isReady(
  { report, services, signal }: Work,
  { readiness = {} }: Child,
  { live }: Applied,
): Promise<boolean> {
  const served = mayAwaitStatus(live)
    ? await services.discovery.resolve(live.apiVersion, live.kind, signal)
    : undefined;
  const state = readinessOf(live, readiness, served?.hasStatus);
  if (state === 'ready') return true;
  if (readiness.blocking === false) {
    report.notReady.push(nameOf(live));
    return true;
  }
  const look = `See: kubectl -n ${live.metadata.namespace} describe ${nameOf(live).toLowerCase()}`;
  if (state === 'failed') report.add({ reason: 'ObjectFailed', message: `${nameOf(live)} has failed. ${look}` });
  else report.add(progressing(`${nameOf(live)} is not ready yet. ${look}`));
  return false;
}

function progressing(message: string): { reason: 'Progressing'; message: string } {
  return { reason: 'Progressing', message };
}
