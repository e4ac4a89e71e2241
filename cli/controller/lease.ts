import { SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import type { Ref } from '../../apis/object.ts';

/** The Lease that the replicas compete for. */
export const LEASE: Ref = { name: 'berth', namespace: SYSTEM_NAMESPACE };
