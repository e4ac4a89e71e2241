import type { WantedAccess } from '../../engine/access-plan.ts';
import type { Situation } from '../../engine/situation.ts';
import type { Standing } from '../status/conditions.ts';
import type { Learnt } from '../status/request.ts';
import type { Work } from '../work.ts';
import type { HeldRequest } from './held-request.ts';

/** What the steps of a request's pass work from. */
export interface Job {
  readonly work: Work;
  readonly held: HeldRequest;
  readonly situation: Situation;
  readonly wanted: WantedAccess;
  /** Whether all unwanted access is out. Old rights go before new ones come. */
  readonly revoked: boolean;
}

/** What they tell the status, beside the problems in the report. */
export interface Result {
  readonly learnt: Learnt;
  /** @default Ready */
  readonly settled?: Standing['settled'];
  /** The request is on its way out, and gets no more status. */
  readonly released?: boolean;
}
