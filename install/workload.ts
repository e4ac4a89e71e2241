import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { digest } from '../apis/digest.ts';
import { SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { PlatformError } from '../apis/platform-error.ts';
import { partName, revisionOf } from './revision.ts';

export interface WorkloadProps {
  /** The platform as one CommonJS module. */
  readonly bundle: string;
  readonly image: string;
  readonly replicas: number;
  readonly cluster?: string;
}

export const DEPLOYMENT_NAME = 'berth';
const REVISION_ANNOTATION = 'berth.dev/revision';

const BUNDLE_FILE = 'platform.cjs';
const BUNDLE_FOLDER = '/platform';
const BUNDLE_BYTES = 1_000_000;
const PORT = 8080;
/** A client-side apply copies an object into an annotation, and all of an object's annotations share 256 KiB. */
const PART_BYTES = 200_000;

/** The controller's Deployment, which runs the stock image on the platform's bundle. */
export class Workload extends Construct {
  constructor(scope: Construct, id: string, { bundle, image, replicas, cluster }: WorkloadProps) {
    super(scope, id);
    if (Buffer.byteLength(bundle) > BUNDLE_BYTES) {
      throw new PlatformError('The bundle', 'it is over the limit of 1 MB', 'Import fewer or smaller packages');
    }
    const metadata = { name: DEPLOYMENT_NAME, namespace: SYSTEM_NAMESPACE };
    const labels = { 'app.kubernetes.io/name': 'berth' };
    const selector = { matchLabels: labels };
    // The name changes with the bundle, so the Deployment rolls while the old pods keep the old ConfigMap.
    const sources = partsOf(bundle).map((part, index) => {
      const name = partName(`berth-platform-${digest(bundle).slice(0, 10)}`, index);
      const data = { [partName(BUNDLE_FILE, index)]: part };
      new k8s.KubeConfigMap(this, `bundle-${index}`, { metadata: { ...metadata, name }, immutable: true, data });
      return { configMap: { name } };
    });
    new k8s.KubeDeployment(this, 'deployment', {
      metadata: { ...metadata, annotations: { [REVISION_ANNOTATION]: revisionOf(bundle, cluster) } },
      spec: {
        replicas,
        selector,
        template: {
          metadata: { labels },
          spec: {
            serviceAccountName: SERVICE_ACCOUNT,
            // The image names its user. OpenShift assigns one, and refuses a pod that asks for another.
            securityContext: {
              runAsNonRoot: true,
              seccompProfile: { type: 'RuntimeDefault' },
            },
            topologySpreadConstraints: [
              {
                maxSkew: 1,
                topologyKey: 'kubernetes.io/hostname',
                whenUnsatisfiable: 'ScheduleAnyway',
                labelSelector: selector,
              },
            ],
            containers: [container(image, cluster)],
            volumes: [{ name: 'platform', projected: { sources } }],
          },
        },
      },
    });
    const maxUnavailable = k8s.IntOrString.fromNumber(1);
    new k8s.KubePodDisruptionBudget(this, 'budget', { metadata, spec: { maxUnavailable, selector } });
    new k8s.KubeService(this, 'metrics', {
      metadata: { ...metadata, labels },
      spec: { clusterIp: 'None', selector: labels, ports: [{ name: 'http', port: PORT }] },
    });
  }
}

function partsOf(text: string): string[] {
  // kubectl writes these three characters as escapes of six.
  if (Buffer.byteLength(JSON.stringify(text).replace(/[<>&]/g, '......')) <= PART_BYTES) return [text];
  const characters = [...text];
  const half = characters.length >> 1;
  return [characters.slice(0, half), characters.slice(half)].flatMap((part) => partsOf(part.join('')));
}

function container(image: string, cluster: string | undefined): k8s.Container {
  const probe = (path: string): k8s.Probe => ({
    httpGet: { path, port: k8s.IntOrString.fromString('http') },
    timeoutSeconds: 5,
  });
  const amount = k8s.Quantity.fromString;
  return {
    name: 'controller',
    image,
    args: [
      'controller',
      '--platform',
      `${BUNDLE_FOLDER}/${BUNDLE_FILE}`,
      '--listen',
      `:${PORT}`,
      ...(cluster ? ['--cluster', cluster] : []),
    ],
    ports: [{ name: 'http', containerPort: PORT }],
    // Three minutes, so that a short outage of the API server does not restart every replica.
    livenessProbe: { ...probe('/healthz'), periodSeconds: 15, failureThreshold: 12 },
    readinessProbe: { ...probe('/readyz'), periodSeconds: 5 },
    resources: { requests: { cpu: amount('100m'), memory: amount('256Mi') }, limits: { memory: amount('1Gi') } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'platform', mountPath: BUNDLE_FOLDER, readOnly: true }],
  };
}
