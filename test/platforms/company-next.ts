import { definePlatform, environment } from 'berth';
import current from '../../examples/company/berth.config.ts';

/** The company's platform after it has stopped making AppProjects. */
export default definePlatform({
  extends: current,
  compositions: [
    environment({
      spec: { properties: { payer: { type: 'string', renamedFrom: 'costCentre', default: 'nobody' } } },
      labels: ({ spec }) => ({ 'example.com/payer': spec.payer }),
      retired: ['v1/ConfigMap', { type: 'argoproj.io/v1alpha1/AppProject', namespace: 'argocd' }],
    }),
  ],
});
