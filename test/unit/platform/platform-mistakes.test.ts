import { ApiObject } from 'cdk8s';
import { describe, expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { defineApi, defineComposition, definePlatform, environment, fields } from '../../../index.ts';
import { checkOffline, manifest } from '../../support/offline.ts';

const api = (properties, rest = {}) =>
  defineApi({ kind: 'Thing', description: 'A thing.', spec: { type: 'object', properties, ...rest } });
const text = (keywords = {}) => ({ type: 'string', ...keywords });

describe('a field that Berth reads', () => {
  test.each([
    [{ tier: text({ enum: ['dev', 'prod'], default: 'dev' }) }, 'spec.tier allows dev, prod'],
    [{ tier: text() }, 'spec.tier allows other values'],
    [{ tier: { type: 'integer' } }, 'reads spec.tier, as string'],
    [{ tier: { ...fields.tier, default: 'prod' } }, 'spec.tier allows prod'],
    [{ tier: text({ enum: ['production'] }) }, 'would count as development'],
    [{ deletionPolicy: text({ enum: ['Retain', 'Orphan'] }) }, 'spec.deletionPolicy allows Orphan'],
    [{ expiresAfter: text({ enum: ['1d', '2w'] }) }, 'spec.expiresAfter allows 2w'],
    [{ expiresAt: text() }, 'spec.expiresAt allows other values'],
    [{ access: { type: 'array', items: { type: 'object', properties: { until: text() } } } }, 'access[*].until'],
  ])('cannot allow a value that it does not know: %j', (properties, message) => {
    const compositions = () => [defineComposition(api(properties), { creates: [], render() {} })];
    expect(() => definePlatform({ compositions: compositions() })).toThrow(message);
  });

  test('cannot slip in through a spec that takes any field', () => {
    expect(() => api({}, { 'x-kubernetes-preserve-unknown-fields': true })).toThrow('spec takes any field');
  });

  test('can be narrowed', () => {
    const tier = text({ enum: ['staging', 'production'], default: 'staging' });
    expect(api({ tier, expiresAfter: text({ enum: ['1d'] }) }).spec.properties.tier).toEqual(tier);
  });
});

describe('creates', () => {
  const creating = (type) => defineComposition(api({}), { creates: [type], render() {} });

  test.each(['storage.k8s.io/v1/CSIDriver', 'cert-manager.io/v1/ClusterIssuer', 'berth.dev/v1alpha1/Team'])(
    'cannot list %s, which has no namespace',
    (type) => expect(() => creating(type)).toThrow('is cluster-wide'),
  );

  test.each(['v1/Namespace', 'longhorn.io/v1beta2/Node', 'cluster.x-k8s.io/v1beta1/ClusterClass'])(
    'can list %s',
    (type) => expect(() => creating(type)).not.toThrow(),
  );
});

describe('a quantity that Kubernetes would refuse', () => {
  test.each([{ quota: { 'requests.memory': '4GB' } }, { quota: {}, containerLimits: { cpu: -1 } }])(
    'fails at load in the size %j',
    (small) => expect(() => environment({ sizes: { small } })).toThrow(/Size small: .* is no quantity/),
  );

  const pod = (memory) => ({ containers: [{ name: 'main', resources: { limits: { memory } } }] });
  test.each([
    ['v1', 'ResourceQuota', (pods) => ({ hard: { pods } }), 'spec.hard.pods'],
    ['v1', 'LimitRange', (memory) => ({ limits: [{ max: { memory } }] }), 'spec.limits[0].max.memory'],
    ['v1', 'PersistentVolumeClaim', (storage) => ({ resources: { requests: { storage } } }), 'requests.storage'],
    ['v1', 'Pod', (sizeLimit) => ({ volumes: [{ emptyDir: { sizeLimit } }] }), 'emptyDir.sizeLimit'],
    ['apps/v1', 'Deployment', (memory) => ({ template: { spec: pod(memory) } }), 'resources.limits.memory'],
    ['argoproj.io/v1alpha1', 'Rollout', (memory) => ({ template: { spec: pod(memory) } }), 'resources.limits.memory'],
  ])('fails the gate in a %s %s', (apiVersion, kind, specWith, path) => {
    const said = (amount) => {
      const render = (chart) => {
        new ApiObject(chart, 'extra', { apiVersion, kind, metadata: { name: 'extra' }, spec: specWith(amount) });
      };
      const compositions = [environment({ extend: { creates: [`${apiVersion}/${kind}`], render } })];
      const platform = definePlatform({ extends: defaults, compositions });
      return checkOffline([manifest('Environment', 'web', {}, 'pay')], { platform }).diagnostics;
    };
    expect(said('4GB')).toMatchObject([{ severity: 'error', rule: 'gate', message: expect.stringContaining(path) }]);
    expect(said('4Gi')).toEqual([]);
  });
});
