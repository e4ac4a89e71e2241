import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatPath, parsePath, valueAt } from '../../../apis/path.ts';
import { GRACE_MS, REASONS } from '../../../apis/reasons.ts';
import { readRecord } from '../../../apis/record.ts';
import { formatTime, hasPassed, parseDuration, parseTime } from '../../../apis/time.ts';
import { addUsage, NO_USAGE, recordedUsage } from '../../../apis/usage.ts';
import platform from '../../../berth.config.ts';
import { readBinding } from '../../../engine/access/bindings.ts';
import { Budgets } from '../../../engine/budget.ts';
import { evaluate } from '../../../engine/evaluate.ts';
import { Fleet } from '../../../engine/fleet.ts';
import { filedKey, requestedExpiry } from '../../../engine/lifetime.ts';
import { diff } from '../../../engine/objects/diff.ts';
import { leafPaths } from '../../../engine/objects/fields.ts';
import { namespaceOf, recordedGuardrails } from '../../../engine/render/acceptance.ts';
import { conditionsOf } from '../../../engine/status/conditions.ts';
import { liveHeap } from '../../support/heap.ts';
import { checkOffline, manifest, NOW } from '../../support/offline.ts';
import { statusFaults } from '../../support/status-invariants.ts';

const holds = (property) => fc.assert(property, { seed: 20_300_101, numRuns: 200 });

describe('conditions', () => {
  const problem = fc.record({
    reason: fc.constantFrom(...Object.keys(REASONS)),
    message: fc.string({ minLength: 1, maxLength: 3000, size: 'max' }),
  });
  const pass = fc.record({
    problems: fc.array(problem, { maxLength: 5 }),
    type: fc.constantFrom('Ready', 'Expired'),
    after: fc.nat(2 * GRACE_MS),
  });

  test('keep the invariants and a foreign condition through any history, and do not change when nothing has', async () => {
    await holds(
      fc.property(fc.array(pass, { maxLength: 8 }), (passes) => {
        const foreign = { type: 'Scanned', status: 'True' };
        let [conditions, now] = [[foreign], NOW];
        for (const { problems, type, after } of passes) {
          now += after * 1000;
          const standing = { generation: 1, problems, settled: { type, message: 'Settled.' } };
          ({ conditions } = conditionsOf(conditions, standing, now));
          expect(statusFaults({ metadata: { generation: 1 }, status: { observedGeneration: 1, conditions } })).toEqual(
            [],
          );
          expect(conditions.at(-1)).toEqual(foreign);
          const reordered = { ...standing, problems: problems.toReversed() };
          expect(conditionsOf(conditions, reordered, now + 1000).conditions).toEqual(conditions);
        }
      }),
    );
  });

  test('name what a person must fix before what only needs time', () => {
    const problems = [
      { reason: 'Retrying', message: 'Wait.' },
      { reason: 'PolicyDenied', message: 'Act.' },
    ];
    const { conditions } = conditionsOf([], { generation: 1, problems, settled: { type: 'Ready', message: '' } }, NOW);
    expect(conditions[1]).toMatchObject({ type: 'Stalled', reason: 'PolicyDenied', message: 'Act. Wait.' });
  });
});

test("the budget ledger's running totals equal the sum of the records, whatever came and went", async () => {
  const record = fc.record({ team: fc.constantFrom('a', 'b'), cpu: fc.constantFrom('500m', '2', '0') });
  const change = fc.tuple(fc.constantFrom('one', 'two', 'three', 'four'), fc.option(record, { nil: undefined }));
  await holds(
    fc.property(fc.array(change, { maxLength: 30 }), (changes) => {
      const ledger = new Budgets();
      const records = new Map();
      for (const [name, next] of changes) {
        const stored = next && {
          version: 1,
          owner: { kind: 'Environment', team: next.team, name },
          reserved: { cpu: next.cpu, memory: '1Gi' },
        };
        records.set(name, stored);
        ledger.observeNamespace(name, stored && namespaceOf(name, stored));
        const others = [...records].filter(([key, each]) => key !== 'one' && each?.owner.team === 'a');
        expect(ledger.usage({ kind: 'Environment', team: 'a', name: 'one' }, 'one').others).toEqual(
          others.map(([, each]) => recordedUsage(each)).reduce(addUsage, NO_USAGE),
        );
      }
    }),
  );
});

describe('a guardrail', () => {
  const network = { allowFrom: [{ namespace: 'edge', ports: [80] }], allowTo: [{ peer: 'internet' }] };
  const { verdict } = checkOffline([manifest('Environment', 'web', { network }, 'team')]).evaluations[0];
  const fences = verdict.children.map(({ object }) => object);
  const leaves = fences.flatMap((fence) =>
    leafPaths(fence)
      .filter(([first]) => first === 'spec')
      .map((path) => ({ fence, path })),
  );

  test('that is repaired from its record is the one that was rendered', () => {
    const stored = readRecord(namespaceOf('team-web', verdict.record));
    expect(recordedGuardrails(stored).map(({ object }) => object)).toEqual(fences);
  });

  test('differs once someone changes any one of its values', async () => {
    await holds(
      fc.property(
        fc.constantFrom(...leaves),
        fc.constantFrom('changed', 7, { matchLabels: { a: 'b' } }),
        ({ fence, path }, value) => {
          const live = structuredClone(fence);
          expect(diff(fence, live).type).toBe('none');
          valueAt(live, path.slice(0, -1))[path.at(-1)] = value;
          live.metadata.managedFields = [{ manager: 'someone', fieldsV1: { 'f:spec': { [`f:${path[1]}`]: {} } } }];
          expect(diff(fence, live).type).toBe('update');
        },
      ),
    );
  });
});

test('10,000 validations and verdicts leave no memory behind', () => {
  const fleet = new Fleet(platform, 'files', NOW);
  const judge = (times) => {
    for (let index = 0; index < times; index++) {
      const spec = { size: index % 4 ? 'huge' : 'small', access: [{ user: `user${index}`, role: 'viewer' }] };
      evaluate(platform, manifest('Environment', `web${index}`, spec, 'team'), fleet);
    }
    return liveHeap();
  };
  const warm = judge(1000);
  expect(judge(10_000) - warm).toBeLessThan(2);
});

test('a path reads back as it was written', async () => {
  const step = fc.oneof(fc.nat(99), fc.stringMatching(/^[a-z][a-z./-]{0,12}$/));
  await holds(
    fc.property(fc.array(step, { minLength: 1 }), (path) => void expect(parsePath(formatPath(path))).toEqual(path)),
  );
});

describe('times', () => {
  test('read back as they were written, to the second', async () => {
    await holds(
      fc.property(
        fc.integer({ min: 0, max: 2 ** 32 }),
        (seconds) => parseTime(formatTime(seconds * 1000)) === seconds * 1000,
      ),
    );
  });

  test.for(['2099-02-30T00:00:00Z', '2099-01-01', '2099-01-01T00:00:00+99:99', '2099-01-01T00:00:00Z ', 'never', 2099])(
    'that cannot be read, such as %j, have passed',
    (text) => expect(hasPassed(text, NOW)).toBe(true),
  );

  test('add up the parts of a duration', () => {
    expect(['90m', '1h30m', '2d', '1.5h', ''].map(parseDuration)).toEqual([
      5_400_000,
      5_400_000,
      172_800_000,
      undefined,
      undefined,
    ]);
  });
});

// What clusters have stored. A later format needs a migration, and these stay as they are.
describe('stored data of format 1 opens', () => {
  test('a namespace record', () => {
    const record = `{"version":1,"owner":{"kind":"Environment","team":"pay","name":"web"},"state":"active","tier":"production","deletionPolicy":"Retain","reserved":{"cpu":"2","memory":"4Gi"},"labels":{"a":"b"},"fences":[{"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"berth","namespace":"pay-web"},"spec":{"hard":{"pods":"20"}}}],"types":["v1/ResourceQuota"],"rendered":"0123456789abcdef0123"}`;
    const opened = readRecord({ metadata: { name: 'pay-web', annotations: { 'berth.dev/record': record } } });
    expect(recordedUsage(opened)).toEqual({
      environments: 1n,
      databases: 0n,
      quota: { pods: 20_000_000_000n },
      cpu: 2_000_000_000n,
      memory: 2n ** 32n * 1_000_000_000n,
    });
    expect(namespaceOf('pay-web', opened).metadata.labels).toMatchObject({
      a: 'b',
      'berth.dev/tier': 'production',
      'berth.dev/request': 'web',
    });
    expect(recordedGuardrails(opened)[0].object).toMatchObject({
      spec: { hard: { pods: '20' } },
      metadata: { annotations: { 'berth.dev/owner': 'Environment/pay/web' } },
    });
  });

  test("a binding's notes", () => {
    const annotations = {
      'berth.dev/granted': '{"user:ada":{"since":"2027-01-01T00:00:00Z","exception":"incident"}}',
      'berth.dev/revoking': `[{"id":"pay-web-1","subject":{"group":"devs"},"role":"viewer","clusterRole":"berth:viewer","binding":"berth:viewer","cause":"Lockout","removedAt":"2027-01-02T00:00:00Z"}]`,
    };
    const binding = {
      metadata: { name: 'berth:viewer', namespace: 'pay-web', annotations },
      roleRef: { kind: 'ClusterRole', name: 'berth:viewer' },
      subjects: [{ kind: 'User', name: 'ada' }],
    };
    expect(readBinding(binding)).toMatchObject({
      role: 'viewer',
      holders: [{ subject: { user: 'ada' }, since: '2027-01-01T00:00:00Z', exception: 'incident' }],
      removals: [{ id: 'pay-web-1', subject: { group: 'devs' }, cause: 'Lockout' }],
    });
  });
});

test('a lifetime runs from the first filing through a restore, and afresh in a copy under another name', () => {
  const [filed, restored] = ['2030-01-01T00:00:00Z', '2030-06-01T00:00:00Z'];
  const request = (name, annotations?) => ({
    kind: 'Environment',
    metadata: { name, namespace: 'shop', creationTimestamp: restored, annotations },
    spec: { expiresAfter: '1h' },
  });
  const note = { [filedKey(request('dev'))]: filed };
  expect(requestedExpiry(request('dev', note), 0)).toBe(Date.parse(filed) + 3_600_000);
  expect(requestedExpiry(request('copy', note), 0)).toBe(Date.parse(restored) + 3_600_000);
});
