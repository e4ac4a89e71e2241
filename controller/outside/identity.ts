import { digest } from '../../apis/digest.ts';
import { type Owner, ownerKey } from '../../apis/marks.ts';
import type { OutsideIntent } from '../../apis/record.ts';

/**
 * The namespace is part of the name, so that a request which is filed again in another environment does not bring the
 * data along. The digest keeps `a-b/c` and `a/b-c` apart.
 */
export function outsideId(owner: Owner, namespace: string): string {
  const readable = `${namespace}_${owner.name}`.replaceAll(/[^a-z0-9]/g, '_').slice(0, 30);
  return `berth_${readable}_${digest([ownerKey(owner), namespace]).slice(0, 16)}`;
}

/** What a system keeps for Berth as a resource's `version`. Each part is a digest. */
export interface Stamp {
  readonly cluster: string;
  /** One spell of access, from the record's listing of the resource to its revocation. */
  readonly claim: string;
  readonly password: string;
  readonly settings: string;
}

/** Who asks. A restore changes the cluster and keeps the claim; the loss of a namespace does the opposite. */
export interface Claimant {
  readonly cluster: string;
  readonly claim?: string;
  /** The platform team says that no other cluster uses the system. */
  readonly exclusive: boolean;
}

export function claimOf({ claim, since }: Partial<OutsideIntent>): string | undefined {
  return since && digest([claim, since]);
}

export function formatStamp({ cluster, claim, password, settings }: Stamp): string {
  return [cluster, claim, password, settings].join('.');
}

export function parseStamp(version: string | undefined): Stamp | undefined {
  const [cluster, claim, password, settings] = version?.split('.') ?? [];
  return cluster && claim && password && settings ? { cluster, claim, password, settings } : undefined;
}

/** Two clusters that share a system give the same request the same name. The stamp says whose it is. */
export function isAnotherClusters(stamp: Stamp | undefined, { cluster, claim, exclusive }: Claimant): boolean {
  return stamp !== undefined && !exclusive && stamp.cluster !== cluster && stamp.claim !== claim;
}
