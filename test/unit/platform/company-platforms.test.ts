import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApiObject } from 'cdk8s';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { Fleet, simulate } from '../../../engine/fleet.ts';
import { defineApi, defineComposition, definePlatform, environment, fields, include } from '../../../index.ts';
import { fixFiles } from '../../../manifests/fix.ts';
import { readManifests } from '../../../manifests/read.ts';
import { loadPlatform, preview } from '../../../testing.ts';
import { checkOffline } from '../../support/offline.ts';
import { berth, temporaryFolder } from '../../support/run.ts';

const COMPANY = 'examples/company/berth.config.ts';
const text = (more = {}) => ({ type: 'string', ...more });
const api = (properties = {}, more = {}, spec = {}) =>
  defineApi({ kind: 'Thing', description: 'A thing.', spec: { type: 'object', properties, ...spec }, ...more });
const platformOf = (render, more = {}, kind = api()) =>
  definePlatform({ compositions: [defineComposition(kind, { creates: ['v1/ConfigMap'], render, ...more })] });
const thing = (spec = {}) => ({ kind: 'Thing', metadata: { name: 'one', namespace: 'shop' }, spec });
const configMap = (chart, metadata = {}, data = {}) =>
  new ApiObject(chart, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'map', ...metadata }, data });

describe('a mistake stops the platform from loading, and says what to write', () => {
  const elsewhere = (...createsElsewhere) => platformOf(configMap, { createsElsewhere });
  const tiers = (...list) => definePlatform({ extends: defaults, tiers: list });
  test.each([
    ["group: 'platform.example.com', version: 'v1'", () => api({}, { group: 'platform.example.com/v1' })],
    ['Use a domain of yours', () => api({}, { group: 'apps.k8s.io' })],
    ['such as v1 or v1beta2', () => api({}, { group: 'example.com', version: '1.0' })],
    ['Set a group of your own', () => api({}, { version: 'v1' })],
    ['remove the property of that name', () => api({ a: text({ renamedFrom: 'b' }), b: text() })],
    ['no free name', () => api({ a: text({ renamedFrom: 'c' }), b: text({ renamedFrom: 'c' }) })],
    ['Berth itself reads', () => api({ stage: text({ renamedFrom: 'tier' }) })],
    ['is immutable', () => api({ a: text({ renamedFrom: 'b' }) }, {}, { 'x-berth-immutable': ['a'] })],
    ['Put it on the property', () => api({ a: { type: 'array', items: text({ renamedFrom: 'b' }) } })],
    ["Write [{ type: 'argoproj", () => elsewhere('v1/ConfigMap')],
    ['Write namespace', () => elsewhere({ type: 'v1/ConfigMap', namespce: 'a' })],
    ['Give its entry in createsElsewhere a namespace', () => elsewhere({ type: 'v1/ConfigMap' })],
    ['Leave the namespace out', () => elsewhere({ type: 'v1/PersistentVolume', namespace: 'a' })],
    ["the platform's own code", () => elsewhere({ type: 'v1/ConfigMap', namespace: 'berth-system' })],
    ['fields.access', () => elsewhere({ type: 'rbac.authorization.k8s.io/v1/ClusterRoleBinding' })],
    ['fields.access', () => elsewhere({ type: 'rbac.authorization.k8s.io/v1/RoleBinding', namespace: 'a' })],
    ['escape the rules', () => elsewhere({ type: 'networking.k8s.io/v1/NetworkPolicy', namespace: 'a' })],
    ['change Berth itself', () => elsewhere({ type: 'berth.dev/v1alpha1/PolicyException' })],
    ['Write spec: { properties', () => environment({ spec: { costCentre: text() } })],
    ['Give yours another name', () => environment({ spec: { properties: { environment: text() } } })],
    [
      "drop: ['Environment']",
      () =>
        definePlatform({
          extends: defaults,
          compositions: [
            defineComposition(api({}, { kind: 'Environment', group: 'example.com' }), { creates: [], render() {} }),
          ],
        }),
    ],
    ['lists no tier', () => tiers()],
    ["Write one such as { name: 'pci'", () => tiers('pci')],
    ['Set like to one of', () => tiers({ name: 'pci', like: 'prod' })],
    ['Give it another name', () => tiers({ name: 'production', like: 'development' })],
    ['listed twice', () => tiers({ name: 'staging' }, { name: 'staging' })],
    [
      'names the tier pci',
      () =>
        definePlatform({
          compositions: [environment({ standingAccess: [{ group: 'a', role: 'viewer', tiers: ['pci'] }] })],
        }),
    ],
  ])('%s', (message, mistake) => expect(mistake).toThrow(message));
});

describe('a mistake in a render says what to write', () => {
  test.each([
    ['Write one of v1/ConfigMap', (_, { observed }) => observed('v1/Service', 'a')],
    ["Write observed('v1/ConfigMap', name)", (_, { observed }) => observed('v1/ConfigMap')],
    ["import text from './old.yaml'", (chart) => include(chart, './old.yaml')],
    ['Write include(chart, text)', () => include('kind: ConfigMap')],
    ['Line 3 of the included YAML: Give each', (chart) => include(chart, '# None.\n---\nkind: ConfigMap')],
    ['Line 2 of the included YAML: Duplicate key', (chart) => include(chart, 'a: 1\na: 2')],
    ['has no object', (chart) => include(chart, '# None.')],
  ])('%s', (message, render) => expect(() => preview(platformOf(render), thing())).toThrow(message));

  test('an object in a place that is not declared is refused', () => {
    const problem = (metadata, more) =>
      preview(
        platformOf((chart) => void configMap(chart, metadata), more),
        thing(),
      ).problem?.message;
    const createsElsewhere = [{ type: 'v1/ConfigMap', namespace: 'shared' }];
    expect(problem({ namespace: 'other' }, { createsElsewhere })).toContain('list that in createsElsewhere');
    expect(problem({}, { createsElsewhere, creates: [] })).toContain('needs metadata.namespace: shared');
    expect(problem({ namespace: 'shared' }, { createsElsewhere })).toBeUndefined();
  });
});

test('include takes several documents, a List and what kubectl exports, and reads values as kubectl does', () => {
  const yaml = `apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a, uid: x, resourceVersion: "7"}\r\nimmutable: yes\r\n---\r\n---
{"kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "data": null, "status": {}}]}`;
  const [, a, b] = preview(
    platformOf((chart) => void include(chart, yaml)),
    thing(),
  ).objects;
  expect([a.immutable, Object.keys(a.metadata), Object.keys(b)]).toEqual([
    true,
    ['name', 'namespace', 'labels', 'annotations'],
    ['apiVersion', 'kind', 'metadata'],
  ]);
});

test('include leaves out the address that a server gave an exported Service', () => {
  const exported = (clusterIP: string) =>
    JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'a', uid: 'x' }, spec: { clusterIP } });
  const specOf = (ip: string) =>
    preview(
      platformOf((chart) => void include(chart, exported(ip)), { creates: ['v1/Service'] }),
      thing(),
    ).objects[1].spec;
  expect(['10.0.0.7', 'None'].map(specOf)).toEqual([{}, { clusterIP: 'None' }]);
});

test('nothing is pruned while an observed load balancer has no address', () => {
  const render = (chart, { observed }) => {
    new ApiObject(chart, 'edge', {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'edge' },
      spec: { type: 'LoadBalancer' },
    });
    if (observed('v1/Service', 'edge')?.status?.loadBalancer.ingress?.[0].ip === 'wanted') configMap(chart);
  };
  const fleet = new Fleet(platformOf(render, { creates: ['v1/Service', 'v1/ConfigMap'] }), 'files', 0);
  const owner = { kind: 'Thing', team: 'shop', name: 'one' };
  fleet.put({ apiVersion: 'berth.dev/v1alpha1', ...thing() });
  const service = simulate(fleet, owner).actions.find(({ child }) => child).child.object;
  const pruned = (...ingress) => {
    fleet.put({ ...service, status: { loadBalancer: { ingress: ingress.length > 0 ? ingress : undefined } } });
    const { actions } = simulate(fleet, owner);
    for (const { child } of actions) if (child?.object.kind === 'ConfigMap') fleet.put(child.object);
    return actions.some(({ step }) => step === 'prune');
  };
  expect([pruned({ ip: 'wanted' }), pruned(), pruned({ ip: 'other' })]).toEqual([false, false, true]);
});

test("a kind's tiers follow the platform's, also through extends", () => {
  const narrow = platformOf(
    configMap,
    {},
    api({ tier: text({ enum: ['staging', 'production'], default: 'staging' }) }),
  );
  const tiers = [
    { name: 'dev', like: 'development' },
    { name: 'prod', like: 'production' },
    { name: 'pci', like: 'production' },
  ];
  const tierOf = (platform) => platform.compositions[0].api.spec.properties.tier;
  const company = definePlatform({ extends: narrow, tiers });
  expect(tierOf(definePlatform({ extends: company }))).toMatchObject({ enum: ['prod', 'pci'], default: 'prod' });
  expect(tierOf(definePlatform({ extends: company, tiers: [{ name: 'staging' }] })).enum).toEqual(['staging']);

  const named = (chart, { tier, tierName }) => void configMap(chart, {}, { seen: `${tierName} ${tier}` });
  const platform = definePlatform({ extends: platformOf(named, {}, api({ tier: fields.tier })), tiers });
  expect([{}, { tier: 'pci' }].map((spec) => preview(platform, thing(spec)).objects[1].data.seen)).toEqual([
    'dev development',
    'pci production',
  ]);
});

describe('offline', () => {
  const ledger = {
    kind: 'Microservice',
    metadata: { name: 'ledger', namespace: 'payments' },
    spec: { environment: 'dev', image: 'a:1' },
  };
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'ledger' }, spec: { clusterIP: '10.0.0.7' } };

  test('a test and berth render can supply the observed state', async () => {
    const platform = await loadPlatform(COMPANY);
    expect([preview(platform, ledger).outputs, preview(platform, ledger, { observed: [service] }).outputs]).toEqual([
      {},
      { address: '10.0.0.7:8080' },
    ]);
    const live = join(temporaryFolder({ 'live.json': JSON.stringify(service) }), 'live.json');
    const { stdout } = await berth(['render', 'examples/company/requests', '--platform', COMPANY, '--observed', live]);
    expect(stdout).toContain('10.0.0.7:8080');
  });

  test("a slip in the company's group is found, and its other kinds are left alone", async () => {
    const platform = await loadPlatform(COMPANY);
    const remedies = (apiVersion: string, kind: string) =>
      checkOffline([{ ...ledger, apiVersion, kind }], { platform }).diagnostics.map(({ remedy }) => remedy);
    for (const apiVersion of ['berth.dev/v1alpha1', 'platform.example.com/v2', 'platfrom.example.com/v1'])
      expect(remedies(apiVersion, 'Microservice')).toEqual(['Did you mean "platform.example.com/v1"?']);
    expect(remedies('platform.example.com/v1', 'Bucket')).toEqual([]);
    const nameless = await berth(['check', '-', '--platform', COMPANY], {
      input: 'apiVersion: platform.example.com/v1\nkind: Microservice',
    });
    expect(nameless).toMatchObject({ code: 1, stdout: expect.stringContaining('metadata.name is required') });
  });
});

describe('a renamed field', () => {
  const routes = {
    type: 'array',
    renamedFrom: 'rules',
    items: { type: 'object', properties: { path: text({ renamedFrom: 'prefix' }) } },
  };
  const kind = api({ hostname: text({ renamedFrom: 'host', default: 'none', maxLength: 9 }), routes, note: text() });
  const platform = platformOf((chart, { spec }) => void configMap(chart, {}, { spec: JSON.stringify(spec) }), {}, kind);
  const file = (spec: string) =>
    `apiVersion: berth.dev/v1alpha1\nkind: Thing\nmetadata: {name: one, namespace: shop}\nspec:\n${spec}\n`;
  async function fixed(content: string | Buffer) {
    const path = join(temporaryFolder({ 'a.yaml': content }), 'a.yaml');
    const [fix] = fixFiles(platform.kinds, (await readManifests([path])).manifests);
    return { ...fix, bytes: readFileSync(path) };
  }

  test('keeps its value, gets its default only without one, and is reported where it was written', () => {
    const seen = (spec) => JSON.parse(preview(platform, thing(spec)).objects[1].data.spec);
    expect([{ host: 'a' }, {}, { host: 'a', hostname: 'b' }].map((spec) => seen(spec).hostname)).toEqual([
      'a',
      'none',
      'b',
    ]);
    expect(seen({ rules: [{ prefix: '/' }] }).routes).toEqual([{ path: '/' }]);
    const { diagnostics } = checkOffline(file('  note: a\n  host: far-too-long'), { platform });
    expect(diagnostics.map(({ severity, line }) => `${severity} ${line}`)).toEqual(['error 6', 'warning 6']);
  });

  test('is rewritten by --fix, with no other byte changed, however the file was saved', async () => {
    const encodings = [
      (content: string) => Buffer.from(content),
      (content: string) => Buffer.from(content, 'latin1'),
      (content: string) => Buffer.from(`\uFEFF${content}`),
      (content: string) => Buffer.from(`\uFEFF${content}`, 'utf16le'),
      (content: string) => Buffer.from(`\uFEFF${content}`, 'utf16le').swap16(),
    ];
    const saved = fc.record({
      encode: fc.constantFrom(...encodings),
      end: fc.constantFrom('\n', '\r\n'),
      quote: fc.constantFrom('', '"', "'"),
      gap: fc.constantFrom(' ', '   '),
    });
    const exact = fc.asyncProperty(saved, async ({ encode, end, quote, gap }) => {
      const written = (host: string, rules: string, prefix: string) => {
        const spec = `  note: host # café host\n  ${quote}${host}${quote}:${gap}host\n  ${rules}: [{${prefix}: prefix},${gap}{${prefix}: /}]`;
        return encode(
          `# host:\n${file(spec)}---\napiVersion: v1\nkind: Other\nmetadata: {name: a}\nspec: {host: a}`.replaceAll(
            '\n',
            end,
          ),
        );
      };
      expect(await fixed(written('host', 'rules', 'prefix'))).toMatchObject({
        renamed: 4,
        bytes: written('hostname', 'routes', 'path'),
      });
    });
    await fc.assert(exact, { seed: 17, numRuns: 40 });
  });

  test('is left by --fix where an alias would carry the change elsewhere', async () => {
    const content =
      'apiVersion: berth.dev/v1alpha1\nkind: Thing\nmetadata: {name: a, labels: &same {host: a}}\nspec: *same\n';
    expect(await fixed(content)).toMatchObject({
      obstacle: expect.stringContaining('alias'),
      bytes: Buffer.from(content),
    });
  });
});

describe('a render that is not pure fails with its line', () => {
  const config = (top: string, body: string) => `import { defineApi, defineComposition, definePlatform } from 'berth';
import { Helm, Include, Yaml } from 'cdk8s';
import { ConfigMap } from 'cdk8s-plus-28';
import { readFileSync } from 'node:fs';
import { randomBytes, createHash } from 'node:crypto';
import https from 'node:https';
${top}
const api = defineApi({ kind: 'Thing', description: 'A thing.', spec: { type: 'object' } });
export default definePlatform({ compositions: [defineComposition(api, { creates: ['v1/ConfigMap'], render(chart) {
  const map = new ConfigMap(chart, 'map', { metadata: { name: 'map' } });
  map.addData('a', String(${body}));
} })] });`;
  const load = (top: string, body: string) =>
    loadPlatform(join(temporaryFolder({ 'berth.config.ts': config(top, body) }), 'berth.config.ts'));

  test.each([
    ["readFileSync('package.json')", 'a file'],
    ["new Include(chart, 'i', { url: 'a.yaml' })", 'a file'],
    ["Yaml.load('a.yaml')", 'a file'],
    ["map.addDirectory('.')", 'a file'],
    ["new Helm(chart, 'h', { chart: 'a' })", 'another program'],
    ['process.env.HOME', 'the environment'],
    ['globalThis.process.env.HOME', 'the environment'],
    ['Date.now()', 'the clock'],
    ['new Date()', 'the clock'],
    ['Temporal.Now.instant()', 'the clock'],
    ['performance.now()', 'the clock'],
    ["fetch('http://127.0.0.1:1')", 'the network'],
    ["https.get('https://127.0.0.1:1')", 'the network'],
    ['Math.random()', 'a random value'],
    ["(() => { try { return readFileSync('a'); } catch { return 'fallback'; } })()", 'a file'],
    ["require('node:crypto').webcrypto.randomUUID()", 'a random value'],
    ['randomBytes(4)', 'a random value'],
    ['crypto.randomUUID()', 'a random value'],
  ])('%s', async (body, source) => {
    const platform = await load('', body);
    expect(() => preview(platform, thing())).toThrow(new RegExp(`berth.config.ts:11:\\d+: This depends on ${source}`));
  });

  test('and so does a value that is read while the platform loads', async () => {
    await expect(load('const home = process.env.HOME;', 'home')).rejects.toThrow(
      /berth.config.ts:7:\d+: This depends on the environment/,
    );
  });

  test('what is pure works as ever', async () => {
    const body =
      "[new Date(0).toISOString(), new Date(0) instanceof Date, Math.max(1, 2), createHash('md5').update('').digest('hex').length]";
    expect(preview(await load('', body), thing()).objects[1].data.a).toBe('1970-01-01T00:00:00.000Z,true,2,32');
  });
});
