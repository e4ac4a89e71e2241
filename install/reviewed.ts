import type { Resource } from '../apis/object.ts';
import { resourceNamed } from '../apis/resources.ts';

/** What a review lists to say what a namespace holds, and which Secrets are in use there. */
export const CONTENTS: readonly Resource[] = [
  'v1/PersistentVolumeClaim',
  'v1/Pod',
  'v1/Service',
  'v1/ServiceAccount',
  'apps/v1/Deployment',
  'apps/v1/StatefulSet',
  'apps/v1/DaemonSet',
  'batch/v1/Job',
  'batch/v1/CronJob',
  'networking.k8s.io/v1/Ingress',
].map(resourceNamed);
