import type { Containment, Left, Round } from '../../apis/containment.ts';
import { type KubeObject, nameOf, orNone } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import type { RbacRole } from '../../apis/rbac.ts';
import { isA, PODS, ROLES, SERVICE_ACCOUNTS } from '../../apis/resources.ts';
import { formatTime } from '../../apis/time.ts';
import { holdingsOf } from '../access/abilities.ts';
import { clusterRules, identitiesOf, waysIn } from '../access/reach.ts';
import type { ChangeSet, ContainmentOperation } from '../lifecycle/change-set.ts';
import type { Snapshot } from '../snapshot.ts';
import { createdAt, podsIn, replacements, WORKLOAD_TYPES } from './pods.ts';
import {
  forItsOwner,
  isToken,
  type KnownSecret,
  keepsValues,
  obstacleToRotating,
  replaceableKeys,
  rotatedAt,
  secretsNamedBy,
} from './secrets.ts';
import type { Task } from './task.ts';

/** What a namespace holds, as it was just read from the API server. */
export interface Holdings {
  /** Its pods, workloads, Roles and service accounts. */
  readonly objects: readonly KubeObject[];
  readonly secrets: readonly KnownSecret[];
}

/** The types of `Holdings.objects`. */
export const CONTAINED_TYPES = [PODS, ...WORKLOAD_TYPES, ROLES, SERVICE_ACCOUNTS];

/** The API server believes a token for 10 seconds after it last checked it. */
const TOKEN_CACHE_MS = 11_000;
/** How long the pods that use a new password wait for its system to confirm it. Their sessions end regardless after that. */
const CONFIRMATION_MS = 30_000;
const LISTED = 20;
const FINGERPRINTS = 300;

/**
 * The next steps in containing a namespace: delete its token Secrets, replace its generated credentials, and replace its
 * pods. Each follows from what is stored, so a restarted controller goes on where it was. Gives what is left.
 */
export function contain(changes: ChangeSet, task: Task, holdings: Holdings, snapshot: Snapshot): readonly Left[] {
  const { live, state, exposures } = task;
  const store = (containment: Containment): void => {
    if (JSON.stringify(containment) === JSON.stringify(state)) return;
    changes.add({
      step: 'progress',
      type: 'record-containment',
      live,
      containment,
      reason: 'its containment has moved on',
    });
  };
  if (!state.round || exposures.some(({ round }) => !round)) {
    store({ ...state, round: begin(task, holdings, snapshot) });
    changes.again = 'now';
    return [{ object: nameOf(live), why: 'It has just begun.', who: 'Berth' }];
  }

  const { left, ...round } = advance(changes, task, state.round, holdings, snapshot);
  const busy = left.some(({ who }) => who === 'Berth');
  // Without a Lockout, only what Berth has begun is finished: a pod must not be left with a password that was replaced.
  if (left.length === 0 || (exposures.length === 0 && !busy)) {
    const { since, pods, accounts } = round;
    const reached = { upTo: since, ...(pods && { podsUpTo: since }), ...(accounts && { accountsUpTo: since }) };
    store({ ...state, round: undefined, ...(left.length === 0 && exposures.length > 0 && reached) });
    changes.again = 'now';
    return [];
  }
  store({ ...state, round: { ...round, left: left.slice(0, LISTED), leftCount: left.length } });

  // Nothing here is watched, so it is read again: often at first, and then ever more rarely.
  const age = snapshot.now - Date.parse(round.since);
  changes.wakeAt(snapshot.now + Math.min(busy ? Math.max(500, age / 30) : Math.max(2000, age / 10), 600_000), false);
  return left;
}

export function begin({ force, live, exposures, state }: Task, holdings: Holdings, snapshot: Snapshot): Round {
  const { objects, secrets } = holdings;
  const since = formatTime(snapshot.now);
  const pods = podsIn(objects);
  const holdsTokens = pods.length > 0 || secrets.some(isToken);
  const byToken = holdsTokens && accountsReadSecrets(snapshot, live.metadata.name, objects);
  // The kubelet updates a mounted Secret, so a session that is still open would see the new value.
  const mounted = new Set(pods.flatMap((pod) => [...secretsNamedBy(valueAt(pod, ['spec', 'volumes']))]));
  const isExposed = ({ metadata }: KubeObject): boolean => byToken || mounted.has(metadata.name);
  const owners = secrets.filter(forItsOwner);
  const theirs = owners.map(({ metadata, fingerprint }) => [metadata.name, fingerprint]);
  const needs = [...exposures, ...(state.round ? [state.round] : [])];
  return {
    since,
    force,
    pods: needs.some(({ pods }) => pods),
    accounts: needs.some(({ accounts }) => accounts),
    rotateAfter: since,
    rotateAgain: secrets.some((secret) => replaceableKeys(secret).length > 0 && isExposed(secret)) || undefined,
    exposed: orNone(
      owners
        .slice(0, FINGERPRINTS)
        .filter(isExposed)
        .map(({ metadata }) => metadata.name),
    ),
    endedAt: holdsTokens ? undefined : formatTime(0),
    secrets: Object.fromEntries([
      ...theirs.slice(0, FINGERPRINTS),
      ...(theirs.length > FINGERPRINTS ? [['*', '']] : []),
    ]),
    left: [],
    leftCount: 0,
  };
}

/** Whether a stolen token of one of the namespace's service accounts could read a Secret there. */
function accountsReadSecrets(snapshot: Snapshot, namespace: string, objects: readonly KubeObject[]): boolean {
  const accounts = objects
    .filter((object) => isA(SERVICE_ACCOUNTS, object))
    .map(({ metadata }) => ({ serviceAccount: `${namespace}/${metadata.name}` }));
  return waysIn(
    snapshot,
    accounts.flatMap((account) => identitiesOf(account)),
    namespace,
  ).some(({ binding: { roleRef } }) => {
    const role = objects.find((object) => isA(ROLES, object) && object.metadata.name === roleRef.name) as
      | RbacRole
      | undefined;
    return holdingsOf(roleRef.kind === 'Role' ? (role?.rules ?? []) : clusterRules(snapshot, roleRef.name)).includes(
      'Secrets',
    );
  });
}

/** Adds the actions that are due, and gives the round as it then stands. */
export function advance(
  changes: ChangeSet,
  task: Task,
  stored: Round,
  { objects, secrets }: Holdings,
  snapshot: Snapshot,
): Round {
  const { now } = snapshot;
  const round = { ...stored, force: task.force };
  const since = Date.parse(round.since);
  const isOld = (object: KubeObject): boolean => createdAt(object) <= since;
  const act = (operation: ContainmentOperation, reason: string): void =>
    changes.add({ ...operation, step: 'contain', reason });

  const tokens = secrets.filter((secret) => isToken(secret) && isOld(secret));
  for (const live of tokens) act({ type: 'discard', live }, 'its token may have been copied');
  const credentials = rotations(round, secrets, snapshot);
  for (const live of credentials.due) act({ type: 'rotate', live }, 'its values may have been read');
  const cutoffOf = (pod: KubeObject): number | undefined => {
    const used = [...secretsNamedBy(pod.spec)];
    if (used.some((name) => credentials.changing.has(name))) return undefined;
    // A second more, for a pod that started while the Secret was being written.
    const replaced = secrets.filter((secret) => used.includes(secret.metadata.name) && rotatedAt(secret) >= since);
    // A subject that could only read Secrets was never in a pod, so only those that use a replaced credential go.
    return Math.max(round.pods ? since : 0, ...replaced.map((secret) => rotatedAt(secret) + 1000));
  };
  const pods = replacements({ objects, force: round.force, now, cutoffOf });
  for (const { operations, why } of pods) for (const operation of operations) act(operation, why);

  const accounts = round.accounts ? objects.filter((object) => isA(SERVICE_ACCOUNTS, object) && isOld(object)) : [];
  const ways: Left[] = [
    ...pods.map(({ operations, ...left }) => left),
    ...tokens.map((token) => ({ object: nameOf(token), why: 'It is being deleted.', who: 'Berth' }) as const),
    ...accounts.map(
      (account) =>
        ({
          object: nameOf(account),
          why: 'The subject could ask for tokens of it. Delete it, and create it again.',
          who: 'the team',
        }) as const,
    ),
  ];
  const endedAt = round.endedAt ?? (ways.length === 0 ? formatTime(now) : undefined);
  const cached = endedAt === undefined || now < Date.parse(endedAt) + TOKEN_CACHE_MS;
  const { left: theirs, ...prints } = ownersSecrets(round, secrets.filter(isOld), cached);
  const left = [...ways, ...credentials.left, ...theirs];
  if (endedAt === undefined) return { ...round, left };
  if (!cached && !round.rotateAgain) return { ...round, ...prints, endedAt, left };

  const why = cached
    ? 'The API server may accept the old tokens for 10 more seconds.'
    : 'An old pod could read the new credentials, so they are replaced once more.';
  const next = cached ? {} : { rotateAfter: formatTime(now), rotateAgain: undefined };
  return { ...round, ...prints, ...next, endedAt, left: [{ object: nameOf(task.live), why, who: 'Berth' }, ...left] };
}

/** The Secrets that their owners have yet to change. While `watched`, an old pod or token could still read some of them. */
function ownersSecrets(
  round: Round,
  old: readonly KnownSecret[],
  watched: boolean,
): Pick<Round, 'secrets' | 'exposed' | 'left'> {
  const exposed = old.filter(({ metadata }) => round.exposed?.includes(metadata.name));
  const secrets = {
    ...round.secrets,
    ...Object.fromEntries(exposed.map(({ metadata, fingerprint }) => [metadata.name, fingerprint])),
  };
  const left = old.flatMap((secret) => {
    const { name } = secret.metadata;
    const unchanged = Object.hasOwn(secrets, name) ? keepsValues(secret, secrets[name]) : '*' in secrets;
    const told = unchanged ? forItsOwner(secret) : undefined;
    const wait =
      watched && exposed.includes(secret) ? ' Do that once the old pods are gone: they could read new values.' : '';
    return told ? { ...told, why: told.why + wait } : [];
  });
  return { secrets, exposed: watched ? round.exposed : undefined, left };
}

/** The generated Secrets to replace now, the names of those whose values are in flux, and what to say of them all. */
function rotations({ rotateAfter }: Round, secrets: readonly KnownSecret[], snapshot: Snapshot) {
  const after = Date.parse(rotateAfter);
  const generated = secrets.filter((secret) => replaceableKeys(secret).length > 0 && createdAt(secret) <= after);
  const { done = [], stale = [] } = Object.groupBy(generated, (secret) =>
    rotatedAt(secret) >= after ? 'done' : 'stale',
  );
  const due = stale.filter((secret) => !obstacleToRotating(secret, snapshot));
  const unconfirmed = done.filter(({ confirmed }) => confirmed === false);
  // A controller that has just started has yet to hear from the system. To restart the pods now would restart them twice.
  const awaited = stale.filter((secret) => obstacleToRotating(secret, snapshot)?.who === 'Berth');
  const changing = [
    ...due,
    ...[...awaited, ...unconfirmed].filter(
      (secret) => snapshot.now < Math.max(after, rotatedAt(secret)) + CONFIRMATION_MS,
    ),
  ];
  const replacing = (secret: KnownSecret): Left => ({
    object: nameOf(secret),
    why: 'Its generated values are being replaced.',
    who: 'Berth',
  });
  return {
    due,
    changing: new Set(changing.map(({ metadata }) => metadata.name)),
    left: [
      ...stale.map((secret) => obstacleToRotating(secret, snapshot) ?? replacing(secret)),
      ...unconfirmed.map(replacing),
    ],
  };
}
