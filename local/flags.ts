/** How the control plane is started. File names are relative to the cluster's private folder. */

// A Unix socket in that folder, so no other user can reach etcd. etcd wants the name to look like host:port.
const ETCD_URL = 'unix://etcd:0';
const ETCD_PEER_URL = 'unix://etcd-peer:0';

export const FILES = {
  cert: 'tls.crt',
  key: 'tls.key',
  serviceAccountKey: 'service-account.key',
  tokens: 'tokens.csv',
  kubeconfig: 'kubeconfig',
  managerKubeconfig: 'controller-manager.kubeconfig',
  etcdSocket: 'etcd:0',
} as const;

export const ETCD_FLAGS = [
  '--data-dir=etcd-data',
  `--listen-client-urls=${ETCD_URL}`,
  `--advertise-client-urls=${ETCD_URL}`,
  `--listen-peer-urls=${ETCD_PEER_URL}`,
  `--initial-advertise-peer-urls=${ETCD_PEER_URL}`,
  `--initial-cluster=default=${ETCD_PEER_URL}`,
  '--heartbeat-interval=20',
  '--election-timeout=100',
  // The data is deleted with the cluster, so it need not be durable.
  '--unsafe-no-fsync',
];

/** etcd 3.4 starts on Arm only when told to. */
export const ETCD_ENV = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};

export function apiServerFlags(port: number): string[] {
  return [
    `--etcd-servers=${ETCD_URL}`,
    '--bind-address=127.0.0.1',
    `--secure-port=${port}`,
    `--tls-cert-file=${FILES.cert}`,
    `--tls-private-key-file=${FILES.key}`,
    '--anonymous-auth=false',
    `--token-auth-file=${FILES.tokens}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${FILES.serviceAccountKey}`,
    `--service-account-signing-key-file=${FILES.serviceAccountKey}`,
    '--profiling=false',
    // With these four, the server never dials an address off loopback for a Service.
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=127.96.0.0/16',
    '--enable-aggregator-routing',
  ];
}

export const MANAGER_FLAGS = [
  `--kubeconfig=${FILES.managerKubeconfig}`,
  '--controllers=namespace,garbagecollector,serviceaccount,clusterrole-aggregation,resourcequota',
  // As on a real cluster. Running as an administrator would bypass admission policies that block deletion.
  '--use-service-account-credentials',
  '--leader-elect=false',
  '--secure-port=0',
  '--kube-api-qps=200',
  '--kube-api-burst=400',
];
