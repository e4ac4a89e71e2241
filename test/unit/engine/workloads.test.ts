import { matchesGlob } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { TEAMS } from '../../../apis/team.ts';
import defaults from '../../../berth.config.ts';
import { admissionSpec, compileAdmission } from '../../../engine/workloads/policy.ts';
import { definePlatform, defineRule, environment, priorityClasses, tolerations } from '../../../index.ts';
import { installObjects } from '../../../install/install.ts';
import { preview } from '../../../testing.ts';
import { manifest } from '../../support/offline.ts';
import { Scenario } from '../../support/scenario.ts';
import { pod } from '../../support/workloads.ts';

const refusals = (platform, object) => compileAdmission(admissionSpec(platform.rules))(object, {});
const rendered = (options, spec, kind: string) =>
  preview(
    definePlatform({ compositions: [environment(options)] }),
    manifest('Environment', 'dev', spec, 'shop'),
  ).objects.findLast((object) => object.kind === kind).spec;

test('a platform that lists its own rules still has the workload rules, and can change or drop each', () => {
  const pushy = pod('p', { nodeName: 'a', priorityClassName: 'high', tolerations: [{ key: 'gpu' }] });
  const own = (props) =>
    refusals(definePlatform({ compositions: [environment()], ...props }), pushy).map((text) => text.split(':')[0]);
  expect(own({ rules: [] })).toEqual(['node-name']);
  expect(
    own({ drop: ['node-name'], rules: [priorityClasses({ allowed: ['low'] }), tolerations({ reserved: ['gpu'] })] }),
  ).toEqual(['priority-classes', 'tolerations']);
});

test('a rule that warns gets a policy of its own, which denies nothing', () => {
  const platform = definePlatform({ extends: defaults, rules: [tolerations({ mode: 'warn' })] });
  const objects = installObjects({ platform, bundle: '' }).filter(({ metadata }) =>
    metadata.name.startsWith('berth-workloads'),
  );
  expect(objects.map(({ spec }) => spec.validationActions ?? spec.validations.length)).toEqual([
    6,
    ['Deny'],
    1,
    ['Warn'],
  ]);
});

test.for([
  [{ workload: { offences: { pods: 'it.(' }, message: 'a', remedy: 'b' } }, 'are no CEL'],
  [{ workload: { offences: { Service: '[]' }, message: 'a', remedy: 'b' } }, 'not a full type'],
  [{ workload: { offences: { pods: '[]' }, message: 'a' } }, 'lacks one of'],
  [{ workload: { offences: { pods: '[]' }, message: 'a', remedy: 'b' }, kinds: ['Environment'] }, 'Leave kinds out'],
])('a mistaken workload rule is refused as the platform loads: %j', ([rule, message]) => {
  expect(() => defineRule({ name: 'mine', description: '', ...rule })).toThrow(message);
});

test("a size of the platform's own gets the limits that it does not name, and keeps those that it does", () => {
  const { hard } = rendered(
    { sizes: { own: { quota: { pods: 50, secrets: 5, 'ephemeral-storage': '1Gi' } } } },
    {},
    'ResourceQuota',
  );
  expect(hard).toMatchObject({ 'services.loadbalancers': '0', 'count/configmaps': '500', secrets: '5' });
  expect(
    Object.keys(hard)
      .filter((key) => /secrets|ephemeral/.test(key))
      .sort(),
  ).toEqual(['ephemeral-storage', 'secrets']);
});

test("the internet has IPv6 once the platform names the cluster's own blocks, and leaves those out", () => {
  const internalNetworks = ['2001:db8::/48', '198.51.100.0/24'];
  const { egress } = rendered({ internalNetworks }, { network: { allowTo: [{ peer: 'internet' }] } }, 'NetworkPolicy');
  expect(egress[0].to.map(({ ipBlock }) => [ipBlock.cidr, ipBlock.except.at(-1)])).toEqual([
    ['0.0.0.0/0', '198.51.100.0/24'],
    ['::/0', '2001:db8::/48'],
  ]);
  expect(() => environment({ internalNetworks: ['2001:db8::1'] })).toThrow('no block of addresses');
});

test('whatever Teams list and in whichever order, no two come to hold the same host', async () => {
  const host = fc.constantFrom('*.example.com', '*.a.example.com', 'a.example.com', 'x.a.example.com', 'b.example.com');
  const edit = fc.tuple(fc.constantFrom('one', 'two', 'three'), fc.uniqueArray(host, { maxLength: 2 }), fc.boolean());
  const property = fc.property(fc.array(edit, { maxLength: 8 }), (edits) => {
    const scenario = new Scenario();
    for (const [name, hosts, settles] of edits) if (scenario.team({ hosts }, name) && settles) scenario.settle();
    const teams = scenario.settle().settle().fleet.all(TEAMS);
    const reached = ({ status }) =>
      ['a.example.com', 'x.a.example.com', 'y.a.example.com', 'b.example.com'].filter((name) =>
        status?.hosts?.some((pattern) => matchesGlob(name, pattern)),
      );
    const all = teams.flatMap(reached);
    expect(all).toEqual([...new Set(all)]);
    if (teams.some(({ spec }) => spec.hosts?.length)) expect(all).not.toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
