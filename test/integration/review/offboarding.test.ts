import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { kubectl } from '../../../local/catalog.ts';
import { findPrograms } from '../../../local/programs.ts';
import { useBerth } from '../../support/berth.ts';
import { CLI, ROOT, run, temporaryFolder } from '../../support/run.ts';

const berth = useBerth();

/** Each block of commands, with the lines of output that the page shows after it. */
function stepsOf(page: string) {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/```sh\n(.*?)```\n(?:(?:\n[^\n]*:\n)?\n```text\n(.*?)```)?/gs)].map(
    ([, script, shown = '']) => ({
      script,
      code: Number(/# exits with (\d)/.exec(script)?.[1] ?? 0),
      shown: linesOf(shown).filter(Boolean),
    }),
  );
}

const linesOf = (text: string) => text.split(/\r?\n/).map((line) => line.replace(/ +/g, ' '));

async function shell() {
  const cwd = temporaryFolder({ 'bin/berth': `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(cwd, 'bin/berth'), 0o755);
  const PATH = [join(cwd, 'bin'), dirname((await findPrograms(kubectl())).kubectl), process.env.PATH].join(delimiter);
  const env = { PATH, KUBECONFIG: berth.cluster.kubeconfig, KUBECACHEDIR: join(cwd, 'cache'), FORCE_COLOR: '0' };
  async function follow({ script, code, shown }) {
    const result = await run('sh', ['-ec', script], { cwd, env });
    expect(result.code, script + result.stdout + result.stderr).toBe(code);
    expect(linesOf(result.stdout), script).toEqual(expect.arrayContaining(shown));
  }
  return { cwd, follow };
}

test('the offboarding walk-through runs as written, shows what it says, and leaves the person out', async () => {
  const { cwd, follow } = await shell();
  const [scene, ...steps] = stepsOf('docs/offboarding.md');
  const leaver = { user: 'leaver@example.com' };
  await follow(scene);
  await berth.allowed(leaver, 'billing-dev', 'get secrets');

  expect(steps).toHaveLength(4);
  for (const step of steps) await follow(step);
  await berth.denied(leaver, 'billing-dev', 'get secrets');
  await berth.denied(leaver, 'billing-dev');
  expect(await berth.can({ group: 'billing-devs' }, 'billing-dev')).toBe(true);
  expect(readFileSync(join(cwd, 'leaver.html'), 'utf8')).toContain('"cause":"Lockout"');
});

test('every command on the page about reviews runs', async () => {
  const { follow } = await shell();
  await berth.file('Team', 'payments');
  await berth.ready('Team', 'payments');
  const steps = stepsOf('docs/review.md');
  expect(steps.length).toBeGreaterThan(2);
  for (const step of steps) await follow(step);
});
