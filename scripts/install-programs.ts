// The tests need Chromium, and a container runtime for pods. They are installed only for root, as in a container or in CI.
import { spawnSync } from 'node:child_process';
import { missingPackages } from '../test/support/pods/requirements.ts';

const shell = (line: string, stdio: 'ignore' | 'inherit'): boolean =>
  spawnSync(line, { shell: true, stdio }).status === 0;
const onPath = (program: string): boolean => shell(`command -v ${program}`, 'ignore');
const hasBrowser = (): boolean =>
  Boolean(process.env.BERTH_CHROMIUM) || ['chromium', 'chromium-browser', 'google-chrome'].some(onPath);

const packages = [...(hasBrowser() ? [] : ['chromium']), ...missingPackages()];
if (packages.length > 0 && process.getuid?.() === 0 && onPath('apt-get')) {
  const install = `DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${packages.join(' ')}`;
  shell(`apt-get update && ${install}`, 'inherit');
}
if (!hasBrowser()) {
  console.warn('The browser tests will fail: install Chromium or Chrome, or set BERTH_CHROMIUM to its program.');
}
