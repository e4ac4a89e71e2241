import { DEFAULT_SIZES, defineApi, defineComposition, definePlatform, environment, fields } from 'berth';
import defaults from 'berth/platform';
import { ApiObject } from 'cdk8s';

const Site = defineApi({
  kind: 'Site',
  description: 'An Ingress for one host.',
  spec: { type: 'object', properties: { environment: fields.environment, host: { type: 'string' } } },
});

const gpu = {
  quota: {
    ...DEFAULT_SIZES.small.quota,
    'requests.nvidia.com/gpu': 2,
    'services.loadbalancers': 1,
    'premium.storageclass.storage.k8s.io/requests.storage': '10Gi',
  },
};

export default definePlatform({
  extends: defaults,
  compositions: [
    environment({ sizes: { ...DEFAULT_SIZES, gpu } }),
    defineComposition(Site, {
      creates: ['networking.k8s.io/v1/Ingress'],
      render(chart, { name, spec: { host } }) {
        const type = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' };
        new ApiObject(chart, 'ingress', { ...type, metadata: { name }, spec: { rules: [{ host }] } });
      },
    }),
  ],
});
