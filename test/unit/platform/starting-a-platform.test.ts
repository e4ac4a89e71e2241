import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { Testing } from 'cdk8s';
import { expect, test } from 'vitest';
import { defineApi } from '../../../apis/define-api.ts';
import { Environment } from '../../../apis/generated/requests.ts';
import { readManifests } from '../../../manifests/read.ts';
import { referencePage } from '../../../platform/generate/reference.ts';
import { generateTypes } from '../../../platform/generate/types.ts';
import { berth, temporaryFolder, writeFiles } from '../../support/run.ts';

const read = (...path) => readFileSync(join(...path), 'utf8');

test('init writes editor schemas that take its sample requests and refuse a misspelt field', async () => {
  const cwd = temporaryFolder();
  expect((await berth(['init', 'new platform'], { cwd })).code).toBe(0);

  const { manifests } = await readManifests([join(cwd, 'new platform')]);
  expect(manifests.map(({ object }) => object.kind)).toEqual(['Environment', 'Task', 'Team']);
  for (const { object } of manifests) {
    const file = `new platform/generated/schemas/berth.dev/${object.kind.toLowerCase()}_v1alpha1.json`;
    const validate = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(read(cwd, file)));
    expect(validate(object)).toBe(true);
    expect(validate({ ...object, spec: { ...object.spec, misspelt: 1 } })).toBe(false);
  }
  const { paths } = JSON.parse(read(cwd, 'new platform/generated/openapi.json'));
  expect(Object.keys(paths)).toContain('/apis/berth.dev/v1alpha1/namespaces/{team}/tasks/{name}');
});

test('init only adds to a package.json, and keeps the settings that are there', async () => {
  const mine = { name: 'mine', scripts: { test: 'vitest' }, dependencies: { cdk8s: '2.70.0' } };
  const cwd = temporaryFolder({ 'package.json': `\uFEFF${JSON.stringify(mine)}`, 'tsconfig.json': '{}' });
  await berth(['init'], { cwd });

  const merged = JSON.parse(read(cwd, 'package.json'));
  expect(merged).toMatchObject({ ...mine, scripts: { test: 'vitest', start: 'berth dev requests' } });
  expect(merged.devDependencies).not.toHaveProperty('cdk8s');
  expect(read(cwd, 'tsconfig.json')).toBe('{}');
});

test.each([
  ['berth.config.ts', 'mine', 'since these exist: berth.config.ts'],
  ['package.json', '{broken', 'since package.json cannot be read'],
])('init writes nothing where %s is in the way', async (name, content, message) => {
  const cwd = temporaryFolder({ [name]: content });
  const { code, stderr } = await berth(['init'], { cwd });

  expect([code, readdirSync(cwd), read(cwd, name)]).toEqual([2, [name], content]);
  expect(stderr).toContain(message);
});

test("generate finds what is stale, removes a dropped kind's files, and keeps those that people wrote", async () => {
  const cwd = temporaryFolder();
  await berth(['init'], { cwd });
  writeFiles(cwd, {
    'berth.config.ts': "export { default } from 'berth/platform';",
    'generated/reference/notes.md': 'Mine',
  });

  const checked = await berth(['generate', '--check'], { cwd });
  expect(checked).toMatchObject({ code: 1, stdout: expect.stringContaining('generated/reference/task.md') });
  expect(existsSync(join(cwd, 'generated/reference/task.md'))).toBe(true);

  await berth(['generate'], { cwd });
  expect(existsSync(join(cwd, 'generated/reference/task.md'))).toBe(false);
  expect(read(cwd, 'generated/reference/notes.md')).toBe('Mine');
  expect((await berth(['generate', '--check'], { cwd })).code).toBe(0);
});

test('generate replaces no file that it did not write', async () => {
  const cwd = temporaryFolder({ 'docs/team.md': 'Our team' });
  const { code, stderr } = await berth(['generate', '--docs', 'docs'], { cwd });

  expect([code, read(cwd, 'docs/team.md'), readdirSync(cwd)]).toEqual([2, 'Our team', ['docs']]);
  expect(stderr).toContain('docs/team.md was not written by berth generate');
});

test("a kind's name keeps its spelling in the types, and its descriptions stay text in the reference", async () => {
  const zone = { type: 'string', description: 'Either a|b,\nor <name>.' };
  const api = defineApi({ kind: 'DNSZone', description: 'A zone.', spec: { type: 'object', properties: { zone } } });

  expect(await generateTypes([api])).toContain('export type DNSZoneSpec =');
  expect(referencePage(api)).toContain('| `zone` | string | Either a\\|b, or \\<name>. |');
});

test('a request construct gives the manifest that a team would write', () => {
  const chart = Testing.chart();
  const props = { metadata: { name: 'web', namespace: 'storefront' }, spec: { size: 'medium' } };
  new Environment(chart, 'anything', props);

  expect(Testing.synth(chart)).toEqual([{ apiVersion: 'berth.dev/v1alpha1', kind: 'Environment', ...props }]);
});
