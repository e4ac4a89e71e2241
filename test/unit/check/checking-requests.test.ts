import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { asMarkdown, asText } from '../../../cli/print/check.ts';
import { defineApi, defineComposition, definePlatform } from '../../../index.ts';
import { parseManifests } from '../../../manifests/manifests.ts';
import { plain } from '../../../output/colour.ts';
import { toYaml } from '../../../output/yaml.ts';
import { checkOffline, manifest } from '../../support/offline.ts';
import { berth, CLI, run as runProgram, start, temporaryFolder } from '../../support/run.ts';

const env = (name, spec = {}, team = 'pay') => manifest('Environment', name, spec, team);
const said = (...objects) =>
  checkOffline(objects).diagnostics.map(({ message, remedy }) => [message, remedy].join(' ').trim());

describe('a slip', () => {
  test.each([
    [{ ...env('a'), kind: 'Enviroment' }, 'Did you mean "Environment"?'],
    [{ ...env('a'), kind: 'Database' }, 'pass --platform'],
    [{ ...env('a'), apiVersion: 'berth.dev/v1' }, 'Did you mean "berth.dev/v1alpha1"?'],
    [{ ...env('a'), apiVersion: 'berth.io/v1alpha1' }, 'Did you mean "berth.dev/v1alpha1"?'],
    [{ ...env('a'), apiVersion: 'v1' }, 'Did you mean "berth.dev/v1alpha1"?'],
    [env('a', { acess: null }), 'Did you mean "access"?'],
    [env('a', { tier: 'prod' }), 'Did you mean "production"?'],
    [env('a', { access: [{ user: 'a', role: 'Viewer' }] }), 'Did you mean "viewer"?'],
    [env('a', { access: [{ user: 'a', rol: 'viewer' }] }), 'Did you mean "role"?'],
    [env('a', { access: [{ serviceaccount: 'a/b', role: 'viewer' }] }), 'Did you mean "serviceAccount"?'],
    [env('a', { access: [{ role: 'viewer' }] }), 'exactly one of user, group, serviceAccount'],
    [env('a', { access: Array(201).fill({ user: 'a', role: 'viewer', x: 1 }) }), 'over the limit of 200'],
    [env('a', { allowTo: [] }), 'It belongs at spec.network.allowTo'],
    [env('a', { application: false }), 'Put it in quotes'],
    [env('a', { expiresAt: '2031-02-30T00:00:00Z' }), 'a real time with its zone'],
    [env('a', { network: { allowTo: [{ peer: 'internet', ports: ['443'] }] } }), 'without quotes'],
    [env('a', { network: { allowTo: [{ cidr: '10.1.2.3/8' }] } }), 'could mean one host or its network'],
    [env('a'.repeat(60)), 'at most 63 characters'],
    [manifest('Environment', 'a', {}), 'pass -n TEAM'],
    [manifest('Team', 'pay', { budget: { cpu: 0.5 } }), 'Put it in quotes'],
    [manifest('Team', 'pay', { owners: [{ group: 'system:masters' }] }), "one of Kubernetes' own"],
    [
      manifest('PolicyException', 'a', { rule: 'budgte', team: 'a', reason: 'b', until: '2031-01-01T00:00:00Z' }),
      'Did you mean "budget"?',
    ],
  ])('%#: gets one finding, which says how to fix it', (object, advice) => {
    expect(said(object)).toEqual([expect.stringContaining(advice)]);
  });

  test('hides none of the request’s other faults, and each has its own line and column', () => {
    const text = `${toYaml([env('a', { tier: 'production', deletionPolicy: 'Delete' })])}  size: huge
  access:
    - {user: a, role: developer}
    - {user: b, rol: viewer}
`;
    expect(checkOffline(text).diagnostics.map(({ line, column, rule }) => `${line}:${column} ${rule}`)).toEqual([
      '8:3 production-retention',
      '9:3 schema',
      '11:7 production-write-access',
      '12:17 schema',
    ]);
  });

  test('in the name of the team is a warning where the files have a Team of nearly that name', () => {
    const team = manifest('Team', 'payments', {});
    const checked = (namespace) => checkOffline([team, manifest('Environment', 'dev', {}, namespace)]).diagnostics;
    expect(checked('paymnts')).toMatchObject([{ severity: 'warning', remedy: 'Did you mean "payments"?' }]);
    expect(checked('storefront')).toEqual([]);
  });

  test('in a list that must not repeat an item is found, as the API server finds it', () => {
    const tags = { type: 'array', items: { type: 'string' }, 'x-kubernetes-list-type': 'set' };
    const api = defineApi({ kind: 'Lab', description: 'A lab.', spec: { type: 'object', properties: { tags } } });
    const platform = definePlatform({
      extends: defaults,
      compositions: [defineComposition(api, { creates: [], render() {} })],
    });
    expect(checkOffline([manifest('Lab', 'a', { tags: ['x', 'x'] }, 'pay')], { platform }).found).toEqual([
      'error schema spec.tags',
    ]);
  });
});

describe('over a whole repository', () => {
  test('other projects’ kinds are left alone, and an exported request is taken as it is', () => {
    const exported = { ...env('a'), status: { observedGeneration: 1 } };
    Object.assign(exported.metadata, { uid: 'u', resourceVersion: '1', creationTimestamp: null, managedFields: [] });
    const report = checkOffline([exported, { ...env('a', { other: 1 }), apiVersion: 'fission.io/v1' }]);
    expect([report.found, report.objects]).toEqual([[], 1]);
  });

  test.each([
    ['another request', env('b-c', {}, 'a'), 'belongs to Environment a/b-c'],
    ['a request that is denied', env('b-c', { tier: 'preview' }, 'a'), 'belongs to Environment a/b-c'],
    ['a Team', manifest('Team', 'a-b-c', {}), 'belongs to Team a-b-c'],
    ['a Namespace', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'a-b-c' } }, 'already exists'],
  ])('a namespace collides with that of %s', (_rival, rival, message) => {
    expect(said(rival, env('c', {}, 'a-b'))).toContainEqual(expect.stringContaining(message));
  });

  test('a link with no ports is closed if the two sides name different protocols', () => {
    const web = env('web', { network: { allowTo: [{ environment: 'api', protocol: 'UDP' }] } });
    const api = (protocol) => env('api', { network: { allowFrom: [{ environment: 'web', protocol }] } });
    expect(said(web, api('TCP'))).toContainEqual(expect.stringContaining('does not allow this link'));
    expect(said(web, api('UDP'))).toEqual([]);
  });

  test.each([
    ['nosuch', ['warning'], 'no environment pay/nosuch'],
    ['apj', ['warning'], 'Did you mean "api"?'],
    ['pey/api', ['warning'], 'Did you mean "pay"?'],
    ['elsewhere/api', ['note'], 'no environment elsewhere/api'],
  ])('a link to %s, which the files do not have, gives a %s', (environment, severities, text) => {
    const objects = [env('web', { network: { allowTo: [{ environment }] } }), env('api')];
    expect(checkOffline(objects).diagnostics.map(({ severity }) => severity)).toEqual(severities);
    expect(said(...objects)).toEqual([expect.stringContaining(text)]);
  });

  test('a link to an environment that is invalid adds nothing to that error', () => {
    const web = env('web', { network: { allowTo: [{ environment: 'api' }] } });
    expect(checkOffline([web, env('api', { size: 'vast' })]).found).toEqual(['error schema spec.size']);
  });

  test('a request that is declared twice is an error if the two differ, and counts once', () => {
    const team = manifest('Team', 'pay', { budget: { environments: 1 } });
    expect(checkOffline([team, env('a'), env('a')]).found).toEqual(['warning duplicate metadata.name']);
    expect(said(env('a'), env('a', { size: 'large' }))).toEqual([expect.stringContaining('requests.yaml:4:3')]);
  });

  test.each([
    [[], ['does not allow this link']],
    [[{ environment: 'pay/other' }], ['does not allow this link']],
    [[{ environment: 'pay/web', ports: [80] }], ['does not allow port 443']],
    [[{ environment: 'pay/web', protocol: 'UDP' }], ['does not allow port 80, 443']],
    [[{ environment: 'pay/web' }], []],
    [[{ namespace: 'pay-web', ports: [80, 443] }], []],
    [[{ peer: 'anywhere' }], []],
  ])('a link that the far side answers with %j gives %j', (allowFrom, warnings) => {
    const web = env('web', {
      network: { allowTo: [{ environment: 'ops/api', ports: [80, 443] }] },
    });
    const { diagnostics } = checkOffline([web, env('api', { network: { allowFrom } }, 'ops')]);
    const own = diagnostics.filter(({ object }) => object === 'Environment pay/web');
    expect(own.map(({ message }) => message)).toEqual(warnings.map((text) => expect.stringContaining(text)));
  });
});

describe('a user’s text stays text', () => {
  const report = checkOffline([env('a', { '\u001b[2J\n@all <img src=x> | [a](//b) `': 1 })]);

  test('in a terminal', () => {
    expect(asText(report, plain)).toContain('\\u001b[2J\\n@all');
  });

  test('in a pull request comment', () => {
    const row = asMarkdown(report).trimEnd().split('\n').at(-1);
    expect(row.split(/(?<!\\)\|/)).toHaveLength(7);
    expect(row.replace(/(`+).+?\1/g, '').replace('<br>', '')).not.toMatch(/[@<[`]/);
  });

  test('and a comment stays within the size that GitHub takes', () => {
    const markdown = asMarkdown(checkOffline(Array.from({ length: 600 }, (_, index) => env(`e${index}`, { x: 1 }))));
    expect(markdown.length).toBeLessThan(65_536);
    expect(markdown).toMatch(/600 errors[\s\S]*and \d+ more/);
  });
});

describe('the command', () => {
  const denied = toYaml([env('a', { tier: 'preview', expiresAfter: '1d' })]);
  const run = (args, files, input?: string) => berth(args, { cwd: temporaryFolder(files), input });

  test.each([
    [
      'a clean request',
      { 'a.yaml': toYaml([env('a')]) },
      ['.'],
      0,
      /Skipped budget .*the Team is not among[\s\S]*no problems/,
    ],
    ['a warning', { 'a.yaml': toYaml([env('a', { expiresAt: '2020-01-01T00:00:00Z' })]) }, ['.'], 0, /already expired/],
    ['a denial', { 'a.yaml': denied }, ['a.yaml'], 1, /^a\.yaml:6:1: error: A preview must be deleted/],
    [
      'an excluded denial',
      { 'a.yaml': toYaml([env('a')]), 'x/b.yaml': denied },
      ['.', '--exclude', './x'],
      0,
      /1 object/,
    ],
    [
      'a missing file',
      { 'a.yaml': denied },
      ['.', 'b.yaml'],
      2,
      /A preview[\s\S]*b\.yaml: error: There is no such file/,
    ],
    ['nothing to check', { 'tsconfig.json': '{}' }, ['.'], 2, /^error: Found no berth\.dev object to check in \./],
  ])('answers %s with its exit code and cause', async (_case, files, args, exitCode, output) => {
    const { code, stdout, stderr } = await run(['check', ...args], files);
    expect(stdout + stderr).toMatch(output);
    expect(code).toBe(exitCode);
  });

  describe('whose output cannot be written', () => {
    const many = (spec) => toYaml(Array.from({ length: 400 }, (_, index) => env(`e${index}`, spec)));
    const shell = (line, spec) => {
      const script = `set -o pipefail; berth() { "$0" "${CLI}" "$@"; }; ${line}`;
      return runProgram('bash', ['-c', script, process.execPath], { cwd: temporaryFolder({ 'a.yaml': many(spec) }) });
    };

    test.each([
      ['berth check a.yaml | true', { size: 'vast' }, 1],
      ['berth render a.yaml 2>&1 | true', { expiresAt: '2020-01-01T00:00:00Z' }, 0],
    ])('keeps its verdict in %s', async (line, spec, code) => {
      expect(await shell(line, spec)).toEqual({ code, stdout: '', stderr: '' });
    });

    test.each([
      ...(existsSync('/dev/full') ? [['berth render a.yaml >/dev/full', 'no space left']] : []),
      ['ulimit -f 1; berth render a.yaml >out.txt', 'file too large'],
    ])('says why %s fails', async (line, cause) => {
      expect(await shell(line, {})).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
    });
  });

  test('does not wait on a pipe that it finds in a folder', async () => {
    const cwd = temporaryFolder({
      'a.yaml': toYaml([env('a')]),
      '.gitignore': 'out/\n',
      'out/b.yaml': '',
      'sub/keep': '',
    });
    const setUp = 'git init --quiet && git add . && mkfifo sub/.gitignore pipe && ln -s pipe link.yaml';
    expect(await runProgram('sh', ['-c', setUp], { cwd })).toMatchObject({ code: 0 });
    const { child, finished } = start(process.execPath, [CLI, 'check', '.'], { cwd });
    onTestFinished(() => void child.kill());
    expect(await finished).toMatchObject({ code: 0, stdout: expect.stringContaining('1 object') });
  });

  test('reads standard input, takes the team from -n, and writes JSON', async () => {
    const { stdout } = await run(
      ['check', '-', '-n', 'ops', '-o', 'json'],
      {},
      denied.replace('  namespace: pay\n', ''),
    );
    expect(JSON.parse(stdout)).toMatchObject({
      findings: [{ severity: 'error', rule: 'preview-cleanup', file: '<stdin>', line: 5, object: 'Environment ops/a' }],
      summary: { objects: 1, errors: 1, warnings: 0 },
    });
  });

  test('writes SARIF whose paths are relative URIs and whose rules are described', async () => {
    const cwd = temporaryFolder({ 'my team/a#1.yaml': denied });
    const { stdout } = await berth(['check', join(cwd, 'my team'), '-o', 'sarif'], { cwd });
    const [{ results, tool }] = JSON.parse(stdout).runs;
    const physicalLocation = {
      artifactLocation: { uri: 'my%20team/a%231.yaml' },
      region: { startLine: 6, startColumn: 1 },
    };
    expect(results).toMatchObject([{ ruleId: 'preview-cleanup', level: 'error', locations: [{ physicalLocation }] }]);
    expect(tool.driver.rules.map(({ id }) => id)).toContain('preview-cleanup');
  });

  test('render prints guardrails before grants, leaves a denied grant out, and says so', async () => {
    const access = [
      { user: 'a', role: 'viewer' },
      { user: 'b', role: 'developer' },
    ];
    const { code, stdout, stderr } = await run(['render', '-'], {}, toYaml([env('a', { tier: 'production', access })]));
    const objects = parseManifests(stdout, 'output').manifests.map(({ object }) => object);
    expect(objects.map(({ kind }) => kind)).toEqual([
      'Namespace',
      'ResourceQuota',
      'LimitRange',
      'NetworkPolicy',
      'RoleBinding',
    ]);
    expect(objects.at(-1).subjects).toMatchObject([{ name: 'a' }]);
    expect(stdout).not.toMatch(/\d\d:\d\d:\d\d/);
    expect([code, stderr]).toEqual([1, expect.stringContaining('user b cannot be a developer')]);
  });

  test('render shows the whole of what a composition throws, and its line', async () => {
    const config = `import { definePlatform, environment } from 'berth';
const render = () => {
  throw new Error('the registry list is empty');
};
export default definePlatform({ compositions: [environment({ extend: { creates: [], render } })] });`;
    const { code, stdout, stderr } = await run(['render', '-'], { 'berth.config.ts': config }, toYaml([env('a')]));
    expect(stderr).toMatch(/Error: the registry list is empty\s+at .*berth\.config\.ts:3:/);
    expect([code, stdout]).toEqual([1, '']);
  });
});
