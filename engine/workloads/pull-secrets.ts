import { isDeepStrictEqual } from 'node:util';
import type { OwnerRecord } from '../../apis/record.ts';
import { SERVICE_ACCOUNTS } from '../../apis/resources.ts';
import type { ChangeSet } from '../lifecycle/change-set.ts';
import { isDefaultAccount, pullSecretsOf } from '../objects/diff.ts';
import { objectsAt, type Snapshot } from '../snapshot.ts';
import { sharedPullSecrets } from './allowances.ts';

/** Apart from Berth's other field managers, so that an account which gets the field does not count as Berth's. */
export const PULL_SECRETS_MANAGER = 'berth-pull-secrets';

/** Charts make service accounts of their own, so each one that names no pull Secret gets those of the default account. */
export function sharePullSecrets(changes: ChangeSet, snapshot: Snapshot, namespace: string, record: OwnerRecord): void {
  const names = sharedPullSecrets(snapshot, record);
  if (names.length === 0) return;
  for (const live of objectsAt(snapshot, SERVICE_ACCOUNTS, snapshot.within(SERVICE_ACCOUNTS, namespace))) {
    const own = pullSecretsOf(live);
    const shared = live.metadata.managedFields?.some(({ manager }) => manager === PULL_SECRETS_MANAGER);
    if (isDefaultAccount(live) || (own.length > 0 && !shared) || isDeepStrictEqual(own, names)) continue;
    changes.add({ step: 'objects', type: 'share-pull-secrets', live, names, reason: 'its pods pull with them' });
  }
}
