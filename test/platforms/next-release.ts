import { DEFAULT_SIZES, definePlatform, environment } from 'berth';
import current from './observing.ts';

/** The observing platform after a change that reaches every environment. */
export default definePlatform({
  extends: current,
  compositions: [
    environment({
      sizes: { ...DEFAULT_SIZES, small: { quota: { ...DEFAULT_SIZES.small.quota, pods: 30 } } },
      standingAccess: [{ group: 'sre', role: 'viewer' }],
      defaultPeers: { allowTo: ['internet'] },
    }),
  ],
});
