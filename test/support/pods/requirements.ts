import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

export const CNI_PLUGINS = '/usr/lib/cni';

/** Each of Debian's packages that pods need, and a file that shows that it is installed. */
const POD_PACKAGES = {
  containerd: '/usr/bin/containerd',
  runc: '/usr/sbin/runc',
  'containernetworking-plugins': `${CNI_PLUGINS}/ptp`,
  'busybox-static': '/bin/busybox',
  iproute2: '/bin/ip',
};

export const missingPackages = (): string[] =>
  Object.entries(POD_PACKAGES).flatMap(([name, file]) => (existsSync(file) ? [] : name));

/** Why pods cannot run on this machine, or undefined if they can. */
export function whyNoPods(): string | undefined {
  if (process.platform !== 'linux') return 'pods need Linux';
  if (process.getuid?.() !== 0) return "only root may map the range of user ids that the pods' namespace needs";
  if (missingPackages().length > 0) return `these Debian packages are missing: ${missingPackages().join(', ')}`;
  const probe = spawnSync('unshare', [
    '--user',
    '--map-root-user',
    '--net',
    '--mount',
    '--pid',
    '--fork',
    '--mount-proc',
    'true',
  ]);
  return probe.status === 0 ? undefined : 'this machine allows no new user, network, mount and pid namespaces';
}
