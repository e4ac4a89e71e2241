import { defineApi, defineComposition, fields } from 'berth';
import { Size } from 'cdk8s';
import { ConfigMap, Cpu, Deployment } from 'cdk8s-plus-28';
import type { MicroserviceSpec } from './generated/types.js';

const Microservice = defineApi<MicroserviceSpec>({
  group: 'platform.example.com',
  version: 'v1',
  kind: 'Microservice',
  description: 'A server that publishes the address that the cluster gave it.',
  columns: [{ name: 'Address', jsonPath: '.status.outputs.address' }],
  spec: {
    type: 'object',
    required: ['environment', 'image'],
    properties: {
      environment: fields.environment,
      image: { type: 'string', description: 'It must name a numeric user other than root.', maxLength: 512 },
      port: { type: 'integer', renamedFrom: 'listen', minimum: 1, maximum: 65_535, default: 8080 },
    },
  },
});

export default defineComposition(Microservice, {
  creates: ['apps/v1/Deployment', 'v1/Service', 'v1/ConfigMap'],
  render(chart, { spec, name, tier, observed }) {
    const resources = { cpu: { request: Cpu.millis(100) }, memory: { limit: Size.mebibytes(256) } };
    const server = new Deployment(chart, 'server', {
      metadata: { name },
      replicas: tier === 'production' ? 3 : 1,
      containers: [{ image: spec.image, portNumber: spec.port, resources }],
    });
    server.exposeViaService({ name });

    // For clients that cannot use the cluster's DNS.
    const ip = observed('v1/Service', name)?.spec.clusterIP;
    const address = ip && `${ip}:${spec.port}`;
    if (address) new ConfigMap(chart, 'address', { metadata: { name: `${name}-address` }, data: { address } });
    return { outputs: { address } };
  },
});
