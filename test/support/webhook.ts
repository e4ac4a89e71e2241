import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { createCertificate } from '../../local/credentials.ts';
import type { Berth } from './berth.ts';
import { eventually } from './wait.ts';

/** Changes an object in place, as an admission webhook would. */
type Mutation = (object) => unknown;

/** A mutating webhook on loopback, which the API server calls on every create and update of Berth's guardrails. */
export function useWebhook(berth: Berth) {
  const mutations = new Set<{ kind: string; namespace: string; change: Mutation }>();
  let calls = 0;
  let close: () => void;

  function review({ uid, object, namespace, kind: { kind } }) {
    calls++;
    const changed = structuredClone(object);
    for (const mutation of mutations) {
      if (mutation.kind === kind && mutation.namespace === (namespace || object.metadata.name))
        mutation.change(changed);
    }
    const patch = Object.entries(changed).map(([field, value]) => ({ op: 'add', path: `/${field}`, value }));
    const response = {
      uid,
      allowed: true,
      patchType: 'JSONPatch',
      patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
    };
    return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
  }

  beforeAll(async () => {
    const certificate = await createCertificate();
    const server = createServer(certificate, async (request, response) => {
      const answer = review((await json(request)).request);
      response.setHeader('content-type', 'application/json').end(JSON.stringify(answer));
    }).listen(0, '127.0.0.1');
    close = () => server.close().closeAllConnections();
    await once(server, 'listening');
    const resources = ['namespaces', 'networkpolicies', 'resourcequotas', 'limitranges', 'rolebindings'];
    await berth.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: 'meddler' },
      webhooks: [
        {
          name: 'meddler.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: {
            url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
            caBundle: btoa(certificate.cert),
          },
          rules: [{ operations: ['CREATE', 'UPDATE'], apiGroups: ['*'], apiVersions: ['*'], resources }],
        },
      ],
    });
    await eventually(async () => {
      await berth.patch('Namespace', 'default', { metadata: { labels: { probe: String(Math.random()) } } });
      return calls > 0;
    });
  });
  afterAll(() => close?.());

  /** From now on, changes each object of a kind in a namespace. Gives a function that stops it. */
  return (kind: string, namespace: string, change: Mutation, onFinished = onTestFinished) => {
    const mutation = { kind, namespace, change };
    const stop = () => void mutations.delete(mutation);
    mutations.add(mutation);
    onFinished(stop);
    return stop;
  };
}
