import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ACCESS_PLATFORM } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { History, STEP_TYPES, stepsFor } from '../../support/history.ts';

const berth = useBerth({ platform: ACCESS_PLATFORM });

// More histories, or one again: BERTH_SEEDS=1-200 npx vitest run convergence
const [FIRST, LAST = FIRST] = (process.env.BERTH_SEEDS ?? '1-8').split('-').map(Number);
const SEEDS = Array.from({ length: LAST - FIRST + 1 }, (_, index) => FIRST + index);
const [SIDE_BY_SIDE, ROUNDS, STEPS] = [20, 3, 12];
const batches = Object.values(Object.groupBy(SEEDS, (seed) => Math.floor((seed - FIRST) / SIDE_BY_SIDE)));
const seen = new Set<string>();

/** The controller dies with one write taken but unanswered, unless it needs fewer. */
async function killDuring(action: () => Promise<unknown>, afterWrites: number) {
  const last = berth.proxy.holdReply({ write: true }, { skip: afterWrites, times: 1 });
  await action();
  await Promise.race([last.reached, sleep(500)]);
  await berth.killControllers();
  last.release();
}

test.for(batches.map((seeds) => [seeds.join(), seeds]))(
  'random edits, refusals, lapses, tampering and kills destroy nothing without a yes, and leave no access or path open (seeds %s)',
  { timeout: 600_000 },
  async ([, seeds]) => {
    const histories = seeds.map((seed) => new History(berth, seed, seen));
    const steps = await Promise.all(seeds.map((seed) => stepsFor(seed, ROUNDS * STEPS)));
    const each = (action) => Promise.all(histories.map(action));
    const take = (index) => each((history, which) => history.take(steps[which][index]));
    await each((history) => history.begin());

    for (let round = 0; round < ROUNDS; round++) {
      const [first, killedAt] = [round * STEPS, round * STEPS + 2 + 3 * round];
      for (let index = first; index < first + STEPS; index++) {
        if (index === killedAt) {
          await killDuring(() => take(index), (seeds[0] + round) % 5);
          await each((history) => history.setServed(false));
        } else await take(index);
        if (index === killedAt + 3) {
          await each((history) => history.setServed(true));
          await berth.restart();
        }
      }
      await each((history) => history.answered());
      await berth.settled();
      await each((history) => history.check());
    }
    expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
    expect(berth.logs()).not.toContain('reconcile failed');
  },
);

test.runIf(SEEDS.length >= 8)('those histories took every kind of step, and met every kind of outcome', () => {
  const outcomes = ['destroyed', 'retained against Delete', 'path kept while refused', 'path closed by a rule'];
  expect(seen).toEqual(new Set([...STEP_TYPES, ...outcomes]));
});
