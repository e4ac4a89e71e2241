import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CredentialsRefused, defineOutsideSystem } from '../../../compositions/outside.ts';
import { OutsideTasks } from '../../../controller/outside/tasks.ts';
import { outsideId } from '../../../engine/render/child.ts';
import { connectionKeys } from '../../../postgres/uri.ts';
import { VirtualClock } from '../../support/clock.ts';

const nothing = async () => {};
const never = () => new Promise(() => {});
const absent = async () => ({ state: 'absent' });
const systemOf = (name, find, limits = {}) =>
  defineOutsideSystem({
    ...{ connection: () => ({}), create: nothing, revoke: nothing, delete: nothing },
    ...{ name, credentialsSecret: name, find, ...limits },
  });

function setUp() {
  const clock = new VirtualClock();
  const tasks = new OutsideTasks(clock, () => {});
  const { signal } = new AbortController();
  const ran = [];
  const poll = (system, owner, { goal = 'open', urgent = false, credentials = {} } = {}) => {
    const run = async () => void ran.push(`${goal} ${owner}`);
    return tasks.poll({ system, owner, goal, urgent, signal, run, call: { id: owner, credentials } });
  };
  return { clock, poll, ran };
}

test('a system that hangs is held to its concurrency and its deadline, and delays no other', async () => {
  const { clock, poll, ran } = setUp();
  const asked = [];
  const hung = systemOf('hung', ({ id }) => asked.push(id) && never(), { concurrency: 2, deadlineMs: 1000 });
  for (const owner of 'abcde') poll(hung, owner);
  poll(systemOf('well', absent), 'z');
  await clock.advance(999);
  expect([asked, ran]).toEqual([['a', 'b'], ['open z']]);
  await clock.advance(1);
  expect([...'abcde'].map((owner) => poll(hung, owner).failure)).toEqual(Array(5).fill('unavailable'));
  expect(asked).toEqual(['a', 'b']);
});

test('a removal goes first, and a task that was taken back while it waited never runs', async () => {
  const { clock, poll, ran } = setUp();
  const system = systemOf('slow', absent, { concurrency: 1 });
  for (const owner of 'ab') poll(system, owner);
  poll(system, 'c', { goal: 'delete', urgent: true });
  poll(system, 'c', { goal: 'retain', urgent: true });
  await clock.advance();
  expect(ran).toEqual(['open a', 'retain c', 'open b']);
});

test.each([
  ['removal', true],
  ['creation', false],
])("a lone %s overtakes its team's bulk removals, which all run", async (_, urgent) => {
  const { clock, poll, ran } = setUp();
  const system = systemOf('slow', absent, { concurrency: 1 });
  for (let index = 0; index < 100; index++) poll(system, `Database/shop/${index}`, { urgent: true });
  poll(system, 'Database/shop/lone', { urgent });
  await clock.advance();
  expect(ran.slice(0, 5)).toContain('open Database/shop/lone');
  expect(ran).toHaveLength(101);
});

test('refused credentials are tried ever less often, and fixed ones at once', async () => {
  const { clock, poll, ran } = setUp();
  let calls = 0;
  const system = systemOf('strict', async ({ credentials }) => {
    calls++;
    if (!credentials.token) throw new CredentialsRefused();
    return absent();
  });
  for (let elapsed = 0; elapsed < 60_000; elapsed += 100) {
    poll(system, 'a');
    await clock.advance(100);
  }
  expect(poll(system, 'a').failure).toBe('refused');
  expect(calls).toBeLessThan(15);
  await clock.advance();
  poll(system, 'a', { credentials: { token: 'right' } });
  await clock.advance();
  expect(ran).toEqual(['open a']);
});

test('a task that is done is asked again within ten minutes, and not at once', async () => {
  const { clock, poll, ran } = setUp();
  const system = systemOf('well', absent);
  for (const pause of [60_000, 540_000, 0]) {
    poll(system, 'a');
    await clock.advance(pause);
  }
  expect(ran).toHaveLength(2);
});

test('a limit that would stop every call is refused as the platform loads', () => {
  expect(() => systemOf('idle', absent, { concurrency: 0 })).toThrow('concurrency is 0');
});

test('different requests get different ids, each a plain identifier', async () => {
  const label = fc.stringMatching(/^[ab][ab-]{0,61}[ab]$/);
  const request = fc.tuple(label, label, label);
  const idOf = ([team, name, namespace]) => outsideId({ kind: 'Database', team, name }, namespace);
  const distinct = fc.property(fc.uniqueArray(request, { selector: String }), (requests) => {
    const ids = requests.map(idOf);
    expect(new Set(ids).size).toBe(ids.length);
    for (const id of ids) expect(id).toMatch(/^[a-z][a-z0-9_]{0,52}$/);
  });
  await fc.assert(distinct, { seed: 6 });
});

test("a request's URI takes the admin's address and sslmode, and nothing else of it", () => {
  const uri = 'postgres://admin:secret@[::1]/admin?sslmode=require&password=secret';
  expect(connectionKeys({ id: 'db', credentials: { uri } }, 'p@ss')).toMatchObject({
    host: '::1',
    port: '5432',
    uri: 'postgresql://db:p%40ss@[::1]:5432/db?sslmode=require',
  });
});
