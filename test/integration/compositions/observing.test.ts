import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../apis/limits.ts';
import { environmentIn } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { review } from '../../support/containment.ts';
import { eventually } from '../../support/wait.ts';
import { objectOf } from '../../support/workloads.ts';

const berth = useBerth({ platform: 'test/platforms/observing.ts' });
const CONTROLLER = { serviceAccount: 'berth-system/berth' };

async function beaconIn(spec = {}, host = {}) {
  const env = await environmentIn(berth, host);
  const [id, shared] = [`${env.team}/light`, `${env.team}-light`];
  const file = (more = {}) => berth.file('Beacon', id, { environment: 'dev', ...spec, ...more });
  const elsewhere = async () =>
    (
      await Promise.all([
        berth.get('Lease', `default/${shared}`),
        berth.get('Lease', `kube-public/${shared}`),
        berth.get('IngressClass', shared),
      ])
    ).filter(Boolean);
  return { env, id, shared, own: `${env.namespace}/light`, file, elsewhere, ready: () => berth.ready('Beacon', id) };
}

describe.concurrent('observed', () => {
  test('is Ready only with the assigned value, follows a change, and never shows a Secret', async () => {
    const { file, ready, own } = await beaconIn();
    await file();
    const { outputs } = (await ready()).status;
    expect(outputs).toEqual({
      ip: (await berth.get('Service', own)).spec.clusterIP,
      secret: 'apiVersion,kind,metadata,type',
    });
    const { uid } = (await berth.get('ConfigMap', own)).metadata;

    await berth.remove('Service', own);
    await eventually(async () => {
      const { clusterIP } = (await berth.get('Service', own)).spec;
      expect((await ready()).status.outputs.ip).toBe(clusterIP);
    });
    // While the Service was missing, so was the ConfigMap from the render.
    expect((await berth.get('ConfigMap', own)).metadata.uid).toBe(uid);
  });

  test('stalls a render that never settles, after a bounded number of writes, until it is edited', async () => {
    const { file, ready, id, own } = await beaconIn();
    await file({ restless: true });
    await berth.reason('Beacon', id, 'CompositionFailed', 'never settles');
    expect(Number((await berth.get('ConfigMap', own)).data.round)).toBeLessThanOrEqual(LIMITS.rerenders);
    await file();
    await ready();
  });
});

describe.concurrent('createsElsewhere', () => {
  test('gives the controller its rights there and nowhere else', async () => {
    const may = (namespace?: string) => berth.can(CONTROLLER, namespace, 'delete leases.coordination.k8s.io');
    expect(await Promise.all(['default', 'kube-public', 'kube-system', undefined].map(may))).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  test('objects are repaired, reviewed and pruned', async () => {
    const { env, file, ready, shared, elsewhere } = await beaconIn();
    await file();
    await ready();
    await berth.remove('Lease', `kube-public/${shared}`);
    await berth.remove('IngressClass', shared);
    await eventually(async () => expect(await elsewhere()).toHaveLength(3));
    const { fields } = await review(berth, '--team', env.team);
    expect(fields.filter(({ object }) => object.endsWith(shared)).map(({ namespace }) => namespace)).toEqual([
      '',
      'default',
      'kube-public',
    ]);

    await file({ shared: false });
    await ready();
    expect(await elsewhere()).toEqual([]);
  });

  test('a name that someone else holds stalls, and is left as it is', async () => {
    const { file, id, shared } = await beaconIn({ deletionPolicy: 'Delete' });
    const theirs = await berth.apply(objectOf('coordination.k8s.io/v1/Lease', `default/${shared}`, { spec: {} }));
    await file();
    await berth.reason('Beacon', id, 'FieldConflict', `Lease/${shared} already exists`);
    await berth.remove('Beacon', id);
    await berth.gone('Beacon', id);
    expect([await berth.get('Lease', `default/${shared}`), await berth.get('IngressClass', shared)]).toEqual([
      theirs,
      undefined,
    ]);
  });

  test("objects are retained with their request's data, and go with the namespace", async () => {
    const { env, file, ready, id, elsewhere } = await beaconIn({}, { deletionPolicy: 'Delete' });
    await file();
    await ready();
    await berth.remove('Beacon', id);
    await berth.gone('Beacon', id);
    expect(await elsewhere()).toHaveLength(3);
    await env.delete();
    expect(await elsewhere()).toEqual([]);
  });
});

test('a fleet that observes makes no write at rest or on a restart, and prunes nothing while a cache is not filled', async () => {
  const { file, ready, own, env } = await beaconIn();
  await file();
  await ready();
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);

  const failure = berth.proxy.answer({ path: /^\/api\/v1\/services/ }, { status: 500 });
  const from = berth.writes().length;
  await berth.restart();
  await berth.reason('Beacon', `${env.team}/light`, 'Retrying', 'Service');
  failure.remove();
  await ready();
  expect(
    berth
      .writes()
      .slice(from)
      .filter(({ path }) => !/\/(status|events)/.test(path)),
  ).toEqual([]);
  expect(await berth.get('ConfigMap', own)).toBeDefined();
});
