import { App, Chart } from 'cdk8s';
import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import { Crd } from '../apis/crd.ts';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { NAMESPACES } from '../apis/resources.ts';
import { clusterNameOf, type Platform, placesElsewhere } from '../engine/platform.ts';
import manifest from '../package.json' with { type: 'json' };
import { noteGuard, WorkloadPolicies } from './admission.ts';
import { ControllerRights } from './controller-rights.ts';
import { Guard } from './guard.ts';
import { kindsAnnotation } from './installed.ts';
import { Roles } from './roles.ts';
import { Workload, type WorkloadProps } from './workload.ts';

export interface InstallProps extends Pick<WorkloadProps, 'bundle'> {
  readonly platform: Platform;
  /** @default berth:<version> */
  readonly image?: string;
  /** @default 2 */
  readonly replicas?: number;
  /** Without the Deployment, the controller is run some other way. @default true */
  readonly deployed?: boolean;
  /** The cluster has no node, so requests must not wait for their pods. */
  readonly noPods?: boolean;
}

/** Everything that a cluster needs to serve a platform, in the order to apply it. */
export class Install extends Chart {
  constructor(scope: Construct, id: string, props: InstallProps) {
    super(scope, id, { labels: { 'app.kubernetes.io/part-of': 'berth' } });
    const { platform, image = `berth:${manifest.version}`, replicas = 2 } = props;
    const cluster = clusterNameOf(platform);
    new k8s.KubeNamespace(this, 'namespace', {
      metadata: {
        name: SYSTEM_NAMESPACE,
        labels: { 'pod-security.kubernetes.io/enforce': 'restricted' },
        annotations: {
          [ANNOTATIONS.retentionDays]: String(platform.revocationRetentionDays),
          ...kindsAnnotation(platform),
          ...(cluster && { [ANNOTATIONS.cluster]: cluster }),
          ...(props.noPods && { [ANNOTATIONS.noPods]: 'true' }),
        },
      },
    });
    for (const kind of platform.kinds) new Crd(this, kind.plural, kind);
    new Roles(this, 'shipped-roles', platform);
    new ControllerRights(this, 'controller-rights', platform);
    new Guard(this, 'guard-policies', platform);
    new WorkloadPolicies(this, 'workload-policies', platform);
    noteGuard(this);
    if (props.deployed !== false) new Workload(this, 'controller-workload', { ...props, image, replicas, cluster });
  }
}

export function installObjects(props: InstallProps): KubeObject[] {
  return new Install(new App(), 'berth', props).toJson();
}

/** The namespaces that `createsElsewhere` names. They are not Berth's, so the install needs them and does not hold them. */
export function hostNamespaces(platform: Platform): KubeObject[] {
  const names = new Set(placesElsewhere(platform).flatMap(({ namespace }) => namespace ?? []));
  return [...names].map((name) => ({ apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, metadata: { name } }));
}
