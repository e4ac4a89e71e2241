import { defineApi, defineComposition, definePlatform, fields } from 'berth';
import { ApiObject } from 'cdk8s';
import webApps from '../../examples/web-app/berth.config.ts';

const Beacon = defineApi({
  group: 'platform.example.com',
  version: 'v1',
  kind: 'Beacon',
  description: 'Publishes what it observes: in its namespace, in two shared ones, and cluster-wide.',
  spec: {
    type: 'object',
    required: ['environment'],
    properties: {
      environment: fields.environment,
      deletionPolicy: fields.deletionPolicy,
      port: { type: 'integer', default: 80 },
      shared: { type: 'boolean', default: true },
      restless: { type: 'boolean', default: false },
    },
  },
});

const beacon = defineComposition(Beacon, {
  creates: ['v1/Service', 'v1/ConfigMap', 'v1/Secret'],
  createsElsewhere: [
    { type: 'coordination.k8s.io/v1/Lease', namespace: 'default' },
    { type: 'coordination.k8s.io/v1/Lease', namespace: 'kube-public' },
    { type: 'networking.k8s.io/v1/IngressClass' },
  ],
  render(chart, { spec, name, team, observed, secrets }) {
    const add = (apiVersion: string, kind: string, metadata: object, body: object) =>
      new ApiObject(chart, String(chart.node.children.length), { apiVersion, kind, metadata, ...body });
    add('v1', 'Service', { name }, { spec: { ports: [{ port: spec.port }] } });
    add('v1', 'Secret', { name }, { stringData: { key: secrets.generated() } });
    const service = observed('v1/Service', name);
    const port = String(service?.spec.ports[0].port);
    const round = spec.restless ? Number(observed('v1/ConfigMap', name)?.data.round ?? 0) + 1 : 0;
    if (service) add('v1', 'ConfigMap', { name }, { data: { port, round: String(round) } });

    const shared = `${team.name}-${name}`;
    if (spec.shared) {
      for (const namespace of ['default', 'kube-public'])
        add('coordination.k8s.io/v1', 'Lease', { name: shared, namespace }, { spec: { holderIdentity: port } });
      add('networking.k8s.io/v1', 'IngressClass', { name: shared }, { spec: { controller: 'example.com/beacon' } });
    }
    return { outputs: { ip: service?.spec.clusterIP, secret: Object.keys(observed('v1/Secret', name) ?? {}).join() } };
  },
});

export default definePlatform({ extends: webApps, compositions: [beacon] });
