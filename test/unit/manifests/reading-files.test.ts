import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseManifests } from '../../../manifests/manifests.ts';
import { readManifests } from '../../../manifests/read.ts';
import { toYaml } from '../../../output/yaml.ts';
import { temporaryFolder } from '../../support/run.ts';

const request = (name) => `apiVersion: berth.dev/v1alpha1\nkind: Environment\nmetadata:\n  name: ${name}\n`;
const parse = (text) => parseManifests(text, 'file.yaml');
const namesIn = ({ manifests }) => manifests.map(({ object }) => object.metadata.name);

describe('a value', () => {
  test.each([
    ['y', true],
    ['OFF', false],
    ['yEs', 'yEs'],
    ['"no"', 'no'],
    ['0755', 493],
    ['0o17', 15],
    ['089', 89],
    ['-0x1f', -31],
    ['1e3', 1000],
    ['1_000', 1000],
    ['_1', '_1'],
    ['.5', 0.5],
    ['1e999', '1e999'],
    ['1:30', '1:30'],
    ['2099-01-01T00:00:00Z', '2099-01-01T00:00:00Z'],
    ['~', null],
    ['!!str 1', '1'],
    ['[\n1,\n2\n]', [1, 2]],
    ['{\n\t"a": [\n\t\t1 # ]\n\t]\n}', { a: [1] }],
    ['{a:\tb}', { a: 'b' }],
    ['"one\ntwo"# remark', 'one two'],
    ["\n  text: |\n    a: [\n    b\n  list: [\n  it's\n  ]", { text: 'a: [\nb\n', list: ["it's"] }],
    ['{on: 1}', { true: 1 }],
    ['{<<: [{a: 1}, {a: 2, b: 2}], b: 3}', { a: 1, b: 3 }],
  ])('written %j is %j, as it is to kubectl', (written, value) => {
    expect(parse(`${request('a')}value: ${written}\n`).manifests[0].object.value).toEqual(value);
  });

  test('behind an alias is a copy, so that filling in one default fills in no other', () => {
    const { first, second } = parse(`${request('a')}first: &shared {a: 1}\nsecond: *shared\n`).manifests[0].object;
    expect(second).toEqual(first);
    expect(second).not.toBe(first);
  });

  test('survives being printed and read again', async () => {
    const tricky = fc.string({ unit: fc.constantFrom(...'0179_.eExXob+-:~yYnN<&*#{ \n') });
    const values = fc.oneof(tricky, fc.string({ unit: 'binary' }), fc.jsonValue());
    await fc.assert(
      fc.property(values, (value) => {
        const object = JSON.parse(JSON.stringify({ apiVersion: 'v1', kind: 'A', metadata: { name: 'a' }, value }));
        expect(parse(toYaml([object, object])).manifests.map((each) => each.object)).toEqual([object, object]);
      }),
      { seed: 4, numRuns: 1500 },
    );
  });
});

describe('a file', () => {
  const clean = `${request('a')}---\n${request('b')}`;
  const objects = parse(clean).manifests.map(({ object }) => object);
  const untyped = objects.map(({ metadata }) => ({ metadata }));

  test.each([
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\uFEFF${clean}`],
    ['a byte-order mark on each part', `\uFEFF${request('a')}---\n\uFEFF${request('b')}`],
    ['UTF-16, as PowerShell redirects', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['empty documents', `---\n# nothing\n---\n${clean}--- # the end\n\n---`],
    ['a List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }, null, '\t')],
    ['a typed list', JSON.stringify({ apiVersion: 'berth.dev/v1alpha1', kind: 'EnvironmentList', items: untyped })],
    ['a stream of JSON', objects.map((object) => JSON.stringify(object, null, 2)).join('\n')],
  ])('with %s holds the same objects', async (_form, contents) => {
    const { manifests, problems } = await readManifests(['-'], { stdin: Readable.from([Buffer.from(contents)]) });
    expect(problems).toEqual([]);
    expect(manifests.map(({ object }) => object)).toEqual(objects);
  });

  const bomb = [...'bcdefghij'].map((name, i) => `${name}: &${name} [${`*${'abcdefghi'[i]},`.repeat(9)}]`).join('\n');

  test.each([
    ['a duplicate key', `${request('a')}  name: b\n`, 10, /Duplicate key "name"/],
    ['a duplicate key in JSON', '{"kind": "A",\n "kind": "B"}', 7, /Duplicate key "kind"/],
    ['a tab', `${request('a')}spec:\n\ttier: preview\n`, 11, /tab characters/],
    ['a non-breaking space', request('a').replace('kind: ', 'kind:\u00A0'), 7, /non-breaking space/],
    ['a merge conflict', `${request('a')}<<<<<<< HEAD\nspec: {}\n=======\n>>>>>>> main\n`, 10, /merge conflict/],
    ['an alias bomb', `a: &a [x]\n${bomb}\n`, 6, /Aliases expand/],
    ['an alias inside its anchor', 'a: &a [*a]\n', 6, /Aliases expand/],
    ['a merge that overrides a key', 'a: 1\n<<: {a: 2}\n', 6, /Put "<<" first/],
    ['a template', request('{{ .Values.name }}'), 9, /template/],
    ['a number for a name', request('2024'), 9, /number 2024\. Put it in quotes/],
    ['a miscased apiVersion', request('a').replace('apiVersion', 'apiversion'), 6, /Write "apiVersion"/],
    ['a spec that was cut off', 'spec: {}\n', 6, /no apiVersion/],
  ])('with %s names the line and the cause, and its other objects are still read', (_fault, text, line, cause) => {
    const contents = parse(`${request('before')}---\n${text}\n---\n${request('after')}`);
    expect(contents.problems).toMatchObject([{ type: 'invalid', line, message: expect.stringMatching(cause) }]);
    expect(namesIn(contents)).toEqual(['before', 'after']);
  });

  test('over 10 MiB is refused, and an endless input is not read to its end', async () => {
    const endless = new Readable({ read: () => endless.push(Buffer.alloc(2 ** 16, '#')) });
    const { problems } = await readManifests(['-'], { stdin: endless });
    expect(problems).toMatchObject([{ type: 'unreadable', message: expect.stringContaining('10 MiB') }]);
  });

  test('that is missing is named', async () => {
    const file = join(temporaryFolder({}), 'missing.yaml');
    const { problems } = await readManifests([file]);
    expect(problems).toEqual([{ type: 'unreadable', file, message: 'There is no such file or folder.' }]);
  });
});

describe('a field', () => {
  const spec = 'spec:\n  # who\n  access:\n  - {group: a, role: b}\n  -   user: c\n      "role": d\n  ports: [1, 22]\n';

  test.each([
    [[], 6, 1],
    [['spec', 'access'], 12, 3],
    [['spec', 'access', 0, 'role'], 13, 16],
    [['spec', 'access', 1], 14, 7],
    [['spec', 'access', 1, 'role'], 15, 7],
    [['spec', 'access', 1, 'absent', 'too'], 14, 7],
    [['spec', 'ports', 1], 16, 14],
  ])('at %j is on line %i, column %i', (path, line, column) => {
    for (const lineBreak of ['\n', '\r\n']) {
      const text = `${request('a')}---\n${request('b')}${spec}`.replaceAll('\n', lineBreak);
      expect(parse(text).manifests[1].locate(path)).toEqual({ line, column });
    }
  });

  test('in pasted JSON, or behind an alias or a merge key, is found where it was written', () => {
    const [{ locate }] = parse(`${request('a')}one: &one {\n"a": 1,\n  "b": 2\n}\ntwo: {<<: *one}\n`).manifests;
    expect([locate(['one', 'a']), locate(['two', 'b'])]).toEqual([
      { line: 6, column: 1 },
      { line: 7, column: 3 },
    ]);
  });

  test('of an item in a JSON List is found', () => {
    const items = parse(request('a')).manifests.map(({ object }) => object);
    const { manifests } = parse(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 2));
    expect(manifests[0].locate(['metadata', 'name'])).toEqual({ line: 9, column: 9 });
  });
});

describe('a folder', () => {
  test('is read without what Git ignores, node_modules, other tools’ files and excluded paths', async () => {
    const root = temporaryFolder({
      '.git/info/exclude': 'mine.yaml\n',
      '.gitignore': 'build/\r\n*.local.yaml\r\n',
      'teams/.gitignore': '!kept.local.yaml\n',
      'teams/a.yaml': request('a'),
      'teams/B.YML': request('b'),
      'teams/kept.local.yaml': request('kept'),
      'teams/x.local.yaml': request('ignored'),
      'teams/mine.yaml': request('ignored'),
      'teams/build/x.yaml': request('ignored'),
      'teams/drafts/x.yaml': request('excluded'),
      'teams/node_modules/x/x.yaml': request('dependency'),
      'teams/tsconfig.json': '{ // the kind with comments\n "strict": true, }',
      'teams/kustomization.yaml': 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n',
      'teams/chart/Chart.yaml': 'apiVersion: v2\nname: chart\n',
      'teams/chart/templates/x.yaml': request('"{{ .Release.Name }}"'),
      'teams/notes.txt': request('text'),
    });
    symlinkSync(join(root, 'teams'), join(root, 'teams', 'loop'));
    const contents = await readManifests([join(root, 'teams'), join(root, 'teams/a.yaml')], { exclude: ['drafts/'] });
    expect(contents.problems).toEqual([]);
    expect(namesIn(contents)).toEqual(['b', 'a', 'kept']);
    expect(namesIn(await readManifests([join(root, 'teams/build')]))).toEqual(['ignored']);
  });

  test('is read with a file that was committed in spite of .gitignore', async () => {
    const root = temporaryFolder({
      '.gitignore': 'out/\n',
      'out/forced.yaml': request('forced'),
      'out/b.yaml': request('b'),
    });
    for (const args of [
      ['init', '--quiet'],
      ['add', '--force', 'out/forced.yaml'],
    ])
      execFileSync('git', args, { cwd: root });
    expect(namesIn(await readManifests([root]))).toEqual(['forced']);
  });

  test('hides no request that is broken, unreadable or a template', async () => {
    const root = temporaryFolder({ 'a.yaml': `${request('a')}spec: [ # {{\n`, 'b.yaml': request('{{ name }}') });
    symlinkSync(join(root, 'gone'), join(root, 'c.yaml'));
    const { problems } = await readManifests([root]);
    expect(problems.map(({ file, type }) => [relative(root, file), type])).toEqual([
      ['a.yaml', 'invalid'],
      ['b.yaml', 'template'],
      ['c.yaml', 'unreadable'],
    ]);
  });
});
