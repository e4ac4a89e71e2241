import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { subjectKey } from '../../../apis/subject.ts';
import { SHIPPED_ROLES } from '../../../compositions/roles.ts';
import { buildBinding, readBinding } from '../../../engine/access/bindings.ts';
import { grantKey } from '../../../engine/access/grants.ts';
import { allows, lostPermissions, permissionsOf } from '../../../engine/access/permissions.ts';
import { wantedBindings, withRemovals } from '../../../engine/access/wanted.ts';

const RUNS = { seed: 1, numRuns: 300 };
const NOW = Date.UTC(2030, 0, 1);
const owner = { kind: 'Environment', team: 'red', name: 'dev' };

const subjects = fc.constantFrom(
  { user: 'a' },
  { group: 'a' },
  { user: '__proto__' },
  { user: 'b:c "d"' },
  { serviceAccount: 'a/a' },
);
const grants = fc.uniqueArray(
  fc.record({
    subject: subjects,
    role: fc.constantFrom(...Object.keys(SHIPPED_ROLES)),
    path: fc.constant(''),
    withheld: fc.constantFrom(undefined, undefined, { cause: 'Lockout', by: 'leaver' }),
  }),
  { selector: grantKey },
);

const wanting = (wanted) => ({ owner, namespace: 'red-dev', hosted: false, roles: SHIPPED_ROLES, grants: wanted });
const stored = (binding) => {
  const object = JSON.parse(JSON.stringify(buildBinding(owner, binding)));
  return { ...object, metadata: { ...object.metadata, uid: binding.name, resourceVersion: '7' } };
};
const bound = (wanted) => wantedBindings(wanting(wanted), [], NOW).map(stored);
const inForce = (wanted) => wanted.filter(({ withheld }) => !withheld).map(grantKey);
const heldIn = (bindings) =>
  bindings.flatMap(({ role, holders }) => holders.map(({ subject }) => grantKey({ subject, role })));

describe('from any grants to any others', () => {
  test('exactly those that are no longer in force are removed, each noted once under a name that a retry repeats', async () => {
    await fc.assert(
      fc.property(grants, grants, (before, after) => {
        const notes = (now: number) =>
          bound(before).flatMap((live) => withRemovals(wanting(after), live, now)?.removed ?? []);
        const lost = inForce(before).filter((key) => !inForce(after).includes(key));
        expect(notes(NOW).map(grantKey).sort()).toEqual(lost.sort());
        expect(new Set(notes(NOW).map(({ id }) => id)).size).toBe(lost.length);
        expect(notes(NOW + 5000).map(({ id }) => id)).toEqual(notes(NOW).map(({ id }) => id));
      }),
      RUNS,
    );
  });

  test('removing and then granting binds what is wanted, keeps every note, and keeps since for those who stay', async () => {
    await fc.assert(
      fc.property(grants, grants, (before, after) => {
        const revoked = bound(before).map(
          (live) => withRemovals(wanting(after), live, NOW)?.binding ?? readBinding(live),
        );
        const granted = wantedBindings(wanting(after), revoked.map(stored).map(readBinding), NOW + 60_000);
        expect(heldIn(granted).sort()).toEqual(inForce(after).sort());
        for (const binding of granted) {
          const earlier = revoked.find(({ name }) => name === binding.name);
          expect(binding.removals).toEqual(earlier?.removals ?? []);
          expect(withRemovals(wanting(after), stored(binding), NOW)).toBeUndefined();
          for (const { subject, since } of binding.holders) {
            const stayed = earlier?.holders.some((holder) => subjectKey(holder.subject) === subjectKey(subject));
            expect(since).toBe(stayed ? '2030-01-01T00:00:00Z' : '2030-01-01T00:01:00Z');
          }
        }
      }),
      RUNS,
    );
  });
});

test('damaged notes on a binding hide none of its subjects, and hold no removal up', async () => {
  const [live] = bound([{ subject: { user: 'a' }, role: 'viewer' }]);
  const garbage = fc.oneof(
    fc.string(),
    fc.json(),
    fc.jsonValue().map((since) => JSON.stringify({ 'user:a': { since } })),
    fc.jsonValue().map((cause) => JSON.stringify([{ id: 'x', subject: {}, cause }])),
  );
  await fc.assert(
    fc.property(garbage, garbage, (granted, revoking) => {
      const annotations = { 'berth.dev/granted': granted, 'berth.dev/revoking': revoking };
      expect(
        withRemovals(wanting([]), { ...live, metadata: { ...live.metadata, annotations } }, NOW).binding,
      ).toMatchObject({
        holders: [],
        removals: [{ subject: { user: 'a' }, grantedAt: undefined }],
      });
    }),
    RUNS,
  );
});

test('the rights asked about are those that the removed role gave and no kept one does', async () => {
  const some = (...values: string[]) => fc.subarray(values, { minLength: 1 });
  const rules = fc.array(
    fc.record({
      apiGroups: some('', 'apps', '*'),
      resources: some('pods', 'pods/exec', 'secrets', '*'),
      verbs: some('get', 'create', '*'),
    }),
    { maxLength: 3 },
  );
  await fc.assert(
    fc.property(rules, rules, (removed, kept) => {
      const lost = [...lostPermissions(removed, kept)];
      expect(lost.filter((right) => !allows(removed, right) || allows(kept, right))).toEqual([]);
      expect(lost.length === 0).toBe(permissionsOf(removed).every((right) => allows(kept, right)));
    }),
    RUNS,
  );
});
