// The tests of the HTML report need Chromium. It is installed only for root, as in a container or in CI.
import { spawnSync } from 'node:child_process';

const shell = (line: string, stdio: 'ignore' | 'inherit'): boolean =>
  spawnSync(line, { shell: true, stdio }).status === 0;
const onPath = (program: string): boolean => shell(`command -v ${program}`, 'ignore');

const found = process.env.BERTH_CHROMIUM || ['chromium', 'chromium-browser', 'google-chrome'].some(onPath);
const canInstall = process.getuid?.() === 0 && onPath('apt-get');
const install = 'apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium';

if (!found && !(canInstall && shell(install, 'inherit'))) {
  console.warn('The browser tests will fail: install Chromium or Chrome, or set BERTH_CHROMIUM to its program.');
}
