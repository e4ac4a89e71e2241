import { SECRETS, WITH_POD_SPECS } from '../../apis/resources.ts';
import { LISTED_IN_STATUS } from '../../apis/status.ts';
import { describeSubject, subjectKey, subjectParts } from '../../apis/subject.ts';
import { count } from '../../output/text.ts';
import type { Inventory } from '../inventory.ts';
import type { Way } from './access.ts';
import type { Focus } from './focus.ts';

const SECRET_SOURCES = {
  list: 'Secret names come from a metadata-only list, and are those that exist now.',
  references:
    "Secret names come from the references of workloads, service accounts and Ingresses, and from Berth's records, since you may not list Secrets. A Secret that nothing refers to is missing.",
};

/** Lists the limits of this review, so that its reader does not assume more than was checked. */
export function notesOf(inventory: Inventory, focus: Focus, ways: readonly Way[]): string[] {
  const owners = [...inventory.owners.values()].filter(({ owner, status }) => focus.covers(owner, status?.namespace));
  const behind = owners.filter(({ metadata, status }) => status?.observedGeneration !== metadata.generation).length;
  const full = owners.filter(({ status }) => (status?.findings?.length ?? 0) >= LISTED_IN_STATUS).length;
  const { user, groups, at } = focus.scope;
  const unreadable = [...inventory.unreadable].sort();
  const others = unreadable.filter((plural) => plural !== SECRETS.plural).join(', ');
  const hint = WITH_POD_SPECS.some(({ plural }) => unreadable.includes(plural))
    ? ' The role berth:workload-reviewer may list workloads.'
    : '';
  return [
    ...misspellings(inventory, focus, ways),
    user !== undefined &&
      !groups &&
      `Kubernetes does not know who is in a group, so access through the groups of ${user} is not shown. Pass --audit-log, or a --group for each.`,
    inventory.secretNamesFrom && SECRET_SOURCES[inventory.secretNamesFrom],
    others && `You may not list ${others}, so those objects and their fields are left out.${hint}`,
    unreadable.includes(SECRETS.plural) &&
      'You may not list secrets, so token Secrets were not looked for, and the fields of Secrets are left out.',
    user !== undefined &&
      focus.formerGroups.length > 0 &&
      `A Lockout says that ${user} has left ${focus.formerGroups.join(', ')}. That is taken on trust.`,
    at &&
      `This is read from today's bindings and roles, and from the Revocations of the last ${inventory.retentionDays} days. A binding that Berth did not make is shown from its creation, and not at all once it is deleted.`,
    behind > 0 && `Berth has not yet acted on the latest edit of ${count(behind, 'request')}.`,
    full > 0 && `${count(full, 'request')} may have more findings than a status holds. berth check lists them all.`,
    'Access is read from RBAC. What another authorizer allows, such as a cloud provider, is not shown.',
  ].flatMap((note) => note || []);
}

/** Warns about unknown names. A misspelt name has no access either, and would look like a finished offboarding. */
function misspellings(
  inventory: Inventory,
  { scope: { user, groups = [] }, person }: Focus,
  ways: readonly Way[],
): string[] {
  if (!person) return [];
  // A Lockout's own word that someone was in a group says nothing of how the name is spelt.
  const byName = inventory.revocations.filter(
    ({ spec }) => spec.cause !== 'LeftGroup' && !spec.by?.startsWith('group '),
  );
  const subjects = [...ways.map(({ line }) => line.subject), ...byName.map(({ spec }) => spec.subject)];
  const known = new Map(subjects.map((subject) => [subjectKey(subject), subject]));
  const asked = [...(user === undefined ? [] : [{ user }]), ...groups.map((group) => ({ group }))];
  return asked
    .filter((subject) => !known.has(subjectKey(subject)))
    .map((subject) => {
      const name = subjectParts(subject)[1].toLowerCase();
      const alike = [...known.values()].find((other) => subjectParts(other)[1].toLowerCase().endsWith(name));
      const hint = alike ? ` Some name the ${describeSubject(alike)}.` : '';
      return `No binding and no Revocation names the ${describeSubject(subject)}. Names must match exactly.${hint}`;
    });
}
