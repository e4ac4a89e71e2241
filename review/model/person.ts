import { canonicalSubject, describeSubject, type Subject, subjectKey } from '../../apis/subject.ts';
import { count } from '../../output/text.ts';
import type { Concern } from '../concerns.ts';
import type { Inventory } from '../inventory.ts';
import type { AttentionItem, Report } from '../report.ts';
import type { Way } from './access.ts';
import type { Focus } from './focus.ts';
import { describeWay, letsIn } from './removals.ts';

/** A call that comes this soon after a Lockout was filed may have been ahead of the removal. */
const REMOVAL_MS = 5000;

/** What keeps one person from passing as clean, beyond the bindings that name them or their known groups. */
export function doubtsAbout(
  inventory: Inventory,
  { scope: { user, groups } }: Focus,
  ways: readonly Way[],
  { containment, lockouts, activity }: Pick<Report, 'containment' | 'lockouts' | 'activity'>,
): Partial<Record<Concern, AttentionItem[]>> {
  if (user === undefined) return {};
  const subject = canonicalSubject({ user });
  const about = describeSubject(subject);
  const own = lockouts.filter((lockout) => subjectKey(lockout.subject) === subjectKey(subject));
  const [lockedOutAt] = own.flatMap(({ since }) => since ?? []).sort();
  const unknown = inventory.audit
    ? 'The audit log has no call of theirs, so'
    : 'Kubernetes does not know who is in a group, so';

  const held = containment.flatMap(({ namespace, left }) =>
    left.map(({ object, why, who }) => ({
      about: object.startsWith('Namespace/') ? object : `${object} in ${namespace}`,
      message: `For ${who}: ${why}`,
      namespace,
    })),
  );
  const { damaged = 0, namesakes = [] } = inventory.audit ?? {};
  const unsettled = own.filter(({ contained }) => !contained && held.length === 0);
  return {
    groups:
      groups || subject.serviceAccount
        ? []
        : [{ about, message: `${unknown} their ways in through groups were not looked for.` }],
    lookalike: [
      ...ways
        .filter((way) => letsIn(way) && looksLike(way.line.subject, user))
        .map(({ line }) => ({
          about: describeSubject(line.subject),
          message: `Holds ${line.role} through ${describeWay(line)}.`,
          namespace: line.namespace,
        })),
      ...namesakes
        .filter((name) => looksLike({ user: name }, user))
        .map((name) => ({
          about: describeSubject({ user: name }),
          message: 'The audit log has calls under this name.',
        })),
    ],
    uncontained: [
      ...held,
      ...unsettled.map(({ name, message = 'Berth has yet to act on it.' }) => ({ about: `Lockout ${name}`, message })),
    ],
    active: [
      ...activity
        .filter(
          ({ lastAllowed = '', namespace }) =>
            lockedOutAt && namespace && Date.parse(lastAllowed) > Date.parse(lockedOutAt) + REMOVAL_MS,
        )
        .map(({ namespace, verb, resource, lastAllowed }) => ({
          about,
          message: `A call to ${verb} ${resource} in ${namespace} was allowed at ${lastAllowed}.`,
          namespace,
        })),
      ...(damaged > 0
        ? [
            {
              about,
              message: `The audit log has ${count(damaged, 'line')} with that name that could not be read, so a call may be missing.`,
            },
          ]
        : []),
    ],
  };
}

/** The same name in another case, or with or without an issuer's prefix such as `oidc:`. */
function looksLike({ user: bound }: Subject, user: string): boolean {
  const bare = (name: string): string =>
    name.startsWith('system:') ? name : name.replace(/^.*[:#]/, '').toLowerCase();
  return bound !== undefined && bound !== user && bare(bound) === bare(user);
}
