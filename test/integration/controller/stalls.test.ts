import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { startPrometheus } from '../../support/prometheus.ts';
import { statusObject } from '../../support/proxy.ts';
import { ROOT, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth({ platform: 'test/platforms/troubled.ts' });
const ANN = { user: 'ann' };
const WITH_ANN = { access: [{ ...ANN, role: 'viewer' }] };

async function readyEnvironment(spec = {}) {
  const team = await berth.team();
  await berth.file('Environment', `${team}/dev`, spec);
  await berth.ready('Environment', `${team}/dev`);
  return { team, id: `${team}/dev`, namespace: `${team}-dev` };
}

test('changes made while the watches were cut are acted on, though each resume gets a 410 inside its stream', async () => {
  const edited = await readyEnvironment(WITH_ANN);
  const robbed = await readyEnvironment();
  await berth.settled();
  const stale = new Set(berth.proxy.watches().map(({ path }) => path));
  const resumes = berth.proxy.intercept(
    ({ watch, path }) => watch && stale.delete(path),
    async ({ answer }) => {
      await eventually(() => changed);
      answer({ status: 200, body: `${JSON.stringify({ type: 'ERROR', object: statusObject(410) })}\n` });
    },
  );
  let changed = false;
  const cut = berth.proxy.cutWatches();
  await berth.remove('NetworkPolicy', `${robbed.namespace}/berth-baseline`);
  await berth.file('Environment', edited.id, { access: [] });
  changed = true;

  await berth.denied(ANN, edited.namespace);
  await berth.ready('Environment', edited.id);
  await eventually(async () => (await berth.get('NetworkPolicy', `${robbed.namespace}/berth-baseline`)) !== undefined);
  await eventually(() => resumes.hits.length === cut);
});

test('an unusable request says why and can be deleted, and its neighbours become Ready', async () => {
  const team = await berth.team();
  for (const name of ['first', 'no.namespace', 'last']) await berth.file('Environment', `${team}/${name}`);
  await berth.ready('Environment', `${team}/first`);
  await berth.ready('Environment', `${team}/last`);
  await berth.reason('Environment', `${team}/no.namespace`, 'InvalidName');
  await berth.remove('Environment', `${team}/no.namespace`);
  await berth.gone('Environment', `${team}/no.namespace`);
});

test('2,000 findings, or a 100 kB error from the server, make a short status', async () => {
  const team = await berth.team();
  const body = statusObject(422, 'x'.repeat(100_000));
  const rule = berth.proxy.answer({ write: true, path: `/${team}-refused/configmaps` }, { status: 422, body });
  onTestFinished(rule.remove);
  for (const [name, reason] of [
    ['verbose', 'PolicyDenied'],
    ['refused', 'Rejected'],
  ]) {
    await berth.file('Environment', `${team}/${name}`);
    const { status } = await berth.reason('Environment', `${team}/${name}`, reason);
    expect(JSON.stringify(status).length).toBeLessThan(16_000);
  }
});

test('an edit whose write fails never reads healthy for its generation', async () => {
  const { id, namespace } = await readyEnvironment();
  const failing = berth.proxy.answer({ write: true, path: `/${namespace}/resourcequotas` }, { status: 500 });
  const from = berth.proxy.requests.length;
  await berth.file('Environment', id, { size: 'medium' });
  await berth.reason('Environment', id, 'Retrying');
  await eventually(() => failing.hits.length >= 3);
  const stored = berth.proxy.requests
    .slice(from)
    .filter(({ path, status }) => path === `${berth.pathOf('Environment', id)}/status` && status === 200)
    .map(({ reply }) => JSON.parse(reply).status.conditions.find(({ type }) => type === 'Ready').status);
  expect(new Set(stored)).toEqual(new Set(['False']));
  failing.remove();
  await berth.ready('Environment', id);
});

test('a 403 is a condition, a slow retry and one Event with a count, and it heals unaided', async () => {
  const team = await berth.team();
  const refusing = berth.proxy.answer({ write: true, path: `/${team}-dev/configmaps` }, { status: 403 });
  await berth.file('Environment', `${team}/dev`);
  await berth.reason('Environment', `${team}/dev`, 'Forbidden');
  await eventually(async () => (await berth.list('Event', team))[0].count >= 2);
  expect(await berth.list('Event', team)).toMatchObject([{ reason: 'Forbidden' }]);
  const [before, last] = refusing.hits.slice(-2);
  expect(last.at - before.at).toBeGreaterThan(1000);
  refusing.remove();
  await berth.ready('Environment', `${team}/dev`);
});

test("a removal, and another team's request, overtake one team's backlog", async () => {
  const [busy, other, { id, namespace }] = [await berth.team(), await berth.team(), await readyEnvironment(WITH_ANN)];
  const ofBacklog = ({ write, path }) => write && path.includes(`/namespaces/${busy}-`);
  const held = berth.proxy.hold(ofBacklog);
  const names = Array.from({ length: 80 }, (_, index) => `e${index}`);
  await Promise.all(names.map((name) => berth.file('Environment', `${busy}/${name}`)));
  await eventually(async () => (await berth.controller().metric('workqueue_depth')) >= 60);

  await berth.file('Environment', `${other}/dev`);
  await berth.file('Environment', id, { access: [] });
  await berth.denied(ANN, namespace);
  held.release();
  await berth.ready('Environment', `${other}/dev`);
  await berth.settled();
  const created = berth.proxy.seen({ write: true, path: new RegExp(`^/api/v1/namespaces/(${busy}|${other})-\\w+$`) });
  expect(created.findIndex(({ path }) => path.includes(`${other}-dev`))).toBeLessThan(40);
  expect(created).toHaveLength(81);
});

test('every query of the dashboard finds data in a real Prometheus, and so does every metric of the alerts', async () => {
  const prometheus = await startPrometheus(berth.controller().url);
  const { id } = await readyEnvironment(WITH_ANN);
  await eventually(async () => (await prometheus.query('up == 1')).length > 0);
  await berth.file('Environment', id, { access: [] });

  const { panels } = JSON.parse(readFileSync(join(ROOT, 'install/monitoring/dashboard.json'), 'utf8'));
  const queries = panels.map(({ targets }) =>
    targets[0].expr.replaceAll('$job', 'berth').replaceAll('$__rate_interval', '1m'),
  );
  const { groups } = load(readFileSync(join(ROOT, 'install/monitoring/alerts.yaml'), 'utf8'));
  const alerted = groups[0].rules.flatMap(({ expr }) => expr.match(/\b[a-z]+(_[a-z]+)+\b(?!\()/g));
  for (const query of [...queries, ...alerted]) {
    await eventually(async () =>
      expect((await prometheus.query(query)).filter(Number.isFinite), query).not.toEqual([]),
    );
  }
});

test('a rotated token is picked up without a restart, and no token is ever logged', async () => {
  await berth.killControllers();
  const tokenFile = join(temporaryFolder({ token: berth.token }), 'token');
  const controller = await berth.startController({
    kubeconfig: berth.cluster.writeKubeconfig({ tokenFile }, berth.proxy),
  });
  const { id, namespace } = await readyEnvironment(WITH_ANN);
  const echo =
    (status: number) =>
    ({ headers }) => ({ status, body: statusObject(status, headers.authorization) });
  const refusing = berth.proxy.answer(({ headers }) => headers.authorization === `Bearer ${berth.token}`, echo(401));
  berth.proxy.answer({ path: `/${namespace}/rolebindings` }, echo(500), { times: 2 });
  berth.proxy.resetConnections();
  await refusing.reached;

  await berth.file('Environment', id, { access: [] });
  const rotated = await eventually(async () => {
    const token = await berth.cluster.tokenFor('berth-system', 'berth');
    return token !== berth.token && token;
  });
  writeFileSync(tokenFile, rotated);
  await berth.denied(ANN, namespace);
  const request = await berth.ready('Environment', id);
  const outward = JSON.stringify([controller.log(), await controller.metrics(), request, await berth.list('Event')]);
  expect(outward).toMatch(/: 401/);
  for (const token of [berth.token, rotated]) expect(outward).not.toContain(token.split('.')[2]);
});
