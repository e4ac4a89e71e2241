import type { Lockout } from '../../apis/lockout.ts';
import { FINALIZER } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { toJsonPointer } from '../../apis/path.ts';
import type { Binding } from '../../apis/rbac.ts';
import { subjectKey } from '../../apis/subject.ts';
import { carriesGrants } from '../../engine/access/bindings.ts';
import type { Action, ChangeSet, Notice, Read } from '../../engine/lifecycle/change-set.ts';
import { nameTaken } from '../../engine/lifecycle/objects.ts';
import { filedKey } from '../../engine/lifetime.ts';
import { closeOutside } from '../outside/close.ts';
import type { JsonPatch, Reconcile } from '../reconcile.ts';
import { Stale } from '../status/report.ts';
import { attest, noteLosses, recordEvidence } from '../verify/evidence.ts';
import { grant, revoke } from './bindings.ts';
import { performContainment } from './containment.ts';
import { apply, disown, recordDependent, recordOwn, remove, sharePullSecrets, sweep } from './objects.ts';
import { paced, type Result } from './pacing.ts';

/** Carries change sets out. It decides nothing: an action runs when its preconditions hold, and otherwise does not. */
export class Executor {
  readonly notices: Notice[] = [];
  readonly #reconcile: Reconcile;
  readonly #unmet = new Set<string>();
  readonly #reads = new Map<string, Promise<true | undefined>>();

  constructor(reconcile: Reconcile) {
    this.#reconcile = reconcile;
  }

  readonly succeeded = (step: string): boolean => !this.#unmet.has(step);

  async execute(changes: ChangeSet): Promise<void> {
    const { report } = this.#reconcile;
    for (const problem of changes.problems) report.add(problem);
    for (const name of changes.unmet) this.#unmet.add(name);
    report.notReady.push(...changes.notReady);
    report.inconclusive ||= changes.inconclusive;
    for (let start = 0, end = 0; start < changes.actions.length; start = end) {
      while (end < changes.actions.length && changes.actions[end]?.step === changes.actions[start]?.step) end++;
      await this.#runStep(changes.actions.slice(start, end));
    }
  }

  /** Checks an action's preconditions against the API server. Each read is made at most once per reconcile. */
  async confirm(reads: readonly Read[], urgent = false): Promise<boolean> {
    const attempt = (read: Read) =>
      this.#reconcile.report.attempt(() => confirm(this.#reconcile, read), urgent ? 'removal' : undefined);
    const once = (read: Read) =>
      this.#reads.getOrInsertComputed(JSON.stringify({ ...read, believed: undefined }), () => attempt(read));
    const live = await Promise.all(reads.filter(({ of }) => of !== 'inputs').map(once));
    // Check for a newer event last and never cache the answer, since one can arrive during the reads above.
    return (
      live.every(Boolean) && (await Promise.all(reads.filter(({ of }) => of === 'inputs').map(attempt))).every(Boolean)
    );
  }

  /** Runs a step's actions concurrently, except that an action waits for those in the step that it needs. */
  async #runStep(actions: readonly Action[]): Promise<void> {
    const byId = new Map(actions.map((action) => [action.id, action]));
    const started = new Map<Action, Promise<void>>();
    const start = (action: Action): Promise<void> =>
      started.getOrInsertComputed(action, async () => {
        const earlier = action.needs?.flatMap((id) => byId.get(id) ?? []) ?? [];
        if (earlier.length > 0) await Promise.all(earlier.map(start));
        const result = await this.#run(action);
        if (result !== true && action.id) this.#unmet.add(action.id);
        if (!result) this.#unmet.add(action.step);
      });
    await Promise.all(actions.map(start));
  }

  async #run(action: Action): Promise<boolean | 'unready'> {
    const { report } = this.#reconcile;
    const { needs = [], confirm: reads = [], step, id = '' } = action;
    // A removal that has just failed is tried again by the next reconcile.
    if (step === 'revoke' && this.#unmet.has(id)) return false;
    if (!needs.every(this.succeeded)) return this.#skip(action);
    if (reads.length > 0 && !(await this.confirm(reads))) {
      // If it cannot be confirmed that the data may go, the login is ended all the same.
      if (action.type === 'close-outside' && action.destroy && report.failing)
        closeOutside(this.#reconcile, { ...action, destroy: false });
      return false;
    }
    const result = await report.attempt(
      () => paced(this.#reconcile, action, () => perform(this.#reconcile, action)),
      step === 'revoke' ? 'removal' : undefined,
    );
    if (result && action.notice) this.notices.push(action.notice);
    if (!result && step === 'revoke' && report.failing) {
      report.add({
        reason: 'RemovingAccess',
        message: 'A removed grant is still bound: see status.access. Berth keeps trying.',
      });
    }
    return result ?? false;
  }

  #skip(action: Action): false {
    const { child } = action.type === 'apply' ? action : {};
    const awaited = child?.after?.filter((id) => !this.succeeded(id)).map((id) => id.slice(id.indexOf('/') + 1)) ?? [];
    if (child && awaited.length > 0) {
      this.#reconcile.report.add({
        reason: 'Progressing',
        message: `${nameOf(child.object)} waits for ${awaited.join(', ')}.`,
      });
    }
    return false;
  }
}

function perform(reconcile: Reconcile, action: Action): Promise<Result> | Result {
  switch (action.type) {
    case 'revoke':
      return revoke(reconcile, action);
    case 'grant':
      return grant(reconcile, action);
    case 'verify':
      return recordEvidence(reconcile, action.wanted);
    case 'finalize':
      return finalize(reconcile, action);
    case 'record':
      return recordOwn(reconcile, action);
    case 'record-dependent':
      return recordDependent(reconcile, action);
    case 'apply':
      return apply(reconcile, action);
    case 'share-pull-secrets':
      return sharePullSecrets(reconcile, action);
    case 'delete':
      return remove(reconcile, action);
    case 'disown':
      return disown(reconcile, action.live);
    case 'sweep':
      return sweep(reconcile, action);
    case 'close-outside':
      return closeOutside(reconcile, action);
    case 'note-losses':
      return noteLosses(reconcile, action);
    case 'attest':
      return attest(reconcile, action);
    default:
      return performContainment(reconcile, action);
  }
}

/** The write carries the version that was read, so a finalizer that someone adds meanwhile survives. */
async function finalize(reconcile: Reconcile, { live, hold }: Extract<Action, { type: 'finalize' }>): Promise<true> {
  const { finalizers = [], annotations, creationTimestamp } = live.metadata;
  const value = hold ? [...new Set([...finalizers, FINALIZER])] : finalizers.filter((name) => name !== FINALIZER);
  const patch: JsonPatch = [{ op: 'add', path: '/metadata/finalizers', value }];
  // One key is added, since the cache does not hold all of a request's annotations.
  if (hold && live.spec.expiresAfter !== undefined && !annotations?.[filedKey(live)]) {
    if (!annotations) patch.push({ op: 'add', path: '/metadata/annotations', value: {} });
    patch.push({
      op: 'add',
      path: toJsonPointer(['metadata', 'annotations', filedKey(live)]),
      value: creationTimestamp,
    });
  }
  await reconcile.patch(reconcile.services.caches.require(live), live, patch);
  return true;
}

/** Throws `Stale` unless the server agrees with the snapshot. By then the cache has caught up. */
async function confirm(reconcile: Reconcile, read: Read): Promise<true | undefined> {
  if (read.of !== 'name') {
    if (await isCurrent(reconcile, read)) return true;
    throw new Stale();
  }
  const { object } = read;
  const taken = nameTaken(
    object,
    await reconcile.services.caches.require(object).refresh(object.metadata, reconcile.signal),
  );
  reconcile.report.add(taken);
  if (taken) reconcile.report.retry('slow');
  return taken ? undefined : true;
}

/** A generation changes with the spec, and not with the status. A CRD's does not change when it is deleted. */
function versionOf(object: KubeObject | undefined): string {
  const { uid, generation, resourceVersion, deletionTimestamp } = object?.metadata ?? {};
  return `${uid} ${generation ?? resourceVersion} ${deletionTimestamp}`;
}

async function isCurrent(reconcile: Reconcile, read: Exclude<Read, { of: 'name' }>): Promise<boolean> {
  const { client, caches } = reconcile.services;
  const { signal } = reconcile.context;
  switch (read.of) {
    case 'object':
      return (
        versionOf(await caches.require(read.type).refresh(read.ref, signal)) ===
        versionOf(reconcile.latest(read.believed))
      );
    case 'bindings': {
      const { bindings } = caches;
      const ifOwn = (binding: Binding): Binding | undefined => (carriesGrants(binding) ? binding : undefined);
      const listed = await client.list(bindings.resource, { namespace: read.namespace }, signal, ifOwn);
      const unseen = listed.filter((binding) => versionOf(bindings.get(binding.metadata)) !== versionOf(binding));
      await Promise.all(unseen.map(({ metadata }) => bindings.refresh(metadata, signal)));
      return unseen.length === 0;
    }
    case 'lockouts': {
      const lockouts = await client.list<Lockout>(caches.lockouts.resource, {}, reconcile.signal);
      const missed = lockouts.find(({ spec }) => read.subjects.includes(subjectKey(spec.subject)));
      if (missed) await caches.lockouts.refresh(missed.metadata, reconcile.signal);
      return !missed;
    }
    case 'policies': {
      const { policies } = caches;
      const listed = await client.list(policies.resource, {}, signal);
      const unseen = listed.filter((policy) => versionOf(policies.get(policy.metadata)) !== versionOf(policy));
      await Promise.all(unseen.map(({ metadata }) => policies.refresh(metadata, signal)));
      return unseen.length === 0;
    }
    case 'inputs':
      return !reconcile.context.superseded();
  }
}
