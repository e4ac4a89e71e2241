import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { CHECKS } from '../../../manifests/diagnostic.ts';
import { checkOffline } from '../../support/offline.ts';
import { ROOT, run, temporaryFolder } from '../../support/run.ts';

const page = (name) => readFileSync(join(ROOT, 'docs', name), 'utf8');

test('the docs list every shipped rule and every other check', () => {
  for (const { name, workload } of defaults.rules)
    expect(page(workload ? 'workloads.md' : 'policy.md')).toContain(`| \`${name}\` |`);
  const others = Object.keys(CHECKS).filter((name) => name !== 'gate');
  for (const name of others) expect(page('check-and-plan.md')).toContain(`| \`${name}\` |`);
});

test('the rule in the docs passes the test in the docs', async () => {
  const blocks = [...page('policy.md').matchAll(/```[jt]s\n\/\/ (\S+)\n([\s\S]*?)```/g)];
  const cwd = temporaryFolder(Object.fromEntries(blocks.map(([, file, code]) => [file, code])));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/berth'));
  const { code, stdout } = await run(process.execPath, ['--test', '--test-reporter=tap'], { cwd });
  expect([code, stdout]).toEqual([0, expect.stringContaining('# pass 2')]);
});

test('the exception in the docs is sound', () => {
  const { found, objects } = checkOffline(/```yaml\n([\s\S]*?)```/.exec(page('policy.md'))[1]);
  expect([found, objects]).toEqual([[], 1]);
});
