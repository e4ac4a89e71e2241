import { FINALIZER } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import { toJsonPointer } from '../../apis/path.ts';
import type { Action, ChangeSet, Notice, Read } from '../../engine/lifecycle/change-set.ts';
import { filedKey } from '../../engine/lifetime.ts';
import { recordEvidence } from '../access/evidence.ts';
import { closeOutside } from '../outside/close.ts';
import type { JsonPatch, Work } from '../work.ts';
import { apply, recordDependent, recordOwn } from './apply.ts';
import { grant, revoke } from './bindings.ts';
import { confirm } from './confirm.ts';
import { paced, type Result } from './pacing.ts';
import { disown, remove, sweep } from './prune.ts';

/** Carries change sets out. It decides nothing: an action runs when its preconditions hold, and otherwise does not. */
export class Executor {
  readonly notices: Notice[] = [];
  readonly #work: Work;
  readonly #unmet = new Set<string>();
  readonly #reads = new Map<string, Promise<true | undefined>>();

  constructor(work: Work) {
    this.#work = work;
  }

  readonly succeeded = (step: string): boolean => !this.#unmet.has(step);

  async execute(changes: ChangeSet): Promise<void> {
    const { report } = this.#work;
    for (const problem of changes.problems) report.add(problem);
    for (const name of changes.unmet) this.#unmet.add(name);
    report.notReady.push(...changes.notReady);
    report.inconclusive ||= changes.inconclusive;
    for (let start = 0, end = 0; start < changes.actions.length; start = end) {
      while (end < changes.actions.length && changes.actions[end]?.step === changes.actions[start]?.step) end++;
      await this.#runStep(changes.actions.slice(start, end));
    }
  }

  /** Each read is made once in a reconcile. */
  async confirm(reads: readonly Read[], urgent = false): Promise<boolean> {
    const attempt = (read: Read) =>
      this.#work.report.attempt(() => confirm(this.#work, read), urgent ? 'removal' : undefined);
    const once = (read: Read) =>
      this.#reads.getOrInsertComputed(JSON.stringify({ ...read, believed: undefined }), () => attempt(read));
    const live = await Promise.all(reads.filter(({ of }) => of !== 'inputs').map(once));
    // Whether something newer has arrived is asked last, and afresh.
    return (
      live.every(Boolean) && (await Promise.all(reads.filter(({ of }) => of === 'inputs').map(attempt))).every(Boolean)
    );
  }

  /** Side by side, except that an action waits for those in its step that it needs. */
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
    const { report } = this.#work;
    const { needs = [], confirm: reads = [], step, id = '' } = action;
    // A removal that has just failed is tried again by the next reconcile.
    if (step === 'revoke' && this.#unmet.has(id)) return false;
    if (!needs.every(this.succeeded)) return this.#skip(action);
    if (reads.length > 0 && !(await this.confirm(reads))) {
      // If it cannot be confirmed that the data may go, the login is ended all the same.
      if (action.type === 'close-outside' && action.destroy && report.failing)
        closeOutside(this.#work, { ...action, destroy: false });
      return false;
    }
    const result = await report.attempt(
      () => paced(this.#work, action, () => perform(this.#work, action)),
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
      this.#work.report.add({
        reason: 'Progressing',
        message: `${nameOf(child.object)} waits for ${awaited.join(', ')}.`,
      });
    }
    return false;
  }
}

function perform(work: Work, action: Action): Promise<Result> | Result {
  switch (action.type) {
    case 'revoke':
      return revoke(work, action);
    case 'grant':
      return grant(work, action);
    case 'verify':
      return recordEvidence(work, action.wanted);
    case 'finalize':
      return finalize(work, action);
    case 'record':
      return recordOwn(work, action);
    case 'record-dependent':
      return recordDependent(work, action);
    case 'apply':
      return apply(work, action);
    case 'delete':
      return remove(work, action.live);
    case 'disown':
      return disown(work, action.live);
    case 'sweep':
      return sweep(work, action);
    case 'close-outside':
      return closeOutside(work, action);
  }
}

/** The write carries the version that was read, so a finalizer that someone adds meanwhile survives. */
async function finalize(work: Work, { live, hold }: Extract<Action, { type: 'finalize' }>): Promise<true> {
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
  await work.patch(work.services.caches.require(live), live, patch);
  return true;
}
