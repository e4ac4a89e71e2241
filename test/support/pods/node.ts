import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { controlPlane } from '../../../local/catalog.ts';
import { type LocalCluster, startCluster } from '../../../local/cluster.ts';
import { FILES } from '../../../local/flags.ts';
import { findPrograms } from '../../../local/programs.ts';
import { call } from '../../../local/request.ts';
import { assembleImages, PAUSE_IMAGE, qualified } from './images.ts';
import { CNI_PLUGINS } from './requirements.ts';
import { NODE_ADDRESS, type Sandbox, SERVICE_RANGE, startSandbox } from './sandbox.ts';

const CONTROLLERS =
  'serviceaccount-token,root-ca-cert-publisher,deployment,replicaset,statefulset,daemonset,job,disruption';

const NETWORK = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [{ type: 'ptp', ipam: { type: 'host-local', subnet: '10.99.1.0/24', routes: [{ dst: '0.0.0.0/0' }] } }],
};

// The sandbox has no cgroups of its own, so limits are admitted and not enforced.
const containerdConfig = (directory: string): string => `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${qualified(PAUSE_IMAGE)}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = { bin_dir = "${CNI_PLUGINS}", conf_dir = "${directory}/cni" }
`;

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  featureGates: { KubeletInUserNamespace: true },
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'memory.available': '1Mi' },
  resolvConf: '',
  volumePluginDir: '/var/lib/volume-plugins',
};

export interface PodCluster extends LocalCluster {
  readonly sandbox: Sandbox;
}

/** A cluster with one node, on which `WEB_IMAGE` and `BERTH_IMAGE` run. It has no Services, DNS or network policies. */
export async function startPodCluster(): Promise<PodCluster> {
  const bin = dirname((await findPrograms(controlPlane()))['kube-apiserver']);
  const sandbox = await startSandbox();
  await using onFailure = new AsyncDisposableStack();
  onFailure.defer(sandbox.stop);
  const { directory } = sandbox;
  const inside = (name: string): string => join(directory, name);
  for (const folder of ['cni', 'images']) mkdirSync(inside(folder));
  writeFileSync(inside('cni/pods.conflist'), JSON.stringify(NETWORK));
  writeFileSync(inside('containerd.toml'), containerdConfig(directory));
  writeFileSync(inside('kubelet.json'), JSON.stringify(KUBELET));

  const archive = await assembleImages(inside('images'));
  const containerd = sandbox.run('containerd', ['--config=containerd.toml']);
  await containerd.until(
    async () => (await sandbox.run('ctr', ['--namespace=k8s.io', 'images', 'import', archive]).exited) === 0,
  );

  const cluster = await startCluster({
    host: sandbox,
    apiServerFlags: [
      `--advertise-address=${NODE_ADDRESS}`,
      `--service-cluster-ip-range=${SERVICE_RANGE}`,
      '--kubelet-preferred-address-types=InternalIP',
      // Nothing here would take the taint off a node that has become Ready.
      '--disable-admission-plugins=TaintNodesByCondition',
    ],
    managerFlags: [
      `--controllers=${CONTROLLERS}`,
      `--service-account-private-key-file=${FILES.serviceAccountKey}`,
      `--root-ca-file=${FILES.cert}`,
    ],
  });
  const login = `--kubeconfig=${cluster.kubeconfig}`;
  sandbox.run(join(bin, 'kube-scheduler'), [login, '--secure-port=0', '--leader-elect=false']);
  const kubelet = sandbox.run(join(bin, 'kubelet'), [login, '--config=kubelet.json', `--node-ip=${NODE_ADDRESS}`]);
  await kubelet.until(async () =>
    (await call(cluster, '/api/v1/nodes/node', { token: cluster.adminToken })).text.includes('"KubeletReady"'),
  );
  onFailure.move();
  return { ...cluster, sandbox };
}
