import { markedOwner, type Owner, ownerKey } from '../apis/marks.ts';
import type { KubeObject, Ref } from '../apis/object.ts';
import { formatCpu, formatMemory } from '../apis/quantity.ts';
import { amountsAt, liftedIn } from '../apis/quota.ts';
import { allRecords, type OwnerRecord } from '../apis/record.ts';
import { addUsage, maxUsage, NO_USAGE, quotaUsage, recordedUsage, subtractUsage, type Usage } from '../apis/usage.ts';

/** What one owner takes from its team's budget in one namespace. `total` is the maximum of the other usages. */
interface Share {
  readonly team: string;
  recorded?: Usage;
  /** A record that is on its way to the server. */
  pending?: Usage;
  /** By name. Pods outlive a lowered quota, so budget is freed only when they have gone. */
  quotas?: Record<string, Usage>;
  total: Usage;
}

/** What each team uses, kept as running totals. The controller and the offline commands feed it the same objects. */
export class Budgets {
  /** By namespace, then by `ownerKey`. */
  readonly #shares = new Map<string, Record<string, Share>>();
  readonly #totals = new Map<string, Usage>();
  /** The namespace in which each owner has a reservation. */
  readonly #pending = new Map<string, string>();
  readonly #onFreed?: (team: string) => void;

  constructor(onFreed?: (team: string) => void) {
    this.#onFreed = onFreed;
  }

  usage(owner: Owner, namespace: string): { others: Usage; own: Usage } {
    const share = this.#shares.get(namespace)?.[ownerKey(owner)];
    const others = subtractUsage(this.#totals.get(owner.team) ?? NO_USAGE, share?.total ?? NO_USAGE);
    return { others, own: share ? storedUsage(share) : NO_USAGE };
  }

  observeNamespace(name: string, namespace: KubeObject | undefined): void {
    const records = new Map(allRecords(namespace).map((record) => [ownerKey(record.owner), recordedUsage(record)]));
    for (const key of new Set([...Object.keys(this.#shares.get(name) ?? {}), ...records.keys()])) {
      this.#update(name, key, () => ({ recorded: records.get(key) }));
    }
  }

  observeQuota({ namespace = '', name }: Ref, quota: KubeObject | undefined): void {
    const owner = quota && markedOwner(quota);
    for (const key of new Set([...Object.keys(this.#shares.get(namespace) ?? {}), ...(owner ? [owner] : [])])) {
      this.#update(namespace, key, ({ quotas: { [name]: _, ...others } = {} }) => {
        const quotas = quota && key === owner ? { ...others, [name]: heldBy(quota) } : others;
        return { quotas: Object.keys(quotas).length > 0 ? quotas : undefined };
      });
    }
  }

  /** Counts a record from the moment that it is accepted, so that two requests cannot both take the last of a budget. */
  reserve(owner: Owner, namespace: string, record: OwnerRecord): void {
    const key = ownerKey(owner);
    if (this.#pending.get(key) !== namespace) this.release(owner);
    this.#pending.set(key, namespace);
    this.#update(namespace, key, () => ({ pending: recordedUsage(record) }));
  }

  release(owner: Owner): void {
    const key = ownerKey(owner);
    const namespace = this.#pending.get(key);
    this.#pending.delete(key);
    if (namespace !== undefined) this.#update(namespace, key, () => ({ pending: undefined }));
  }

  #update(namespace: string, key: string, change: (share: Share) => Partial<Share>): void {
    const shares = this.#shares.getOrInsert(namespace, {});
    const share = shares[key] ?? { team: key.split('/')[1] ?? '', total: NO_USAGE };
    const before = share.total;
    Object.assign(share, change(share));
    share.total = maxUsage(storedUsage(share), share.pending ?? NO_USAGE);
    if (share.recorded || share.pending || share.quotas) shares[key] = share;
    else delete shares[key];
    if (Object.keys(shares).length === 0) this.#shares.delete(namespace);
    const growth = subtractUsage(share.total, before);
    this.#totals.set(share.team, addUsage(this.#totals.get(share.team) ?? NO_USAGE, growth));
    const { quota, ...measures } = growth;
    if (Object.values({ ...quota, ...measures }).some((amount) => amount < 0n)) this.#onFreed?.(share.team);
  }
}

function storedUsage({ recorded, quotas = {} }: Share): Usage {
  if (!recorded?.environments) return recorded ?? NO_USAGE;
  const least = (measure: 'cpu' | 'memory'): bigint =>
    Object.values(quotas)
      .flatMap((quota) => quota[measure] || [])
      .sort((a, b) => Number(a - b))[0] ?? 0n;
  return maxUsage(recorded, { ...NO_USAGE, cpu: least('cpu'), memory: least('memory') });
}

/** Admission goes by `status.hard`, which follows `spec.hard` a moment later. */
function heldBy(quota: KubeObject): Usage {
  const sections = [
    ['spec', 'hard'],
    ['status', 'hard'],
    ['status', 'used'],
  ];
  return sections.map((section) => quotaUsage([quota], section)).reduce(maxUsage);
}

/** A quota's status changes with every pod. This is the part that the engine reads, which is usually nothing. */
export function neededStatus(quota: KubeObject): object | undefined {
  const [{ cpu, memory }, allowed] = [heldBy(quota), quotaUsage([quota])];
  const over = cpu > allowed.cpu || memory > allowed.memory;
  const lifted = liftedIn(quota);
  const measured = Object.entries(amountsAt(quota, 'status')).filter(([key]) => lifted[key] === 'measuring');
  if (!over && measured.length === 0) return undefined;
  return {
    used: { ...Object.fromEntries(measured), ...(over && { cpu: formatCpu(cpu), memory: formatMemory(memory) }) },
  };
}
