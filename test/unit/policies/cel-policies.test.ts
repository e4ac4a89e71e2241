import { ApiObject } from 'cdk8s';
import { expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { compile } from '../../../engine/rules/policy.ts';
import { definePlatform, environment } from '../../../index.ts';
import { preview } from '../../../testing.ts';
import { checkOffline, manifest } from '../../support/offline.ts';
import { berth, temporaryFolder } from '../../support/run.ts';

const policy = (judges: string, require: string, more = {}, name = 'mine') =>
  manifest('Policy', name, { judges, require, message: 'No.', ...more });
const request = (spec = {}) =>
  manifest('Environment', 'dev', { access: [{ user: 'ann', role: 'developer' }], ...spec }, 'shop');

test.each([
  ['Grant', "grant.rol == 'viewer'", 'Did you mean "role"?'],
  ['Grant', 'has(grant.untill)', 'Did you mean "until"?'],
  ['Grant', 'grant.subject.?usr.hasValue()', 'Did you mean "user"?'],
  ['Grant', "grant.role.matches('(?i)^V')", 'lowerAscii'],
  ['Grant', "'prod' == tier", 'tier is never "prod"'],
  ['Grant', 'grant.role == 1', 'string == int'],
  ['Grant', 'grant.role', 'must give true or false'],
  ['Grant', "tier == 'prod'", 'tier is never "prod"'],
  ['Request', "grant.role == 'viewer'", 'Unknown variable: grant'],
  ['Request', "request.spec.access.all(each, each.rol == 'viewer')", 'Did you mean "role"?'],
  ['Object', "object.knd == 'Secret'", 'Did you mean "kind"?'],
  ['Object', 'object.kind ==', 'Unexpected'],
])('a Policy on each %s with %s is an error at its line', (judges, require, words) => {
  const { diagnostics } = checkOffline([policy(judges, require), request()]);
  expect(diagnostics).toMatchObject([{ severity: 'error', path: 'spec.require', line: 7 }]);
  expect(`${diagnostics[0].message} ${diagnostics[0].remedy}`).toContain(words);
});

test.each([
  ['Grant', "grant.role != 'develper'"],
  ['Request', "request.spec.size != 'Large'"],
  ['Object', "!(object.kind in ['Namespace2'])"],
])('a Policy on each %s with %s compiles, with a warning', (judges, require) => {
  expect(checkOffline([policy(judges, require), request()]).found).toEqual(['warning policy spec.require']);
});

test('a Policy is an ordinary rule: it denies, warns, is waived, is skipped for an unknown input, and replaces none', () => {
  const found = (...objects) => checkOffline([...objects, request()]).found;
  const viewers = (more = {}) => policy('Grant', "grant.role == 'viewer'", more);
  const waiver = manifest('PolicyException', 'x', {
    rule: 'mine',
    team: 'shop',
    reason: 'Test',
    until: '2099-01-01T00:00:00Z',
  });
  expect(found(viewers())).toEqual(['error mine spec.access[0]']);
  expect(
    [{ mode: 'Warn' }, { warnUntil: '2099-01-01T00:00:00Z' }, { warnUntil: '2020-01-01T00:00:00Z' }].flatMap((more) =>
      found(viewers(more)),
    ),
  ).toEqual(['warning', 'warning', 'error'].map((severity) => `${severity} mine spec.access[0]`));
  expect(found(viewers(), waiver)).toEqual(['note mine spec.access[0]']);
  expect(found(viewers({ when: "tier == 'staging'" }))).toEqual([]);
  expect(checkOffline([policy('Request', "team.name == 'a' || false"), request()]).skipped).toContainEqual({
    rule: 'mine',
    input: 'team',
    requests: 1,
  });
  expect(found(policy('Grant', 'false', {}, 'budget'))).toEqual(['error policy metadata.name']);
});

test('a Policy that loops is stopped, and one sees the keys of a Secret and no value', () => {
  const nested = [...'abcdefgh'].reduce(
    (inner, name) => `[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15].all(${name}, ${inner})`,
    'true',
  );
  expect(checkOffline([policy('Request', nested), request()]).diagnostics).toMatchObject([
    { message: expect.stringContaining('ran out of time') },
  ]);

  const render = (chart) =>
    void new ApiObject(chart, 's', {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 's' },
      stringData: { key: 'hush' },
    });
  const platform = definePlatform({
    extends: defaults,
    compositions: [environment({ extend: { creates: ['v1/Secret'], render } })],
  });
  const sees = (value: string) =>
    checkOffline(
      [policy('Request', `objects.exists(o, o.kind == 'Secret' && o.stringData.key == '${value}')`), request()],
      { platform },
    ).found;
  expect([sees(''), sees('hush')]).toEqual([[], ['error mine spec']]);
});

test('berth test passes the examples, and fails a case that is wrong, missing or never judged', async () => {
  expect(await berth(['test', 'examples/policies', 'examples/policy-tests'])).toMatchObject({
    code: 0,
    stdout: 'Tested 10 Policies on 20 requests: no problems.\n',
  });
  const folder = temporaryFolder({
    'mine.json': JSON.stringify(policy('Grant', "grant.role == 'viewer'")),
    'mine/pass.json': JSON.stringify(request()),
    'mine/fail.json': JSON.stringify(request({ size: 'huge' })),
    'mine/must-fail.json': JSON.stringify(request()),
    'other.json': JSON.stringify(policy('Request', 'true', {}, 'other')),
  });
  const { code, stdout } = await berth(['test', folder]);
  expect(code).toBe(1);
  for (const words of [
    'It must pass, and mine says',
    'It never reaches the Policy',
    'no request that must fail',
    'with pass or fail',
  ])
    expect(stdout).toContain(words);
});

test("renders and Policies get the cluster's values, and of several clusters none is guessed", async () => {
  const compositions = [environment({ labels: ({ cluster }) => ({ region: cluster.region }) })];
  const platform = definePlatform({
    extends: defaults,
    compositions,
    clusters: { eu: { region: 'eu-west' }, us: { region: 'us-east' } },
  });
  const given = [policy('Request', "cluster.region.startsWith('eu') && cluster.name == 'eu'")];
  expect(preview(platform, request(), { cluster: 'eu', given }).objects[0].metadata.labels.region).toBe('eu-west');
  expect(preview(platform, request(), { cluster: 'us', given }).problem.reason).toBe('PolicyDenied');
  expect(() => preview(platform, request())).toThrow('several clusters');
  expect(() => definePlatform({ extends: defaults, clusters: ['eu'] })).toThrow('Write clusters: { eu:');
  for (const args of [
    ['check', 'examples/requests'],
    ['render', 'examples/requests'],
    ['manifests'],
    ['dev', 'examples/requests'],
  ]) {
    const { code, stderr } = await berth([...args, '--platform', 'test/platforms/two-clusters.ts']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('Pass --cluster with one of eu, us')]);
  }
});

test('a Policy is compiled once, however often it is read', () => {
  const read = () => compile(defaults, policy('Grant', "grant.role == 'viewer'"));
  expect(read()).toBe(read());
});
