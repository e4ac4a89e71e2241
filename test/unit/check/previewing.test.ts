import { join } from 'node:path';
import { expect, test } from 'vitest';
import platform from '../../../examples/web-app/berth.config.ts';
import { loadPlatform, preview } from '../../../testing.ts';
import { temporaryFolder } from '../../support/run.ts';

const request = (kind, name, spec) => ({ kind, metadata: { name, namespace: 'storefront' }, spec });
const app = (spec) => request('WebApp', 'shop', { environment: 'live', image: 'shop:1', ...spec });
const team = (spec) => ({ kind: 'Team', metadata: { name: 'storefront' }, spec });

test('a preview gives the objects and outputs, and leaves its argument as it was', () => {
  const written = app();
  const { problem, objects, outputs } = preview(platform, written);

  expect(problem).toBeUndefined();
  expect(objects.map(({ kind }) => kind)).toEqual(['Secret', 'Deployment', 'Service']);
  expect(outputs).toEqual({ url: 'http://shop.storefront-live.svc' });
  expect(written).toEqual(app());
});

test("a dependent is judged at its given host's tier", () => {
  const given = [request('Environment', 'live', { tier: 'production' })];

  expect(preview(platform, app({ replicas: 1 })).problem).toBeUndefined();
  expect(preview(platform, app({ replicas: 1 }), { given })).toMatchObject({
    problem: { reason: 'Refused' },
    objects: [],
  });
});

test('a rule that needs the Team is skipped without one, and heard with one', () => {
  const environment = request('Environment', 'dev', { access: [{ group: 'strangers', role: 'viewer' }] });

  expect(preview(platform, environment).skipped).toContain('team-members');
  expect(preview(platform, environment, { given: [team({})] }).problem.reason).toBe('PolicyDenied');
});

test('given requests count against the budget', () => {
  const given = [team({ budget: { environments: 1 } }), request('Environment', 'first', {})];
  const { findings } = preview(platform, request('Environment', 'second', {}), { given });

  expect(findings).toMatchObject([{ rule: 'budget', severity: 'deny' }]);
});

test('now decides whether a grant has ended', () => {
  const access = [{ group: 'devs', role: 'viewer', until: '2030-01-01T00:00:00Z' }];
  const kindsAt = (now) =>
    preview(platform, request('Environment', 'dev', { access }), { now }).objects.map(({ kind }) => kind);

  expect(kindsAt('2029-12-31T00:00:00Z')).toContain('RoleBinding');
  expect(kindsAt('2030-01-02T00:00:00Z')).not.toContain('RoleBinding');
});

test("a mistake in the test's own input is thrown, with its cause", () => {
  expect(() => preview(platform, request('Webapp', 'shop', {}))).toThrow('which has Environment, WebApp');
  expect(() => preview(platform, { ...app(), metadata: { name: 'shop' } })).toThrow('needs metadata.namespace');
  expect(() => preview(platform, app(), { given: [team({ member: [] })] })).toThrow('Team storefront, spec.member');
  expect(() => preview(platform, app(), { now: 'tomorrow' })).toThrow('now must be a time');
});

test("an error in a platform's code is thrown with its line", async () => {
  const config = `import { definePlatform } from 'berth';
import defaults from 'berth/platform';
const request = () => { throw new Error('unlucky'); };
export default definePlatform({ extends: defaults, rules: [{ name: 'broken', description: 'Throws.', request }] });`;
  const broken = await loadPlatform(join(temporaryFolder({ 'berth.config.ts': config }), 'berth.config.ts'));

  expect(() => preview(broken, request('Environment', 'dev', {}))).toThrow(/berth\.config\.ts:3:\d+: unlucky/);
});
