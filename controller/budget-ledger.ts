import type { KubeObject } from '../apis/object.ts';
import { readRecord } from '../apis/record.ts';
import { addUsage, combineUsage, NO_USAGE, recordedUsage, subtractUsage, type Usage } from '../apis/usage.ts';

interface Share {
  readonly team: string;
  readonly namespace: string;
  readonly usage: Usage;
}

/**
 * Each team's running total of its records, and of records that are on their way to the server. A pass checks the
 * budget and takes its hold with no await between the two, which makes them serial.
 */
export class BudgetLedger {
  readonly #recorded = new Map<string, Share>();
  readonly #totals = new Map<string, Usage>();
  readonly #holds = new Map<string, Share>();
  readonly #onFreed: (team: string) => void;

  constructor(onFreed: (team: string) => void) {
    this.#onFreed = onFreed;
  }

  observe(name: string, namespace: KubeObject | undefined): void {
    const record = readRecord(namespace);
    const before = this.#recorded.get(name);
    const after = record && { team: record.owner.team, namespace: name, usage: recordedUsage(record) };
    if (before) this.#totals.set(before.team, subtractUsage(this.#total(before.team), before.usage));
    if (after) this.#totals.set(after.team, addUsage(this.#total(after.team), after.usage));
    if (after) this.#recorded.set(name, after);
    else this.#recorded.delete(name);
    if (before && isSome(this.#unrecorded(before))) this.#onFreed(before.team);
  }

  usage(team: string, exceptNamespace: string): Usage {
    const held = [...this.#holds.values()].filter((hold) => hold.team === team && hold.namespace !== exceptNamespace);
    const others = subtractUsage(this.#total(team), this.#recordedFor(team, exceptNamespace));
    return held.map((hold) => this.#unrecorded(hold)).reduce(addUsage, others);
  }

  hold(key: string, share: Share): void {
    this.#holds.set(key, share);
  }

  /** A write that failed may still have landed, so its hold stays until the key's next pass. */
  release(key: string): void {
    const hold = this.#holds.get(key);
    this.#holds.delete(key);
    if (hold && isSome(this.#unrecorded(hold))) this.#onFreed(hold.team);
  }

  #total(team: string): Usage {
    return this.#totals.get(team) ?? NO_USAGE;
  }

  #recordedFor(team: string, namespace: string): Usage {
    const share = this.#recorded.get(namespace);
    return share?.team === team ? share.usage : NO_USAGE;
  }

  #unrecorded({ team, namespace, usage }: Share): Usage {
    return combineUsage(usage, this.#recordedFor(team, namespace), (held, known) => (held > known ? held - known : 0n));
  }
}

function isSome(usage: Usage): boolean {
  return Object.values(usage).some((amount) => amount > 0n);
}
