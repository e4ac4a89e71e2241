import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadPlatform } from '../../../platform/load.ts';
import { temporaryFolder } from '../../support/run.ts';

const SOURCE = {
  'berth.config.ts': `import { definePlatform } from 'berth';
import defaults from 'berth/platform';
import note from './parts/note.js';

export default definePlatform({ extends: defaults, compositions: [note] });
`,
  'parts/note.ts': `import { defineApi, defineComposition } from 'berth';
import { ConfigMap } from 'cdk8s-plus-28';
import type { NoteSpec } from '../generated/types.js';

const Note = defineApi<NoteSpec>({ kind: 'Note', description: 'A note.', spec: { type: 'object' } });

export default defineComposition(Note, {
  creates: ['v1/ConfigMap'],
  render(chart, { name }) {
    new ConfigMap(chart, 'note', { metadata: { name: name.toLowerCase() } });
  },
});
`,
};

const load = (files) => loadPlatform(join(temporaryFolder(files), 'berth.config.ts'));
const kindsOf = ({ platform }) => platform.compositions.map(({ api }) => api.kind);
const edited = (from, to) => ({ ...SOURCE, 'parts/note.ts': SOURCE['parts/note.ts'].replace(from, to) });

test.each(['module', 'commonjs'])('a platform loads with no node_modules, in a package of type %s', async (type) => {
  const loaded = await load({ ...SOURCE, 'package.json': JSON.stringify({ type }) });

  expect(kindsOf(loaded)).toEqual(['Environment', 'Note']);
  expect(loaded.files.map((file) => file.split('/').at(-1)).sort()).toEqual(['berth.config.ts', 'note.ts']);
  expect(loaded.bundle.length).toBeLessThan(4000);
});

test('the revision follows the code, and not its folder, comments or line endings', async () => {
  const { revision } = await load(SOURCE);

  expect((await load(SOURCE)).revision).toBe(revision);
  expect((await load(edited('const Note', '// A comment.\nconst Note'))).revision).toBe(revision);
  expect((await load(edited(/\n/g, '\r\n'))).revision).toBe(revision);
  expect((await load(edited('toLowerCase', 'trim'))).revision).not.toBe(revision);
});

test('a bundle loads alone, as the same platform and revision as its source', async () => {
  const source = await load(SOURCE);
  const bundled = await loadPlatform(join(temporaryFolder({ 'platform.cjs': source.bundle }), 'platform.cjs'));

  expect(kindsOf(bundled)).toEqual(kindsOf(source));
  expect(bundled.revision).toBe(source.revision);
});

test('an error that a composition throws later is traced to its line', async () => {
  const { platform, placesOf } = await load(SOURCE);
  const error = await Promise.resolve()
    .then(() => platform.compositions[1].render(undefined, {}))
    .catch((thrown) => thrown);

  expect(placesOf(error)[0]).toMatch(/parts\/note\.ts:10:59$/);
});

test.each([
  ['a syntax error', edited('const Note =', 'const Note = ='), /note\.ts:5:14: Unexpected "="/],
  ['a bad schema', edited("{ type: 'object' }", "{ type: 'array' }"), /note\.ts:5:14: API Note: .* Write spec/],
  ['a thrown error', edited('const Note', "throw new Error('no');\nconst Note"), /note\.ts:5:7: no$/],
  ['a missing package', edited("'cdk8s-plus-28'", "'left-pad'"), /note\.ts:2:27: Could not resolve .* Install it/],
  ['another cdk8s-plus', edited('plus-28', 'plus-31'), /note\.ts:2:27: .* Use berth, .*cdk8s-plus-28/],
  ['a file read at run time', edited("'A note.'", 'import.meta.url'), /note\.ts:5:\d+: .* import the data/],
  ['a top-level await', edited("'A note.'", "await 'x'"), /note\.ts:5:\d+: .* remove the await/],
  ['no export', { 'berth.config.ts': '' }, /berth\.config\.ts: It exports no platform\. End it with/],
  ['no file', {}, /There is no platform file at .* run berth init/],
])('%s is reported with its place and its remedy', async (_, files, message) => {
  await expect(load(files)).rejects.toThrow(message);
});

test.each([
  ['definePlatform({ extends: defaults, rule: [] })', 'no option rule. Write rules'],
  ['budget({ mdoe: "warn" })', 'Rule budget: there is no option mdoe. Write mode'],
  ['environment({ standingAcess: [] })', 'Write standingAccess'],
  ['environment({ standingAccess: [{ group: "sre", role: "viewer", tier: ["preview"] }] })', 'Write tiers'],
  [
    'definePlatform({ compositions: [environment({ standingAccess: [{ group: "sre", role: "viewer", tiers: ["prod"] }] })] })',
    'names the tier prod',
  ],
  ['environment({ peers: { mail: { peers: [], port: [25] } } })', 'Peer mail: there is no option port. Write ports'],
  ['environment({ sizes: { tiny: { quota: {}, limits: {} } } })', 'Use quota, containerRequests, containerLimits'],
  ['environment({ defaultPeers: { from: [] } })', 'Use allowFrom, allowTo'],
  ['defineApi({ kind: "Note", spec: { type: "object" }, shortName: ["n"] })', 'Write shortNames'],
  ['defineComposition(environment().api, { create: [], render() {} })', 'Write creates'],
  ['database({ concurency: 1 })', 'Write concurrency'],
])('a misspelt option is refused, and not passed over: %s', async (call, message) => {
  const source = `import { budget, defineApi, defineComposition, definePlatform, environment } from 'berth';
    import defaults from 'berth/platform';
    import { database } from 'berth/postgres';
    export default ${call};`;
  await expect(load({ 'berth.config.ts': source })).rejects.toThrow(message);
});
