import type { Revocation } from '../../apis/revocation.ts';
import { parseTime } from '../../apis/time.ts';

/** When the oldest Revocation was written. Pruning needs no more than this, so Revocations need not be cached for it. */
export class OldestRevocation {
  /** No Revocation is older. This one may have been deleted since. */
  verifiedAt = Number.POSITIVE_INFINITY;
  /** Pruning reads every Revocation, so it pauses until this time. */
  pausedUntil = 0;
  onOlder?: () => void;

  note(verifiedAt: number): void {
    if (verifiedAt >= this.verifiedAt) return;
    this.verifiedAt = verifiedAt;
    this.onOlder?.();
  }
}

/** A Revocation ages by its own date, not by its creation: a restore must not make it young again. */
export function dateOf({ spec }: Revocation): number {
  return parseTime(spec.verifiedAt) ?? Number.POSITIVE_INFINITY;
}
