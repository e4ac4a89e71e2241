import { afterEach, expect, test } from 'vitest';
import { ALICE, as, environmentIn } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/kit.ts' });
afterEach(() => berth.proxy.clearRules());

const SETTINGS = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } };
const WITH_ALICE = { access: [as('viewer', ALICE)] };
const probe = (path: string) => fetch(`${berth.controller().url}${path}`);

/** Fails the lists and watches of one kind, as a broken conversion webhook does. */
function failKind(plural: string) {
  const everywhere = { method: 'GET', path: new RegExp(`/v1\\w*/${plural}$`) };
  const rule = berth.proxy.answer(everywhere, { status: 500 });
  berth.proxy.cutWatches(everywhere);
  return rule;
}

test.for(['from the start', 'after it was listed'])(
  'a kind that fails %s holds up only the requests that need it, and no removal',
  async (when) => {
    const env = await environmentIn(berth);
    const kit = `${env.team}/kit`;
    await berth.file('Kit', kit, { environment: 'dev', objects: [SETTINGS], ...WITH_ALICE });
    await berth.ready('Kit', kit);
    const failing = failKind('configmaps');
    if (when === 'from the start') await berth.restart();

    await berth.reason('Kit', kit, 'Retrying', 'ConfigMap: 500');
    await eventually(async () => (await probe('/readyz')).ok);
    expect(await (await probe('/readyz')).text()).toContain('ConfigMap: 500');
    await berth.file('Kit', kit, { environment: 'dev', objects: [SETTINGS] });
    await env.evidence({ subject: ALICE });
    await env.file({ size: 'medium' });
    await env.ready();

    failing.remove();
    await berth.ready('Kit', kit);
  },
);

test('a kind of request that fails holds up no other, and a Lockout still reaches its bindings', async () => {
  const env = await environmentIn(berth);
  const leaver = { user: 'leaver' };
  await berth.file('Kit', `${env.team}/kit`, {
    environment: 'dev',
    objects: [SETTINGS],
    access: [as('viewer', leaver), as('viewer', ALICE)],
  });
  await berth.allowed(leaver, env.namespace);
  failKind('kits');
  await berth.restart();
  await env.file({ size: 'medium' });
  await env.ready();
  await berth.file('Lockout', 'leaver', { subject: leaver });
  await berth.denied(leaver, env.namespace);
  expect(await berth.can(ALICE, env.namespace)).toBe(true);
});

test('access is still removed while the watch on RoleBindings fails', async () => {
  const env = await environmentIn(berth, WITH_ALICE);
  await berth.allowed(ALICE, env.namespace);
  failKind('rolebindings');
  await env.reason('Retrying', 'RoleBinding: 500');
  await env.file({});
  await berth.denied(ALICE, env.namespace);
});
