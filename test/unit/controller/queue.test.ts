import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Loop, type LoopOptions } from '../../../controller/runtime/loop.ts';
import { Metrics } from '../../../controller/runtime/metrics.ts';
import { obstacles, unreadiness } from '../../../controller/runtime/probes.ts';
import { PRIORITIES, Queue } from '../../../controller/runtime/queue.ts';
import { sleep } from '../../../kube/clock.ts';
import { createLogger, describeError } from '../../../kube/log.ts';
import { VirtualClock } from '../../support/clock.ts';

const DONE = { type: 'done' } as const;
const groupOf = (key: string) => key.split('/')[0];

function setUp(reconcile: LoopOptions['reconcile'] = async () => DONE, concurrency = 1) {
  const clock = new VirtualClock();
  const metrics = new Metrics();
  const lines = [];
  const reconciles = [];
  const loop = new Loop({
    name: 'things',
    reconcile: (key, context) => {
      reconciles.push({ key, at: clock.elapsed() });
      return reconcile(key, context);
    },
    groupOf,
    concurrency,
    clock,
    metrics,
    log: createLogger('trace', { write: (line) => lines.push(JSON.parse(line)) }),
  });
  const run = () => {
    const stop = new AbortController();
    const running = loop.run(stop.signal);
    return () => {
      stop.abort();
      return running;
    };
  };
  const keys = () => reconciles.map(({ key }) => key);
  const gaps = () => reconciles.slice(1).map(({ at }, index) => at - reconciles[index].at);
  const take = (ms: number, signal = new AbortController().signal) => sleep(clock, ms, signal);
  return { clock, metrics, lines, reconciles, loop, run, keys, gaps, take };
}

test('removals go first, then edits, then the backlog, and a key waits once at its highest priority', async () => {
  const { loop, run, clock, keys } = setUp();
  loop.enqueue('a/old', 'backlog');
  loop.enqueue('a/urgent', 'backlog');
  loop.enqueue('a/edited', 'edit');
  loop.enqueue('a/urgent', 'removal');
  loop.enqueue('a/urgent', 'edit');
  run();
  await clock.advance();
  expect(keys()).toEqual(['a/urgent', 'a/edited', 'a/old']);
});

test('teams take turns', async () => {
  const { loop, run, clock, keys } = setUp();
  for (const key of ['a/1', 'a/2', 'a/3', 'b/1', 'c/1', 'b/2']) loop.enqueue(key, 'edit');
  run();
  await clock.advance();
  expect(keys()).toEqual(['a/1', 'b/1', 'c/1', 'a/2', 'b/2', 'a/3']);
});

const bulk = (groupAt: (index: number) => string) =>
  Array.from({ length: 200 }, (_, index) => `${groupAt(index)}/${index}`);

test.each([
  ['a removal', "its team's Lockout", 'a/lone', 'removal', 'edit', 'lockout', () => 'a'],
  ['a removal', 'a Lockout that reaches its own key', 'a/100', 'removal', 'edit', 'lockout', () => 'a'],
  ['a removal', 'a Lockout in every team', 'a/lone', 'removal', 'edit', 'lockout', (index) => `team${index}`],
  ['a removal', "its team's earlier removals", 'a/lone', 'removal', 'edit', 'edit', () => 'a'],
  ['a Lockout', "its team's deletions", 'a/lone', 'removal', 'lockout', 'deletion', () => 'a'],
  ['an edit', "its team's deletions", 'a/lone', 'edit', 'edit', 'deletion', () => 'a'],
])('%s overtakes %s', async (_lone, _bulk, key, priority, cause, bulkCause, groupAt) => {
  const { loop, run, clock, keys, take } = setUp(() => take(10).then(() => DONE));
  run();
  for (const each of bulk(groupAt)) loop.enqueue(each, 'removal', undefined, bulkCause);
  await clock.advance(5);
  const started = keys().length;
  loop.enqueue(key, priority, undefined, cause);
  await clock.advance(1000);
  expect(keys().slice(started, started + 4)).toContain(key);
});

test('bulk removals keep advancing, oldest included, however many lone changes arrive', async () => {
  const { loop, run, clock, keys, take } = setUp(() => take(10).then(() => DONE));
  run();
  const removals = bulk(() => 'a');
  for (const key of removals) loop.enqueue(key, 'removal', undefined, 'edit');
  for (let step = 0; step < 1500; step++) {
    loop.enqueue(`a/edited${step}`, 'edit', undefined, 'edit');
    loop.enqueue(`a/removed${step}`, 'removal', undefined, 'edit');
    await clock.advance(1);
  }
  expect(keys()).toEqual(expect.arrayContaining(removals));
});

test('whatever is added and taken, the queue yields each waiting key once, at its highest priority', async () => {
  const step = fc.record({
    key: fc.stringMatching(/^[abc]\/[123]$/),
    rank: fc.nat(2),
    take: fc.boolean(),
    cause: fc.constantFrom(undefined, 'x', 'y'),
  });
  const property = fc.property(fc.array(step, { size: 'large' }), (steps) => {
    const queue = new Queue(groupOf);
    const model = new Map();
    for (const { key, rank, take, cause } of steps) {
      const priority = PRIORITIES[rank];
      if (take) {
        const item = queue.take(priority);
        expect(item ? model.get(item.key) === rank : ![...model.values()].includes(rank)).toBe(true);
        model.delete(item?.key);
      } else {
        queue.add({ key, priority, since: 0, cause });
        model.set(key, Math.min(rank, model.get(key) ?? rank));
      }
      expect(queue.depth(priority)).toBe([...model.values()].filter((each) => each === rank).length);
    }
  });
  await fc.assert(property, { seed: 7 });
});

test('a removal starts at once while every worker is stuck', async () => {
  const { loop, run, clock, keys } = setUp(() => new Promise(() => {}), 2);
  run();
  for (const key of ['a/1', 'a/2', 'a/3']) loop.enqueue(key, 'edit');
  await clock.advance();
  loop.enqueue('a/out', 'removal');
  await clock.advance();
  expect(keys()).toEqual(['a/1', 'a/2', 'a/out']);
});

test('a key that is enqueued during its reconcile runs once more, afterwards, and the reconcile can tell', async () => {
  const superseded = [];
  const { loop, run, clock, reconciles, take } = setUp(async (_, context) => {
    await take(100);
    superseded.push(context.superseded());
    return DONE;
  }, 4);
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(10);
  loop.enqueue('a/1', 'edit');
  loop.enqueue('a/1', 'backlog');
  await clock.advance(1000);
  expect(reconciles.map(({ at }) => at)).toEqual([0, 100]);
  expect(superseded).toEqual([true, false]);
});

test.each([
  ['removal', [0, 1000]],
  ['edit', [0]],
])('a waiting %s preempts a slow reconcile of its key only if it is a removal', async (priority, starts) => {
  const { loop, run, clock, reconciles, take, lines } = setUp(async (_, { preempted }) => {
    await take(60_000, preempted);
    return DONE;
  });
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(200);
  loop.enqueue('a/1', priority);
  await clock.advance(850);
  expect(reconciles.map(({ at }) => at)).toEqual(starts);
  expect(lines.filter(({ level }) => level === 'error')).toEqual([]);
});

test.each([
  ['backoff', 100, 30_000],
  ['slow', 2000, 60_000],
])('%s retries start near %d ms, level off with jitter under %d ms and never end', async (pace, first, cap) => {
  const { loop, run, clock, gaps } = setUp(async () => ({ type: 'retry', pace }));
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(1100 * cap);
  expect(gaps()[0]).toBeGreaterThan(first / 2);
  expect(gaps()[0]).toBeLessThanOrEqual(first);
  const late = gaps().slice(20);
  expect(late.length).toBeGreaterThan(1024);
  expect(late.every((gap) => gap > cap / 2 && gap <= cap)).toBe(true);
  expect(new Set(late).size).toBeGreaterThan(100);
});

test.each([
  ['asks to run again now', () => ({ type: 'retry', pace: 'now' })],
  ['asks to wake in the past', () => ({ type: 'done', wake: { at: 0, priority: 'removal' } })],
])('a reconcile that always %s does not spin', async (_, outcome) => {
  const { loop, run, clock, gaps } = setUp(async () => outcome());
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(60_000);
  expect(gaps().slice(0, 2)).toEqual([0, 0]);
  expect(gaps().length).toBeLessThan(14);
});

test('slow retries start at their beginning, however many quick ones came before', async () => {
  const { loop, run, clock, reconciles, gaps } = setUp(async () => ({
    type: 'retry',
    pace: reconciles.length < 8 ? 'backoff' : 'slow',
  }));
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(20_000);
  expect(gaps()[7]).toBeLessThanOrEqual(2000);
});

test('an edit does not wait for a backoff, and success clears it', async () => {
  let outcome = { type: 'retry', pace: 'slow' };
  const { loop, run, clock, reconciles } = setUp(async () => outcome);
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(10);
  outcome = DONE;
  loop.enqueue('a/1', 'edit');
  await clock.advance();
  expect(reconciles.map(({ at }) => at)).toEqual([0, 10]);
  expect(clock.pending).toBe(0);
});

test('a wake decades away comes at its time of day, also when the clock is set forward', async () => {
  const far = Date.parse('2099-01-01T00:00:00Z');
  const { loop, run, clock, reconciles } = setUp(async () =>
    reconciles.length === 1 ? { type: 'done', wake: { at: far, priority: 'removal' } } : DONE,
  );
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(600_000);
  clock.jump(far - clock.now() - 90_000);
  await clock.advance(89_999);
  expect(reconciles).toHaveLength(1);
  await clock.advance(1);
  expect(reconciles).toHaveLength(2);
});

test('a reconcile that throws is retried, and logged with a pass id and frames but without its message', async () => {
  const { loop, run, clock, reconciles, lines } = setUp(async () => {
    if (reconciles.length === 1) throw new TypeError('canary\n    at canary (canary.js:1:1)');
    return DONE;
  });
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(1000);
  expect(reconciles).toHaveLength(2);
  expect(lines[0]).toMatchObject({ level: 'error', key: 'a/1', error: 'TypeError', pass: expect.any(String) });
  expect(lines[0].frames[0]).toContain('queue.test.ts');
  expect(lines.at(-1).pass).not.toBe(lines[0].reconcile);
  expect(JSON.stringify(lines)).not.toContain('canary');
});

test.each([['canary'], [{ canary: 1 }], [Object.assign(new Error('x\n    at canary'), { message: 'x' })]])(
  'nothing of a thrown %o is described',
  (thrown) => expect(JSON.stringify(describeError(thrown))).not.toContain('canary'),
);

test('a stopped loop leaves no timer, and its next run takes up what was unfinished', async () => {
  let first = true;
  const { loop, run, clock, reconciles, keys, take } = setUp(async (key, { preempted }) => {
    if (!first) return DONE;
    if (key === 'a/running') await take(60_000, preempted);
    if (key === 'a/retrying') return { type: 'retry', pace: 'slow' };
    return key === 'a/waking' ? { type: 'done', wake: { at: clock.now() + 1e6, priority: 'removal' } } : DONE;
  }, 4);
  const stop = run();
  for (const key of ['a/running', 'a/retrying', 'a/waking', 'a/settled']) loop.enqueue(key, 'edit');
  await clock.advance(10);
  await stop();
  expect(clock.pending).toBe(0);
  first = false;
  reconciles.length = 0;
  run();
  await clock.advance();
  expect(keys().sort()).toEqual(['a/retrying', 'a/running']);
  await clock.advance(1e6);
  expect(keys().at(-1)).toBe('a/waking');
});

test('a removal that fell due between two runs overtakes the backlog', async () => {
  const { loop, run, clock, reconciles, keys, take } = setUp(async () => {
    await take(1);
    return reconciles.length === 1 ? { type: 'done', wake: { at: clock.now() + 5000, priority: 'removal' } } : DONE;
  });
  const stop = run();
  loop.enqueue('a/lapsing', 'edit');
  await clock.advance(10);
  for (const key of ['a/1', 'a/2', 'a/3']) loop.enqueue(key, 'backlog');
  await stop();
  await clock.advance(30_000);
  run();
  await clock.advance(10);
  expect(keys()).toEqual(['a/lapsing', 'a/lapsing', 'a/1', 'a/2', 'a/3']);
});

test('the ledger splits a recovery into detecting, queueing, acting and verifying', async () => {
  const { loop, run, clock, metrics, take } = setUp(async (key, { time }) => {
    await take(2000);
    if (key === 'b/1') await Promise.all([time('verify', () => take(500)), time('verify', () => take(500))]);
    return DONE;
  });
  run();
  loop.enqueue('a/1', 'edit');
  loop.enqueue('b/1', 'backlog', clock.now() - 7000);
  await clock.advance(10_000);
  const text = await metrics.registry.metrics();
  for (const [phase, seconds] of Object.entries({ detect: 7, queue: 2, act: 2, verify: 0.5 })) {
    expect(text).toContain(`berth_recovery_${phase}_seconds_sum{controller="things",priority="backlog"} ${seconds}\n`);
  }
});

test('one kind that fails leaves the controller healthy and ready, and all of them do not', () => {
  const cache = (kind: string, state, silentMs: number) => ({ resource: { kind }, state, silentMs });
  const failing = cache('Widget', { type: 'failed', error: { code: 500, message: 'list Widget: 500' } }, 600_000);
  const verdicts = (...caches) => [obstacles({ caches, loops: [] }), unreadiness({ caches, loops: [] })];
  expect(verdicts(failing, cache('Team', { type: 'synced' }, 30_000))).toEqual([[], []]);
  expect(verdicts(failing)).toEqual([['the watch on Widget has not worked for 600 s'], ['list Widget: 500']]);
});

test('a reconcile that never ends makes the controller unhealthy', async () => {
  const { loop, run, clock } = setUp(() => new Promise(() => {}));
  run();
  loop.enqueue('a/1', 'edit');
  await clock.advance(299_000);
  expect(obstacles({ caches: [], loops: [loop] })).toEqual([]);
  await clock.advance(2000);
  expect(obstacles({ caches: [], loops: [loop] })).toEqual(['a reconcile of things has run for over 300 s']);
});
