import { expect, test } from 'vitest';
import { ALICE, as, BOB } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();
const FLEET = 70;

test("a lone removal and a lone edit are written before their own team's bulk Lockout is done", async () => {
  const team = await berth.team({ budget: { environments: 100, cpu: '1000', memory: '1000Gi' } });
  const file = (name: string, spec) => berth.file('Environment', `${team}/${name}`, spec);
  const fleet = Array.from({ length: FLEET }, (_, index) => `bulk${index}`);
  await Promise.all(fleet.map((name) => file(name, { access: [as('viewer', ALICE)] })));
  await file('removal', { access: [as('viewer', BOB)] });
  await file('edit', {});
  for (const name of [...fleet, 'removal', 'edit']) await berth.ready('Environment', `${team}/${name}`);
  await berth.settled();

  // With every worker held, the rest of the Lockout and both lone changes wait in the queue.
  const start = berth.writes().length;
  const held = berth.proxy.hold({ write: true, path: '/rolebindings/' });
  await berth.file('Lockout', 'alice', { subject: ALICE });
  await eventually(() => held.hits.length === 20);
  await file('removal', {});
  await file('edit', { size: 'medium' });
  const depth = () => berth.controller().metric('workqueue_depth{name="requests"');
  await eventually(async () => (await depth()) === FLEET - 20 + 2);
  held.release();
  await eventually(async () => (await berth.list('Revocation')).length === FLEET + 1);
  await berth.ready('Environment', `${team}/edit`);

  const touched = berth
    .writes()
    .slice(start)
    .flatMap(({ path }) => new RegExp(`/namespaces/${team}-(\\w+)`).exec(path)?.[1] ?? []);
  const order = [...new Set(touched)];
  expect(order).toHaveLength(FLEET + 2);
  expect(Math.max(order.indexOf('removal'), order.indexOf('edit'))).toBeLessThan(FLEET - 20);
});
