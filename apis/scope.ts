import { BUILTIN_KINDS } from './builtin-kinds.ts';
import { groupOf, type Resource } from './object.ts';

const ALL = /./;
const NAMED_CLUSTER = /^Cluster./;

/** Keyed by API group, since names mislead: Longhorn's Node and Cluster API's ClusterClass are namespaced. */
const CLUSTER_SCOPED: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    '': /^(Namespace|Node|PersistentVolume|ComponentStatus)$/,
    'admissionregistration.k8s.io': ALL,
    'apiextensions.k8s.io': ALL,
    'apiregistration.k8s.io': ALL,
    'authentication.k8s.io': /Review$/,
    'authorization.k8s.io': /^(Self|Subject)/,
    'certificates.k8s.io': /^(CertificateSigningRequest|ClusterTrustBundle)$/,
    'flowcontrol.apiserver.k8s.io': ALL,
    'internal.apiserver.k8s.io': ALL,
    'networking.k8s.io': /^(IngressClass|IPAddress|ServiceCIDR)$/,
    'node.k8s.io': ALL,
    'rbac.authorization.k8s.io': NAMED_CLUSTER,
    'resource.k8s.io': /^(DeviceClass|DeviceTaintRule|ResourceClass|ResourceSlice)$/,
    'scheduling.k8s.io': /^PriorityClass$/,
    'storage.k8s.io': /^(?!CSIStorageCapacity$)/,
    'storagemigration.k8s.io': ALL,

    'apiextensions.crossplane.io': /^(Composit|EnvironmentConfig$)/,
    'argoproj.io': NAMED_CLUSTER,
    'cert-manager.io': NAMED_CLUSTER,
    'cilium.io': /^Cilium(Clusterwide.+|CIDRGroup|EgressGatewayPolicy|Identity|LoadBalancerIPPool|Node)$/,
    'config.openshift.io': /^(?!ImagePolicy$)/,
    'constraints.gatekeeper.sh': ALL,
    'crd.projectcalico.org': /^(Global.+|HostEndpoint|IPPool|Tier)$/,
    'external-secrets.io': NAMED_CLUSTER,
    'gateway.networking.k8s.io': /^GatewayClass$/,
    'karpenter.sh': ALL,
    'keda.sh': NAMED_CLUSTER,
    'kueue.x-k8s.io': /^(ClusterQueue|ResourceFlavor|WorkloadPriorityClass|AdmissionCheck)$/,
    'kyverno.io': NAMED_CLUSTER,
    'pkg.crossplane.io': ALL,
    'policy.networking.k8s.io': /(Admin|Cluster)NetworkPolicy$/,
    'project.openshift.io': ALL,
    'projectcalico.org': /^(Global.+|HostEndpoint|IPPool|Tier)$/,
    'quota.openshift.io': NAMED_CLUSTER,
    'security.openshift.io': /^SecurityContextConstraints$/,
    'snapshot.storage.k8s.io': /^VolumeSnapshot(Class|Content)$/,
    'templates.gatekeeper.sh': ALL,
    'trust.cert-manager.io': /Bundle$/,
  }),
);

/** Whether a kind of Kubernetes, Berth or a well-known add-on is cluster-scoped. Unknown kinds give false. */
export function isKnownClusterScoped({ apiVersion, kind }: Pick<Resource, 'apiVersion' | 'kind'>): boolean {
  const own = BUILTIN_KINDS.find((builtin) => builtin.apiVersion === apiVersion && builtin.kind === kind);
  return own ? own.scope === 'Cluster' : (CLUSTER_SCOPED.get(groupOf(apiVersion))?.test(kind) ?? false);
}
