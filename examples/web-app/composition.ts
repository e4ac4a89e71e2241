import { defineComposition, refuse, yieldField } from 'berth';
import { Size } from 'cdk8s';
import { Cpu, Deployment, Env, ImagePullPolicy, Probe, Secret } from 'cdk8s-plus-28';
import { WebApp } from './api.js';

export default defineComposition(WebApp, {
  creates: ['apps/v1/Deployment', 'v1/Service', 'v1/Secret'],
  render(chart, { spec, name, namespace, tier, secrets }) {
    if (!/^[a-z][-a-z0-9]{0,62}$/.test(name)) {
      refuse('metadata.name', 'It names a Service, so start it with a letter, use no dots, and keep to 63 characters.');
    }
    if (tier === 'production' && spec.replicas < 2) refuse('spec.replicas', 'Production needs at least 2 replicas.');

    const session = new Secret(chart, 'session', {
      metadata: { name: `${name}-session` },
      stringData: { SESSION_KEY: secrets.generated({ rotation: spec.sessionKeyVersion }) },
    });
    const server = new Deployment(chart, 'server', {
      metadata: { name },
      podMetadata: { annotations: { 'example.com/session-key-version': String(spec.sessionKeyVersion) } },
      replicas: spec.replicas,
      containers: [
        {
          image: spec.image,
          imagePullPolicy: ImagePullPolicy.IF_NOT_PRESENT,
          portNumber: spec.port,
          envFrom: [Env.fromSecret(session)],
          readiness: Probe.fromTcpSocket(),
          resources: { cpu: { request: Cpu.millis(100) }, memory: { request: Size.mebibytes(128) } },
        },
      ],
    });
    server.node.addDependency(session);
    yieldField(server, 'spec.replicas');
    server.exposeViaService({ name, ports: [{ port: 80, targetPort: spec.port }] });
    return { outputs: { url: `http://${name}.${namespace}.svc` } };
  },
});
