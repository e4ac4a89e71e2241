import { markedOwner, parseOwnerKey, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import type { Binding } from '../../apis/rbac.ts';
import type { AccessStatus } from '../../apis/status.ts';
import { readSubject, type Subject, subjectKey, subjectParts } from '../../apis/subject.ts';
import { hasPassed, parseTime } from '../../apis/time.ts';
import { carriesGrants, type Holder, readBinding } from '../../engine/access/bindings.ts';
import { outsideId } from '../../engine/render/child.ts';
import { sortedBy } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { AccessLine, Origin } from '../report.ts';
import { type Powers, powersOf } from './abilities.ts';
import type { Focus } from './focus.ts';

/** A line of the report, with what the other sections need to know of it. */
export interface Way {
  readonly line: AccessLine;
  readonly powers: Powers;
}

const EVERYONE = /^system:(authenticated|unauthenticated|anonymous|serviceaccounts(:.*)?)$/;

/** Lists every subject of every binding. It reads the live bindings, not what the requests ask for. */
export function allWays(inventory: Inventory): Way[] {
  const known = new Map<string, Powers>();
  const lockouts = new Map(inventory.lockouts.map(({ spec, metadata }) => [subjectKey(spec.subject), metadata.name]));
  return sortedBy(inventory.bindings, ({ metadata }) => [metadata.namespace, metadata.name]).flatMap((binding) => {
    const { roleRef, metadata } = binding;
    const key = `${roleRef.kind === 'Role' ? metadata.namespace : ''}/${roleRef.name}`;
    const powers = known.getOrInsertComputed(key, () =>
      powersOf(inventory.roles.get(key) ?? [], inventory.requestKinds),
    );
    return linesOf(inventory, binding, powers, lockouts).map((line) => ({ line, powers }));
  });
}

function linesOf(inventory: Inventory, binding: Binding, powers: Powers, lockouts: Map<string, string>): AccessLine[] {
  const { namespace, creationTimestamp } = binding.metadata;
  const { role, holders } = readBinding(binding);
  const record = inventory.namespaces.get(namespace ?? '')?.record;
  const home = inventory.teamIn(namespace ?? '');
  const mark = namespace && markedOwner(binding);
  const request = mark ? parseOwnerKey(mark) : undefined;
  const filed = inventory.owners.get(mark || '');
  const entries = filed?.status?.access?.filter((entry) => entry.role === role) ?? [];
  const statuses = new Map(entries.map((entry) => [subjectKey(readSubject(entry) ?? {}), entry]));

  return holders.map((holder) => {
    const { subject } = holder;
    const origin = request ? ownOrigin(binding, holder, request.kind) : foreignOrigin(binding, subject, powers);
    const { level, can } = powers;
    const team = record?.owner.team ?? request?.team ?? home?.team;
    const line = { subject, namespace, team, role: binding.roleRef.name, level, can, origin, binding: nameOf(binding) };
    if (!request || origin === 'foreign') return { ...line, since: request ? undefined : creationTimestamp };
    if (origin === 'composition') return { ...line, request, since: creationTimestamp };

    const status = statuses.get(subjectKey(subject));
    const until = earliest([holder.until, status?.until, filed?.status?.expiresAt, record?.expiresAt]);
    const ended = !filed || filed.metadata.deletionTimestamp !== undefined;
    const overdue = whyOverdue(lockouts.get(subjectKey(subject)), ended, status, until, inventory.now);
    return { ...line, role, request, exception: holder.exception, since: holder.since, until, overdue };
  });
}

function ownOrigin(binding: Binding, { since, standing }: Holder, kind: string): Origin {
  if (!carriesGrants(binding)) return 'composition';
  if (since === undefined) return 'foreign';
  if (standing) return 'standing';
  return kind === 'Team' ? 'owner' : 'request';
}

/** Anyone can be added to a default binding, so it counts as Kubernetes' own only for a system subject. */
function foreignOrigin({ metadata }: Binding, subject: Subject, { reach }: Powers): Origin {
  if (subject.serviceAccount === `${SYSTEM_NAMESPACE}/${SERVICE_ACCOUNT}`) return 'controller';
  if (metadata.labels?.['kubernetes.io/bootstrapping'] !== 'rbac-defaults') return 'foreign';
  const [, name] = subjectParts(subject);
  const component = subject.serviceAccount?.startsWith('kube-system/') && metadata.name.startsWith('system:');
  const own = EVERYONE.test(name) ? reach === 'none' : component || name.startsWith('system:');
  return own ? 'kubernetes' : 'foreign';
}

function earliest(times: readonly (string | undefined)[]): string | undefined {
  return times.filter((time) => time !== undefined).sort((a, b) => (parseTime(a) ?? 0) - (parseTime(b) ?? 0))[0];
}

function whyOverdue(
  lockout: string | undefined,
  requestEnded: boolean,
  status: AccessStatus | undefined,
  until: string | undefined,
  now: number,
): string | undefined {
  if (lockout) return `the Lockout ${lockout} names it`;
  if (requestEnded) return 'its request was deleted';
  if (until !== undefined && hasPassed(until, now)) return `it ended at ${until}`;
  return status?.state === 'Removing' ? 'Berth has not been able to remove it' : undefined;
}

/** The logins that Berth has opened on outside systems. Whoever can read their Secrets can use them. */
export function loginWays({ namespaces }: Inventory): Way[] {
  const powers = { ...powersOf([], []), level: 'write' } as const;
  return [...namespaces].flatMap(([namespace, { record, dependents }]) =>
    [...(record ? [record] : []), ...dependents]
      .filter(({ state }) => state === 'active')
      .flatMap(({ owner: request, outside = [], expiresAt: until }) =>
        outside.map(({ system, secret, since }) => {
          const login = {
            subject: { user: outsideId(request, namespace) },
            role: `${system} login`,
            binding: `Secret/${secret}`,
          };
          return {
            powers,
            line: {
              ...login,
              namespace,
              team: request.team,
              level: powers.level,
              can: [],
              origin: 'login' as const,
              request,
              since,
              until,
            },
          };
        }),
      ),
  );
}

/** Keeps access to Berth's namespaces and cluster-wide access. A review of one person covers every namespace. */
export function waysInFocus(ways: readonly Way[], focus: Focus): Way[] {
  const wanted = ({ line: { subject, namespace, request, origin }, powers }: Way): boolean => {
    // What Kubernetes lets every caller do, such as reading /version, gives no access to a namespace.
    if (origin === 'kubernetes' && EVERYONE.test(subjectParts(subject)[1]) && powers.reach === 'none') return false;
    if (!focus.concerns(subject)) return false;
    if (
      namespace === undefined ||
      focus.places.has(namespace) ||
      (namespace === SYSTEM_NAMESPACE && origin === 'foreign') ||
      (request && focus.covers(request))
    )
      return true;
    return focus.person !== undefined && !focus.narrowed;
  };
  return sortedBy(ways.filter(wanted), ({ line }) => [line.team, line.namespace, subjectKey(line.subject), line.role]);
}
