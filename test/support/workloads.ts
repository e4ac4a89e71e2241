import { expect } from 'vitest';
import type { Berth } from './berth.ts';
import { WEB_IMAGE } from './pods/images.ts';
import { eventually } from './wait.ts';

export const podSpec = (more = {}, container = {}) => ({
  containers: [{ name: 'web', image: WEB_IMAGE, ...container }],
  ...more,
});

export const pod = (id: string, more = {}, container = {}) =>
  objectOf('v1/Pod', id, { spec: podSpec(more, container) });

/** `id` is `name` or `namespace/name`. */
export function objectOf(type: string, id: string, { metadata = {}, ...body } = {}) {
  const [name, namespace] = id.split('/').reverse();
  const [, apiVersion, kind] = /^(.*)\/(\w+)$/.exec(type);
  return { apiVersion, kind, metadata: { name, namespace, ...metadata }, ...body };
}

/** A Deployment, StatefulSet, DaemonSet or ReplicaSet. */
export function workload(kind: string, id: string, template = podSpec(), spec = {}) {
  const labels = { app: id.split('/').at(-1) };
  return objectOf(`apps/v1/${kind}`, id, {
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: template }, ...spec },
  });
}

export const job = (id: string, template = podSpec()) =>
  objectOf('batch/v1/Job', id, { spec: { template: { spec: { ...template, restartPolicy: 'Never' } } } });

export function ingress(id: string, hosts: (string | undefined)[], spec = {}, metadata = {}) {
  const backend = { service: { name: 'web', port: { number: 80 } } };
  const rules = hosts.map((host) => ({ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }));
  return objectOf('networking.k8s.io/v1/Ingress', id, { metadata, spec: { rules, ...spec } });
}

export const service = (id: string, spec = {}, metadata = {}) =>
  objectOf('v1/Service', id, { metadata, spec: { ports: [{ port: 80 }], ...spec } });

export const isReady = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** Waits until exactly this many pods of an app exist and all are Ready, and gives them. */
export function running(berth: Berth, namespace: string, app: string, count = 1) {
  return eventually(async () => {
    const pods = (await berth.list('Pod', namespace)).filter(({ metadata }) => metadata.labels?.app === app);
    expect(pods.map(isReady), JSON.stringify(pods.map(({ status }) => status))).toEqual(Array(count).fill(true));
    return pods;
  });
}
