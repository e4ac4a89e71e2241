/** The programs that Berth can fetch, and where their makers publish them. */

export interface Release {
  /** One program, or a .tar.gz that holds programs. */
  readonly url: string;
  /** A SHA-256 alone, or lines of a SHA-256 and a file name. */
  readonly checksumUrl: string;
  /** For an archive: the folder in it that holds the programs. */
  readonly folder?: string;
  readonly programs: readonly string[];
}

export interface ProgramSpec<Name extends string = string> {
  /** Names the folder in the cache, so it must change with the version. */
  readonly id: string;
  readonly programs: readonly Name[];
  /** Packages on conda-forge. */
  readonly packages: readonly string[];
  /** Official builds for this machine, used when micromamba is not on PATH. */
  readonly releases?: readonly Release[];
}

const DEFAULT_KUBERNETES = '1.34';
const PATCH_RELEASES: Record<string, string> = {
  '1.30': '1.30.3',
  '1.31': '1.31.4',
  '1.32': '1.32.3',
  '1.33': '1.33.4',
  '1.34': '1.34.3',
};
const ETCD = '3.4.16';
const HELM = '4.2.0';
const MICROMAMBA = '2.3.3-0';

const os = process.platform;
const arch = process.arch === 'x64' ? 'amd64' : process.arch;

/** Takes `1.34` or `1.34.3`, with or without a `v`. */
export function kubernetesVersion(wanted = process.env.BERTH_KUBERNETES_VERSION || DEFAULT_KUBERNETES): string {
  const version = wanted.trim().replace(/^v/, '');
  if (/^1\.[3-9]\d\.\d+$/.test(version)) return version;
  if (/^1\.[3-9]\d$/.test(version)) return PATCH_RELEASES[version] ?? `${version}.0`;
  throw new Error(`Cannot run Kubernetes "${wanted}". Choose one of 1.30 or later, such as 1.34 or 1.34.3.`);
}

function kubernetesRelease(program: string, version: string): Release {
  const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${program}`;
  return { url, checksumUrl: `${url}.sha256`, programs: [program] };
}

export function controlPlane(wanted?: string): ProgramSpec<'etcd' | 'kube-apiserver' | 'kube-controller-manager'> {
  const version = kubernetesVersion(wanted);
  const etcd = `https://github.com/etcd-io/etcd/releases/download/v${ETCD}`;
  const folder = `etcd-v${ETCD}-linux-${arch}`;
  const releases = [
    { url: `${etcd}/${folder}.tar.gz`, checksumUrl: `${etcd}/SHA256SUMS`, folder, programs: ['etcd'] },
    kubernetesRelease('kube-apiserver', version),
    kubernetesRelease('kube-controller-manager', version),
  ];
  return {
    id: `kubernetes-${version}`,
    programs: ['etcd', 'kube-apiserver', 'kube-controller-manager'],
    packages: [`kubernetes-server=${version}`, `etcd=${ETCD}`],
    // Kubernetes publishes its servers for Linux alone.
    releases: os === 'linux' ? releases : undefined,
  };
}

export function kubectl(wanted?: string): ProgramSpec<'kubectl'> {
  const version = kubernetesVersion(wanted);
  return {
    id: `kubectl-${version}`,
    programs: ['kubectl'],
    packages: [`kubernetes-client=${version}`],
    releases: [kubernetesRelease('kubectl', version)],
  };
}

export function helm(): ProgramSpec<'helm'> {
  const url = `https://get.helm.sh/helm-v${HELM}-${os}-${arch}.tar.gz`;
  return {
    id: `helm-${HELM}`,
    programs: ['helm'],
    packages: [`kubernetes-helm=${HELM}`],
    releases: [{ url, checksumUrl: `${url}.sha256sum`, folder: `${os}-${arch}`, programs: ['helm'] }],
  };
}

/** Programs that come from one conda-forge package, such as `condaPackage('lua', '5.1.5', ['lua'])`. */
export function condaPackage<const Name extends string>(
  name: string,
  version: string,
  programs: readonly Name[],
): ProgramSpec<Name> {
  return { id: `${name}-${version}`, programs, packages: [`${name}=${version}`] };
}

/** Fetched only on a machine that lacks it, for programs that have no official build. */
export function micromamba(): ProgramSpec<'micromamba'> {
  const arm = os === 'darwin' ? 'arm64' : 'aarch64';
  const target = `${os === 'darwin' ? 'osx' : os}-${process.arch === 'x64' ? '64' : arm}`;
  const url = `https://github.com/mamba-org/micromamba-releases/releases/download/${MICROMAMBA}/micromamba-${target}`;
  return {
    id: `micromamba-${MICROMAMBA}`,
    programs: ['micromamba'],
    packages: ['micromamba'],
    releases: [{ url, checksumUrl: `${url}.sha256`, programs: ['micromamba'] }],
  };
}
