import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { condaPackage } from '../../local/catalog.ts';
import { installRelease } from '../../local/download.ts';
import { findPrograms } from '../../local/programs.ts';
import { startSupervisor } from '../../local/supervisor.ts';
import { ROOT } from './run.ts';

const CACHE = join(ROOT, 'node_modules/.cache/promtool');
const RELEASE = '2.53.0';

// Private package lists, so that it needs no root. Newer releases of Debian have promtool as a package of its own.
const FROM_APT = `
  mkdir -p lists/partial
  apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; }
  apt update
  apt download promtool || apt download prometheus
  dpkg-deb --extract ./*.deb . && mv usr/bin/promtool .
`;

/** A Prometheus that scrapes `url` as the job `berth`, for the length of the test. */
export async function startPrometheus(url: string) {
  const { prometheus } = await findPrograms(condaPackage('prometheus', '2.34.0', ['prometheus']));
  const supervisor = await startSupervisor('prometheus');
  onTestFinished(() => supervisor.stop());
  const job = { job_name: 'berth', scrape_interval: '1s', static_configs: [{ targets: [new URL(url).host] }] };
  writeFileSync(join(supervisor.directory, 'prometheus.yml'), JSON.stringify({ scrape_configs: [job] }));
  const placeholder = createServer().listen(0, '127.0.0.1');
  await once(placeholder, 'listening');
  const address = `127.0.0.1:${(placeholder.address() as AddressInfo).port}`;
  await once(placeholder.close(), 'close');
  const running = supervisor.run(prometheus, [`--web.listen-address=${address}`]);
  await running.until(async () => (await fetch(`http://${address}/-/ready`)).ok);
  return {
    /** The value of each series. */
    async query(query: string): Promise<number[]> {
      const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
      if (answer.status !== 'success') throw new Error(`${query}: ${answer.error}`);
      return answer.data.result.map(({ value }) => Number(value[1]));
    },
  };
}

/** conda-forge's Prometheus lacks promtool. It comes from PATH, else from apt, else from the official release. */
export async function findPromtool() {
  const find = (name: string) =>
    [...(process.env.PATH ?? '').split(delimiter), CACHE].map((folder) => join(folder, name)).find(existsSync);
  const found = find('promtool');
  if (found) return found;
  mkdirSync(CACHE, { recursive: true });
  const work = mkdtempSync(join(CACHE, 'fetching-'));
  try {
    if (find('apt-get')) await promisify(execFile)('sh', ['-ec', FROM_APT], { cwd: work });
    else await installRelease(officialRelease(), work, {});
    renameSync(join(work, 'promtool'), join(CACHE, 'promtool'));
    return join(CACHE, 'promtool');
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

function officialRelease() {
  const base = `https://github.com/prometheus/prometheus/releases/download/v${RELEASE}`;
  const folder = `prometheus-${RELEASE}.${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  return { url: `${base}/${folder}.tar.gz`, checksumUrl: `${base}/sha256sums.txt`, folder, programs: ['promtool'] };
}
