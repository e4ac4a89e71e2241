import { describe, expect, test } from 'vitest';
import { isKnownClusterScoped } from '../../../apis/scope.ts';
import { readinessOf } from '../../../engine/objects/readiness.ts';
import { useBerth } from '../../support/berth.ts';
import { customResourceDefinition } from '../../support/crd.ts';

const berth = useBerth({ platform: 'test/platforms/operators.ts' });

test('a request waits for the status of a custom resource, unless its kind reports none', async () => {
  const [queue, setting, monitor] = [
    ['example.com/v1', 'Queue'],
    ['example.com/v1', 'Setting'],
    ['monitoring.coreos.com/v1', 'ServiceMonitor'],
  ].map(([apiVersion, kind]) => ({ apiVersion, kind, metadata: { name: 'one' } }));
  const objects = [queue, setting, monitor];
  for (const type of objects) await berth.apply(customResourceDefinition(type, { status: type !== setting }));
  const team = await berth.team();
  await berth.file('Environment', `${team}/web`, {});
  await berth.file('Kit', `${team}/kit`, { environment: 'web', objects });
  await berth.reason('Kit', `${team}/kit`, 'Progressing', 'Queue/one is not ready yet');

  const status = JSON.stringify({ status: { conditions: [{ type: 'Ready', status: 'True' }] } });
  const patch = ['-n', `${team}-web`, 'patch', 'queue', 'one', '--subresource=status', '--type=merge', '-p', status];
  expect(await berth.cluster.kubectl(patch)).toMatchObject({ code: 0 });
  await berth.ready('Kit', `${team}/kit`);
});

test('an object that the server can never take stalls its request with the cause', async () => {
  const [registry, team] = [
    { apiVersion: 'example.com/v1', kind: 'Registry', metadata: { name: 'one' } },
    await berth.team(),
  ];
  const definition = customResourceDefinition(registry);
  await berth.apply({ ...definition, spec: { ...definition.spec, scope: 'Cluster' } });
  await berth.file('Environment', `${team}/web`, {});
  await berth.file('Kit', `${team}/wide`, { environment: 'web', objects: [registry] });
  await berth.reason('Kit', `${team}/wide`, 'Rejected', 'example.com/v1/Registry is cluster-wide');

  const malformed = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'one' }, data: { port: 80 } };
  await berth.file('Kit', `${team}/malformed`, { environment: 'web', objects: [malformed] });
  const { status } = await berth.reason('Kit', `${team}/malformed`, 'Rejected', 'data.port');
  expect(status.conditions[1].type).toBe('Stalled');
});

test('the scope of every kind that the API server serves is known offline', async () => {
  const { stdout } = await berth.cluster.kubectl(['api-resources', '--no-headers']);
  const served = stdout
    .trim()
    .split('\n')
    .filter((line) => !line.includes('example.com'))
    .map((line) => line.trim().split(/\s+/).slice(-3));
  const wrong = served.filter(
    ([apiVersion, namespaced, kind]) => isKnownClusterScoped({ apiVersion, kind }) !== (namespaced === 'false'),
  );
  expect(served.length).toBeGreaterThan(50);
  expect(wrong).toEqual([]);
});

describe('a well-known kind', () => {
  const live = (apiVersion, kind, status, spec = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'one', namespace: 'web', generation: 2 },
    spec,
    status,
  });
  const met = (type, status = 'True', observedGeneration = 2) => ({ type, status, observedGeneration });
  const certificate = (status?) => live('cert-manager.io/v1', 'Certificate', status);
  const parent = (name, ...conditions) => ({ parentRef: { name, namespace: 'web' }, conditions });
  const route = (...parents) =>
    live('gateway.networking.k8s.io/v1', 'HTTPRoute', { parents }, { parentRefs: [{ name: 'edge' }] });

  test.each([
    ['a Certificate with no status', certificate(), 'progressing'],
    ['a Certificate that is being issued', certificate({ conditions: [met('Issuing')] }), 'progressing'],
    [
      'a Certificate that was ready before an edit',
      certificate({ conditions: [met('Ready', 'True', 1)] }),
      'progressing',
    ],
    ['a Certificate that is issued', certificate({ conditions: [met('Ready')] }), 'ready'],
    ['a route that no gateway has seen', route(), 'progressing'],
    ['a route that was turned down', route(parent('edge', met('Accepted', 'False'))), 'progressing'],
    ['a route that only a former gateway accepted', route(parent('old', met('Accepted'))), 'progressing'],
    ['a route with no backend', route(parent('edge', met('Accepted'), met('ResolvedRefs', 'False'))), 'progressing'],
    ['a route that was accepted', route(parent('old'), parent('edge', met('Accepted'))), 'ready'],
    [
      'a Gateway that is not programmed',
      live('gateway.networking.k8s.io/v1', 'Gateway', { conditions: [met('Accepted')] }),
      'progressing',
    ],
  ])('is judged by its own conditions: %s', (_case, object, state) => {
    expect(readinessOf(object)).toBe(state);
  });
});
