// Writes the generated files of the package and of its examples. With --check, it only compares them.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';

const own = ['--out', 'apis/generated', '--docs', 'docs/reference', '--only', 'types', 'constructs', 'reference'];
const examples = readdirSync('examples')
  .filter((name) => existsSync(`examples/${name}/generated`))
  .map((name) => ['--platform', `examples/${name}/berth.config.ts`, '--own', '--only', 'types']);

for (const args of [own, ...examples]) {
  const command = ['dist/cli/main.js', 'generate', ...process.argv.slice(2), ...args];
  if (spawnSync(process.execPath, command, { stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}
